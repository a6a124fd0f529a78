//! Live bytes that rise along a line, at a site whose old blocks are also freed.

use super::lifetimes::StackBlocks;
use super::{LEAST_RARE_BYTES, LeakedBlock, is_freed_at_exit, least_uneven_bytes};

/// Play is cut into this many. A block counts in each part that it lives all through.
pub(super) const PARTS: usize = 32;
/// The parts before this may be warm-up.
const FIRST_PART: usize = PARTS / 3;
/// The rise must be this many times what a random walk with the same steps would make.
const STANDARD_ERRORS: f64 = 5.0;
/// The later half must gain this share of what the earlier half did.
const KEPT_RATE: f64 = 0.75;

#[derive(Clone, Copy, Default)]
pub(super) struct LiveChange {
    pub(super) blocks: f64,
    pub(super) bytes: f64,
}

/// How much more lives through each part than through the one before.
#[derive(Default)]
pub(super) struct LiveSeries([LiveChange; PARTS]);

impl LiveSeries {
    /// Takes the parts in which a block was allocated and freed, where those were in play.
    pub(super) fn count(
        series: &mut Option<Box<Self>>,
        size: u64,
        allocated_in: Option<usize>,
        freed_in: Option<usize>,
    ) {
        let first = allocated_in.map(|part| part + 1);
        if first.zip(freed_in).is_some_and(|(first, freed_in)| freed_in <= first) {
            return;
        }
        for (part, sign) in [(first, 1.0), (freed_in, -1.0)] {
            if let Some(part @ 1..PARTS) = part {
                series.get_or_insert_default().0[part].add(sign, sign * size as f64);
            }
        }
    }

    pub(super) fn total(&self) -> LiveChange {
        total(&self.0)
    }

    /// The bytes gained after warm-up.
    pub(super) fn late_rise(&self) -> f64 {
        total(&self.0[FIRST_PART..]).bytes
    }

    /// From the least bytes in the first quarter of play to the most in the last.
    pub(super) fn widest_rise(&self) -> f64 {
        let level = |part: usize| total(&self.0[..=part]).bytes;
        let least = (0..PARTS / 4).map(level).fold(f64::MAX, f64::min);
        (PARTS - PARTS / 4..PARTS).map(level).fold(f64::MIN, f64::max) - least
    }
}

impl LiveChange {
    fn add(&mut self, blocks: f64, bytes: f64) {
        (self.blocks, self.bytes) = (self.blocks + blocks, self.bytes + bytes);
    }
}

fn total(steps: &[LiveChange]) -> LiveChange {
    let mut total = LiveChange::default();
    steps.iter().for_each(|step| total.add(step.blocks, step.bytes));
    total
}

pub(super) fn sum(stacks: &[StackBlocks]) -> LiveSeries {
    let mut sum = LiveSeries::default();
    for series in stacks.iter().filter_map(|it| it.series.as_ref()) {
        sum.0.iter_mut().zip(&series.0).for_each(|(sum, step)| sum.add(step.blocks, step.bytes));
    }
    sum
}

pub(super) fn losses(stacks: &[StackBlocks], live_bytes: u64) -> Option<Vec<LeakedBlock>> {
    let series = sum(stacks);
    let steps = &series.0[FIRST_PART..];
    let (rise, count) = (total(steps), steps.len() as f64);
    let squares: f64 = steps.iter().map(|step| (step.bytes - rise.bytes / count).powi(2)).sum();
    let (earlier, later) = steps.split_at(steps.len() / 2);
    let is_line = rise.bytes >= STANDARD_ERRORS * squares.sqrt()
        && total(later).bytes >= KEPT_RATE * total(earlier).bytes
        && total(&steps[steps.len() - PARTS / 8..]).bytes > 0.0;
    let [blocks, bytes] = [rise.blocks, rise.bytes].map(|it| (it * PARTS as f64 / count).round());
    let is_even = steps.iter().filter(|step| step.bytes > 0.0).count() as f64 >= 0.9 * count;
    let is_being_built = !is_even && is_freed_at_exit(stacks);
    let least = if is_being_built { least_uneven_bytes(live_bytes) } else { LEAST_RARE_BYTES };
    if !is_line || bytes < least as f64 {
        return None;
    }
    // Which blocks leaked is unknown, so the oldest stand for them, and the rest is growth.
    let mut survivors: Vec<_> = stacks.iter().flat_map(|it| &it.survivors).collect();
    survivors.sort_by_key(|it| (it.allocated_at, it.loss.alloc_event));
    let (block, mut left) = (survivors.last()?.loss.block, bytes as u64);
    let fits = |loss: &LeakedBlock| left.checked_sub(loss.bytes).map(|rest| left = rest).is_some();
    let oldest = survivors.iter().take(blocks as usize).map(|it| it.loss);
    let mut losses: Vec<_> = oldest.take_while(fits).collect();
    losses.extend((left > 0).then_some(LeakedBlock { block, bytes: left, alloc_event: None }));
    Some(losses)
}
