//! The advice as a report.

use super::{Advice, Advised, Advisory, Kind, Pins, Saving, WhatIf};
use crate::units::{bytes, capacity, count, counted, duration, list, percent};
use crate::{Document, Report, Table};

/// How many are named of the leaks below the top, the sites with no cure, and the wrappers.
const NAMED: usize = 5;

impl Report for Advisory {
    const KIND: &str = "advise";

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("Advice for {}", self.trace));
        document.list("Verdict", self.coverage.qualify(self.verdict()));
        let shown = self.shown();
        if !shown.is_empty() {
            let caption = format!("by time in {}, with their frees", self.backend);
            document.heading("Sites", if self.has_times() { &caption } else { "by calls" });
            document.table(self.ranking(&shown));
        }
        let numbered =
            |&(rank, site): &(usize, &Advised)| format!("{rank}: {}", site.prescription());
        document.list("What to change", shown.iter().map(numbered).collect());
        if let Some(what_if) = &self.what_if {
            document.heading("What if", what_if.method());
            document.table(what_if.totals());
            document
                .heading("What each site saved", "with the cure and the size from the first half");
            document.table(self.trials());
        }
        if let Some(pins) = &self.pins {
            document.heading("Pinned pages", pins.caption());
            document.table(pins.table());
        }
        document.list("Notes", self.notes());
        document
    }
}

impl Advisory {
    fn has_times(&self) -> bool {
        self.sites.iter().any(|site| site.ns.is_some())
    }

    /// With their ranks: the sites to move, and some leaks however little time they take.
    fn shown(&self) -> Vec<(usize, &Advised)> {
        let ranked = || (1..).zip(&self.sites);
        let moves = ranked().filter(|(_, site)| site.advice.is_a_move()).take(self.top as usize);
        let mut leaks: Vec<_> = ranked().filter(|(_, site)| site.advice == Advice::Leak).collect();
        leaks.sort_by_key(|(_, site)| std::cmp::Reverse(site.cures.leak.map(|it| it.grown_bytes)));
        let mut shown: Vec<_> = moves.chain(leaks.into_iter().take(NAMED)).collect();
        shown.sort_by_key(|&(rank, _)| rank);
        shown
    }

