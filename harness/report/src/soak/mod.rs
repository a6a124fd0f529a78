//! The result of `unheap soak`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

mod illustrated;
mod junit;
mod verdict;

use serde::{Deserialize, Serialize};

use crate::compare::{Failure, Machine, Status};
use crate::units::{bytes, count, counted, duration, list, mib, percent, span};
use crate::{Coverage, Document, Leak, Play, Report, Table, leak};
pub(crate) use junit::junit;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Soak {
    pub results: Vec<Soaked>,
    pub traces: Vec<Looped>,
    pub time_ns: u64,
    pub is_complete: bool,
    /// The number and the count of each shard that is in it.
    pub shards: Vec<[u64; 2]>,
    #[serde(flatten)]
    pub coverage: Coverage,
    pub machine: Machine,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Looped {
    pub trace: String,
    pub first_frame: Option<u64>,
    pub end_frame: Option<u64>,
    pub play: Option<Play>,
    pub played_ns: Option<u64>,
    pub leaks: Vec<Leak>,
}

/// A pair of figures is that just after the warm-up, and that at the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Soaked {
    pub backend: String,
    pub verdict: Verdict,
    pub is_conclusive: bool,
    pub status: Status,
    pub failure: Option<Failure>,
    pub growth: Option<Growth>,
    pub is_slowing: bool,
    pub was_stopped: bool,
    pub has_background_thread: bool,
    pub seed: u64,
    pub command: Option<String>,
    pub version: Option<String>,
    pub fixed_heap_bytes: Option<u64>,
    pub budget_bytes: Option<u64>,
    pub laps: u64,
    pub calls: u64,
    pub oom_episodes: u64,
    pub time_ns: u64,
    pub played_ns: Option<u64>,
    pub peak_footprint_bytes: Option<u64>,
    pub footprint_bytes: Option<[f64; 2]>,
    pub fragmentation: Option<[f64; 2]>,
    pub p99_ns: Option<[f64; 2]>,
    pub p999_ns: Option<[f64; 2]>,
    pub history: Vec<Point>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Stable,
    Growing,
    Failed,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["stable", "growing", "failed"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    pub cause: Cause,
    pub bytes_per_lap: f64,
    pub bytes_per_hour: Option<f64>,
    pub laps_until_budget: Option<f64>,
    pub ns_until_budget: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Trace,
    Allocator,
    Both,
}

/// Totals at the end of some laps, and means over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub laps: u64,
    pub time_ns: u64,
    pub played_ns: u64,
    pub leaked_bytes: u64,
    pub footprint_bytes: f64,
    pub touched_bytes: f64,
    pub p99_ns: f64,
    pub p999_ns: f64,
}

impl Soak {
    /// Whether every back end ran for long enough, and was stable.
    pub fn has_passed(&self) -> bool {
        self.results.iter().all(Soaked::has_passed)
    }

    /// Whether it is another shard of the same soak.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.traces == other.traces
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.results.extend(other.results);
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.shards.extend(other.shards);
        self.coverage.merge(other.coverage);
        self.is_complete &= other.is_complete;
    }

    /// A test case for each back end.
    pub fn junit(&self) -> String {
        junit(&[self])
    }

    /// Says which shards it has, unless that is each of them once.
    fn odd_shards(&self) -> Option<String> {
        let mut shards = self.shards.clone();
        shards.sort_unstable();
        let count = shards.len() as u64;
        let names = list(shards.iter().map(|[number, count]| format!("{number}/{count}")), "and");
        let is_whole = shards.into_iter().eq((1..=count).map(|number| [number, count]));
        (!is_whole).then(|| format!("This is not each shard once, but {names}."))
    }

    fn tables(&self) -> Document {
        let mut document = Document::default();
        document.title(self.title());
        document.list("Verdict", self.coverage.qualify(self.verdict()));
        for Looped { trace, play, .. } in &self.traces {
            play.iter()
                .for_each(|play| document.paragraph(format!("{trace}: {}", play.describe())));
        }
        if !self.is_complete {
            document
                .paragraph(format!("It has not run for all of its {}.", span(self.time_ns as f64)));
        }
        self.odd_shards().into_iter().for_each(|words| document.paragraph(words));
        document.heading("Trends", "from after the warm-up to the end");
        let header = ["back end", "verdict", "laps", "of play", "MiB", "fragmentation", "p99.9"];
        let mut table = Table::new(&header, 2);
        self.results.iter().for_each(|row| table.row(row.cells()));
        document.table(table);
        for row in &self.results {
            let repeat = row.command.as_ref().map(|_| "This repeats it.".to_owned());
            row.words()
                .or(repeat)
                .into_iter()
                .for_each(|words| document.heading(&row.backend, words));
            row.command.iter().for_each(|command| document.verbatim(vec![command.clone()]));
        }
        for looped in self.traces.iter().filter(|looped| !looped.leaks.is_empty()) {
            document.heading(&looped.trace, "what each site gains in one lap");
            document.table(leak::table(&looped.leaks));
        }
        document
    }

    fn title(&self) -> String {
        format!("Soak of {}", list(self.traces.iter().map(|looped| &looped.trace), "and"))
    }
}

