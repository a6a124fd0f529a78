//! One line of an Android log: `TID: OP RESULT ARGUMENTS [START_NS END_NS]`.

use crate::error::Result;
use crate::files::import::fields::{Fields, digits};
use crate::{Align, Block};

pub(super) enum AndroidCall {
    Alloc { new: u64, block: Block },
    Realloc { new: u64, old: u64, block: Block },
    Free(u64),
    ThreadDone,
}

pub(super) struct AndroidLine {
    pub(super) thread: u64,
    pub(super) op: AndroidCall,
    pub(super) time_ns: Option<u64>,
    pub(super) end_ns: Option<u64>,
    /// How much of the block that this call ends was in resident pages.
    pub(super) present_bytes: Option<u64>,
}

pub(super) fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#', ..])
}

pub(super) fn parse(line: &[u8]) -> Result<AndroidLine> {
    let mut fields = Fields::new(line);
    let thread = fields.word().strip_suffix(b":").and_then(digits::<10>);
    let thread = thread.ok_or_else(|| fields.expected("a thread id and a colon"))?;
    let name = fields.word();
    let new = fields.hex("an address")?;
    let op = match name {
        b"malloc" => AndroidCall::Alloc { new, block: Block::of(fields.decimal("a size")?) },
        b"calloc" => {
            let size = fields.decimal("a count")?.saturating_mul(fields.decimal("a size")?);
            AndroidCall::Alloc { new, block: Block { zeroed: true, ..Block::of(size) } }
        }
        b"memalign" => {
            // Like the C library, round an odd alignment up.
            let align = fields.decimal("an alignment")?.checked_next_power_of_two();
            let align = align.and_then(Align::new);
            let size = fields.decimal("a size")?;
            AndroidCall::Alloc { new, block: Block { align, ..Block::of(size) } }
        }
        b"realloc" => {
            let old = fields.hex("an address")?;
            AndroidCall::Realloc { new, old, block: Block::of(fields.decimal("a size")?) }
        }
        b"free" => AndroidCall::Free(new),
        b"thread_done" => AndroidCall::ThreadDone,
        _ => return Err(fields.expected("malloc, calloc, memalign, realloc, free or thread_done")),
    };
    let mut record = AndroidLine { thread, op, time_ns: None, end_ns: None, present_bytes: None };
    record.read_tail(&mut fields)?;
    Ok(record)
}

impl AndroidLine {
    /// Reads the optional times, and the present bytes of a free or a realloc, where -1 is unknown.
    /// Those may stand before or after the times: a call cannot end before it starts, and no block
    /// has as many bytes as the clock has nanoseconds.
    fn read_tail(&mut self, fields: &mut Fields<'_>) -> Result<()> {
        let (mut numbers, mut count) = ([None; 3], 0);
        let ends_block = matches!(self.op, AndroidCall::Free(_) | AndroidCall::Realloc { .. });
        while !fields.is_empty() && count < 2 + usize::from(ends_block) {
            numbers[count] = match fields.word() {
                b"-1" if ends_block => None,
                word => Some(digits::<10>(word).ok_or_else(|| fields.expected("a time"))?),
            };
            count += 1;
        }
        [self.time_ns, self.end_ns, self.present_bytes] = match (count, numbers) {
            (1, [present, ..]) if ends_block => [None, None, present],
            (3, [present, start, end]) if start <= end => [start, end, present],
            _ => numbers,
        };
        fields.end()
    }
}
