//! Reads a result back.

use std::path::Path;

use unheap_report::AnyResult;

use crate::{Error, text};

/// Reads what any command saved with `--json`.
pub fn read_result(path: &Path) -> Result<AnyResult, Error> {
    AnyResult::parse(&text::read(path)?)
        .map_err(|reason| Error::Unsuitable { name: path.display().to_string(), reason })
}
