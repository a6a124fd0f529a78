//! The ranking as a document.

use unheap_report::chart::{Axis, Chart, Ink, Plot};
use unheap_report::units::{bytes, counted, percent};
use unheap_report::{Cell, Document, Link, Table, Unit, cells};

use super::result::{BusyFrame, Direction, Group, Measure, Site, Top, Usage};
use crate::shared::filter;
use crate::shared::report::{Format, Report};
use crate::shared::result::{CallTree, HolderKind, Location, Wrapper, place};
use crate::shared::series::Series;
use crate::shared::sites::file_name;

/// A call tree in text leaves out what has less than this share.
const LEAST_SHARE_IN_TEXT: f64 = 0.02;
const WHERE_THE_CURE_IS: &str =
    "`unheap advise` says whether an arena, a pool or the stack suits it.";

impl Report for Top {
    fn kind(&self) -> &'static str {
        "top"
    }

    fn has_findings(&self) -> bool {
        false
    }

    fn document(&self) -> Document {
        self.describe(false)
    }

    fn with_charts(&self) -> Document {
        self.describe(true)
    }

    fn call_stacks(&self, format: Format) -> Result<Vec<u8>, &'static str> {
        let profile =
            self.profile.as_ref().ok_or("it needs a run of top, and not a saved result")?;
        if format == Format::Pprof { profile.pprof() } else { profile.folded() }
    }
}

impl Top {
    fn describe(&self, has_charts: bool) -> Document {
        let mut document = Document::default();
        document.title(&self.trace);
        document.paragraph(self.totals());
        self.play.iter().for_each(|play| document.paragraph(play.describe()));
        self.filter.iter().for_each(|flags| document.paragraph(filter::describe(flags)));
        document.list("Partial trace", self.coverage.caveat());
        self.add_sites(&mut document);
        self.add_libraries(&mut document);
        if has_charts {
            self.add_charts(&mut document);
        }
        self.add_frames(&mut document);
        self.add_tree(&mut document);
        let groups = [
            ("By tag", "tag", &self.tags, "no tag"),
            ("By thread", "thread", &self.threads, ""),
            ("By module", "module", &self.modules, "unknown"),
            ("By the engine's allocator", "allocator", &self.allocators, "the heap"),
        ];
        for (heading, noun, groups, nameless) in groups.into_iter().filter(|it| it.2.len() > 1) {
            document.first_rows(
                heading,
                self.group_table(noun, groups, nameless),
                self.count_of(groups),
            );
        }
        document.list("Notes", self.notes());
        document
    }

    fn totals(&self) -> String {
        let Usage { peak_blocks, allocations, allocated_bytes, leaked_bytes, .. } = self.total;
        format!(
            "{} live at the peak, in {}, at {}. {} of {} in all, of which {} was never freed.",
            bytes(self.peak_live_bytes),
            counted(peak_blocks, "block"),
            place([("event", Some(self.peak_event)), ("frame", self.peak_frame)]),
            counted(allocations, "allocation"),
            bytes(allocated_bytes),
            bytes(leaked_bytes),
        )
    }

    /// The measure, its share, and one figure beside them.
    fn table(&self, noun: &str) -> Table {
        let beside = match self.by {
            Measure::Peak | Measure::Leaked => "blocks",
            Measure::Allocations => Measure::Bytes.name(),
            Measure::Bytes => Measure::Allocations.name(),
        };
        Table::new(&[noun, self.by.name(), "share", beside], 1).decided_by(self.by.name())
    }

    fn row(&self, name: Cell, usage: &Usage) -> [Cell; 4] {
        let beside = match self.by {
            Measure::Peak => Cell::count(usage.peak_blocks),
            Measure::Leaked => Cell::count(usage.leaked_blocks),
            Measure::Allocations => Cell::bytes(usage.allocated_bytes),
            Measure::Bytes => Cell::count(usage.allocations),
        };
        let figure = self.by.of(usage) as f64;
        [name, Cell::of(self.by.unit(), figure), Cell::percent(self.share(figure)), beside]
    }

    fn share(&self, figure: f64) -> f64 {
        figure / self.by.of(&self.total).max(1) as f64
    }

    fn count_of(&self, groups: &[Group]) -> u64 {
        groups.iter().filter(|group| self.by.of(&group.usage) > 0).count() as u64
    }

