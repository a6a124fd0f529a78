//! Interpreted heaptrack files, which have named call stacks but name a block only by its class:
//! its size and stack. A free is taken to end the youngest block of its class. That keeps footprints
//! closer to those of the raw file, which names the block, than taking the oldest does.

use super::{Strings, earlier, intern};
use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::files::import::blocks::ImportOutput;
use crate::files::import::fields::Fields;
use crate::files::import::totals::{self, Total};
use crate::files::import::warnings::ImportWarning;
use crate::{Block, Name, Site, SiteId, Slot};

/// Every stack through an address copies its frames, so with no limit memory would grow as the square
/// of the file's length.
const MAX_INLINED_FRAMES: usize = 1024;

/// By byte. A table has no branch to guess wrong between numerals and letters.
const HEX_DIGITS: [u8; 256] = {
    let (mut table, mut digit) = ([u8::MAX; 256], 0);
    while digit < 16 {
        table[b"0123456789abcdef"[digit as usize] as usize] = digit;
        digit += 1;
    }
    table
};

#[derive(Default)]
pub(super) struct Interpreted {
    strings: Vec<Name>,
    /// The frames at each address: the innermost inlined one first.
    locations: Vec<Vec<Site>>,
    stacks: Vec<Option<SiteId>>,
    classes: Vec<Class>,
    /// By slot: the next older live block of the same class, or the slot itself.
    older: Vec<Slot>,
    frame_count: usize,
    /// The counts in the comments that close the file, or 0.
    stated_strings: u64,
    stated_locations: u64,
}

struct Class {
    size: u64,
    site: Option<SiteId>,
    youngest: Option<Slot>,
}

impl Interpreted {
    #[inline]
    pub(super) fn read(
        &mut self,
        letter: u8,
        fields: &mut Fields<'_>,
        strings: Strings,
        out: &mut ImportOutput<'_>,
    ) -> Result<()> {
        match letter {
            b'+' | b'-' => {
                const WHAT: &str = "a known allocation class";
                let class = Some(fields.hex(WHAT)? as usize).filter(|&it| it < self.classes.len());
                self.change(letter, class.ok_or_else(|| fields.expected(WHAT))?, out)?;
            }
            b'a' => {
                let size = fields.hex("a size")?;
                self.classes.push(Class { size, site: self.stack(fields)?, youngest: None });
            }
            b't' => {
                let frames = earlier(fields, &self.locations, "a known location")?;
                let mut caller = self.stack(fields)?;
                for frame in frames.into_iter().flatten().rev() {
                    caller = Some(out.builder.symbols.add_site(Site { caller, ..*frame }));
                }
                self.stacks.push(caller);
            }
            b'i' => {
                let frames = self.location(fields)?;
                self.frame_count += frames.capacity();
                self.locations.push(frames);
            }
            b's' => self.strings.push(intern(out, strings.last(fields)?)),
            _ => return Err(fields.expected("a line of an interpreted heaptrack file")),
        }
        fields.end()
    }

    pub(super) fn read_plain(&mut self, text: &[u8], out: &mut ImportOutput<'_>) -> Result<usize> {
        let mut read = 0;
        while let Some((sign, class, length)) = plain_line(&text[read..])
            && class < self.classes.len()
        {
            out.warnings.line += 1;
            self.change(sign, class, out)?;
            read += length;
        }
        Ok(read)
    }

    #[inline(always)]
    fn change(&mut self, sign: u8, class: usize, out: &mut ImportOutput<'_>) -> Result<()> {
        let class = &mut self.classes[class];
        match (sign, class.youngest) {
            (b'+', older) => {
                let block = Block { site: class.site, ..Block::of(class.size) };
                let slot = out.builder.alloc(out.thread, block)?;
                if slot.index() >= self.older.len() {
                    self.older.resize(slot.index() + 1, slot);
                }
                (self.older[slot.index()], class.youngest) = (older.unwrap_or(slot), Some(slot));
            }
            (_, Some(slot)) => {
                class.youngest = Some(self.older[slot.index()]).filter(|&older| older != slot);
                out.builder.free(out.thread, slot)?;
            }
            (_, None) => out.warnings.note(ImportWarning::UnknownFree),
        }
        Ok(())
    }

    /// Whether the class that ends the file is known, and no other's number begins with its digits.
    pub(super) fn is_whole(&self, fields: &mut Fields<'_>) -> bool {
        let count = self.classes.len() as u64;
        fields.hex("").is_ok_and(|class| class < count && (class == 0 || class * 16 >= count))
    }

    pub(super) fn read_comment(&mut self, fields: &mut Fields<'_>) {
        match (fields.word(), fields.decimal("")) {
            (b"strings:", Ok(count)) => self.stated_strings = count,
            (b"ips:", Ok(count)) => self.stated_locations = count,
            _ => {}
        }
    }

    pub(super) fn check_totals(&self, builder: &mut TraceBuilder) {
        // A smaller count is one that is absent, or that a cut has shortened.
        let total = |unit, stated: u64, read: usize| {
            let read = read as u64;
            Total { unit, stated: stated.max(read), read, scale: stated }
        };
        let totals = [
            total("strings", self.stated_strings, self.strings.len()),
            total("code addresses", self.stated_locations, self.locations.len()),
        ];
        let advice = "lines are missing from the file; copy or record it again";
        totals::check(builder, "heaptrack's summary", &totals, advice);
    }

    pub(super) fn table_bytes(&self) -> usize {
        size_of_val(&self.strings[..])
            + size_of_val(&self.locations[..])
            + size_of_val(&self.stacks[..])
            + size_of_val(&self.classes[..])
            + self.frame_count * size_of::<Site>()
    }

    fn stack(&self, fields: &mut Fields<'_>) -> Result<Option<SiteId>> {
        Ok(earlier(fields, &self.stacks, "a known stack")?.copied().flatten())
    }

    fn string(&self, fields: &mut Fields<'_>) -> Result<Option<Name>> {
        Ok(earlier(fields, &self.strings, "a known string")?.copied())
    }

    /// Reads `IP MODULE [FUNCTION [FILE LINE {FUNCTION FILE LINE}]]`.
    fn location(&self, fields: &mut Fields<'_>) -> Result<Vec<Site>> {
        // These files leave out the module's base, so an address serves only where a name is lacking.
        let address = fields.hex("an address")?;
        let unnamed = Site { module: self.string(fields)?, ..Site::default() };
        let mut frames = Vec::new();
        while !fields.is_empty() {
            if frames.len() == MAX_INLINED_FRAMES {
                return Err(fields.expected("at most 1,024 frames at one address"));
            }
            let mut frame = Site { function: self.string(fields)?, ..unnamed };
            if !fields.is_empty() {
                frame.file = self.string(fields)?;
                frame.line = fields.hex("a line number")?.try_into().unwrap_or(0);
            }
            frames.push(frame);
        }
        Ok(if frames.is_empty() { vec![unnamed.at_bare_address(address)] } else { frames })
    }
}

/// Reads `+ CLASS` or `- CLASS` just as heaptrack writes it, and gives the line's length too.
#[inline(always)]
fn plain_line(text: &[u8]) -> Option<(u8, usize, usize)> {
    let &[sign @ (b'+' | b'-'), b' ', ref digits @ ..] = text.first_chunk::<10>()? else {
        return None;
    };
    let mut class = 0;
    for (count, &byte) in digits.iter().enumerate() {
        match HEX_DIGITS[usize::from(byte)] {
            digit @ ..16 => class = class << 4 | usize::from(digit),
            _ => return (byte == b'\n' && count > 0).then_some((sign, class, count + 3)),
        }
    }
    None
}
