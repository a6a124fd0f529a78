//! Sizes and alignments, most of them on an edge.

use arbitrary::{Result, Unstructured};

use super::op::{CaseProfile, chance};

/// What an allocator may add to a size or take from it: nothing, a byte, a word or a header.
const SIZE_OFFSETS: [i16; 16] = [0, 0, 0, 0, 1, -1, 1, -1, 8, -8, 16, -16, -24, 32, -32, -64];

/// A new block's size and alignment.
#[derive(Clone, Copy, Debug)]
pub(super) enum LayoutChoice {
    New {
        size: Size,
        align: u64,
    },
    /// That of an earlier block, counting back.
    Again(u8),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) base: SizeBase,
    pub(super) offset: i16,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum SizeBase {
    Bytes(u64),
    /// This many quarters of the alignment.
    Align(u8),
    /// The heap, divided by this.
    Heap(u8),
    /// The sum of this many of the blocks freed last, which may now be one hole.
    Freed(u8),
    /// This many quarters of the block's own size.
    Own(u8),
    /// The block, with the hole that may lie beside it.
    OwnAndFreed,
}

impl LayoutChoice {
    pub(super) fn decode(input: &mut Unstructured<'_>, profile: &CaseProfile) -> Result<Self> {
        if chance(input, profile.repeating)? {
            return Ok(Self::Again(input.int_in_range(0..=3)?));
        }
        let is_over_aligned = chance(input, profile.over_aligning)?;
        let align_log2 = match input.arbitrary::<u8>()? {
            pick if !is_over_aligned => [3, 4, 3, 4, 3, 0, 1, 2][usize::from(pick % 8)],
            pick @ 0..128 => 5 + pick % 4,
            pick @ 128..216 => 5 + pick % 9,
            216..224 => 21,
            pick @ 224..248 => 12 + pick % 12,
            _ if profile.has_extremes => input.int_in_range(24..=62)?,
            _ => 12,
        };
        let size = match input.arbitrary::<u8>()? % 16 {
            0..5 if is_over_aligned => Size::near(
                SizeBase::Align(*input.choose(&[4, 4, 4, 0, 1, 2, 6, 8, 12, 16])?),
                input,
            )?,
            5 | 6 => Size::near(SizeBase::Freed(input.int_in_range(1..=3)?), input)?,
            _ => Size::decode(input, profile)?,
        };
        Ok(Self::New { size, align: 1 << align_log2 })
    }
}

impl Size {
    /// A size for a block that has one already.
    pub(super) fn decode_resized(
        input: &mut Unstructured<'_>,
        profile: &CaseProfile,
    ) -> Result<Self> {
        let base = match input.arbitrary::<u8>()? % 8 {
            0..3 => SizeBase::Own(*input.choose(&[4, 4, 8, 6, 5, 2, 3, 1, 16, 64])?),
            3 => SizeBase::OwnAndFreed,
            _ => return Self::decode(input, profile),
        };
        Self::near(base, input)
    }

    fn decode(input: &mut Unstructured<'_>, profile: &CaseProfile) -> Result<Self> {
        let exactly = |bytes: u64| Self { base: SizeBase::Bytes(bytes), offset: 0 };
        let doubling = 1_u64 << input.int_in_range(profile.size_log2.clone())?;
        let base = match input.arbitrary::<u8>()? % 32 {
            0..5 => return Ok(exactly(8 * input.int_in_range(1..=16)?)),
            5..8 => return Ok(exactly(input.int_in_range(1..=64)?)),
            8..15 => return Ok(exactly(input.int_in_range(doubling / 2..=doubling)?)),
            // Size classes divide each doubling by four or eight, or go by 16 bytes or by pages.
            15..19 => SizeBase::Bytes(doubling / 16 * input.int_in_range(9..=16)?),
            19..23 => {
                let step = if doubling > 8192 { 4096 } else { 16 };
                SizeBase::Bytes(input.int_in_range(doubling / 2..=doubling)?.next_multiple_of(step))
            }
            29 if profile.fills => SizeBase::Heap(*input.choose(&[2, 1, 3, 4, 8, 16])?),
            30 | 31 if profile.has_extremes => return Self::decode_extreme(input),
            _ => SizeBase::Bytes(doubling),
        };
        Self::near(base, input)
    }

    /// A size that overflows some integer, alone or with a header. Cut short, it is small.
    fn decode_extreme(input: &mut Unstructured<'_>) -> Result<Self> {
        let limit = 1_u64 << input.choose(&[63, 63, 63, 32, 32, 32, 31, 33, 48, 56, 62])?;
        let distance = *input.choose(&[0, 0, 64, 4096, 2 << 20])?;
        let bytes = if input.arbitrary()? { limit + distance } else { limit - distance };
        Self::near(SizeBase::Bytes(bytes), input)
    }

    fn near(base: SizeBase, input: &mut Unstructured<'_>) -> Result<Self> {
        Ok(Self { base, offset: *input.choose(&SIZE_OFFSETS)? })
    }
}
