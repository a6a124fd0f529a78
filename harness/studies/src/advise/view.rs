//! The advice as a report.

use unheap_report::units::{count, counted, list};
use unheap_report::{Cell, Document, Link, Table, cells, command_line};

use super::result::{Advice, AdviceResult, Pins, Saving, Served, SiteAdvice, WhatIf};
use crate::shared::platform;
use crate::shared::report::Report;
use crate::shared::result::{CallTree, HolderKind, Leak, Location, Play, Wrapper};
use crate::shared::sites::file_name;
use crate::shared::{api, filter};

/// How many are named of the leaks below the top, and of the libraries.
const NAMED: usize = 5;

impl Report for AdviceResult {
    fn kind(&self) -> &'static str {
        "advise"
    }

    fn has_findings(&self) -> bool {
        self.failure.is_some()
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("Advice for {}", self.trace));
        let verdict = [self.verdict(), platform::describe(self.platform.as_deref())].concat();
        document.list("Verdict", self.coverage.qualify(verdict));
        self.play.iter().map(Play::describe).for_each(|words| document.paragraph(words));
        self.filter.iter().for_each(|flags| document.paragraph(filter::describe(flags)));
        let shown = self.shown();
        let by_time = format!("by time in {}, with their frees", self.backend);
        let caption = if self.has_times() { by_time.as_str() } else { "by calls" };
        document.section("Sites", caption, self.ranking(&shown));
        let numbered =
            |&(rank, site): &(usize, &SiteAdvice)| format!("{rank}: {}", site.advice_in_words());
        document.list("What to change", shown.iter().map(numbered).collect());
        document.section("Leaks", "what each site gains in play", Leak::table(&self.leaks));
        if let Some(what_if) = &self.what_if {
            document.section("What if", what_if.method(), what_if.totals());
            let caption = "with the size from the first half";
            document.section("What each site saved", caption, self.trials());
        }
        if let Some(pins) = &self.pins {
            document.section("Pinned pages", pins.caption(), pins.table());
        }
        document.list("Notes", self.notes());
        document
    }

    fn with_charts(&self) -> Document {
        let mut charts = Document::default();
        let caption = "Each box is a function, below its caller, and as wide as what it and its callees \
                       allocate. Open a site above to find it here.";
        charts.chart("Call stacks", caption, CallTree::flame_graphs(&self.call_trees));
        self.document().with_after_table(charts)
    }
}

impl AdviceResult {
    fn has_times(&self) -> bool {
        self.sites.iter().any(|site| site.ns.is_some())
    }

    /// With their ranks: the costliest sites, those to move, and some leaks however little time they take.
    fn shown(&self) -> Vec<(usize, &SiteAdvice)> {
        let ranked = || (1..).zip(&self.sites);
        let moves = ranked().filter(|(_, site)| site.advice.is_a_move()).take(self.top as usize);
        let mut leaks: Vec<_> = ranked().filter(|(_, site)| site.advice == Advice::Leak).collect();
        leaks.sort_by_key(|(_, site)| std::cmp::Reverse(site.cures.leak.map(|it| it.grown_bytes)));
        let costliest = ranked().take(self.top as usize);
        let mut shown = Vec::from_iter(costliest.chain(moves).chain(leaks.into_iter().take(NAMED)));
        shown.sort_by_key(|&(rank, _)| rank);
        shown.dedup_by_key(|&mut (rank, _)| rank);
        shown
    }

