//! How a back end is configured and opened.

use crate::{Api, Visitor};

/// A back end that is unknown, wrongly configured, or cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

/// Makes an [`Error`]. By convention the text is "cause; remedy".
macro_rules! error {
    ($($text:tt)*) => { $crate::Error(format!($($text)*)) };
}
pub(crate) use error;

/// Reads a size such as `512MiB`, `64k` or `4096`. Every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, Error> {
    // Reports write bytes as 1,048,576. Before a unit, a comma could be a decimal mark.
    let is_group = |group: &str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
    let is_grouped = text.split(',').skip(1).all(is_group);
    let plain = if is_grouped { text.replace(',', "") } else { text.to_owned() };
    let size = parse_size::Config::new().with_binary().parse_size(plain);
    size.map_err(|_| error!("{text:?} is not a size; write it like 512MiB, 64k or 4096"))
}

/// What a back end's arguments come to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Setup {
    /// Variables that must be set before the process starts.
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) library: String,
    pub(crate) heap_bytes: Option<usize>,
    pub(crate) small_pages: bool,
    pub(crate) api: Api,
}

/// A back end that can be named on the command line.
pub(crate) trait Adapter {
    /// Whether it is called in another way for each [`Api`].
    const HAS_BOTH_APIS: bool = false;

    /// What may follow the name, for people to read.
    const ARGUMENTS: &str = "";

    /// How the allocator begins a line on standard error when it ignores a bad option.
    const COMPLAINT: Option<&str> = None;

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        match arguments {
            [] => Ok(Setup::default()),
            [first, ..] => Err(error!("it takes no options; remove {first:?}")),
        }
    }

    /// Hands the back end to `visitor`, in a process that was started with the setup's environment.
    fn open<V: Visitor>(setup: &Setup, heap_bytes: usize, visitor: V) -> Result<V::Output, Error>;
}

pub(crate) fn key_value(argument: &str) -> Result<(&str, &str), Error> {
    let pair = argument.split_once('=').filter(|(key, value)| !key.is_empty() && !value.is_empty());
    pair.ok_or_else(|| error!("{argument:?} is not an option; write it as KEY=VALUE"))
}

/// Reads arguments that may only be `heap=SIZE`.
pub(crate) fn heap_option(arguments: &[&str]) -> Result<Option<usize>, Error> {
    let mut heap_bytes = None;
    for argument in arguments {
        heap_bytes = match key_value(argument)? {
            ("heap", size) if parse_size(size)? > 0 => Some(parse_size(size)? as usize),
            ("heap", _) => return Err(error!("a heap cannot be empty; give it a size")),
            (key, _) => return Err(error!("there is no option {key:?}; use heap=SIZE")),
        };
    }
    Ok(heap_bytes)
}

/// Splits off the first argument, which names a library by path or soname.
pub(crate) fn library<'a>(arguments: &'a [&'a str]) -> Result<(String, &'a [&'a str]), Error> {
    let [name, rest @ ..] = arguments else {
        return Err(error!("no library is named; add :LIB, a path or a soname"));
    };
    let is_file = std::path::Path::new(name).is_file();
    match (name.contains('/'), is_file) {
        (true, false) => Err(error!("there is no file {name}; check the path")),
        // The loader would not look in the current folder.
        (false, true) => Ok((format!("./{name}"), rest)),
        _ => Ok(((*name).to_owned(), rest)),
    }
}

/// Reads arguments of the form `VARIABLE=VALUE`, which a library gets in its environment.
pub(crate) fn variables(arguments: &[&str]) -> Result<Vec<(String, String)>, Error> {
    let mut variables: Vec<(String, String)> = Vec::new();
    for argument in arguments {
        // A variable's own list may have commas too, as `MALLOC_CONF=narenas:1,thp:never` does.
        let begins_variable = argument.split_once('=').is_some_and(|(name, _)| !name.contains(':'));
        if let Some((_, list)) =
            variables.last_mut().filter(|_| !begins_variable && argument.contains(':'))
        {
            *list = format!("{list},{argument}");
            continue;
        }
        let (name, value) = key_value(argument)?;
        let is_variable = name.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        if !is_variable || name == "LD_PRELOAD" {
            return Err(error!("there is no option {name:?}; set the library's own VARIABLE"));
        }
        variables.push((name.to_owned(), value.to_owned()));
    }
    Ok(variables)
}

/// A variable that lists settings, with ours after any that this process inherited.
pub(crate) fn extend_variable(name: &str, separator: &str, ours: Vec<String>) -> Setup {
    if ours.is_empty() {
        return Setup::default();
    }
    let inherited = std::env::var(name).ok().filter(|value| !value.is_empty());
    let all: Vec<_> = inherited.into_iter().chain(ours).collect();
    Setup { environment: vec![(name.to_owned(), all.join(separator))], ..Setup::default() }
}
