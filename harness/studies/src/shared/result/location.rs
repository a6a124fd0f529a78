//! A place in the game's code.

use serde::{Deserialize, Serialize};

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
