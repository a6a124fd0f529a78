//! What each frame asks for, and what that costs.

use unheap_report::chart::{Axis, Chart, Ink, Plot};
use unheap_report::units::{bytes, count, duration, or_dash, percent};
use unheap_report::{Document, Table, Unit};

use super::{TraceSection, steps};
use crate::compare::result::{FrameTime, SlowFrame};
use crate::compare::series::Series;

const WORST_SHOWN: usize = 3;

pub(super) fn allocations(section: &TraceSection<'_>, document: &mut Document) {
    let Some(saved) = section.profile().and_then(|it| it.frame_allocations.as_ref()) else {
        return;
    };
    let y = axis_for("allocations", Unit::Count, [saved]);
    let series = steps("allocations", Ink::Live, false, saved);
    let plot = Plot::new("", Axis::linear("frame", Unit::Count), y, series);
    let caption = "What the game asks for, whatever the back end. Where frames share a bar it \
                   shows the busiest, so no spike is lost. Frame 0 usually holds the loading.";
    document.chart("Allocations per frame", caption, Chart::plots([plot]));
}

pub(super) fn times(section: &TraceSection<'_>, document: &mut Document) {
    let all = section.backends().flat_map(|(.., row)| [&row.frame_time, &row.frame_time_touched]);
    let all = all.flatten().flat_map(|times| &times.series_ns);
    let y = axis_for("allocator time", Unit::Nanoseconds, all);
    let plots = section.backends().map(|(label, ink, row)| {
        let series = |name, is_pale, times: &Option<FrameTime>| {
            steps(name, ink, is_pale, times.as_ref()?.series_ns.as_ref()?)
        };
        let touched = series("with first touches", true, &row.frame_time_touched);
        let calls = series("calls alone", false, &row.frame_time);
        let x = Axis::linear("frame", Unit::Count);
        Plot::new(label, x, y.clone(), touched.into_iter().chain(calls))
            .with_budget(section.settings.frame_budget_ns)
    });
    let budget = match section.settings.frame_budget_ns {
        Some(_) => "A frame is over the budget if it crosses the line with its first touches.",
        None => "Give a --frame-budget to hold them to a limit.",
    };
    let caption = format!(
        "Summed over threads. A spike that only one back end has is its own, and \
         one that all have is likely the game's. {budget}"
    );
    document.chart("Allocator time per frame", &caption, Chart::plots(plots));
}

/// Spikes show best on a linear scale, unless one, such as the loading, flattens all the rest.
fn axis_for<'a>(name: &'static str, unit: Unit, all: impl IntoIterator<Item = &'a Series>) -> Axis {
    const FLATTENING: u64 = 30;
    let figures = Vec::from_iter(all.into_iter().flat_map(|series| &series.highest).copied());
    let least_seen = figures.iter().max().map_or(0, |highest| highest / FLATTENING);
    let seen = figures.iter().filter(|&&figure| figure > least_seen).count();
    if seen < figures.len() / 10 { Axis::log(name, unit) } else { Axis::linear(name, unit) }
}

pub(super) fn worst(section: &TraceSection<'_>, document: &mut Document) {
    let budget = section.settings.frame_budget_ns;
    let header = ["back end", "frame", "time", "allocations", "bytes", "of the budget"];
    let mut table = Table::new(&header[..5 + usize::from(budget.is_some())], 1);
    let loads = || section.profile().into_iter().flat_map(|profile| &profile.slow_frames);
    for (label, _, row) in section.backends() {
        let worst = row.frame_time_touched.iter().flat_map(|times| &times.worst);
        for &SlowFrame { frame, ns } in worst.take(WORST_SHOWN) {
            let amount = loads().find(|load| load.frame == frame).map(|load| load.amount);
            table.row([
                label.to_owned(),
                count(frame),
                duration(ns),
                or_dash(amount.map(|amount| count(amount.allocations))),
                or_dash(amount.map(|amount| bytes(amount.bytes))),
                or_dash(budget.map(|budget| percent(ns as f64 / budget as f64))),
            ]);
        }
    }
    let caption = "Each back end's slowest, with first touches. One with few allocations has a \
                   stall in it, a large block, or many frees.";
    document.section("Worst frames", caption, table);
}
