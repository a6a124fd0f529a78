//! Finds the threads that a budget file names.

use serde::Deserialize;
use unheap_replay::StoredTrace;
use unheap_report::units;

use crate::shared::error::Error;

const MOST_LISTED: usize = 20;

/// A limit's `thread`, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) enum ThreadSpec {
    #[default]
    Together,
    Each,
    /// By the order in which they start, from 0.
    Numbered(u64),
    Named(String),
}

/// The threads whose calls a limit counts.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ThreadSelection {
    Together,
    Each,
    /// In order. There are several if a name is used again after its thread has ended.
    Only(Vec<u64>),
}

/// The name of each of a trace's threads, by number, where it has one.
pub(super) struct ThreadNames(Vec<Option<String>>);

impl ThreadNames {
    pub(super) fn of(stored: &StoredTrace) -> Result<Self, Error> {
        let mut trace = stored.open()?;
        trace.read_to_end()?;
        let numbers = 0..trace.summary().started_threads as usize;
        Ok(Self(numbers.map(|n| trace.symbols().thread_name(n).map(str::to_owned)).collect()))
    }

    pub(super) fn get(&self, thread: u64) -> Option<&str> {
        self.0.get(thread as usize)?.as_deref()
    }

    /// Fails with the words that follow the trace's name.
    pub(super) fn select(&self, threads: &ThreadSpec) -> Result<ThreadSelection, String> {
        let (found, wanted) = match threads {
            ThreadSpec::Together => return Ok(ThreadSelection::Together),
            ThreadSpec::Each => return Ok(ThreadSelection::Each),
            &ThreadSpec::Numbered(number) if number < self.0.len() as u64 => (vec![number], None),
            ThreadSpec::Numbered(number) => (self.called(&number.to_string()), None),
            ThreadSpec::Named(name) => (self.called(name), Some(name)),
        };
        match wanted {
            _ if !found.is_empty() => Ok(ThreadSelection::Only(found)),
            Some(name) if name.eq_ignore_ascii_case("main") && !self.has_words() => {
                Ok(ThreadSelection::Only(vec![0]))
            }
            Some(name) => Err(format!("has no thread {name:?}, and {}", self.choices())),
            None => Err(self.choices()),
        }
    }

    /// A number goes by the order of starting, though a CSV may give another thread that name.
    pub(super) fn caution(&self, threads: &ThreadSpec) -> Option<String> {
        let &ThreadSpec::Numbered(number) = threads else { return None };
        let (own, called) = (self.get(number)?, self.called(&number.to_string()));
        (!called.is_empty() && !called.contains(&number)).then(|| {
            format!(
                "thread = {number} counts threads from 0 as they start, so it is the one named \
                 {own:?}. For the one named \"{number}\", put the number in quotes."
            )
        })
    }

    /// In any case, so that no call slips past a limit under another spelling.
    fn called(&self, wanted: &str) -> Vec<u64> {
        let is_called = |&thread: &u64| match self.get(thread) {
            Some(name) => name.eq_ignore_ascii_case(wanted),
            None => thread.to_string() == wanted,
        };
        (0..self.0.len() as u64).filter(is_called).collect()
    }

    /// Whether a thread has a real name, and not just an id from the system.
    pub(super) fn has_words(&self) -> bool {
        let is_id = |name: &str| match name.strip_prefix("0x").or(name.strip_prefix("0X")) {
            Some(digits) => digits.bytes().all(|digit| digit.is_ascii_hexdigit()),
            None => name.bytes().all(|digit| digit.is_ascii_digit()),
        };
        self.0.iter().flatten().any(|name| !is_id(name))
    }

    fn choices(&self) -> String {
        let mut names = Vec::new();
        for name in self.0.iter().flatten().map(|name| format!("{name:?}")) {
            if names.len() == MOST_LISTED {
                names.push("others".to_owned());
                break;
            } else if !names.contains(&name) {
                names.push(name);
            }
        }
        let named = (!names.is_empty()).then(|| format!(", named {}", units::list(names, "and")));
        let last = self.0.len().saturating_sub(1);
        format!("has only threads 0 to {last}{}; choose among those", named.unwrap_or_default())
    }
}

impl TryFrom<toml::Value> for ThreadSpec {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::Integer(number @ 0..) => Ok(Self::Numbered(number as u64)),
            toml::Value::String(name) => Ok(match name.to_lowercase().as_str() {
                "each" => Self::Each,
                "all" => Self::Together,
                _ => Self::Named(name),
            }),
            _ => Err(r#"a thread is a name such as "main", a number from 0, "each" or "all""#),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(names: &[Option<&str>], threads: ThreadSpec) -> Result<Vec<u64>, String> {
        let names = ThreadNames(names.iter().map(|name| name.map(String::from)).collect());
        match names.select(&threads)? {
            ThreadSelection::Only(threads) => Ok(threads),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn main_is_the_first_thread_only_where_threads_have_no_names() {
        let main = |names| select(names, ThreadSpec::Named("main".into()));
        assert_eq!(main(&[None, None]), Ok(vec![0]));
        assert_eq!(main(&[Some("4711"), Some("0x7f00")]), Ok(vec![0]));
        assert_eq!(main(&[Some("loader"), Some("Main")]), Ok(vec![1]));
        assert_eq!(main(&[Some("main"), Some("io"), Some("MAIN")]), Ok(vec![0, 2]));
        let error = main(&[Some("io"), Some("game"), Some("io")]).unwrap_err();
        assert!(error.contains(r#"threads 0 to 2, named "io" and "game";"#), "{error}");
    }

    #[test]
    fn a_number_is_a_place_in_the_order_of_starting_or_else_a_name() {
        let names = [Some("1"), Some("4711"), None];
        assert_eq!(select(&names, ThreadSpec::Numbered(1)), Ok(vec![1]));
        assert_eq!(select(&names, ThreadSpec::Named("1".into())), Ok(vec![0]));
        assert_eq!(select(&names, ThreadSpec::Named("2".into())), Ok(vec![2]));
        assert_eq!(select(&names, ThreadSpec::Numbered(4711)), Ok(vec![1]));
        assert!(select(&names, ThreadSpec::Numbered(3)).is_err());
    }
}