    fn add_sites(&self, document: &mut Document) {
        let mut table = self.table("site");
        let counted = self.sites.iter().filter(|site| self.by.of(&site.usage) > 0);
        for Site { kind, location, usage, callers, .. } in counted.clone().take(self.top as usize) {
            let callers = callers.iter().map(Location::words).collect();
            let link = Link::Site {
                function: location.name(),
                cure: Some(WHERE_THE_CURE_IS.into()),
                callers,
            };
            table.row(self.row(Cell::from(kind.in_words(&location.words())).linked(link), usage));
        }
        document.first_rows("Sites", table, counted.count() as u64);
    }

    fn add_libraries(&self, document: &mut Document) {
        let sum: f64 = self.libraries.iter().map(|it| self.by.of(&it.usage) as f64).sum();
        let caption = format!(
            "drivers and system libraries have {}; --system-libraries merge ranks their sites too",
            percent(self.share(sum))
        );
        document.section("Set apart", caption, self.group_table("module", &self.libraries, ""));
    }

    fn group_table(&self, noun: &str, groups: &[Group], nameless: &str) -> Table {
        let mut table = self.table(noun);
        for Group { name, usage } in
            groups.iter().take(self.top.min(self.count_of(groups)) as usize)
        {
            let name =
                name.as_deref().map(|name| if noun == "module" { file_name(name) } else { name });
            table.row(self.row(name.unwrap_or(nameless).into(), usage));
        }
        table
    }

    fn add_charts(&self, document: &mut Document) {
        let caption = "Each box is a function, below its caller, and as wide as what it and its callees \
                       asked for. From the bottom up, the sites are at the top, with their callers below.";
        document.chart("Call stacks", caption, CallTree::flame_graphs(&self.call_trees));
        let plot = self.frame_allocations.as_ref().map(|series| {
            let (x, y) = (
                Axis::linear("frame", Unit::Count),
                Series::axis_for("allocations", Unit::Count, [series]),
            );
            Plot::new("", x, y, series.steps("allocations", Ink::Live, false))
        });
        let caption = "Where frames share a bar it shows the busiest. Click a row of the next table to \
                       zoom to that frame, and to see its call stacks above.";
        document.chart("Allocations per frame", caption, Chart::plots(plot));
    }

    fn add_frames(&self, document: &mut Document) {
        if self.play.as_ref().is_some_and(|play| play.frame_count() == 1) {
            return;
        }
        let mut table = Table::new(&["frame", "allocations", "bytes allocated"], 1);
        for &BusyFrame { frame, allocations, bytes } in &self.busiest_frames {
            let link = Link::Frame { frame, plot: String::new() };
            table.row(cells![
                Cell::number(frame).linked(link),
                Cell::count(allocations),
                Cell::bytes(bytes)
            ]);
        }
        let Some(&BusyFrame { frame, .. }) = self.busiest_frames.first() else { return };
        let caption = format!(
            "to see the first one's sites, add --frames {frame}..{} --by allocations",
            frame.saturating_add(1)
        );
        document.section("Busiest frames of play", caption, table);
    }

    fn add_tree(&self, document: &mut Document) {
        let Some(direction) = self.tree else { return };
        let Some(tree) = self.call_trees.get(direction as usize) else { return };
        let below = if direction == Direction::TopDown { "what it calls" } else { "its callers" };
        let least = percent(LEAST_SHARE_IN_TEXT);
        document.heading(
            "Call tree",
            format!("{} of {least} or more, with {below} under each function", self.by.name()),
        );
        document.verbatim(tree.lines(LEAST_SHARE_IN_TEXT));
    }

    fn notes(&self) -> Vec<String> {
        let shown = || self.sites.iter().take(self.top as usize);
        let remarks = [
            (
                !self.sites.is_empty()
                    && self.sites.iter().all(|site| site.kind == HolderKind::Size),
                "The trace has no call sites, so sizes stand in for them. Record it with `unheap record --stacks`.",
            ),
            (
                shown().any(|site| site.location.is_unnamed()),
                "Stripped code shows as a module and a return address. `unheap symbolise` adds names from debug files.",
            ),
            (
                self.by == Measure::Leaked,
                "A game need not free what it holds at exit. `unheap advise` finds the sites that keep growing in play.",
            ),
        ];
        let applying =
            remarks.into_iter().filter(|&(applies, _)| applies).map(|(_, it)| it.to_owned());
        Wrapper::note(&self.wrappers).into_iter().chain(applying).collect()
    }
}
