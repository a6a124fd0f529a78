//! A comparison's details: a table for each pass.

use unheap_report::units::{bytes, duration, three_digits};
use unheap_report::{Cell, Document, Link, Table, cells};

use super::notes;
use crate::compare::labels::Labelled;
use crate::compare::result::{Comparison, FrameTime, Percentiles, Row, TraceResult, WasteSite};
use crate::compare::verdict::{PickRule, Ranking};
use crate::shared::result::{Holder, Location, Status, pass_or_fail};
use crate::shared::statistics::Spread;

const SLOW_CALLS_SHOWN: usize = 3;
const WASTE_SITES_SHOWN: usize = 3;
const WASTE_CURE: &str = "A pool or an arena of their own would keep these blocks together. `unheap advise` \
    says which suits them.";
/// Stands for the frame of a stall that every run has, each at another place.
pub(super) const VARYING_FRAME: &str = "varies";

/// Adds the tables of each pass, and the notes.
pub(super) fn tabulate(
    all: &Comparison,
    trace: &TraceResult,
    entries: &[Labelled<'_>],
    document: &mut Document,
) {
    let mut tables = DetailTables { document, trace, entries };
    tables.time();
    tables.memory();
    tables.waste();
    tables.budget(all.options.budget_bytes);
    tables.latency();
    tables.slowest_calls();
    tables.frames(
        &Ranking::new(&trace.stat, entries, &all.options).rule,
        all.options.frame_budget_ns,
    );
    tables.out_of_memory();
    let notes = [notes::setting(all, trace, entries), notes::limits(all, trace)];
    document.list("Notes", notes.concat());
}

struct DetailTables<'a> {
    document: &'a mut Document,
    trace: &'a TraceResult,
    entries: &'a [Labelled<'a>],
}

