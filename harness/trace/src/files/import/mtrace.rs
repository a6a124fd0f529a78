//! glibc's `mtrace` logs: `[@ FILE:(SYMBOL+OFFSET)[ADDRESS] ]SIGN POINTER [SIZE]`.

use rustc_hash::FxHashMap;

use super::Importer;
use super::blocks::{Blocks, ImportOutput};
use super::fields::{Fields, digits, strip_hex_prefix};
use super::warnings::{ImportWarning, ImportWarnings};
use crate::error::Result;
use crate::{Block, Gap, Origin, Site, SiteId, Symbols};

#[derive(Default)]
pub(super) struct Mtrace {
    blocks: Blocks<u64>,
    sites: FxHashMap<Box<[u8]>, SiteId>,
    caller_bytes: usize,
    resized: Option<Resized>,
}

/// A realloc, between its two lines.
struct Resized {
    old: u64,
    line: u64,
}

impl Importer for Mtrace {
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let first = head.iter().map(|line| line.trim_ascii()).find(|line| !line.is_empty());
        if !first.is_some_and(|line| line == b"= Start" || split_caller(line).0.is_some()) {
            return Ok(None);
        }
        let gaps = [Gap::Threads, Gap::Time, Gap::Alignment, Gap::Frames, Gap::Touches];
        Ok(Some((Origin::new("mtrace", &gaps), Self::default())))
    }

    fn read_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        let (caller, event) = split_caller(line.trim_ascii());
        let mut fields = Fields::new(event);
        let sign = match fields.word() {
            [] if caller.is_none() => return Ok(()),
            b"=" if matches!(fields.rest(), b"Start" | b"End") => return Ok(()),
            // Another writer to the file may have run a call into the line.
            b"=" | [] => {
                out.warnings.note(ImportWarning::UnknownCall);
                return Ok(());
            }
            b"!" => return Ok(()),
            &[sign @ (b'+' | b'-' | b'<' | b'>')] => sign,
            _ => return Err(Fields::new(line).expected("one of + - < > ! =")),
        };
        if event[1..].trim_ascii_start().starts_with(b"(nil)") {
            return Ok(());
        }
        let address = fields.hex("an address")?;
        out.start_sole_thread()?;
        match sign {
            b'-' => self.blocks.free(out, &address)?,
            b'<' => {
                self.abandon_realloc(out.warnings);
                self.resized = Some(Resized { old: address, line: out.warnings.line });
            }
            _ => {
                let site = caller.map(|caller| self.site(caller, &mut out.builder.symbols));
                let block = Block { site, ..Block::of(fields.hex("a size")?) };
                if let Some(Resized { old, .. }) = self.resized.take_if(|_| sign == b'>') {
                    self.blocks.realloc(out, &old, address, block)?;
                } else {
                    if sign == b'>' {
                        out.warnings.note(ImportWarning::UnknownRealloc);
                    }
                    self.blocks.alloc(out, address, block)?;
                }
            }
        }
        fields.end()
    }

    /// An allocation ends in its size, so it can never be told from a cut one.
    fn is_whole(&self, line: &[u8]) -> bool {
        let mut fields = Fields::new(split_caller(line.trim_ascii()).1);
        match fields.word() {
            b"=" => matches!(fields.rest(), b"Start" | b"End"),
            b"-" => fields.hex("").is_ok_and(|address| self.blocks.slot(&address).is_some()),
            _ => false,
        }
    }

    fn table_bytes(&self) -> usize {
        self.caller_bytes + self.sites.capacity() * size_of::<(Box<[u8]>, SiteId)>()
    }

    fn finish(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        // A cut has its own warning.
        if !out.warnings.is_cut() {
            self.abandon_realloc(out.warnings);
        }
        Ok(())
    }
}

impl Mtrace {
    fn abandon_realloc(&mut self, warnings: &mut ImportWarnings) {
        if let Some(Resized { line, .. }) = self.resized.take() {
            warnings.note_at(ImportWarning::CallWithoutResult, line);
        }
    }

    fn site(&mut self, caller: &[u8], symbols: &mut Symbols) -> SiteId {
        if let Some(&known) = self.sites.get(caller) {
            return known;
        }
        self.caller_bytes += caller.len();
        let text = String::from_utf8_lossy(caller);
        let (place, address) = text.rsplit_once('[').unwrap_or_default();
        let with_symbol = place.strip_suffix(')').and_then(|place| place.rsplit_once('('));
        let (module, symbol) = with_symbol.unwrap_or((place, ""));
        let mut name = |text: Option<&str>| {
            text.filter(|text| !text.is_empty()).map(|text| symbols.intern(text))
        };
        let site = Site {
            module: name(module.strip_suffix(':')),
            function: name(symbol.rsplit_once(['+', '-']).map(|(function, _)| function)),
            offset: strip_hex_prefix(address.as_bytes()).and_then(digits::<16>).unwrap_or(0),
            ..Site::default()
        };
        *self.sites.entry(caller.into()).or_insert(symbols.add_site(site))
    }
}

/// A file's name is not quoted and may hold anything, so the caller's end is found from the right.
fn split_caller(line: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let split =
        line.strip_prefix(b"@ ").and_then(|rest| Some(rest.split_at(memchr::memrchr(b']', rest)?)));
    split.map_or((None, line), |(caller, event)| (Some(caller), event[1..].trim_ascii_start()))
}
