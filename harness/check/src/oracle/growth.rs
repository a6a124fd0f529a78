//! Tells a leak from a cache, by the footprint after 1, 2, 4, 8… repeats of the same calls.
//!
//! A leak adds twice as much with each doubling. A cache, a quarantine or a heap that is warming up
//! may do so for a while, and then stops.

/// A smaller rise is noise.
const LEAST_RISE: u64 = 8 << 10;

/// How much growth makes a leak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LeakThreshold {
    /// Steady growth by this much does.
    pub bytes: u64,
    /// The repeats end after about this much work.
    pub work: u64,
    /// If they end so, steady growth by this much does.
    pub bytes_at_the_end: u64,
}

impl Default for LeakThreshold {
    fn default() -> Self {
        Self::CERTAIN
    }
}

impl LeakThreshold {
    /// Enough to report a leak: no cache is so large, or fills so slowly from a few calls.
    pub const CERTAIN: Self = Self { bytes: 512 << 20, work: 32 << 20, bytes_at_the_end: 2 << 20 };
    /// Enough to suspect one, and to follow it while its trace shrinks.
    pub const SUSPECTED: Self =
        Self { bytes: 512 << 10, work: 2 << 20, bytes_at_the_end: 128 << 10 };
    /// Only for one that is so fast that it will be confirmed by bytes, and not by work.
    pub const FAST: Self = Self { work: 8 << 10, bytes_at_the_end: u64::MAX, bytes: 1 << 20 };
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Trend {
    Flat,
    Rising,
    /// By this many bytes so far.
    Leaking(u64),
}

/// The highest footprint so far, at each doubling.
#[derive(Default)]
pub(super) struct Footprints(Vec<u64>);

impl Footprints {
    /// Since the first repeat.
    pub(super) fn growth(&self) -> u64 {
        self.0.last().zip(self.0.first()).map_or(0, |(last, first)| last - first)
    }

    /// Takes the next footprint. `allowed_growth` bytes of growth need no leak to explain them.
    pub(super) fn add(
        &mut self,
        bytes: u64,
        work: u64,
        allowed_growth: u64,
        threshold: LeakThreshold,
    ) -> Trend {
        self.0.push(bytes.max(self.0.last().copied().unwrap_or(0)));
        let rises: Vec<_> = self.0.windows(2).rev().map(|pair| pair[1] - pair[0]).collect();
        let is_steady = |count: usize| {
            rises.get(..count).is_some_and(|rises| {
                rises.windows(2).all(|pair| pair[1] >= LEAST_RISE && 2 * pair[0] >= 3 * pair[1])
            })
        };
        let (growth, is_over) = (self.growth(), work >= threshold.work);
        let beyond = growth.saturating_sub(allowed_growth);
        // A slow rise on top of a large cache may be the tables of that cache.
        let is_mostly_recent = || 4 * rises[0] >= growth;
        if is_steady(2) && beyond >= threshold.bytes
            || is_steady(3) && is_over && is_mostly_recent() && beyond >= threshold.bytes_at_the_end
        {
            return Trend::Leaking(growth);
        }
        let is_rising = rises.first().is_some_and(|&rise| rise >= LEAST_RISE);
        if is_rising && !is_over { Trend::Rising } else { Trend::Flat }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trend that ends the repeats, where each costs 64 units of work.
    fn last_trend(footprint_after: impl Fn(u64) -> u64) -> Trend {
        let mut footprints = Footprints::default();
        let mut ends = (0..).map(|doubling| 1_u64 << doubling).filter_map(|repeats| {
            let bytes = footprint_after(repeats);
            let trend = footprints.add(bytes, 64 * repeats, 0, LeakThreshold::CERTAIN);
            (repeats >= 8192 && trend != Trend::Rising).then_some(trend)
        });
        ends.next().unwrap()
    }

    #[test]
    fn leaks_of_any_speed_are_told_from_caches_of_any_size() {
        assert!(matches!(last_trend(|repeats| repeats << 16), Trend::Leaking(_)));
        assert!(matches!(last_trend(|repeats| (9 << 20) + repeats * 8), Trend::Leaking(_)));
        assert_eq!(last_trend(|repeats| (repeats << 12).min(400 << 20)), Trend::Flat);
        assert_eq!(last_trend(|repeats| (repeats << 16).min(64 << 20) + repeats * 16), Trend::Flat);
        assert_eq!(last_trend(|repeats| (repeats * 64).min(1 << 20)), Trend::Flat);
        assert_eq!(last_trend(|repeats| u64::from(repeats.ilog2()) << 23), Trend::Flat);
    }
}
