//! A soak with charts of its trends.

use unheap_report::chart::{Axis, Chart, Ink, Mark, Plot, PlotSeries, ReferenceLine};
use unheap_report::{Document, Unit};

use crate::soak::result::{LapPoint, Soak, SoakRow};

pub(super) fn document(soak: &Soak) -> Document {
    let line = |name: &str, ink, row: &SoakRow, figure: fn(&LapPoint) -> f64| {
        let points = row.history.iter().map(|point| [point.laps, figure(point).round() as u64]);
        PlotSeries::new(name, ink, Mark::Line, points)
    };
    let lines = |figure| {
        let rows = soak.results.iter().enumerate();
        rows.map(move |(index, row)| line(&row.backend, Ink::Backend(index), row, figure))
    };
    let plot = |title: &str, y, series, rule| Plot {
        title: title.to_owned(),
        x: Axis::linear("lap", Unit::Count),
        y,
        series,
        rule,
    };
    let longest = soak.results.iter().max_by_key(|row| row.laps);
    let live = longest.map(|row| line("live and touched", Ink::Muted, row, |at| at.touched_bytes));
    let footprints = live.into_iter().chain(lines(|at| at.footprint_bytes)).collect();
    let budget = ReferenceLine::budget(soak.results.iter().find_map(|row| row.budget_bytes));
    let tails = lines(|at| at.p999_ns).collect();
    let plots = [
        plot("Mean footprint", Axis::linear("memory", Unit::Bytes), footprints, budget),
        plot("p99.9 call", Axis::linear("time, with noise", Unit::Nanoseconds), tails, None),
    ];
    let caption = "A stable back end levels off after its warm-up. If the grey line climbs too, \
                   the trace itself leaks. A faster back end does more laps in the time.";
    let mut sections = Document::default();
    sections.chart("Lap by lap", caption, Chart::plots(plots));
    soak.tables().with_after_table(sections)
}
