//! What a chart shows. The HTML report's script draws it: `charts.d.ts` has the same types.
#![expect(missing_docs, reason = "most names say it all")]

mod flame;
mod plot;

pub use flame::{Flame, FlameBox, Flames};
pub use plot::{Axis, Mark, Plot, PlotSeries};
use serde::{Serialize, Serializer};

use crate::Unit;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Chart {
    /// Side by side, with one legend. Those whose y axes have the same name share a scale.
    Plots {
        plots: Vec<Plot>,
    },
    /// With no unit, the values are changes as shares, and may be negative.
    Bars {
        unit: Option<Unit>,
        bars: Vec<Bar>,
        rule: Option<ReferenceLine>,
    },
    /// A cell is as many bytes in every map, so that areas compare.
    Maps {
        cell_bytes: u64,
        maps: Vec<Map>,
    },
    Flames(Flames),
}

#[derive(Clone, Debug, Serialize)]
pub struct Bar {
    pub label: String,
    pub segments: Vec<Segment>,
    /// What is written at its end.
    pub total: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Segment {
    pub name: &'static str,
    pub ink: Ink,
    pub value: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Map {
    pub label: String,
    pub ink: Ink,
    pub summary: String,
    /// How full each cell with a live block is.
    pub percents: Vec<u8>,
    /// The cells of the footprint that have none.
    pub retained: u64,
}

/// A limit, drawn as a line across the chart.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct ReferenceLine {
    pub name: &'static str,
    pub value: u64,
}

/// A colour, by what it stands for. Each theme has its own shades.
#[derive(Clone, Copy, Debug)]
pub enum Ink {
    /// The back end in this row of the tables.
    Backend(usize),
    Live,
    Muted,
    Rounding,
    Holes,
    Retained,
    Better,
    Worse,
}

impl Chart {
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Plots { plots } => plots.is_empty(),
            Self::Bars { bars, .. } => bars.is_empty(),
            Self::Maps { maps, .. } => maps.is_empty(),
            Self::Flames(flames) => flames.graphs.is_empty(),
        }
    }

    /// Plots, less the series and the plots that have nothing to show.
    pub fn plots(plots: impl IntoIterator<Item = Plot>) -> Self {
        let mut plots = Vec::from_iter(plots);
        plots.iter_mut().for_each(|plot| plot.series.retain(|series| !series.points.is_empty()));
        plots.retain(|plot| !plot.series.is_empty());
        Self::Plots { plots }
    }

    /// The same with about this many points in a series, or boxes in a flame graph.
    pub(crate) fn thinned(&self, points: usize) -> Self {
        if let Self::Flames(flames) = self {
            return Self::Flames(flames.thinned(points));
        }
        let mut chart = self.clone();
        if let Self::Plots { plots } = &mut chart {
            plots.iter_mut().flat_map(|plot| &mut plot.series).for_each(|one| one.thin(points));
        }
        chart
    }
}

impl ReferenceLine {
    pub fn budget(value: Option<u64>) -> Option<Self> {
        value.map(|value| Self { name: "budget", value })
    }
}

impl Ink {
    /// Its classes in the style sheet. When the colours run out, they come again with dashes.
    pub(crate) fn classes(self) -> String {
        const COLOURS: usize = 6;
        const DASHES: usize = 3;
        match self {
            Self::Backend(row) => format!("ink-{} dash-{}", row % COLOURS, row / COLOURS % DASHES),
            named => format!("ink-{named:?}").to_lowercase(),
        }
    }
}

impl Serialize for Ink {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.classes())
    }
}
