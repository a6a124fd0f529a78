//! Operations, each of which stands for one call or for many.

use std::num::NonZeroU16;
use std::ops::RangeInclusive;

use arbitrary::{Result, Unstructured};
use unheap_trace::Lifetime;

use super::CaseSetting;
use super::shape::{LayoutChoice, Size};

#[derive(Clone, Copy, Debug)]
pub(super) enum CaseOp {
    /// Blocks of one layout, or each `step` bytes larger than the last.
    Alloc {
        shape: LayoutChoice,
        zeroed: bool,
        lifetime: Lifetime,
        count: u32,
        step: u8,
    },
    /// Blocks that are each freed at once.
    Churn {
        shape: LayoutChoice,
        zeroed: bool,
        count: u32,
        step: u8,
    },
    /// Takes the heap with ever smaller blocks, down to a size.
    Exhaust {
        smallest: u64,
    },
    Realloc {
        which: BlockChoice,
        size: Size,
        times: u8,
    },
    Free(BlockChoice),
    /// Frees every `stride`th of the `newest` blocks.
    FreeMany {
        newest: u32,
        stride: u8,
        order: FreeOrder,
    },
    Frame,
    ScopeBegin,
    ScopeEnd,
    /// Another thread takes over.
    Switch(u8),
    EndThread,
}

/// One of the live blocks.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockChoice {
    /// From the newest, and wrapping around.
    pub(super) age: u16,
    /// If not, it must be the calling thread's.
    pub(super) is_anyones: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum FreeOrder {
    OldestFirst,
    NewestFirst,
    Scattered,
}

/// What one case does often, and what it never does. A fault that needs much of one thing, or is
/// hidden by another, shows in some profiles though it would not in an even mixture.
#[derive(Debug)]
pub(super) struct CaseProfile {
    pub(super) size_log2: RangeInclusive<u8>,
    pub(super) has_extremes: bool,
    /// Whether it runs the heap out.
    pub(super) fills: bool,
    /// These are chances, in sixteenths.
    pub(super) over_aligning: u8,
    pub(super) repeating: u8,
    zeroing: u8,
    declaring: u8,
    sharing: u8,
    weights: [(OpKind, u8); 10],
}

#[derive(Clone, Copy, Debug)]
enum OpKind {
    Alloc,
    Run,
    Churn,
    Exhaust,
    Realloc,
    Free,
    FreeMany,
    Mark,
    Switch,
    EndThread,
}

impl CaseProfile {
    pub(super) fn decode(input: &mut Unstructured<'_>, setting: &CaseSetting) -> Result<Self> {
        let small = [4..=6, 4..=8, 4..=8, 4..=10, 4..=10, 4..=13];
        let large = [4..=13, 9..=16, 4..=17, 13..=20, 4..=24, 18..=24];
        let size_log2 = input.choose([small, large].as_flattened())?.clone();
        let fills = setting.starved || chance(input, 5)?;
        let is_threaded = setting.threads > 1;
        let mut pick = |choices: &[u8]| input.choose(choices).copied();
        let declaring = pick(&[0, 0, 0, 8])?;
        let weights = [
            (OpKind::Alloc, pick(&[32, 32, 48])?),
            (OpKind::Free, pick(&[24, 32, 12])?),
            (OpKind::Realloc, pick(&[0, 8, 32])?),
            (OpKind::Run, pick(&[0, 0, 1, 6])?),
            (OpKind::Churn, pick(&[0, 0, 1, 2])?),
            (OpKind::FreeMany, pick(&[0, 1, 6])?),
            (OpKind::Exhaust, pick(&[1, 1, 3])? * u8::from(fills)),
            (OpKind::Mark, pick(&[0, 0, 2])? + declaring),
            (OpKind::Switch, pick(&[24, 4])? * u8::from(is_threaded)),
            (OpKind::EndThread, pick(&[0, 0, 1, 4])? * u8::from(is_threaded)),
        ];
        Ok(Self {
            size_log2,
            has_extremes: pick(&[0, 0, 0, 1])? == 1,
            fills,
            over_aligning: pick(&[0, 0, 2, 10])?,
            repeating: pick(&[0, 4, 8, 15])?,
            zeroing: pick(&[0, 2, 8])?,
            declaring,
            sharing: pick(&[16, 2, 0])?,
            weights,
        })
    }

