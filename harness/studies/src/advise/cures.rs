//! Which cures suit a group, how large each must be, and which is best.

use std::alloc::Layout;
use std::ops::Range;

use unheap_arenas::SizeClassPool;

use super::result::{Advice, Cures, FrameArena, Inline, Pool, Reserve, RuledOut};
use super::span::JudgedSpan;
use super::stats::{SiteStats, is_one_size};

/// Fewer buffers are not worth a change, and show no pattern.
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
const TOLERABLE_BYTES: u64 = 1 << 20;
const TOLERABLE_RATIO: u64 = 4;

/// The cures whose rule every buffer keeps. Leaks are found elsewhere.
pub(super) fn cures(stats: &SiteStats, span: &JudgedSpan<'_>) -> Cures {
    Cures {
        leak: None,
        reserve: reserve(stats),
        inline: inline(stats).filter(|_| stats.rule_counts.keeps_stack_order()),
        frame_arena: frame_arena(stats, span).filter(|_| stats.rule_counts.keeps_to_its_frame()),
        pool: pool(stats).filter(|it| is_one_size(usual_sizes(stats).start, it.block_bytes)),
    }
}

/// A cure that would suit, but for some buffers that break its rule.
pub(super) fn ruled_out(stats: &SiteStats, span: &JudgedSpan<'_>) -> Option<RuledOut> {
    let rule_counts = &stats.rule_counts;
    let too_large = stats.run_sizes.count_above(usual_sizes(stats).end);
    let near_miss = |advice, suits: bool, escapes: u64| {
        let is_near = escapes > 0 && escapes as f64 <= NEAR_MISS * rule_counts.buffers as f64;
        (suits && is_near).then_some(RuledOut { advice, escapes, buffers: rule_counts.buffers })
    };
    let cures = cures(stats, span);
    if cures.inline.is_some() || cures.frame_arena.is_some() {
        return None;
    }
    near_miss(Advice::FrameArena, frame_arena(stats, span).is_some(), rule_counts.outlive_frame)
        .or(near_miss(Advice::Inline, inline(stats).is_some(), rule_counts.out_of_order))
        .or(near_miss(Advice::Pool, cures.pool.is_none() && pool(stats).is_some(), too_large))
}

/// A cure that removes calls comes before one that makes them cheaper.
pub(super) fn best(cures: &Cures, stats: &SiteStats) -> Advice {
    let is_chain = stats.growths > stats.buffers();
    // An arena never reuses a block within a frame, and a pool does.
    let is_vast = |arena: &FrameArena| !is_tolerable(arena.worst_bytes / 4, stats);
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

fn share(part: u64, stats: &SiteStats) -> f64 {
    part as f64 / stats.buffers() as f64
}

fn is_tolerable(bytes: u64, stats: &SiteStats) -> bool {
    bytes <= TOLERABLE_BYTES.max(stats.peak_bytes.saturating_mul(TOLERABLE_RATIO))
}

fn inline(stats: &SiteStats) -> Option<Inline> {
    let [least, usual, most] = [0.0, 0.99, 1.0].map(|share| stats.sizes.quantile(share));
    let wanted = if least == most { most.max(1) } else { usual.next_power_of_two() };
    let buffer_bytes = wanted.min(LARGEST_INLINE);
    let spill_rate = stats.sizes.share_above(buffer_bytes);
    let escape_share = stats.rule_counts.out_of_order as f64 / stats.rule_counts.buffers as f64;
    let suits = stats.buffers() >= FEW && spill_rate <= SPILLS;
    suits.then_some(Inline { buffer_bytes, spill_rate, escape_share })
}

fn frame_arena(stats: &SiteStats, span: &JudgedSpan<'_>) -> Option<FrameArena> {
    // What happens in one frame alone is loading.
    let recurs = span.has_frames && stats.frame_bytes.count() >= span.length().min(3);
    let [p99_bytes, worst_bytes] = [0.99, 1.0].map(|share| stats.frame_bytes.quantile(share));
    let escape_share = stats.rule_counts.outlive_frame as f64 / stats.rule_counts.buffers as f64;
    let suits = stats.buffers() >= FEW && recurs;
    suits.then_some(FrameArena { p99_bytes, worst_bytes, escape_share, is_shared: stats.is_shared })
}

/// From the 5th to the 95th percentile.
fn usual_sizes(stats: &SiteStats) -> Range<u64> {
    stats.sizes.quantile(0.05).max(1)..stats.sizes.quantile(0.95).max(1)
}

/// Its blocks are as large, and as many, as the whole run needs.
fn pool(stats: &SiteStats) -> Option<Pool> {
    let (usual, block_bytes) = (usual_sizes(stats), stats.rule_counts.most_bytes.max(1));
    let turns_over = stats.reuses >= FEW && share(stats.reuses, stats) >= 0.25;
    let suits = is_one_size(usual.start, usual.end) && share(stats.growths, stats) <= SPILLS;
    (suits && turns_over).then(|| Pool {
        block_bytes,
        capacity: stats.run_peak_blocks,
        spill_rate: stats.run_sizes.share_above(block_bytes),
        is_shared: stats.is_shared,
        size_class_bytes: size_class_bytes(stats, [usual.start, block_bytes]),
    })
}

/// The buffer for a pool with size classes. No class gives memory to another, and sizes that are so
/// close fall in at most two.
fn size_class_bytes(stats: &SiteStats, sizes: [u64; 2]) -> Option<u64> {
    let slot = |size: u64| {
        let layout = Layout::from_size_align(size as usize, stats.most_align as usize).ok()?;
        Some(SizeClassPool::slot_bytes(layout)? as u64)
    };
    let [least, most] = [slot(sizes[0])?, slot(sizes[1])?];
    most.checked_add(if least < most { least } else { 0 })?.checked_mul(stats.run_peak_blocks)
}

/// The capacity that spares nearly all growth, or as much as can be spared without much waste.
fn reserve(stats: &SiteStats) -> Option<Reserve> {
    let sizes = &stats.grown_sizes;
    let capacities = [0.99, 0.9, 0.75, 0.5].map(|share| sizes.quantile(share));
    // Every buffer gets the capacity, whether or not it would have grown.
    let most = (stats.bytes / stats.buffers().max(1)).saturating_mul(TOLERABLE_RATIO).max(SMALL);
    let capacity_bytes = capacities.into_iter().find(|&bytes| {
        bytes <= most && is_tolerable(bytes.saturating_mul(stats.peak_blocks), stats)
    })?;
    (stats.growths >= FEW / 4 && 3 * stats.growths >= stats.buffers()).then(|| Reserve {
        capacity_bytes,
        growths: stats.growths,
        spared_share: 1.0 - sizes.share_above(capacity_bytes),
    })
}
