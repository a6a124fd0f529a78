//! A soak as a document: the verdict, and each back end's trends.

mod charts;
mod junit;
mod verdict;

use unheap_report::units::{bytes, counted, duration, list, span};
use unheap_report::{Cell, Document, Table, TestSuite, cells};

use super::result::{FootprintGrowth, GrowthCause, Soak, SoakRow, SoakTrace, SoakVerdict};
use crate::shared::api;
use crate::shared::report::Report;
use crate::shared::result::{Leak, Shard};

impl Soak {
    fn odd_shards(&self) -> Option<String> {
        Shard::missing(&self.shards)
    }

    fn title(&self) -> String {
        format!("Soak of {}", list(self.traces.iter().map(|looped| &looped.trace), "and"))
    }
}

impl Report for Soak {
    fn kind(&self) -> &'static str {
        "soak"
    }

    fn has_findings(&self) -> bool {
        !self.results.iter().all(SoakRow::has_passed)
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(self.title());
        document.list("Verdict", self.coverage.qualify(self.verdict()));
        for SoakTrace { trace, play, .. } in &self.traces {
            play.iter()
                .for_each(|play| document.paragraph(format!("{trace}: {}", play.describe())));
        }
        api::describe(self.api.as_deref(), self.results.iter().map(|row| &row.backend))
            .into_iter()
            .for_each(|words| document.paragraph(words));
        if !self.is_complete {
            document
                .paragraph(format!("It has not run for all of its {}.", span(self.time_ns as f64)));
        }
        self.odd_shards().into_iter().for_each(|words| document.paragraph(words));
        document.heading("Trends", "from after the warm-up to the end");
        let header =
            ["back end", "verdict", "laps", "of play", "footprint", "fragmentation", "p99.9"];
        let mut table = Table::new(&header, 2);
        self.results.iter().for_each(|row| table.row(row.cells()));
        document.table(table);
        for row in &self.results {
            let repeat = row.command.as_ref().map(|_| "This repeats it.".to_owned());
            row.words().or(repeat).iter().for_each(|words| document.heading(&row.backend, words));
            row.command.iter().for_each(|command| document.verbatim(vec![command.clone()]));
        }
        for SoakTrace { trace, leaks, .. } in &self.traces {
            document.section(trace, "what each site gains in one lap", Leak::table(leaks));
        }
        document
    }

    fn summary(&self) -> Vec<String> {
        let causes = self
            .results
            .iter()
            .filter_map(|row| Some(format!("{}: {}", row.backend, row.words()?)));
        self.coverage.qualify(self.verdict().into_iter().chain(causes).collect())
    }

    fn test_suite(&self) -> Option<TestSuite> {
        Some(junit::test_suite(self))
    }

    fn merge(&mut self, other: &dyn Report) -> bool {
        let is_same_soak = |it: &&Self| it.traces == self.traces && it.api == self.api;
        let Some(shard) = other.downcast::<Self>().filter(is_same_soak) else {
            return false;
        };
        self.results.extend_from_slice(&shard.results);
        self.time_ns = self.time_ns.saturating_add(shard.time_ns);
        self.shards.extend(&shard.shards);
        self.coverage.merge(shard.coverage.clone());
        self.is_complete &= shard.is_complete;
        true
    }

    fn with_charts(&self) -> Document {
        charts::document(self)
    }
}

impl SoakRow {
    fn has_passed(&self) -> bool {
        self.verdict == SoakVerdict::Stable && self.is_conclusive
    }

    fn outcome(&self) -> &'static str {
        match self.verdict {
            SoakVerdict::Stable if !self.is_conclusive => "too short",
            verdict => verdict.name(),
        }
    }

    fn cells(&self) -> [Cell; 7] {
        let pair = |ends: Option<[f64; 2]>, show: fn(f64) -> Cell| {
            ends.map(|ends| Cell::range(ends.map(show)))
        };
        cells![
            &self.backend,
            self.outcome(),
            Cell::count(self.laps),
            self.played_ns.map(|ns| Cell::figure(span(ns as f64), ns as f64)),
            pair(self.footprint_bytes, |bytes| Cell::bytes(bytes as u64)),
            pair(self.fragmentation, Cell::percent),
            pair(self.p999_ns, |ns| Cell::duration(ns as u64)),
        ]
    }

    /// What is wrong, if anything is.
    fn words(&self) -> Option<String> {
        let laps = counted(self.laps, "lap");
        let failure = self.failure.as_ref().map(|failure| {
            format!("After {laps}, from seed {}, it {}.", self.seed, failure.detail)
        });
        let slowing = self.p99_ns.filter(|_| self.is_slowing).map(|ends| {
            let [first, last] = ends.map(|ns| duration(ns as u64));
            format!("Its calls grow slower: their p99 went from {first} to {last}.")
        });
        let sentences = [
            failure,
            self.growth.map(|growth| growth.words(self.budget_bytes)),
            self.growth.filter(|it| it.cause != GrowthCause::Trace && self.fixed_heap_bytes.is_some()).map(|_| {
                "An allocator that roams through its fixed heap looks the same, until it has been round."
                    .to_owned()
            }),
            self.was_stopped.then(|| "It was stopped before it could fill the machine.".to_owned()),
            slowing,
            (!self.is_conclusive).then(|| {
                format!("After {laps} it may be warming up, or growing slowly, so this is no pass. Run it again with more --time.")
            }),
        ];
        Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
            .filter(|words| !words.is_empty())
    }
}

impl FootprintGrowth {
    fn words(self, budget_bytes: Option<u64>) -> String {
        let per_hour = self.bytes_per_hour.map(|rate| {
            format!(", or {} in an hour of play if it never levels off", bytes(rate as u64))
        });
        let cause = match self.cause {
            GrowthCause::Trace => "The trace leaks that itself",
            GrowthCause::Allocator => {
                "That is the allocator's own creep, since the trace leaks no such amount"
            }
            GrowthCause::Both => {
                "The trace leaks some of that, and the rest is the allocator's creep"
            }
        };
        let left = self.ns_until_budget.map(|ns| format!("{} more of play", span(ns)));
        let left = left.or(self.laps_until_budget.map(|laps| counted(laps as u64, "more lap")));
        let forecast = budget_bytes.zip(left).map_or_else(
            || "Give a --budget to learn when it runs out".to_owned(),
            |(budget, left)| {
                format!("If it never levels off, it reaches {} after {left}", bytes(budget))
            },
        );
        let per_lap = bytes(self.bytes_per_lap as u64);
        format!(
            "Its footprint grows by {per_lap} in a lap{}. {cause}. {forecast}.",
            per_hour.unwrap_or_default()
        )
    }
}
