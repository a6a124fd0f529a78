//! The names that one pair of flags, such as `--tag` and `--not-tag`, lets through.

use std::collections::BTreeSet;

use unheap_report::units::list;

use crate::shared::error::Error;
use crate::shared::progress::Progress;

const MOST_LISTED: usize = 20;

/// Flags that let no block of a trace through.
pub(crate) struct Miss {
    pub(super) flags: String,
    pub(super) reason: String,
    /// Whether the trace lacks the data to tell, as one with no call stacks has no modules.
    pub(super) is_unknowable: bool,
}

impl Miss {
    /// A thread or a tag may be new in one of two builds, or gone from it.
    pub(crate) fn check_pair([old, new]: [&[Self]; 2]) -> Result<(), Error> {
        let is_in = |all: &[Self], miss: &Self| all.iter().any(|it| it.flags == miss.flags);
        let is_error = |miss: &&Self| miss.is_unknowable || is_in(old, miss) && is_in(new, miss);
        new.iter().chain(old).find(is_error).map_or(Ok(()), |miss| Err(miss.error()))
    }

    pub(crate) fn error(&self) -> Error {
        Error::unsuitable(&self.flags, &self.reason)
    }
}

pub(super) struct Patterns<'a> {
    /// `thread`, `tag` or `module`.
    noun: &'static str,
    wanted: &'a [String],
    unwanted: &'a [String],
    matched: BTreeSet<&'a String>,
    /// The first few names that were offered.
    choices: BTreeSet<String>,
}

impl<'a> Patterns<'a> {
    pub(super) fn new(noun: &'static str, wanted: &'a [String], unwanted: &'a [String]) -> Self {
        Self { noun, wanted, unwanted, matched: BTreeSet::new(), choices: BTreeSet::new() }
    }

    /// Takes all the names of one thread, tag or module, the usual one first.
    pub(super) fn admits(&mut self, names: &[&str]) -> bool {
        if self.choices.len() <= MOST_LISTED {
            self.choices.extend(names.first().map(|&name| name.to_owned()));
        }
        let mut has_any = |patterns: &'a [String]| {
            let found = patterns.iter().filter(|it| names.iter().any(|name| matches(it, name)));
            let found = Vec::from_iter(found);
            self.matched.extend(&found);
            !found.is_empty()
        };
        let (is_wanted, is_unwanted) = (has_any(self.wanted), has_any(self.unwanted));
        (is_wanted || self.wanted.is_empty()) && !is_unwanted
    }

    /// The wanted names that nothing had. A name to leave out may well be missing, as a driver is on
    /// another machine, and only gets a warning.
    pub(super) fn misses(&self, trace: &str, progress: &dyn Progress) -> Vec<Miss> {
        let noun = self.noun;
        let is_unused = |pattern: &&String| !self.matched.contains(pattern);
        for pattern in self.unwanted.iter().filter(is_unused) {
            progress
                .warn(&format!("--not-{noun} {pattern}: {trace} has no blocks of such a {noun}"));
        }
        let named = self.choices.iter().take(MOST_LISTED).map(String::as_str);
        let choices =
            list(named.chain((self.choices.len() > MOST_LISTED).then_some("another")), "or");
        let reason = match self.choices.is_empty() {
            true => format!("{trace} names no {noun}s; leave the flag out"),
            false => format!("{trace} has no blocks of such a {noun}; choose {choices}"),
        };
        let miss = |pattern| Miss {
            flags: format!("--{noun} {pattern}"),
            reason: reason.clone(),
            is_unknowable: noun == "module" && self.choices.is_empty(),
        };
        self.wanted.iter().filter(is_unused).map(miss).collect()
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_lowercase(), name.to_lowercase());
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}
