//! A series of any length in a fixed amount of memory, with every spike kept.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use unheap_report::Unit;
use unheap_report::chart::{Axis, Ink, Mark, PlotSeries};

/// A series that would outgrow this has its neighbours merged.
const MOST_POINTS: u64 = 1024;
/// So many of the highest frames stay exact, each with its neighbours.
const EXACT_FRAMES: usize = 10;
/// On each side. The HTML report zooms to as many.
const EXACT_NEIGHBOURS: u64 = 8;

/// A figure for each event or frame in `first..end`, of which the highest in every `step` is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    pub first: u64,
    pub end: u64,
    pub step: u64,
    pub highest: Vec<u64>,
    /// Shorter steps, which take the place of those that they lie in: where each begins, and its figure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finer: Vec<[u64; 2]>,
}

impl Series {
    /// Takes a figure for each frame from `first` on. The highest stay exact, and so do `others`.
    pub(crate) fn of_frames(
        first: u64,
        figures: &[u64],
        others: impl IntoIterator<Item = u64>,
    ) -> Self {
        let mut builder = SeriesBuilder::starting_at(first);
        figures.iter().for_each(|&figure| builder.push(figure));
        let mut series = builder.finish();
        let (end, step) = (series.end, series.step);
        let figure = |frame: u64| figures[(frame - first) as usize];
        let mut highest = Vec::from_iter(first..end);
        highest.sort_by_key(|&frame| Reverse(figure(frame)));
        let exact = highest.into_iter().take(EXACT_FRAMES).chain(others).filter(|_| step > 1);
        let around =
            |frame: u64| frame.saturating_sub(EXACT_NEIGHBOURS)..=frame + EXACT_NEIGHBOURS + 1;
        let step_start = |frame: u64| frame - (frame - first) % step;
        let starts = exact.flat_map(around).filter(|frame| (first..end).contains(frame));
        let starts = BTreeSet::from_iter(starts.flat_map(|frame| [step_start(frame), frame]));
        for &start in &starts {
            let next = starts.range(start + 1..).next().copied().unwrap_or(end);
            let frames = start..next.min(step_start(start) + step);
            series.finer.push([start, frames.map(figure).max().unwrap_or(0)]);
        }
        series
    }

    /// Where each step begins, and its figure. `None` if the fields contradict one another.
    pub(crate) fn points(&self) -> Option<Vec<[u64; 2]>> {
        let length = self.end.checked_sub(self.first).filter(|_| self.step > 0)?;
        if length.div_ceil(self.step) != self.highest.len() as u64 {
            return None;
        }
        let starts = (0..self.highest.len() as u64).map(|index| self.first + index * self.step);
        let mut points = BTreeMap::from_iter(starts.zip(self.highest.iter().copied()));
        let finer = self.finer.iter().filter(|[start, _]| (self.first..self.end).contains(start));
        points.extend(finer.map(|&[start, figure]| (start, figure)));
        Some(points.into_iter().map(Into::into).collect())
    }

    pub(crate) fn steps(&self, name: &str, ink: Ink, is_pale: bool) -> Option<PlotSeries> {
        Some(PlotSeries::new(name, ink, Mark::Steps { end: self.end, is_pale }, self.points()?))
    }

    /// Spikes show best on a linear scale, unless one, such as the loading, flattens all the rest.
    pub(crate) fn axis_for<'a>(
        name: &'static str,
        unit: Unit,
        all: impl IntoIterator<Item = &'a Self>,
    ) -> Axis {
        const FLATTENING: u64 = 30;
        let figures = Vec::from_iter(all.into_iter().flat_map(|series| &series.highest).copied());
        let least_seen = figures.iter().max().map_or(0, |highest| highest / FLATTENING);
        let seen = figures.iter().filter(|&&figure| figure > least_seen).count();
        if seen < figures.len() / 10 { Axis::log(name, unit) } else { Axis::linear(name, unit) }
    }
}

/// Builds a [`Series`].
pub(crate) struct SeriesBuilder(Series);

impl SeriesBuilder {
    /// The first figure will be that of this event or frame.
    pub(crate) fn starting_at(first: u64) -> Self {
        Self(Series { first, end: first, step: 1, highest: Vec::new(), finer: Vec::new() })
    }

    #[inline]
    pub(crate) fn push(&mut self, figure: u64) {
        let Series { first, end, step, highest, .. } = &mut self.0;
        if *end - *first == MOST_POINTS * *step {
            *highest = highest.chunks(2).map(|pair| pair[0].max(pair[1])).collect();
            *step *= 2;
        }
        match highest.get_mut(((*end - *first) >> step.ilog2()) as usize) {
            Some(so_far) => *so_far = figure.max(*so_far),
            None => highest.push(figure),
        }
        *end += 1;
    }

    pub(crate) fn finish(self) -> Series {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_frames_stay_exact_at_any_length_and_every_step_stays_true() {
        for length in [30, 5000, 300_000] {
            let mut figures = Vec::from_iter((0..length).map(|n| n * 2_654_435_761 % 1009));
            let spikes = [0, length / 3, length - 1];
            spikes.iter().for_each(|&at| figures[at as usize] = 5000 + at);
            let series = Series::of_frames(7, &figures, [7 + length / 2]);
            let points = series.points().unwrap();
            assert!(points.len() < 1300);
            let ends = points.iter().skip(1).map(|&[x, _]| x).chain([series.end]);
            let steps =
                Vec::from_iter(points.iter().zip(ends).map(|(&[x, y], end)| (x - 7..end - 7, y)));
            for (frames, figure) in &steps {
                assert_eq!(frames.clone().map(|at| figures[at as usize]).max(), Some(*figure));
            }
            for at in spikes.into_iter().chain([length / 2, length / 3 + 8, length / 3 - 8]) {
                assert!(
                    steps.iter().any(|(frames, _)| *frames == (at..at + 1)),
                    "{at} of {length}"
                );
            }
        }
    }

    #[test]
    fn a_series_of_the_wrong_length_has_no_points() {
        let series =
            Series { first: 10, end: 15, step: 2, highest: vec![7, 8, 9], finer: [].into() };
        assert_eq!(series.points(), Some(vec![[10, 7], [12, 8], [14, 9]]));
        assert_eq!(Series { end: 17, ..series.clone() }.points(), None);
        assert_eq!(Series { step: 0, ..series }.points(), None);
    }

    #[test]
    fn each_point_is_the_highest_of_its_own_stretch() {
        for length in [1, 1024, 1025, 2048, 1_000_000] {
            let figures: Vec<u64> = (0..length).map(|n| n * 2_654_435_761 % 1_000_003).collect();
            let mut peaks = SeriesBuilder::starting_at(7);
            figures.iter().for_each(|&figure| peaks.push(figure));
            let Series { first, end, step, highest, .. } = peaks.finish();
            assert_eq!([first, end], [7, 7 + length]);
            assert_eq!(step, length.div_ceil(MOST_POINTS).next_power_of_two());
            let stretches = figures.chunks(step as usize);
            assert!(highest.iter().eq(stretches.map(|stretch| stretch.iter().max().unwrap())));
        }
    }
}