    fn kind(&self, input: &mut Unstructured<'_>) -> Result<OpKind> {
        let total: u8 = self.weights.iter().map(|(_, weight)| weight).sum();
        let mut left = input.int_in_range(0..=total - 1)?;
        for (kind, weight) in self.weights {
            let Some(rest) = left.checked_sub(weight) else { return Ok(kind) };
            left = rest;
        }
        Ok(OpKind::Alloc)
    }

    fn lifetime(&self, input: &mut Unstructured<'_>) -> Result<Lifetime> {
        if !chance(input, self.declaring)? {
            return Ok(Lifetime::Heap);
        }
        let frames = NonZeroU16::new(*input.choose(&[0, 0, 0, 1, 1, 2, 3, 4, 5, 9])?);
        Ok(frames.map_or(Lifetime::Scope, Lifetime::Frames))
    }

    fn which(&self, input: &mut Unstructured<'_>) -> Result<BlockChoice> {
        let oldest = *input.choose(&[1, 7, u16::MAX])?;
        let age = input.int_in_range(0..=oldest)?;
        Ok(BlockChoice { age, is_anyones: chance(input, self.sharing)? })
    }
}

impl CaseOp {
    pub(super) fn decode(input: &mut Unstructured<'_>, profile: &CaseProfile) -> Result<Self> {
        use FreeOrder::{NewestFirst, OldestFirst, Scattered};
        Ok(match profile.kind(input)? {
            kind @ (OpKind::Alloc | OpKind::Run | OpKind::Churn) => {
                let (shape, zeroed) =
                    (LayoutChoice::decode(input, profile)?, chance(input, profile.zeroing)?);
                let (count, step) = match kind {
                    OpKind::Alloc => (1, 0),
                    _ => (count(input)?, *input.choose(&[0, 0, 0, 0, 0, 1, 8, 16])?),
                };
                if let OpKind::Churn = kind {
                    return Ok(Self::Churn { shape, zeroed, count, step });
                }
                Self::Alloc { shape, zeroed, lifetime: profile.lifetime(input)?, count, step }
            }
            OpKind::Exhaust => {
                Self::Exhaust { smallest: *input.choose(&[1, 1, 256, 4096, 65536])? }
            }
            OpKind::Realloc => Self::Realloc {
                which: profile.which(input)?,
                size: Size::decode_resized(input, profile)?,
                times: *input.choose(&[1, 1, 1, 1, 1, 1, 3, 12])?,
            },
            OpKind::Free => Self::Free(profile.which(input)?),
            OpKind::FreeMany => Self::FreeMany {
                newest: if input.arbitrary()? { u32::MAX } else { count(input)? },
                stride: *input.choose(&[1, 1, 1, 2, 2, 3])?,
                order: *input.choose(&[OldestFirst, NewestFirst, Scattered])?,
            },
            OpKind::Mark => *input.choose(&[Self::Frame, Self::ScopeBegin, Self::ScopeEnd])?,
            OpKind::Switch => Self::Switch(input.arbitrary()?),
            OpKind::EndThread => Self::EndThread,
        })
    }
}

/// A few, or just past what a bitmap, a cache or a narrow counter holds.
fn count(input: &mut Unstructured<'_>) -> Result<u32> {
    Ok(match input.arbitrary::<u8>()? {
        pick @ 0..128 => 2 + u32::from(pick % 16),
        pick @ 128..224 => (16 << (pick % 3)) + u32::from(pick % 4),
        pick @ 224..248 => (128 << (pick % 3)) + u32::from(pick % 4),
        pick @ 248..255 => (1024 << (pick % 3)) + 2,
        255 => *input.choose(&[8194, 8194, 16386, 65538])?,
    })
}

/// Takes no input where the answer is certain.
pub(super) fn chance(input: &mut Unstructured<'_>, sixteenths: u8) -> Result<bool> {
    match sixteenths {
        0 => Ok(false),
        16 => Ok(true),
        _ => Ok(input.arbitrary::<u8>()? % 16 >= 16 - sixteenths),
    }
}