    /// Of the time, or else of the calls.
    fn share_of<'a>(&self, sites: impl IntoIterator<Item = &'a SiteAdvice>) -> Cell {
        let cost = |site: &SiteAdvice| site.ns.unwrap_or(site.calls as f64);
        let all = self.sites.iter().map(cost).sum::<f64>().max(f64::MIN_POSITIVE);
        Cell::percent(sites.into_iter().map(cost).fold(0.0, |sum, cost| sum + cost) / all)
    }

    fn verdict(&self) -> Vec<String> {
        let with = |is: fn(Advice) -> bool| self.sites.iter().filter(move |site| is(site.advice));
        let (all, cost) =
            (self.sites.len() as u64, if self.has_times() { "time" } else { "calls" });
        let mut verdict = vec![match with(Advice::is_a_move).count() as u64 {
            0 if all == 0 && !self.libraries.is_empty() => "There is nothing to change in the game's own code: it makes no calls to the heap in play.".to_owned(),
            0 if all == 0 && self.served.is_empty() => "There is nothing to change: play makes no calls to the heap.".to_owned(),
            0 if all == 0 => "There is nothing to change on the heap: the engine's own allocators serve all of play.".to_owned(),
            0 => format!("No arena, pool or buffer suits any of the {}.", counted(all, "site")),
            some => format!(
                "Of {}, {} could leave the heap or call it less, and that is {} of the allocator's {cost}.",
                counted(all, "site"),
                count(some),
                self.share_of(with(Advice::is_a_move)),
            ),
        }];
        if let Some(first) = self.sites.first().filter(|site| site.advice == Advice::Keep) {
            let (name, share) = (first.subject.name(), self.share_of([first]));
            verdict.push(format!(
                "The first site, {name}, takes {share} of the {cost}, and has no cure."
            ));
        }
        verdict.extend(self.what_if.as_ref().and_then(WhatIf::verdict));
        let leaks: Vec<_> = self.leaks.iter().filter(|leak| !leak.is_accepted).collect();
        if let Some(largest) = leaks.first() {
            let others = match leaks.len() as u64 - 1 {
                0 => String::new(),
                more => format!(" There are smaller leaks at {}.", counted(more, "more site")),
            };
            let (site, amount) = (largest.site(), largest.amount());
            verdict.push(format!("A leak at {site}: play gains {amount}.{others}"));
            verdict.push(largest.how_to_accept());
        }
        if let Some(failure) = &self.failure {
            let words = failure.words();
            verdict.push(format!("{} could not replay all this: {words}", self.backend));
        }
        verdict
    }

    fn ranking(&self, shown: &[(usize, &SiteAdvice)]) -> Table {
        let header =
            ["rank", "site", "advice", "size", "allocations", "time", "share", "in frames"];
        let mut table = Table::new(&header[..header.len() - usize::from(self.frames.is_none())], 3)
            .decided_by("advice");
        for &(rank, site) in shown {
            let link = Link::Site {
                function: site.subject.location.name(),
                cure: site.cure().map(|cure| {
                    [cure].into_iter().chain(site.code()).collect::<Vec<_>>().join(" ")
                }),
                callers: site.subject.callers.iter().map(Location::words).collect(),
            };
            table.row(cells![
                Cell::number(rank as u64),
                Cell::from(site.subject.name_and_line()).linked(link),
                site.advice.name(),
                site.measure(),
                Cell::count(site.allocations),
                site.ns.map(|ns| Cell::duration(ns as u64)),
                self.share_of([site]),
                site.active_frames.map(Cell::count).unwrap_or_default(),
            ]);
        }
        table
    }

    fn trials(&self) -> Table {
        let header =
            ["rank", "site", "learnt", "size", "heap calls", "after", "spilled", "escaped"];
        let mut table = Table::new(&header, 3);
        for (rank, site) in (1..).zip(&self.sites) {
            let Some(trial) = site.what_if else { continue };
            let [before, after] = trial.heap_calls;
            let (name, size) = (site.subject.name_and_line(), trial.bytes.map(Cell::capacity));
            let text = cells![Cell::number(rank), name, trial.advice.name(), size];
            let counts = [before, after, trial.spills, trial.escapes].map(Cell::count);
            table.row(text.into_iter().chain(counts));
        }
        table
    }

    fn libraries_note(&self) -> Option<String> {
        let allocations =
            self.libraries.iter().map(|it| it.allocations).reduce(u64::saturating_add)?;
        let named = self.libraries.iter().take(NAMED);
        let names =
            named.map(|it| format!("{} ({})", file_name(&it.module), count(it.allocations)));
        let others = (self.libraries.len() > NAMED).then(|| "others".to_owned());
        Some(format!(
            "Set apart: {} in drivers and system libraries, from {}. To rank their sites too, add \
             --system-libraries merge.",
            counted(allocations, "allocation"),
            list(names.chain(others), "and"),
        ))
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for Served { allocator, allocations } in &self.served {
            let allocations = counted(*allocations, "allocation");
            notes.push(match allocator {
                Some(name) => format!(
                    "Left alone: {allocations} that the game's own allocator, {name}, already serves. \
                     If that is a general heap, add {}.",
                    command_line(["--as-heap", name])
                ),
                None => format!("Left alone: {allocations} with a declared lifetime."),
            });
        }
        notes.extend(self.libraries_note());
        notes.extend(Wrapper::note(&self.wrappers));
        let remarks = [
            (
                !self.sites.is_empty()
                    && self.sites.iter().all(|site| site.subject.kind != HolderKind::Site),
                "The trace has no call sites, so tags and sizes stand in for them. Record it with \
                 `unheap record --stacks`.",
            ),
            (
                self.shown().iter().any(|(_, site)| site.subject.location.is_unnamed()),
                "Stripped code shows as a module and a return address. `unheap symbolise` adds names \
                 from debug files.",
            ),
            (
                self.sites.iter().filter_map(|site| site.what_if).any(|it| it.heap_calls[0] == 0),
                "Some of these sites make no call in the second half. If the first half is still \
                 loading, give later --frames.",
            ),
            (
                self.frames.is_none() && !self.sites.is_empty(),
                "The trace has no frames, so no frame arena can be advised. Record it with \
                 --frame-symbol or --frame-interval.",
            ),
            (
                self.gaps.iter().any(|gap| gap.is(unheap_trace::Gap::BlockIdentity)),
                "The trace does not say which block a free ends, so lifetimes are guessed, and stack \
                 order is overstated. Record it with `unheap record --stacks`.",
            ),
        ];
        let applying = remarks.into_iter().filter(|&(applies, _)| applies);
        notes.extend(applying.map(|(_, remark)| remark.to_owned()));
        notes.extend(api::describe(self.api.as_deref(), [&self.backend]).map(String::from));
        notes
    }
}

