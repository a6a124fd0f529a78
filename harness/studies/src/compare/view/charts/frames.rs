//! What each frame asks for, and what that costs.

use unheap_report::chart::{Axis, Chart, Ink, Plot};
use unheap_report::{Cell, Document, Link, Table, Unit, cells};

use super::TraceSection;
use crate::compare::result::FrameTime;
use crate::compare::stacks::WORST_FRAMES_SHOWN;
use crate::compare::verdict::{Ranking, WorstFrame};
use crate::compare::view::tables::VARYING_FRAME;
use crate::shared::result::CallTree;
use crate::shared::series::Series;

pub(super) fn allocations(section: &TraceSection<'_>, document: &mut Document) {
    let Some(saved) = section.profile().and_then(|it| it.frame_allocations.as_ref()) else {
        return;
    };
    let y = Series::axis_for("allocations", Unit::Count, [saved]);
    let series = saved.steps("allocations", Ink::Live, false);
    let plot = Plot::new("", Axis::linear("frame", Unit::Count), y, series);
    let caption = "What the game asks for, whatever the back end. Where frames share a bar it \
                   shows the busiest, so no spike is lost. Frame 0 usually holds the loading.";
    document.chart("Allocations per frame", caption, Chart::plots([plot]));
}

pub(super) fn times(section: &TraceSection<'_>, document: &mut Document) {
    let all = section.backends().flat_map(|(.., row)| [&row.frame_time, &row.frame_time_touched]);
    let all = all.flatten().flat_map(|times| &times.series_ns);
    let y = Series::axis_for("allocator time", Unit::Nanoseconds, all);
    let plots = section.backends().map(|(label, ink, row)| {
        let series = |name, is_pale, times: &Option<FrameTime>| {
            times.as_ref()?.series_ns.as_ref()?.steps(name, ink, is_pale)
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

pub(super) fn worst(section: &TraceSection<'_>, document: &mut Document) {
    let rule = Ranking::new(&section.trace.stat, section.entries, section.settings).rule;
    let budget = section.settings.frame_budget_ns;
    let header = ["back end", "frame", "time", "allocations", "bytes", "of the budget"];
    let mut table = Table::new(&header[..5 + usize::from(budget.is_some())], 1).decided_by("time");
    let loads = || section.profile().into_iter().flat_map(|profile| &profile.slow_frames);
    for (label, _, row) in section.backends() {
        for WorstFrame { frame, ns } in rule.worst_frames(row).take(WORST_FRAMES_SHOWN) {
            let amount = loads().find(|load| Some(load.frame) == frame).map(|load| load.amount);
            let link =
                |frame| Cell::number(frame).linked(Link::Frame { frame, plot: label.into() });
            table.row(cells![
                label,
                frame.map_or(VARYING_FRAME.into(), link),
                Cell::duration(ns),
                amount.map(|amount| Cell::count(amount.allocations)),
                amount.map(|amount| Cell::bytes(amount.bytes)),
                budget.map(|budget| Cell::percent(ns as f64 / budget as f64)),
            ]);
        }
    }
    let caption = format!(
        "Where each back end takes longest, {}. Click a row to zoom to it. A frame with few \
         allocations has a stall in it, a large block, or many frees.",
        rule.what_counts()
    );
    document.section("Worst frames", caption, table);
}

pub(super) fn stacks(section: &TraceSection<'_>, document: &mut Document) {
    let Some(trees) = section.call_trees() else { return };
    let caption = "Who allocated in each of those frames. A free counts as a call, under the stack \
                   that allocated its block.";
    document.chart(
        "Call stacks in the worst frames",
        caption,
        CallTree::flame_graphs(&trees.worst_frames),
    );
}
