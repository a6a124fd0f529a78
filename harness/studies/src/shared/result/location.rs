//! A place in the game's code.

use serde::{Deserialize, Serialize};
use unheap_report::units::list;

use crate::shared::function_name::short_name;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Location {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub module: Option<String>,
    pub offset: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wrapper {
    pub function: String,
    pub allocations: u64,
}

impl Location {
    pub(crate) fn name(&self) -> String {
        short_name(&self.function)
    }

    /// As in `world.c:120`, or else `game+0x1a2b`, unless the function's name says as much.
    pub(crate) fn place(&self) -> Option<String> {
        let last = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let place = match (&self.file, self.line, &self.module, self.offset) {
            (Some(file), Some(line), ..) => format!("{}:{line}", last(file)),
            (.., Some(module), Some(offset)) => format!("{}+{offset:#x}", last(module)),
            _ => return None,
        };
        (place != self.function).then_some(place)
    }

    pub(crate) fn words(&self) -> String {
        self.place().map_or_else(|| self.name(), |place| format!("{} at {place}", self.name()))
    }

    pub(crate) fn is_unnamed(&self) -> bool {
        self.offset.is_some_and(|offset| self.function.ends_with(&format!("+{offset:#x}")))
    }
}

impl Wrapper {
    /// A note on the first few, if there are any.
    pub(crate) fn note(all: &[Self]) -> Option<String> {
        const NAMED: usize = 5;
        let named = all.iter().take(NAMED).map(|it| short_name(&it.function));
        let more = all.len().saturating_sub(NAMED);
        let names = list(named.chain((more > 0).then(|| format!("{more} more"))), "and");
        (!all.is_empty()).then(|| {
            format!("Looked through as wrappers: {names}. Correct that with --wrapper and --not-wrapper.")
        })
    }
}
