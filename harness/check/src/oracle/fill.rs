//! What is written in a block, so that any change to it shows.
//!
//! The bytes come from a table, where each block starts at its own place. Copying and comparing
//! then run at the C library's speed, even in a build with no optimisation or with coverage.

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

/// A prime, so that bytes which have moved by a round number do not match.
const PERIOD: usize = 65521;
/// A larger block is filled at its ends, and in stripes between.
const WHOLE: usize = 128 << 10;
const END: usize = 12 << 10;
const STRIPES: usize = 7;
const STRIPE: usize = 64;

/// None is 0, which is what a stray write most often leaves.
static PATTERN_BYTES: [u8; PERIOD] = {
    let (mut bytes, mut state, mut index) = ([0; PERIOD], 1_u64, 0);
    while index < PERIOD {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        bytes[index] = 1 + ((state >> 40) % 255) as u8;
        index += 1;
    }
    bytes
};
static ZEROS: [u8; PERIOD] = [0; PERIOD];

/// The contents of one block.
#[derive(Clone, Copy)]
pub(super) struct FillPattern {
    table: &'static [u8; PERIOD],
    phase: usize,
}

pub(super) struct Mismatch {
    pub(super) offset: usize,
    pub(super) found: u8,
    pub(super) expected: u8,
}

impl FillPattern {
    pub(super) const ZERO: Self = Self { table: &ZEROS, phase: 0 };

    /// Differs from that of the events around this one.
    pub(super) fn of_event(event: u64) -> Self {
        Self { table: &PATTERN_BYTES, phase: (event.wrapping_mul(40_507) % PERIOD as u64) as usize }
    }

    /// # Safety
    /// The block must be writable at these offsets.
    pub(super) unsafe fn apply(
        self,
        block: NonNull<u8>,
        offsets: impl Iterator<Item = Range<usize>>,
    ) {
        for (offset, bytes) in offsets.flat_map(|range| self.pieces(range)) {
            // SAFETY: the piece lies within the offsets, which are writable.
            unsafe { block.as_ptr().add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
        }
    }

    /// The first offset that holds something else.
    ///
    /// # Safety
    /// The block must be readable at these offsets.
    pub(super) unsafe fn first_mismatch(
        self,
        block: NonNull<u8>,
        offsets: impl Iterator<Item = Range<usize>>,
    ) -> Option<Mismatch> {
        offsets.flat_map(|range| self.pieces(range)).find_map(|(offset, expected)| {
            // SAFETY: the piece lies within the offsets, which are readable.
            let found =
                unsafe { slice::from_raw_parts(block.as_ptr().add(offset), expected.len()) };
            if found == expected {
                return None;
            }
            // A racing allocator may have put it back since.
            let at = (0..found.len()).find(|&at| found[at] != expected[at]).unwrap_or(0);
            Some(Mismatch { offset: offset + at, found: found[at], expected: expected[at] })
        })
    }

    fn pieces(self, mut range: Range<usize>) -> impl Iterator<Item = (usize, &'static [u8])> {
        std::iter::from_fn(move || {
            let offset = range.start;
            let rest = &self.table[(self.phase + offset % PERIOD) % PERIOD..];
            let piece = &rest[..rest.len().min(range.len())];
            range.start += piece.len();
            (!piece.is_empty()).then_some((offset, piece))
        })
    }
}

/// The parts that are filled of these offsets.
pub(super) fn parts(whole: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let Range { start, end } = whole;
    let gap = whole.len() / (STRIPES + 1);
    let count = if whole.len() > WHOLE { STRIPES + 2 } else { 1 };
    (0..count).map(move |index| match index {
        _ if count == 1 => start..end,
        0 => start..start + END,
        1..=STRIPES => start + index * gap..start + index * gap + STRIPE,
        _ => end - END..end,
    })
}

/// The cost of a block, in units of about one call: the memory that filling it makes resident.
pub(crate) fn work_units(size: u64, align: u64) -> u64 {
    let filled = if size > WHOLE as u64 { (2 * END + STRIPES * 4096) as u64 } else { size };
    1 + filled.max(align.min(4096)) / 256
}
