//! Which cures suit a group's habits, how large each must be, and which is best.

use std::ops::{Range};

use super::result::{Advice, Cures, FrameArena, Inline, Pool, Reserve, RuledOut};
use super::span::{Span};
use super::habits::{Habits, is_one_size};

/// Fewer buffers are not worth a change, and prove no habit.
pub(super) const FEW: u64 = 16;
/// The share of buffers that may be too large for the stack, and so stay on the heap.
const SPILLS: f64 = 0.1;
/// A cure whose rule more buffers break would tempt nobody.
const NEAR_MISS: f64 = 0.5;
/// The most that a function should add to its stack frame.
const LARGEST_INLINE: u64 = 4096;
/// A block that costs no more than a smaller one.
const SMALL: u64 = 1024;
/// A cure may always hold this much, or so many times what the site has alive.
const TOLERABLE: (u64, u64) = (1 << 20, 4);

/// The cures whose rule every buffer keeps. Whether the group leaks is not its habits' to say.
pub(super) fn cures(habits: &Habits, span: &Span<'_>) -> Cures {
    Cures {
        leak: None,
        reserve: reserve(habits),
        inline: inline(habits).filter(|_| habits.conduct.keeps_stack_order()),
        frame_arena: frame_arena(habits, span).filter(|_| habits.conduct.keeps_to_its_frame()),
        pool: pool(habits).filter(|it| is_one_size(usual_sizes(habits).start, it.block_bytes)),
    }
}

/// A cure that would suit, but for some buffers that break its rule.
pub(super) fn ruled_out(habits: &Habits, span: &Span<'_>) -> Option<RuledOut> {
    let conduct = &habits.conduct;
    let too_large = habits.run_sizes.count_above(usual_sizes(habits).end);
    let near_miss = |advice, suits: bool, escapes: u64| {
        let is_near = escapes > 0 && escapes as f64 <= NEAR_MISS * conduct.buffers as f64;
        (suits && is_near).then_some(RuledOut { advice, escapes, buffers: conduct.buffers })
    };
    let cures = cures(habits, span);
    if cures.inline.is_some() || cures.frame_arena.is_some() {
        return None;
    }
    near_miss(Advice::FrameArena, frame_arena(habits, span).is_some(), conduct.outlive_frame)
        .or(near_miss(Advice::Inline, inline(habits).is_some(), conduct.out_of_order))
        .or(near_miss(Advice::Pool, cures.pool.is_none() && pool(habits).is_some(), too_large))
}

/// A cure that removes calls comes before one that makes them cheaper.
pub(super) fn best(cures: &Cures, habits: &Habits) -> Advice {
    let is_chain = habits.growths > habits.buffers();
    // An arena never reuses a block within a frame, and a pool does.
    let is_vast = |arena: &FrameArena| !is_tolerable(arena.worst_bytes / 4, habits);
    match cures {
        Cures { leak: Some(leak), .. } if !leak.is_accepted => Advice::Leak,
        Cures { reserve: Some(_), .. } if is_chain => Advice::Reserve,
        Cures { inline: Some(_), .. } => Advice::Inline,
        Cures { frame_arena: Some(arena), pool: Some(_), .. } if is_vast(arena) => Advice::Pool,
        Cures { frame_arena: Some(_), .. } => Advice::FrameArena,
        Cures { reserve: Some(_), .. } => Advice::Reserve,
        Cures { pool: Some(_), .. } => Advice::Pool,
        _ => Advice::Keep,
    }
}

fn share(part: u64, habits: &Habits) -> f64 {
    part as f64 / habits.buffers() as f64
}

fn is_tolerable(bytes: u64, habits: &Habits) -> bool {
    bytes <= TOLERABLE.0.max(habits.peak_bytes.saturating_mul(TOLERABLE.1))
}

fn inline(habits: &Habits) -> Option<Inline> {
    let [least, usual, most] = [0.0, 0.99, 1.0].map(|share| habits.sizes.quantile(share));
    let buffer_bytes = match least == most {
        true => most.max(1),
        false => usual.next_power_of_two(),
    };
    let buffer_bytes = buffer_bytes.min(LARGEST_INLINE);
    let spill_rate = habits.sizes.share_above(buffer_bytes);
    let escape_share = habits.conduct.out_of_order as f64 / habits.conduct.buffers as f64;
    (habits.buffers() >= FEW && spill_rate <= SPILLS).then_some(Inline {
        buffer_bytes,
        spill_rate,
        escape_share,
    })
}

fn frame_arena(habits: &Habits, span: &Span<'_>) -> Option<FrameArena> {
    // What happens in one frame alone is loading.
    let recurs = span.has_frames && habits.frame_bytes.count() >= span.length().min(3);
    let [p99_bytes, worst_bytes] = [0.99, 1.0].map(|share| habits.frame_bytes.quantile(share));
    let escape_share = habits.conduct.outlive_frame as f64 / habits.conduct.buffers as f64;
    (habits.buffers() >= FEW && recurs).then_some(FrameArena {
        p99_bytes,
        worst_bytes,
        escape_share,
    })
}

/// From the 5th to the 95th percentile.
fn usual_sizes(habits: &Habits) -> Range<u64> {
    habits.sizes.quantile(0.05).max(1)..habits.sizes.quantile(0.95).max(1)
}

/// Its blocks are as large, and as many, as the whole run needs.
fn pool(habits: &Habits) -> Option<Pool> {
    let (usual, block_bytes) = (usual_sizes(habits), habits.conduct.most_bytes.max(1));
    let turns_over = habits.reuses >= FEW && share(habits.reuses, habits) >= 0.25;
    let suits = is_one_size(usual.start, usual.end) && share(habits.growths, habits) <= SPILLS;
    (suits && turns_over).then(|| Pool {
        block_bytes,
        capacity: habits.run_peak_blocks,
        spill_rate: habits.run_sizes.share_above(block_bytes),
        is_shared: habits.is_shared,
    })
}

/// The capacity that spares nearly all growth, or as much as can be spared without much waste.
fn reserve(habits: &Habits) -> Option<Reserve> {
    let sizes = &habits.grown_sizes;
    let capacities = [0.99, 0.9, 0.75, 0.5].map(|share| sizes.quantile(share));
    // Every buffer gets the capacity, whether or not it would have grown.
    let most = (habits.bytes / habits.buffers().max(1)).saturating_mul(TOLERABLE.1).max(SMALL);
    let capacity_bytes = capacities.into_iter().find(|&bytes| {
        bytes <= most && is_tolerable(bytes.saturating_mul(habits.peak_blocks), habits)
    })?;
    (habits.growths >= FEW / 4 && 3 * habits.growths >= habits.buffers()).then(|| Reserve {
        capacity_bytes,
        growths: habits.growths,
        spared_share: 1.0 - sizes.share_above(capacity_bytes),
    })
}
