//! heaptrack's files, raw and interpreted, in formats 1 to 3.

mod command;
mod interpreted;
mod raw;

use std::ops::Range;

use super::Importer;
use super::blocks::ImportOutput;
use super::fields::Fields;
use crate::error::{Result, invalid};
use crate::{Gap, Name, Origin};
use command::Command;
use interpreted::Interpreted;
use raw::Raw;

const NEWEST_FORMAT: u64 = 3;

pub(super) struct Heaptrack {
    variant: Variant,
    strings: Strings,
    command_lines: Range<usize>,
}

enum Variant {
    Raw(Raw),
    Interpreted(Interpreted),
}

/// How a file writes its strings.
#[derive(Clone, Copy)]
enum Strings {
    /// From format 3: a length, then the bytes.
    Sized,
    /// Before that: the bytes alone.
    Bare,
}

impl Importer for Heaptrack {
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let mut lines = head.iter().map(|line| line.trim_ascii()).filter(|line| !is_blank(line));
        let Some(format) = lines.next().and_then(format_version) else { return Ok(None) };
        if format > NEWEST_FORMAT {
            return Err(invalid!(
                "is in heaptrack's format {format}, and the newest known is {NEWEST_FORMAT}; \
                 update unheap"
            ));
        }
        let Command { text: command, lines: command_lines } = Command::find(head);
        let mut lines = head[..command_lines.start].iter().chain(&head[command_lines.end..]);
        let mut gaps = vec![Gap::Threads, Gap::Alignment, Gap::Reallocs, Gap::Frames, Gap::Touches];
        let (name, variant) = if lines.find_map(|line| is_raw(line.trim_ascii())).unwrap_or(true) {
            ("heaptrack raw", Variant::Raw(Raw::default()))
        } else {
            gaps.push(Gap::BlockIdentity);
            ("heaptrack interpreted", Variant::Interpreted(Interpreted::default()))
        };
        let strings = if format >= 3 { Strings::Sized } else { Strings::Bare };
        let importer = Self { variant, strings, command_lines };
        Ok(Some((Origin { command, ..Origin::new(name, &gaps) }, importer)))
    }

    #[inline]
    fn read_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        if self.command_lines.contains(&(out.warnings.line as usize - 1)) {
            return Ok(());
        }
        let mut fields = Fields::new(line);
        let letter = match fields.word() {
            [b'#', ..] => {
                if let Variant::Interpreted(file) = &mut self.variant {
                    file.read_comment(&mut fields);
                }
                return Ok(());
            }
            [] | [b'v' | b'X' | b'I' | b'A' | b'S' | b'R'] => return Ok(()),
            [b'c'] => return fields.hex("a time").map(|ms| out.builder.set_time(ms)),
            &[letter] => letter,
            _ => return Err(fields.expected("one letter first")),
        };
        out.start_sole_thread()?;
        match &mut self.variant {
            Variant::Raw(raw) => raw.read(letter, &mut fields, self.strings, out),
            Variant::Interpreted(file) => file.read(letter, &mut fields, self.strings, out),
        }
    }

    fn read_plain_lines(&mut self, text: &[u8], out: &mut ImportOutput<'_>) -> Result<usize> {
        match (&mut self.variant, text) {
            (Variant::Interpreted(file), [b'+' | b'-', ..]) => {
                out.start_sole_thread()?;
                file.read_plain(text, out)
            }
            _ => Ok(0),
        }
    }

    fn is_whole(&self, line: &[u8]) -> bool {
        let mut fields = Fields::new(line);
        match (fields.word(), &self.variant) {
            // A whole file ends in these, and no figure depends on their last digits.
            ([b'#', ..], _) => true,
            (b"R" | b"c", _) => fields.hex("").is_ok(),
            (&[sign @ (b'+' | b'-')], Variant::Raw(raw)) => raw.is_whole(sign, &mut fields),
            (b"+" | b"-", Variant::Interpreted(file)) => file.is_whole(&mut fields),
            _ => false,
        }
    }

    fn table_bytes(&self) -> usize {
        match &self.variant {
            Variant::Raw(raw) => raw.table_bytes(),
            Variant::Interpreted(file) => file.table_bytes(),
        }
    }

    fn finish(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        if let Variant::Interpreted(file) = &self.variant {
            file.check_totals(out.builder);
        }
        Ok(())
    }
}

impl Strings {
    /// A string that is the rest of the line.
    fn last<'a>(self, fields: &mut Fields<'a>) -> Result<&'a [u8]> {
        if let Self::Sized = self {
            fields.hex("a string's length")?;
        }
        Ok(fields.rest().trim_ascii_end())
    }

    /// A string that more fields follow.
    fn inner<'a>(self, fields: &mut Fields<'a>) -> Result<&'a [u8]> {
        match self {
            Self::Sized => fields.hex("a string's length").and_then(|length| fields.bytes(length)),
            Self::Bare => Ok(fields.word()),
        }
    }
}

fn intern(out: &mut ImportOutput<'_>, text: &[u8]) -> Name {
    out.builder.symbols.intern(&String::from_utf8_lossy(text))
}

/// Reads the number of an earlier line of some kind, where they count from 1 and 0 is none.
fn earlier<'t, T>(fields: &mut Fields<'_>, table: &'t [T], what: &str) -> Result<Option<&'t T>> {
    match fields.hex(what)?.checked_sub(1) {
        None => Ok(None),
        Some(index) => table.get(index as usize).map(Some).ok_or_else(|| fields.expected(what)),
    }
}

fn is_blank(line: &[u8]) -> bool {
    matches!(line, [] | [b'#', ..])
}

/// Reads `v TOOL [FORMAT]`.
fn format_version(line: &[u8]) -> Option<u64> {
    let mut fields = Fields::new(line.strip_prefix(b"v ")?);
    fields.hex("").ok()?;
    if fields.is_empty() { Some(1) } else { fields.hex("").ok() }
}

/// Whether a line shows that its file is raw, if it shows either.
fn is_raw(line: &[u8]) -> Option<bool> {
    match line {
        [b'x' | b'm', b' ', ..] => Some(true),
        [b's' | b'i' | b'a', b' ', ..] => Some(false),
        [b'+', b' ', fields @ ..] => Some(fields.contains(&b' ')),
        _ => None,
    }
}
