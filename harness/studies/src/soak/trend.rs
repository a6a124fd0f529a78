//! A soak's history in a fixed amount of memory, and whether it rises.

use super::result::LapPoint;
use crate::shared::statistics;

/// With this many, neighbours are merged.
const MOST_POINTS: usize = 256;
/// After the warm-up, four quarters need two laps each.
pub(super) const LEAST_POINTS: usize = 12;

/// Points of equally many laps.
#[derive(Default)]
pub(super) struct LapHistory {
    pub(super) points: Vec<LapPoint>,
    first_lap: LapPoint,
    /// A point takes 2 to this power laps.
    doublings: u32,
    /// The next point, and its laps so far.
    partial: Option<(LapPoint, u64)>,
}

/// A figure's median in each quarter of what follows the warm-up, which is the first third.
pub(super) struct Quarters([f64; 4]);

impl LapHistory {
    pub(super) fn add(&mut self, lap: LapPoint) {
        if self.points.is_empty() {
            self.first_lap = lap;
        }
        let (point, laps) = self.partial.take().map_or((lap, 1), |(so_far, laps)| {
            (blend(so_far, lap, 1.0 / (laps + 1) as f64), laps + 1)
        });
        if laps < 1 << self.doublings {
            self.partial = Some((point, laps));
            return;
        }
        self.points.push(point);
        if self.points.len() == MOST_POINTS {
            self.points = self.points.chunks(2).map(|pair| blend(pair[0], pair[1], 0.5)).collect();
            self.doublings += 1;
        }
    }

    /// `None` until there are enough points.
    pub(super) fn quarters(&self, figure: impl Fn(&LapPoint) -> f64) -> Option<Quarters> {
        let length = self.points.len() / 6;
        let settled = &self.points[self.points.len() - 4 * length..];
        (self.points.len() >= LEAST_POINTS).then(|| {
            Quarters(std::array::from_fn(|quarter| {
                median(&settled[quarter * length..][..length], &figure)
            }))
        })
    }

    /// The rise in the footprint that would be only more of the warm-up. A heap that is settling
    /// gains about as much with each doubling of its age, where a leak gains twice as much. The gain
    /// is read from the whole warm-up and from its last doubling, and the lesser holds. A young heap
    /// settles unevenly, so it is also allowed a share of itself that shrinks with age.
    pub(super) fn settling_bytes(&self) -> Option<f64> {
        const YOUTH_LAPS: f64 = 4.0;
        const MARGINS: [f64; 2] = [1.25, 1.5];
        let (footprint, age) = (|p: &LapPoint| p.footprint_bytes, |p: &LapPoint| p.laps as f64);
        let (bytes, laps) = (self.quarters(footprint)?, self.quarters(age)?);
        let halfway = &self.points[self.points.len() / 6..=self.points.len() / 4];
        let starts = [&[self.first_lap], halfway].map(|points| {
            (bytes.first() - median(points, footprint)) / (laps.first() / median(points, age)).ln()
        });
        let gain = (starts[0] * MARGINS[0]).min(starts[1] * MARGINS[1]);
        let of_youth = bytes.first() * YOUTH_LAPS / laps.last();
        Some(of_youth.max(gain * (laps.last() / laps.first()).ln()))
    }
}

impl Quarters {
    pub(super) fn first(&self) -> f64 {
        self.0[0]
    }

    pub(super) fn last(&self) -> f64 {
        self.0[3]
    }

    pub(super) fn rise(&self) -> f64 {
        self.last() - self.first()
    }

    /// Whether it rose by this much, in steps of which none was slight. One jump is no trend.
    pub(super) fn rises_by(&self, least: f64) -> bool {
        self.rise() >= least && self.0.windows(2).all(|pair| pair[1] - pair[0] >= self.rise() / 8.0)
    }
}

fn median(points: &[LapPoint], figure: impl Fn(&LapPoint) -> f64) -> f64 {
    statistics::median(&mut points.iter().map(figure).collect::<Vec<_>>())
}

/// Takes the later's totals, and a weighted mean of the rest.
fn blend(earlier: LapPoint, later: LapPoint, weight: f64) -> LapPoint {
    let mean = |of: fn(&LapPoint) -> f64| of(&earlier) + (of(&later) - of(&earlier)) * weight;
    LapPoint {
        footprint_bytes: mean(|point| point.footprint_bytes),
        touched_bytes: mean(|point| point.touched_bytes),
        p99_ns: mean(|point| point.p99_ns),
        p999_ns: mean(|point| point.p999_ns),
        ..later
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(laps: u64, footprint: impl Fn(f64) -> f64) -> LapHistory {
        let mut history = LapHistory::default();
        for lap in 1..=laps {
            let footprint_bytes = footprint(lap as f64);
            history.add(LapPoint { laps: lap, footprint_bytes, ..LapPoint::default() });
        }
        history
    }

    fn rises(laps: u64, footprint: impl Fn(f64) -> f64) -> Option<bool> {
        let quarters = history(laps, footprint).quarters(|point| point.footprint_bytes);
        quarters.map(|quarters| quarters.rises_by(5.0))
    }

    #[test]
    fn only_a_steady_rise_after_the_warm_up_is_a_trend() {
        assert_eq!(rises(11, |lap| lap * 9.0), None);
        assert_eq!(rises(12, |lap| lap), Some(true));
        assert_eq!(rises(600, |lap| lap + (lap * 7.0).sin() * 80.0), Some(true));
        assert_eq!(rises(600, |lap| lap.min(190.0)), Some(false));
        assert_eq!(rises(600, |lap| if lap > 450.0 { 900.0 } else { 0.0 }), Some(false));
        assert_eq!(rises(600, |lap| lap / 100.0), Some(false));
    }

    #[test]
    fn a_heap_that_is_settling_explains_its_rise_and_a_leak_does_not() {
        let is_settling = |laps, footprint: fn(f64) -> f64| {
            let history = history(laps, footprint);
            let rise = history.quarters(|point| point.footprint_bytes).unwrap().rise();
            rise <= history.settling_bytes().unwrap()
        };
        for laps in [12, 17, 40, 300, 5000] {
            assert!(is_settling(laps, |lap| 10.0 + 2.0 * lap.ln()), "{laps}");
            assert!(!is_settling(laps, |lap| 2.0 + lap), "{laps}");
            assert!(!is_settling(laps, |lap| if lap < 2.0 { 0.0 } else { 9.0 + lap }), "{laps}");
        }
    }

    #[test]
    fn a_long_history_stays_short_and_keeps_its_slope() {
        let history = history(100_000, |lap| 3.0 * lap);
        assert!((MOST_POINTS / 2..MOST_POINTS).contains(&history.points.len()));
        let rise = |figure: fn(&LapPoint) -> f64| history.quarters(figure).unwrap().rise();
        let slope = rise(|point| point.footprint_bytes) / rise(|point| point.laps as f64);
        assert!((slope - 3.0).abs() < 1e-6);
    }
}