impl DetailTables<'_> {
    fn time(&mut self) {
        let spread = self.entries.iter().find_map(|it| it.row.ns_per_op_spread.as_ref());
        let Some(spread) = spread else { return };
        let confidence = if spread.confidence >= 0.95 { "a 95% interval" } else { "their range" };
        let caption = format!("per call, as the median of the runs and {confidence}");
        let figures = |ns: Option<f64>, spread: &Option<Spread>| {
            let interval = spread.as_ref().filter(|spread| spread.runs.len() > 1);
            [
                ns.map(Cell::per_call),
                interval
                    .map(|it| Cell::range([three_digits(it.low).into(), Cell::per_call(it.high)])),
                spread.as_ref().map(|spread| Cell::count(spread.runs.len() as u64)),
            ]
        };
        let header = ["calls alone", "interval", "runs", "with touches", "interval", "runs"];
        self.table("Time", caption, &header, |row| {
            let bare = figures(row.ns_per_op, &row.ns_per_op_spread);
            [bare, figures(row.ns_per_op_touched, &row.ns_per_op_touched_spread)].concat()
        });
    }

    fn memory(&mut self) {
        let header = ["peak", "at the end", "after a purge", "committed", "page faults"];
        self.table("Memory", "the footprint", &header, |row| {
            let Row { peak_footprint_bytes: peak, end_footprint_bytes: end, .. } = *row;
            let sizes = [peak, end, row.purged_footprint_bytes, row.peak_committed_bytes];
            sizes
                .iter()
                .map(|size| size.map(Cell::bytes))
                .chain([row.page_faults.map(Cell::count)])
                .collect()
        });
        let caption = format!(
            "the peak footprint's excess over {} touched, and its parts",
            bytes(self.entries.first().map_or(0, |entry| entry.row.peak_touched_bytes))
        );
        let header = ["excess", "live then", "rounding", "holes", "retained, metadata"];
        self.table("Fragmentation", caption, &header, |row| {
            let Some(split) = row.fragmentation_split else { return Vec::new() };
            let [live, holes, rest] =
                [split.touched_bytes, split.hole_bytes, split.rest_bytes].map(Some);
            let parts = [live, split.rounding_bytes, holes, rest].map(|part| part.map(Cell::bytes));
            [row.fragmentation.map(Cell::percent)].into_iter().chain(parts).collect()
        });
    }

    fn budget(&mut self, budget_bytes: Option<u64>) {
        let Some(budget) = budget_bytes.map(bytes) else { return };
        let caption = format!("{budget} of footprint, or of fixed heap");
        self.table("Budget", caption, &["result"], |row| {
            vec![row.fits.map(|fits| pass_or_fail(fits).into())]
        });
        for Labelled { label, row } in self.entries {
            let Some(overrun) = &row.overrun else { continue };
            let table = Holder::table("held by", &overrun.holders);
            self.document.section(label, "what was live when it ran out", table);
        }
    }

    fn latency(&mut self) {
        let Some(timer_ns) = self.entries.iter().find_map(|it| it.row.timer_ns) else { return };
        let caption = format!("machine noise removed, the timer's {} included", duration(timer_ns));
        let header = ["p50", "p99", "p99.9", "p99.99", "max", "raw max", "empty call"];
        self.table("Latency", caption, &header, |row| {
            let Some(points) = row.latency_ns.map(Percentiles::points) else { return Vec::new() };
            let raw = [row.raw_max(), row.slowest_empty_call()];
            points.map(Some).into_iter().chain(raw).map(|ns| ns.map(Cell::duration)).collect()
        });
    }

    fn slowest_calls(&mut self) {
        let header = ["back end", "call", "size", "event", "frame", "time", "first touch"];
        let mut table = Table::grouped(&header, 2);
        for Labelled { label, row } in self.entries {
            for slow in row.slowest_calls.iter().flatten().take(SLOW_CALLS_SHOWN) {
                table.row(cells![
                    label,
                    slow.call.name(),
                    slow.size.map(Cell::bytes),
                    Cell::number(slow.event),
                    slow.frame.map(Cell::number),
                    Cell::duration(slow.ns),
                    (slow.touch_ns > 0).then(|| Cell::duration(slow.touch_ns)),
                ]);
            }
        }
        self.document.section("Slowest calls", "", table);
    }

    fn frames(&mut self, rule: &PickRule, budget_ns: Option<u64>) {
        let over = budget_ns.map(|ns| format!("over {}", duration(ns)));
        let header = ["p50", "p99", "worst frame", "in frame"];
        let header: Vec<_> = header.into_iter().chain(over.as_deref()).collect();
        let caption =
            format!("allocator time per frame {}, summed over threads", rule.what_counts());
        self.table("Frames", caption, &header, |row| {
            let Some(FrameTime { p50_ns, p99_ns, over_budget, .. }) = rule.frames(row) else {
                return Vec::new();
            };
            let worst = rule.worst_frames(row).next();
            vec![
                Some(Cell::duration(*p50_ns)),
                Some(Cell::duration(*p99_ns)),
                worst.map(|worst| Cell::duration(worst.ns)),
                worst.map(|worst| worst.frame.map_or(VARYING_FRAME.into(), Cell::number)),
                over_budget.map(Cell::count),
            ]
        });
    }

    fn waste(&mut self) {
        let mut table =
            Table::grouped(&["back end", "site", "blocks", "wasted"], 2).decided_by("wasted");
        for Labelled { label, row } in self.entries {
            for WasteSite { location, callers, blocks, wasted_bytes } in
                row.waste_sites.iter().take(WASTE_SITES_SHOWN)
            {
                let callers = callers.iter().map(Location::words).collect();
                let link = Link::Site {
                    function: location.name(),
                    cure: Some(WASTE_CURE.into()),
                    callers,
                };
                let site = Cell::from(location.words()).linked(link);
                table.row(cells![label, site, Cell::count(*blocks), Cell::bytes(*wasted_bytes)]);
            }
        }
        let caption = "the rounding and holes at the peak, by the sites whose blocks keep those pages resident";
        self.document.section("Who pins the waste", caption, table);
    }

    fn out_of_memory(&mut self) {
        let caption = "the game's blocks up to a hard cap (RLIMIT_DATA); all freed, and again";
        let header = ["outcome", "cap", "delivered", "play after that", "recovered"];
        self.table("Out of memory", caption, &header, |row| {
            let Some(oom) = &row.oom else { return Vec::new() };
            let known = cells![
                oom.outcome.name(),
                Cell::bytes(oom.cap_bytes),
                Cell::percent(oom.delivered)
            ];
            let play = oom.can_play_on.map(|can| if can { "goes on" } else { "stops" }.into());
            known.map(Some).into_iter().chain([play, oom.recovered.map(Cell::percent)]).collect()
        });
    }

    /// Adds a table with a row for each back end, unless none of them has a figure for it.
    fn table(
        &mut self,
        heading: &str,
        caption: impl Into<String>,
        header: &[&str],
        cells: impl Fn(&Row) -> Vec<Option<Cell>>,
    ) {
        if self.entries.iter().all(|entry| cells(entry.row).iter().all(Option::is_none)) {
            return;
        }
        let mut table = Table::new(&[&["back end"], header].concat(), 1);
        for entry @ Labelled { row, .. } in self.entries {
            let mut cells = cells(row);
            if row.status != Status::Ok && cells.iter().all(Option::is_none) {
                cells = vec![Some(row.status.name().to_uppercase().into())];
            }
            cells.resize(header.len(), None);
            let name = entry.name_on(&self.trace.stat);
            table.row([Some(name.into())].into_iter().chain(cells));
        }
        self.document.section(heading, caption, table);
    }
}
