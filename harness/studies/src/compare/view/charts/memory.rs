//! Where the memory goes: over time, in parts, and page by page.

use unheap_report::chart::{Axis, Bar, Chart, Ink, Map, Mark, Plot, PlotSeries, Segment};
use unheap_report::units::bytes;
use unheap_report::{Document, Unit};

use super::TraceSection;
use crate::compare::chart_data::PageMap;
use crate::compare::result::{Moment, Row};
use crate::shared::result::CallTree;

/// Cells are made larger until no map has more than this many.
const MOST_CELLS: u64 = 2400;

pub(super) fn timeline(section: &TraceSection<'_>, document: &mut Document) {
    let line = |name: &str, ink, moments: &[Moment], figure: fn(&Moment) -> u64| {
        PlotSeries::new(name, ink, Mark::Line, moments.iter().map(|at| [at.event, figure(at)]))
    };
    let timelines = || {
        let backends = section.backends();
        backends.filter_map(|(label, ink, row)| Some((label, ink, row.timeline.as_ref()?)))
    };
    let Some((.., first)) = timelines().next() else { return };
    let live = match section.profile() {
        Some(profile) => [
            profile
                .live_bytes
                .steps("live, as requested", Ink::Muted, true)
                .filter(|_| profile.live_bytes != profile.touched_bytes),
            profile.touched_bytes.steps("live and touched", Ink::Muted, false),
        ],
        None => [None, Some(line("live and touched", Ink::Muted, first, |at| at.touched_bytes))],
    };
    let footprints =
        timelines().map(|(label, ink, moments)| line(label, ink, moments, |at| at.footprint_bytes));
    let (x, y) = (Axis::linear("event", Unit::Count), Axis::linear("memory", Unit::Bytes));
    let series = live.into_iter().flatten().chain(footprints);
    let plot = Plot::new("", x, y, series).with_budget(section.settings.budget_bytes);
    let caption = "Each line is a back end's footprint, and the grey is what the game has live. \
                   The gap above the touched bytes is what that allocator wastes.";
    document.chart("Footprint over time", caption, Chart::plots([plot]));
}

pub(super) fn split(section: &TraceSection<'_>, document: &mut Document) {
    let bar = |(label, _, row): (&str, _, &Row)| {
        let split = row.fragmentation_split?;
        let parts = [
            ("live then", Ink::Live, Some(split.touched_bytes)),
            ("rounding", Ink::Rounding, split.rounding_bytes),
            ("holes", Ink::Holes, Some(split.hole_bytes)),
            ("retained, metadata", Ink::Retained, Some(split.rest_bytes)),
        ];
        let segment = |(name, ink, bytes): (_, _, Option<u64>)| {
            Some(Segment { name, ink, value: bytes? as f64 })
        };
        let segments = parts.into_iter().filter_map(segment).collect();
        Some(Bar { label: label.to_owned(), segments, total: bytes(row.peak_footprint_bytes?) })
    };
    let bars = section.backends().filter_map(bar).collect();
    let caption = "Each at the moment of its own peak. All but the live bytes is overhead: sizes \
                   rounded up, holes in pages that a live block pins, and pages with none.";
    let chart = Chart::Bars { unit: Some(Unit::Bytes), bars, rule: None };
    document.chart("What fills the peak", caption, chart);
}

pub(super) fn pages(section: &TraceSection<'_>, document: &mut Document) {
    let surveyed = || {
        section.backends().filter_map(|(label, ink, row)| {
            Some((label, ink, row.page_map.as_ref()?, row.fragmentation_split?.rest_bytes))
        })
    };
    let least_cell = |(.., map, rest): (_, _, &PageMap, u64)| {
        let cell = map.bytes.saturating_add(rest).div_ceil(MOST_CELLS).next_power_of_two();
        cell.max(map.cell_bytes)
    };
    let Some(cell_bytes) = surveyed().map(least_cell).max() else { return };
    let maps = surveyed().filter_map(|(label, ink, map, rest)| {
        Some(Map {
            label: label.to_owned(),
            ink,
            summary: format!("{} in use, {} not", bytes(map.bytes), bytes(rest)),
            percents: map.percents(cell_bytes)?,
            retained: rest.saturating_add(cell_bytes / 2) / cell_bytes,
        })
    });
    let caption = format!(
        "A square is {} of the footprint, in order of address. Yellow ones are pinned by little \
         that is live. Pages with no live block come last, wherever they lie.",
        bytes(cell_bytes)
    );
    document.chart("Pages at the peak", &caption, Chart::Maps { cell_bytes, maps: maps.collect() });
}

pub(super) fn holders(section: &TraceSection<'_>, document: &mut Document) {
    let Some(trees) = section.call_trees() else { return };
    let caption = "Each box is a function, below its caller, and as wide as what it and its callees \
                   asked for. `unheap top` lists the same sites, and can filter them.";
    document.chart("Who holds the memory", caption, CallTree::flame_graphs(&trees.heap));
}

pub(super) fn waste(section: &TraceSection<'_>, document: &mut Document) {
    let Some(trees) = section.call_trees() else { return };
    let caption = "The rounding and the holes at each back end's peak. The unused bytes of a page are \
                   split among the blocks that keep it resident.";
    document.chart("Call stacks behind the waste", caption, CallTree::flame_graphs(&trees.waste));
}