impl WhatIf {
    fn method(&self) -> String {
        let sites = counted(self.moved_sites, "site");
        match self.learnt_frames.zip(self.replayed_frames) {
            Some(([a, b], [c, d])) => {
                format!("frames {c}..{d} replayed with {sites} moved, as learnt on frames {a}..{b}")
            }
            None => format!("the second half replayed with {sites} moved, as learnt on the first"),
        }
    }

    fn verdict(&self) -> Option<String> {
        let saving = self.time_touched.as_ref()?;
        let time = match saving.saved_ns {
            ref spread if spread.low > 0.0 => format!("and {} of its time", saved(saving.ns)),
            ref spread if spread.high < 0.0 => "but took longer".to_owned(),
            _ => "but no time that shows above the noise".to_owned(),
        };
        let escapes = match self.escapes {
            0 => String::new(),
            some => format!(" {} outlived what their cure allows.", counted(some, "block")),
        };
        Some(format!(
            "Moving {} spared {} of the heap's calls in the second half, {time}.{escapes}",
            counted(self.moved_sites, "site"),
            saved(self.heap_calls.map(|calls| calls as f64)),
        ))
    }

    fn totals(&self) -> Table {
        let mut table = Table::new(&["figure", "before", "after", "saved", "interval"], 1);
        let mut whole = |name: &str, pair: [u64; 2], show: fn(u64) -> Cell| {
            let [before, after] = pair.map(show);
            table.row(cells![name, before, after, saved(pair.map(|it| it as f64))]);
        };
        whole("calls to the heap", self.heap_calls, Cell::count);
        whole("bytes asked of it", self.heap_bytes, Cell::bytes);
        self.peak_footprint_bytes.inspect(|&pair| whole("peak footprint", pair, Cell::bytes));
        for (name, saving) in [("time in calls", &self.time), ("with touches", &self.time_touched)]
        {
            let Some(Saving { ns, saved_ns }) = saving else { continue };
            let interval =
                [saved_ns.low, saved_ns.high].map(|it| saved([ns[0], (ns[0] - it).max(0.0)]));
            let [before, after] = ns.map(|ns| Cell::duration(ns as u64));
            table.row(cells![name, before, after, saved(*ns), Cell::range(interval)]);
        }
        table
    }
}

fn saved([before, after]: [f64; 2]) -> Cell {
    (before > 0.0).then(|| Cell::percent(1.0 - after / before)).into()
}

impl Pins {
    fn caption(&self) -> String {
        let when = self.frame.map_or("the end".into(), |frame| format!("the end of frame {frame}"));
        format!(
            "at {when}, these blocks had outlived the peak, and kept pages that were at least three \
             quarters free. Give each site a pool or an arena of its own"
        )
    }

    fn table(&self) -> Table {
        let mut table = Table::new(&["site", "blocks", "free bytes kept"], 1);
        for pin in &self.sites {
            table.row(cells![
                pin.subject.words(),
                Cell::count(pin.blocks),
                Cell::bytes(pin.pinned_bytes)
            ]);
        }
        table
    }
}
