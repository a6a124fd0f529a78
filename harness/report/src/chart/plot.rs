//! A chart with two axes.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Ink, ReferenceLine};
use crate::Unit;

const EXACT_POINTS: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Later ones are drawn over earlier ones.
    pub series: Vec<PlotSeries>,
    pub rule: Option<ReferenceLine>,
}

/// Within one result, the x axes of one name zoom together.
#[derive(Clone, Debug, Serialize)]
pub struct Axis {
    name: &'static str,
    /// With none, each series is drawn as shares of its own sum.
    unit: Option<Unit>,
    is_log: bool,
    /// If there are any, x is an index into these. Each has a short name and a full one.
    categories: Vec<[String; 2]>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlotSeries {
    pub name: String,
    pub ink: Ink,
    #[serde(flatten)]
    pub mark: Mark,
    /// In order of x.
    pub points: Vec<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "mark", rename_all = "lowercase")]
pub enum Mark {
    Line,
    /// One point of a scatter plot.
    Dot,
    /// Each point is the highest from its x up to the next one's, or to `end`.
    Steps {
        end: u64,
        is_pale: bool,
    },
    /// One for each category, of figures in this unit.
    Columns {
        unit: Unit,
    },
}

impl Plot {
    pub fn new(
        title: &str,
        x: Axis,
        y: Axis,
        series: impl IntoIterator<Item = PlotSeries>,
    ) -> Self {
        Self { title: title.to_owned(), x, y, series: Vec::from_iter(series), rule: None }
    }

    pub fn with_budget(self, budget: Option<u64>) -> Self {
        Self { rule: ReferenceLine::budget(budget), ..self }
    }
}

impl Axis {
    pub fn linear(name: &'static str, unit: Unit) -> Self {
        Self { name, unit: Some(unit), is_log: false, categories: Vec::new() }
    }

    pub fn log(name: &'static str, unit: Unit) -> Self {
        Self { is_log: true, ..Self::linear(name, unit) }
    }

    pub fn shares(name: &'static str) -> Self {
        Self { unit: None, ..Self::linear(name, Unit::Count) }
    }

    pub fn of(name: &'static str, categories: Vec<[String; 2]>) -> Self {
        Self { categories, ..Self::linear(name, Unit::Count) }
    }
}

impl PlotSeries {
    pub fn new(
        name: impl Into<String>,
        ink: Ink,
        mark: Mark,
        points: impl IntoIterator<Item = [u64; 2]>,
    ) -> Self {
        let mut points = Vec::from_iter(points);
        points.sort_by_key(|&[x, _]| x);
        Self { name: name.into(), ink, mark, points }
    }

    /// Keeps the highest of each few points, so that no spike is lost. The very highest stay exact.
    pub(super) fn thin(&mut self, most: usize) {
        let merged = self.points.len().div_ceil(most).max(1);
        let mut exact = Vec::from_iter(0..self.points.len());
        exact.sort_by_key(|&index| Reverse(self.points[index][1]));
        exact.truncate(EXACT_POINTS.min(most / 2));
        let indexed = Vec::from_iter(self.points.iter().copied().enumerate());
        let groups = indexed.chunk_by(|(before, _), (next, _)| {
            next % merged != 0 && !exact.contains(before) && !exact.contains(next)
        });
        let highest = |group: &[(usize, [u64; 2])]| {
            let (_, [x, y]) = *group.iter().max_by_key(|(_, [_, y])| y)?;
            Some([if matches!(self.mark, Mark::Steps { .. }) { group[0].1[0] } else { x }, y])
        };
        self.points = groups.filter_map(highest).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_spike_and_says_truly_where_it_is() {
        let thinned = |mark| {
            let points = [[0, 1], [10, 90], [20, 2], [30, 3], [40, 4]];
            let mut series = PlotSeries::new("", Ink::Live, mark, points);
            series.thin(2);
            series.points
        };
        assert_eq!(thinned(Mark::Line), [[0, 1], [10, 90], [20, 2], [40, 4]]);
        let steps = thinned(Mark::Steps { end: 50, is_pale: false });
        assert_eq!(steps, [[0, 1], [10, 90], [20, 2], [30, 4]]);
    }
}