    /// Of the time, or else of the calls.
    fn share_of<'a>(&self, sites: impl IntoIterator<Item = &'a Advised>) -> String {
        let cost = |site: &Advised| site.ns.unwrap_or(site.calls as f64);
        let all = self.sites.iter().map(cost).sum::<f64>().max(f64::MIN_POSITIVE);
        percent(sites.into_iter().map(cost).fold(0.0, |sum, cost| sum + cost) / all)
    }

    fn verdict(&self) -> Vec<String> {
        let with = |is: fn(Advice) -> bool| self.sites.iter().filter(move |site| is(site.advice));
        let (all, cost) =
            (self.sites.len() as u64, if self.has_times() { "time" } else { "calls" });
        let mut verdict = vec![match with(Advice::is_a_move).count() as u64 {
            0 => format!("No arena, pool or buffer suits any of the {}.", counted(all, "site")),
            some => format!(
                "Of {}, {} could leave the heap or call it less, and that is {} of the allocator's {cost}.",
                counted(all, "site"),
                count(some),
                self.share_of(with(Advice::is_a_move)),
            ),
        }];
        verdict.extend(self.what_if.as_ref().and_then(WhatIf::verdict));
        let leaks: Vec<_> = self.sites.iter().filter_map(|site| site.cures.leak).collect();
        if !leaks.is_empty() {
            let grown = leaks.iter().map(|leak| leak.grown_bytes).fold(0, u64::saturating_add);
            let sites = counted(leaks.len() as u64, "site");
            verdict.push(format!("Live bytes keep rising at {sites}, by {} in all.", bytes(grown)));
        }
        if let Some(failure) = &self.failure {
            let words = failure.words();
            verdict.push(format!("{} could not replay all this: {words}", self.backend));
        }
        verdict
    }

    fn ranking(&self, shown: &[(usize, &Advised)]) -> Table {
        let header =
            ["rank", "site", "advice", "size", "allocations", "time", "share", "in frames"];
        let mut table = Table::new(&header[..header.len() - usize::from(self.frames.is_none())], 3);
        for &(rank, site) in shown {
            table.row([
                rank.to_string(),
                site.subject.name(),
                site.advice.name().to_owned(),
                site.measure(),
                count(site.allocations),
                site.ns.map_or("-".into(), |ns| duration(ns as u64)),
                self.share_of([site]),
                site.active_frames.map(count).unwrap_or_default(),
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
            let start = [
                format!("{rank}"),
                site.subject.name(),
                trial.advice.name().to_owned(),
                trial.bytes.map_or("-".into(), capacity),
            ];
            table.row(
                start.into_iter().chain([before, after, trial.spills, trial.escapes].map(count)),
            );
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        let kept: Vec<_> = self.sites.iter().filter(|site| site.advice == Advice::Keep).collect();
        if !kept.is_empty() {
            let named =
                |&site: &&Advised| format!("{} ({})", site.subject.words(), self.share_of([site]));
            let names = list(kept.iter().take(NAMED.min(3)).map(named), "and");
            notes.push(format!("The costliest with no cure: {names}."));
        }
        if !self.wrappers.is_empty() {
            let name = |function: &String| {
                super::Location { function: function.clone(), ..Default::default() }.name()
            };
            let mut names: Vec<_> =
                self.wrappers.iter().take(NAMED).map(|it| name(&it.function)).collect();
            names.extend(
                (self.wrappers.len() > NAMED)
                    .then(|| format!("{} more", self.wrappers.len() - NAMED)),
            );
            notes.push(format!(
                "Looked through as wrappers: {}. Correct that with --wrapper and --not-wrapper.",
                list(names, "and")
            ));
        }
        let remarks = [
            (
                self.sites.iter().all(|site| site.subject.kind != Kind::Site),
                "The trace has no call sites, so tags and sizes stand in for them. Record it with \
                 `unheap record --stacks`.",
            ),
            (
                self.shown().iter().any(|(_, site)| site.subject.location.is_unnamed()),
                "Stripped code shows as a module and a return address. For names and lines, record a \
                 build with symbols, or install its debug files first.",
            ),
            (
                self.sites.iter().filter_map(|site| site.what_if).any(|it| it.heap_calls[0] == 0),
                "Some of these sites make no call in the second half. To leave out loading, give \
                 --frames.",
            ),
            (
                self.frames.is_none(),
                "The trace has no frames, so no frame arena can be advised. Record it with \
                 --frame-symbol or --frame-interval.",
            ),
            (
                self.gaps.iter().any(|gap| gap.missing == "block identity"),
                "The trace does not say which block a free ends, so lifetimes are guessed, and stack \
                 order is overstated. Record it with `unheap record --stacks`.",
            ),
        ];
        notes.extend(
            remarks.into_iter().filter(|&(applies, _)| applies).map(|(_, it)| it.to_owned()),
        );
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
        Some(format!(
            "Moving {} spared {} of the heap's calls in the second half, {time}. {} \
             outlived what their cure allows.",
            counted(self.moved_sites, "site"),
            saved(self.heap_calls.map(|calls| calls as f64)),
            counted(self.escapes, "block"),
        ))
    }

    fn totals(&self) -> Table {
        let mut table = Table::new(&["figure", "before", "after", "saved", "interval"], 1);
        let mut whole = |name: &str, pair: [u64; 2], show: fn(u64) -> String| {
            table.row([
                name.to_owned(),
                show(pair[0]),
                show(pair[1]),
                saved(pair.map(|it| it as f64)),
            ]);
        };
        whole("calls to the heap", self.heap_calls, count);
        whole("bytes asked of it", self.heap_bytes, bytes);
        self.peak_footprint_bytes.inspect(|&pair| whole("peak footprint", pair, bytes));
        for (name, saving) in [("time in calls", &self.time), ("with touches", &self.time_touched)]
        {
            let Some(Saving { ns, saved_ns }) = saving else { continue };
            let [low, high] =
                [saved_ns.low, saved_ns.high].map(|it| saved([ns[0], (ns[0] - it).max(0.0)]));
            let [before, after] = ns.map(|ns| duration(ns as u64));
            table.row([name.to_owned(), before, after, saved(*ns), format!("{low} to {high}")]);
        }
        table
    }
}

fn saved([before, after]: [f64; 2]) -> String {
    if before > 0.0 { percent(1.0 - after / before) } else { "-".to_owned() }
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
            table.row([pin.subject.words(), count(pin.blocks), bytes(pin.pinned_bytes)]);
        }
        table
    }
}
