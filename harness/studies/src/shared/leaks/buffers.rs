//! One buffer that keeps growing, by realloc or by copying.
//!
//! A buffer grows when it is full, so each growth shows how much it held at that time. One that
//! doubles may then rest for half of play, and still be filling as fast as ever.

use super::lifetimes::StackBlocks;
use super::trend::PARTS;
use super::{LEAST_BYTES, LEAST_RARE_BYTES, LeakedBlock, sum};

/// How far the rates between three growths may differ.
const RATE_RATIO: f64 = 2.0;
/// A growth is overdue after this many times the wait that the rate predicts.
const OVERDUE_RATIO: f64 = 1.25;
/// With this many growths spread over play, a small buffer is evidence enough.
const MANY_GROWTHS: usize = 6;
/// Chance sets so many new records in the last two thirds of play once in 1,000 times.
const LATE_GROWTHS: usize = 6;

/// When a buffer was full. Of growths that are close in time, only the latest is kept.
pub(super) struct GrowthHistory(Vec<GrowthPoint>);

#[derive(Clone, Copy)]
struct GrowthPoint {
    time: i64,
    bytes: u64,
}

/// No container leaps further, but for its first few elements.
pub(crate) fn is_growth(old: u64, new: u64) -> bool {
    old < new && new <= old.saturating_mul(8).max(256)
}

impl GrowthHistory {
    pub(super) fn since(time: i64) -> Box<Self> {
        Box::new(Self(vec![GrowthPoint { time, bytes: 0 }]))
    }

    pub(super) fn grow(&mut self, time: i64, old_bytes: u64, length: u64) {
        let part = |time: i64| (time * PARTS as i64).div_euclid(length as i64);
        if self.0.len() > 1 {
            self.0.pop_if(|last| part(last.time) == part(time));
        }
        // Two growths before play are enough to show the rate at its start.
        if time < 0 && self.0.len() > 2 {
            self.0.remove(0);
        }
        self.0.push(GrowthPoint { time, bytes: old_bytes });
    }

    /// The bytes that it gains in play, if it fills at one rate to the end.
    pub(super) fn gain(&self, size: u64, length: u64) -> Option<u64> {
        let before = |later: GrowthPoint, share: f64| {
            let latest = ((later.time as f64 * share) as i64).min(later.time - 1);
            self.0.iter().copied().rfind(|it| it.time <= latest)
        };
        let last = *self.0.last().filter(|last| last.time >= 0)?;
        let middle = before(last, 0.7)?;
        let first = before(middle, 0.6)?;
        let rate = |from: GrowthPoint, to: GrowthPoint| {
            (to.bytes - from.bytes) as f64 / (to.time - from.time) as f64
        };
        let (early, late) = (rate(first, middle), rate(middle, last));
        let is_even =
            late > 0.0 && early <= RATE_RATIO * late && late <= RATE_RATIO.powi(2) * early;

        let in_play = || self.0.iter().filter(|it| it.time >= 0);
        let gaps =
            in_play().zip(in_play().skip(1)).map(|(earlier, later)| later.time - earlier.time);
        // Small steps at random times come after gaps that their size does not predict.
        let usual_wait = if in_play().count() > 4 { gaps.max().unwrap_or(0) } else { 0 };
        let wait = (OVERDUE_RATIO * (size - last.bytes) as f64 / late)
            .max(OVERDUE_RATIO * usual_wait as f64);
        let goes_on =
            (length as i64 - last.time) as f64 <= wait.max((length / PARTS as u64) as f64);
        // A burst near the end is one step, and no trend.
        let is_spread = (last.time - first.time) as u64 >= length / 4;

        let bytes = ((rate(first, last) * length as f64).round() as u64).min(size);
        let least = if in_play().count() >= MANY_GROWTHS { LEAST_BYTES } else { LEAST_RARE_BYTES };
        // A buffer that is kept at its high-water mark grows seldom, and by little.
        let late_growths = in_play().filter(|it| it.time as u64 >= length / 3).count();
        let is_clear = bytes >= size / 3 || late_growths >= LATE_GROWTHS;
        (is_even && goes_on && is_spread && is_clear && bytes >= least).then_some(bytes)
    }
}

/// Among blocks that are replaced at random, a few get larger several times in a row by chance. So
/// the growth must outweigh what the same stack has freed.
pub(super) fn losses(stacks: &[StackBlocks]) -> Vec<LeakedBlock> {
    let growing = stacks.iter().filter(|it| sum(&it.growing_buffers) > it.turnover_bytes);
    growing.flat_map(|it| it.growing_buffers.iter().copied()).collect()
}
