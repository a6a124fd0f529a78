//! A soak with charts of its trends.

use unheap_report::chart::{Axis, Chart, Ink, Mark, Plot, PlotSeries};
use unheap_report::{Document, Unit};

use crate::shared::report::Report;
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
    let longest = soak.results.iter().max_by_key(|row| row.laps);
    let live = longest.map(|row| line("live and touched", Ink::Muted, row, |at| at.touched_bytes));
    let footprints = live.into_iter().chain(lines(|at| at.footprint_bytes));
    let budget = soak.results.iter().find_map(|row| row.budget_bytes);
    let (laps, memory) = (Axis::linear("lap", Unit::Count), Axis::linear("memory", Unit::Bytes));
    let time = Axis::linear("time, with noise", Unit::Nanoseconds);
    let plots = [
        Plot::new("Mean footprint", laps.clone(), memory, footprints).with_budget(budget),
        Plot::new("p99.9 call", laps, time, lines(|at| at.p999_ns)),
    ];
    let caption = "A stable back end levels off after its warm-up. If the grey line climbs too, \
                   the trace itself leaks. A faster back end does more laps in the time.";
    let mut sections = Document::default();
    sections.chart("Lap by lap", caption, Chart::plots(plots));
    soak.document().with_after_table(sections)
}
