//! A back end as a user names it: `NAME[:ARG,...]`.

use std::fmt;
use std::str::FromStr;

use crate::setup::{Adapter, Setup, error};
use crate::{Backend, Error, adapters, kinds};

/// A kind of back end.
#[derive(Debug)]
pub struct Kind {
    /// The name that selects it.
    pub name: &'static str,
    /// What it is.
    pub about: &'static str,
    /// What may follow the name and a colon, if anything.
    pub arguments: &'static str,
    has_both_apis: bool,
    complaint: Option<&'static str>,
    configure: fn(&[&str]) -> Result<Setup, Error>,
}

impl Kind {
    pub(crate) const fn of<A: Adapter>(name: &'static str, about: &'static str) -> Self {
        let (has_both_apis, complaint, configure) = (A::HAS_BOTH_APIS, A::COMPLAINT, A::configure);
        Self { name, about, arguments: A::ARGUMENTS, has_both_apis, complaint, configure }
    }
}

/// A kind of back end with checked arguments. It displays as it was typed.
#[derive(Clone, Debug)]
pub struct Spec {
    typed: String,
    kind: &'static Kind,
    setup: Setup,
}

/// The length of a fixed heap, for back ends that have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeapSize {
    /// This many bytes, unless the spec has `heap=SIZE`.
    Default(usize),
    /// This many bytes, whatever the spec says.
    Exactly(usize),
}

/// The functions through which a game calls its allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Api {
    /// C's `malloc` family, where a free or a realloc does not give the block's size.
    #[default]
    Malloc,
    /// Rust's `GlobalAlloc`, where every call gives the block's size and alignment.
    Rust,
}

impl Api {
    /// Each of them.
    pub const ALL: [Self; 2] = [Self::Malloc, Self::Rust];

    /// Its name, as in `--api` and in results.
    pub fn name(self) -> &'static str {
        ["malloc", "rust"][self as usize]
    }
}

/// Work to do with a back end of any type.
pub trait Visitor {
    /// The work's result.
    type Output;

    /// Does the work.
    fn visit<B: Backend>(self, backend: &B) -> Self::Output;
}

impl Spec {
    /// The same back end, called through these functions if it has both kinds.
    #[must_use]
    pub fn with_api(&self, api: Api) -> Self {
        Self { setup: Setup { api, ..self.setup.clone() }, ..self.clone() }
    }

    /// The functions that were last asked for, or else `malloc`'s.
    pub fn api(&self) -> Api {
        self.setup.api
    }

    /// One for each way to call the back end. Most have only one, which every game would use.
    pub fn apis(&self) -> &'static [Api] {
        if self.kind.has_both_apis { &Api::ALL } else { &[Api::Malloc] }
    }

    /// The name of its kind, such as `mimalloc`.
    pub fn name(&self) -> &'static str {
        self.kind.name
    }

    /// The path or soname of a preloaded library or a plug-in.
    pub fn library(&self) -> Option<&str> {
        Some(self.setup.library.as_str()).filter(|library| !library.is_empty())
    }

    /// The length given as `heap=SIZE`, if any.
    pub fn heap_bytes(&self) -> Option<usize> {
        self.setup.heap_bytes
    }

    /// The variables with which a process must start before it calls [`open`](Self::open).
    pub fn environment(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = &self.setup.environment;
        let is_last = |index: usize| all[index + 1..].iter().all(|(name, _)| *name != all[index].0);
        (0..all.len())
            .filter(move |&index| is_last(index))
            .map(|index| (&*all[index].0, &*all[index].1))
    }

    /// Finds the allocator's complaint about an option in what such a process wrote to standard
    /// error. Some allocators say no more than that, and carry on with their defaults.
    pub fn complaint<'a>(&self, stderr: &'a str) -> Option<&'a str> {
        stderr.lines().find_map(|line| line.strip_prefix(self.kind.complaint?))
    }

    /// Opens the back end, and hands it to `visitor`. A plug-in's code runs in this process.
    pub fn open<V: Visitor>(&self, heap: HeapSize, visitor: V) -> Result<V::Output, Error> {
        let heap_bytes = match heap {
            HeapSize::Default(bytes) => self.setup.heap_bytes.unwrap_or(bytes),
            HeapSize::Exactly(bytes) => bytes,
        };
        adapters::open(self.kind.name, &self.setup, heap_bytes, visitor)
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self, Error> {
        let (name, arguments) = typed.split_once(':').unwrap_or((typed, ""));
        let kind = kinds().iter().find(|kind| kind.name == name).ok_or_else(unknown)?;
        let arguments: Vec<_> = arguments.split(',').filter(|text| !text.is_empty()).collect();
        Ok(Self { typed: typed.to_owned(), kind, setup: (kind.configure)(&arguments)? })
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

pub(crate) fn unknown() -> Error {
    let names: Vec<_> = kinds().iter().map(|kind| kind.name).collect();
    error!("no such back end; use one of {}", names.join(", "))
}
