//! Stops a log that is endless, or small only because it is packed, before it takes the machine.

use crate::error::{Result, invalid};
use crate::{Site, Symbols};

const MAX_IDLE_LINES: u64 = 1 << 24;
const MAX_IDLE_BYTES: u64 = 256 << 20;
const MAX_TABLE_BYTES: usize = 1 << 30;
/// A name's header, and its entries in the list and in the index.
const NAME_OVERHEAD: usize = 80;

/// How far a log has been read.
#[derive(Clone, Copy, Default)]
pub(super) struct ReadPosition {
    pub(super) lines: u64,
    pub(super) bytes: u64,
}

pub(super) fn check_progress(last_event: ReadPosition, now: ReadPosition) -> Result<()> {
    if now.lines - last_event.lines > MAX_IDLE_LINES
        || now.bytes - last_event.bytes > MAX_IDLE_BYTES
    {
        return Err(invalid!(
            "no event has come for 16 million lines or 256 MiB; check that the file is a trace, \
             of one process"
        ));
    }
    Ok(())
}

/// `importer_bytes` is what the importer holds beside the symbols.
pub(super) fn check_tables(symbols: &Symbols, importer_bytes: usize) -> Result<()> {
    let name_bytes = symbols.text_bytes + symbols.names.len() * NAME_OVERHEAD;
    if name_bytes + symbols.sites.len() * size_of::<Site>() + importer_bytes > MAX_TABLE_BYTES {
        return Err(invalid!(
            "its names and call sites take more than 1 GiB; record a shorter run, or give fewer \
             distinct sites and tags"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_bytes_count_from_the_last_event() {
        let at = |bytes| ReadPosition { lines: 1, bytes };
        assert!(check_progress(at(0), at(MAX_IDLE_BYTES + 1)).is_err());
        assert!(check_progress(at(1), at(MAX_IDLE_BYTES + 1)).is_ok());
    }

    #[test]
    fn names_and_sites_count_once_toward_the_tables() {
        let mut symbols = Symbols::default();
        symbols.intern("four");
        symbols.add_site(Site::default());
        let room = MAX_TABLE_BYTES - (4 + NAME_OVERHEAD) - size_of::<Site>();
        assert!(check_tables(&symbols, room + 1).is_err());
        assert!(check_tables(&symbols, room).is_ok());
    }
}
