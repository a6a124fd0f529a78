//! The slowest calls, against what the harness reads with no allocator in it.

use unheap_report::chart::{Axis, Chart, Ink, Mark, Plot, PlotSeries};
use unheap_report::{Document, Unit};

use super::TraceSection;
use crate::compare::result::{Percentiles, Row};

const POINTS: [[&str; 2]; 6] = [
    ["p50", "the median call"],
    ["p99", "1 call in 100 is slower"],
    ["p99.9", "1 call in 1,000 is slower"],
    ["p99.99", "1 call in 10,000 is slower"],
    ["max", "the slowest call, machine noise removed"],
    ["raw max", "the slowest call, machine noise included"],
];

pub(super) fn tails(section: &TraceSection<'_>, document: &mut Document) {
    let most = |figure: fn(&Row) -> Option<u64>| {
        section.backends().filter_map(|(.., row)| figure(row)).max()
    };
    let timer = most(|row| row.timer_ns).map(|ns| [ns; 5]);
    let plot = |title: &str, times: fn(&Row) -> Option<Percentiles>, has_raw: bool| {
        let series = |name: &str, ink, mark, points: Option<[u64; 5]>, raw: Option<u64>| {
            let raw = raw.filter(|_| has_raw && points.is_some());
            let points = (0..).zip(points.into_iter().flatten().chain(raw));
            PlotSeries::new(name, ink, mark, points.map(|(x, ns)| [x, ns]))
        };
        let (count, pause) = (5 + usize::from(has_raw), most(Row::slowest_empty_call));
        let end = 5 + u64::from(has_raw && pause.is_some());
        let floor =
            series("noise floor", Ink::Muted, Mark::Steps { end, is_pale: true }, timer, pause);
        let lines = section.backends().map(|(label, ink, row)| {
            series(label, ink, Mark::Line, times(row).map(Percentiles::points), row.raw_max())
        });
        let x = Axis::of("", POINTS[..count].iter().map(|names| names.map(String::from)).collect());
        let y = Axis::log("time in one call", Unit::Nanoseconds);
        Plot::new(title, x, y, [floor].into_iter().chain(lines))
    };
    let plots = [
        plot("Calls alone", |row| row.latency_ns, true),
        plot("With first touches", |row| row.latency_touched_ns, false),
    ];
    let caption = "Rarer calls are to the right, on a log scale. Grey is what an empty call reads: \
                   the timer's cost, or under the raw max this machine's own pauses.";
    document.chart("Latency tails", caption, Chart::plots(plots));
}
