//! The `.uht` format, version 2. `docs/reference/traces.md` specifies it.
//!
//! A file is a signature and a run of checksummed chunks. A chunk is a list of columns of
//! variable-length numbers, each compressed alone, since like values compress well together.

mod amend;
mod chunk;
mod column;
mod ending;
mod events;
mod reader;
mod symbols;
mod writer;

pub(crate) use reader::open;
pub(crate) use writer::Writer;

use crate::error::{Cause, invalid};

/// As in PNG, the odd bytes catch a transfer in text mode.
pub(crate) const MAGIC: [u8; 8] = *b"\x89UHT\r\n\x1a\n";
const VERSION: u32 = 2;

#[cold]
fn damaged(what: &str) -> Cause {
    invalid!("is damaged ({what}); copy or record it again")
}
