//! Blocks that pile up: they outlive by far every block of their site that was freed, and they keep
//! coming. A few are enough, so this finds a rare leak.

use std::ops::Range;

use super::lifetimes::{StackBlocks, Survivor};
use super::{LEAST_BYTES, LEAST_RARE_BYTES, LeakedBlock, is_freed_at_exit, least_uneven_bytes};

/// Blocks that come within this share of play are one arrival.
const ARRIVAL_LENGTH: f64 = 1.0 / 64.0;
const LEAST_ARRIVALS: usize = 3;
/// With this many, even gaps are no chance.
const FEW_ARRIVALS: usize = 8;
/// With this many, the blocks come all the time.
const MANY_ARRIVALS: usize = 20;
/// With this many, they are steady, however they are spaced.
pub(super) const STEADY_ARRIVALS: usize = 32;
/// The share of play that may be warm-up.
const WARM_UP: f64 = 1.0 / 3.0;
/// Blocks at an even rate come halfway through on average. This much earlier is allowed
/// however many there are.
const SLOWING: f64 = 0.05;
/// Or this many standard errors earlier, which chance exceeds once in 700 times.
const STANDARD_ERRORS: f64 = 3.0;
/// A quiet ending that is less likely than this means that they have stopped.
const UNLIKELY: f64 = 0.001;

/// The survivors that were allocated in some stretch of play.
struct SurvivorSpan<'a> {
    /// Oldest first.
    survivors: &'a [Survivor],
    times: Range<u64>,
    arrivals: Vec<Arrival>,
}

struct Arrival {
    /// As a share of the stretch.
    at: f64,
    bytes: f64,
}

pub(super) fn losses(
    stacks: &[StackBlocks],
    length: u64,
    live_bytes: u64,
) -> Option<Vec<LeakedBlock>> {
    let longest_lifetime = stacks.iter().map(|it| it.longest_lifetime).max()?;
    let end = length.checked_sub(2 * longest_lifetime).filter(|&end| end >= length / 2)?;
    let mut survivors: Vec<_> = stacks.iter().flat_map(|it| &it.survivors).copied().collect();
    survivors.sort_by_key(|it| (it.allocated_at, it.loss.alloc_event));
    let whole = SurvivorSpan::of(&survivors, 0..end);
    let late = SurvivorSpan::of(&survivors, (end as f64 * WARM_UP) as u64..end);
    let is_steady_late = late.arrivals.len() >= MANY_ARRIVALS && late.keeps_coming(1.0);
    if !is_steady_late && !whole.keeps_coming(STANDARD_ERRORS) {
        return None;
    }
    let has_warm_up = match is_steady_late {
        true => whole.bytes_per_tick() > 1.25 * late.bytes_per_tick(),
        false => whole.bytes_per_arrival() > 2.0 * late.bytes_per_arrival(),
    };
    let span = if has_warm_up { late } else { whole };
    if !span.is_material(is_freed_at_exit(stacks), live_bytes) {
        return None;
    }
    // The rest of play leaks at the same rate. The oldest blocks are the surest, after warm-up.
    let wanted = span.survivors.len() as f64 * length as f64 / span.length();
    let (early, rest) =
        survivors.split_at(survivors.partition_point(|it| it.allocated_at < span.times.start));
    let surest = rest.iter().chain(early.iter().rev());
    let mut room = span.bytes_per_tick() * length as f64 * 1.25;
    let fits = |it: &&Survivor| {
        room -= it.loss.bytes as f64;
        room >= 0.0
    };
    Some(surest.take(wanted.round() as usize).take_while(fits).map(|it| it.loss).collect())
}

impl<'a> SurvivorSpan<'a> {
    fn of(all: &'a [Survivor], times: Range<u64>) -> Self {
        let index = |time| all.partition_point(|it| it.allocated_at < time);
        let survivors = &all[index(times.start)..index(times.end)];
        let mut span = Self { survivors, times, arrivals: Vec::new() };
        for survivor in survivors {
            let (at, bytes) = (span.share(survivor), survivor.loss.bytes as f64);
            match span.arrivals.last_mut() {
                Some(arrival) if at - arrival.at < ARRIVAL_LENGTH => arrival.bytes += bytes,
                _ => span.arrivals.push(Arrival { at, bytes }),
            }
        }
        span
    }

    fn length(&self) -> f64 {
        (self.times.end - self.times.start).max(1) as f64
    }

    fn share(&self, survivor: &Survivor) -> f64 {
        ((survivor.allocated_at - self.times.start) as f64 + 0.5) / self.length()
    }

    fn bytes(&self) -> f64 {
        self.arrivals.iter().map(|it| it.bytes).sum()
    }

    fn bytes_per_tick(&self) -> f64 {
        self.bytes() / self.length()
    }

    fn bytes_per_arrival(&self) -> f64 {
        self.bytes() / self.arrivals.len().max(1) as f64
    }

    /// Whether the arrivals are spread out, and neither slow down nor stop. A cache that fills does.
    fn keeps_coming(&self, standard_errors: f64) -> bool {
        let [first, .., last] = &self.arrivals[..] else { return false };
        let count = self.arrivals.len();
        let slows = |mean: f64, samples: usize| {
            0.5 - mean > SLOWING.max(standard_errors / (12.0 * samples as f64).sqrt())
        };
        let slows = if count < MANY_ARRIVALS {
            slows(self.arrivals.iter().map(|it| it.at).sum::<f64>() / count as f64, count)
        } else {
            let shares = self.survivors.iter().map(|it| self.share(it)).sum::<f64>();
            let ticks = self.survivors.chunk_by(|a, b| a.allocated_at == b.allocated_at).count();
            slows(shares / self.survivors.len() as f64, ticks)
        };
        let has_stopped =
            last.at < WARM_UP || last.at < 0.9 && last.at.powi(count as i32) < UNLIKELY;
        // One long burst is a few arrivals in a row.
        let bursts = self.arrivals.chunk_by(|a, b| b.at - a.at < 2.0 * ARRIVAL_LENGTH).count();
        let is_spread =
            (bursts >= LEAST_ARRIVALS || count >= MANY_ARRIVALS) && last.at - first.at >= 0.25;
        is_spread && !slows && !has_stopped
    }

    /// The less that the arrivals look like one mistake made again and again, the more they must hold.
    fn is_material(&self, is_freed_at_exit: bool, live_bytes: u64) -> bool {
        let mut amounts: Vec<_> = self.arrivals.iter().map(|it| it.bytes).collect();
        amounts.sort_by(f64::total_cmp);
        let Some(&largest) = amounts.last() else { return false };
        let are_alike = largest <= 6.0 * amounts[amounts.len() / 4];
        let gaps = || self.arrivals.windows(2).map(|pair| pair[1].at - pair[0].at);
        let is_periodic = gaps().fold(0.0, f64::max) <= 1.5 * gaps().fold(1.0, f64::min);
        let least = match amounts.len() {
            STEADY_ARRIVALS.. => LEAST_BYTES,
            FEW_ARRIVALS.. if is_periodic && are_alike => LEAST_BYTES,
            _ if are_alike && (is_periodic || !is_freed_at_exit) => LEAST_RARE_BYTES,
            _ => least_uneven_bytes(live_bytes),
        };
        // The largest arrival may be one thing that was loaded late.
        self.bytes() - largest >= least as f64
    }
}