impl Report for Soak {
    const KIND: &str = "soak";

    fn document(&self) -> Document {
        self.tables()
    }

    fn illustrated(&self) -> Document {
        illustrated::document(self)
    }
}

impl Soaked {
    fn has_passed(&self) -> bool {
        self.verdict == Verdict::Stable && self.is_conclusive
    }

    fn outcome(&self) -> &'static str {
        if self.verdict == Verdict::Stable && !self.is_conclusive {
            "too short"
        } else {
            self.verdict.name()
        }
    }

    fn cells(&self) -> [String; 7] {
        let pair = |ends: Option<[f64; 2]>, show: fn(f64) -> String| {
            ends.map_or("-".to_owned(), |[first, last]| {
                format!("{} to {}", show(first), show(last))
            })
        };
        [
            self.backend.clone(),
            self.outcome().to_owned(),
            count(self.laps),
            self.played_ns.map_or("-".to_owned(), |ns| span(ns as f64)),
            pair(self.footprint_bytes, |bytes| mib(bytes as u64)),
            pair(self.fragmentation, percent),
            pair(self.p999_ns, |ns| duration(ns as u64)),
        ]
    }

    /// What is wrong, if anything is.
    fn words(&self) -> Option<String> {
        let failure = self.failure.as_ref().map(|failure| {
            format!(
                "After {}, from seed {}, it {}.",
                counted(self.laps, "lap"),
                self.seed,
                failure.detail
            )
        });
        let slowing = self.p99_ns.filter(|_| self.is_slowing).map(|ends| {
            let [first, last] = ends.map(|ns| duration(ns as u64));
            format!("Its calls grow slower: their p99 went from {first} to {last}.")
        });
        let sentences = [
            failure,
            self.growth.map(|growth| growth.words(self.budget_bytes)),
            self.growth.filter(|it| it.cause != Cause::Trace && self.fixed_heap_bytes.is_some()).map(|_| {
                "An allocator that roams through its fixed heap looks the same, until it has been round."
                    .to_owned()
            }),
            self.was_stopped.then(|| "It was stopped before it could fill the machine.".to_owned()),
            slowing,
            (!self.is_conclusive).then(|| {
                let laps = counted(self.laps, "lap");
                format!("After {laps} it may be warming up, or growing slowly, so this is no pass. Run it again with more --time.")
            }),
        ];
        Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
            .filter(|words| !words.is_empty())
    }
}

impl Growth {
    fn words(self, budget_bytes: Option<u64>) -> String {
        let per_hour = self.bytes_per_hour.map(|rate| {
            format!(", or {} in an hour of play if it never levels off", bytes(rate as u64))
        });
        let cause = match self.cause {
            Cause::Trace => "The trace leaks that itself",
            Cause::Allocator => {
                "That is the allocator's own creep, since the trace leaks no such amount"
            }
            Cause::Both => "The trace leaks some of that, and the rest is the allocator's creep",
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
