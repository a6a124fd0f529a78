//! Which cures suit a group's habits, how large each must be, and which is best.

use unheap_report::advise::{Advice, Cures, FrameArena, Inline, Leak, Pool, Reserve};

use super::habits::{Habits, PARTS};
use super::span::Span;

/// Fewer buffers are not worth a change, and prove no habit.
const FEW: u64 = 16;
/// The share of buffers that may break a cure's rule.
const EXCEPTIONS: f64 = 0.1;
/// The most that a function should add to its stack frame.
const LARGEST_INLINE: u64 = 4096;
/// A block that costs no more than a smaller one.
const SMALL: u64 = 1024;
/// A cure may always hold this much, or so many times what the site has alive.
const TOLERABLE: (u64, u64) = (1 << 20, 4);

pub(super) fn cures(habits: &Habits, span: &Span) -> Cures {
    Cures {
        leak: leak(habits, span),
        reserve: reserve(habits),
        inline: inline(habits),
        frame_arena: frame_arena(habits, span),
        pool: pool(habits),
    }
}

/// A cure that removes calls comes before one that makes them cheaper.
pub(super) fn best(cures: &Cures, habits: &Habits) -> Advice {
    let is_chain = habits.growths > habits.buffers();
    // An arena never reuses a block within a frame, and a pool does.
    let is_vast = |arena: &FrameArena| !is_tolerable(arena.worst_bytes / 4, habits);
    match cures {
        Cures { leak: Some(_), .. } => Advice::Leak,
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
    let escape_share = 1.0 - share(habits.in_stack_order, habits);
    (habits.buffers() >= FEW && spill_rate <= EXCEPTIONS && escape_share <= EXCEPTIONS)
        .then_some(Inline { buffer_bytes, spill_rate, escape_share })
}

fn frame_arena(habits: &Habits, span: &Span) -> Option<FrameArena> {
    // What happens in one frame alone is loading.
    let recurs = span.has_frames && habits.frame_bytes.count() >= span.length().min(3);
    let [p99_bytes, worst_bytes] = [0.99, 1.0].map(|share| habits.frame_bytes.quantile(share));
    let escape_share = share(habits.escapes, habits);
    (habits.buffers() >= FEW && recurs && escape_share <= EXCEPTIONS).then_some(FrameArena {
        p99_bytes,
        worst_bytes,
        escape_share,
    })
}

fn pool(habits: &Habits) -> Option<Pool> {
    let [least, block_bytes] = [0.05, 0.95].map(|share| habits.sizes.quantile(share).max(1));
    let is_one_size = block_bytes <= 16 || block_bytes - least <= block_bytes / 8;
    let turns_over = habits.reuses >= FEW && share(habits.reuses, habits) >= 0.25;
    (is_one_size && turns_over && share(habits.growths, habits) <= EXCEPTIONS).then(|| Pool {
        block_bytes,
        capacity: habits.peak_blocks,
        spill_rate: habits.sizes.share_above(block_bytes),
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

/// The first part may be loading, and the last unloading, so it counts only if it is no lower.
fn leak(habits: &Habits, span: &Span) -> Option<Leak> {
    let ends_lower = habits.floors[PARTS - 1] < habits.floors[PARTS - 2];
    let floors = &habits.floors[1..PARTS - usize::from(ends_lower)];
    let steps = floors.windows(2).map(|pair| pair[1].checked_sub(pair[0]));
    let steps = steps.collect::<Option<Vec<_>>>().filter(|_| span.length() >= PARTS as u64)?;
    let (first, last, count) = (floors[0], floors[steps.len()], steps.len() as u64);
    let (rise, rises) = (last - first, steps.iter().filter(|&&step| step > 0).count() as u64);
    // A cache that fills slows down, and a level that is loaded comes all at once.
    let goes_on = last - floors[steps.len() / 2] >= rise / 4;
    let is_spread = steps.iter().all(|&step| step <= rise / 2) && rises + 2 >= count;
    let is_even = steps.iter().all(|&step| step >= rise / count / 2);
    // Steady growth is sure to double a buffer in the second half, but perhaps only at its end.
    let end = last.max(habits.live_bytes);
    let is_chain = habits.growths > habits.buffers() && end > habits.floors[PARTS / 2];
    let doubles = is_chain && rises >= 2 && end / 4 >= first.max(1);
    // A population that wanders may rise for a while, but neither evenly nor far.
    let is_clear = is_even || rise >= habits.peak_bytes / 4;
    (doubles || rise > 0 && goes_on && is_spread && is_clear).then(|| {
        let per_tick = rise as f64 / count as f64 * PARTS as f64 / span.length() as f64;
        let trend = (per_tick * span.length() as f64).round() as u64;
        Leak {
            grown_bytes: trend.min(habits.peak_bytes.saturating_sub(habits.floors[0])),
            bytes_per_frame: span.has_frames.then_some(per_tick),
        }
    })
}
