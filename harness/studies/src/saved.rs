//! Reads a result back.

use std::path::Path;

use unheap_report::AnyResult;

use crate::{Error, text};

const MOST_MIB: u64 = 64;

/// Reads what any command saved with `--json`.
pub fn read_result(path: &Path) -> Result<AnyResult, Error> {
    AnyResult::parse(&text::read(path, MOST_MIB)?)
        .map_err(|reason| Error::Unsuitable { name: path.display().to_string(), reason })
}
