//! The result of `unheap hunt`. `docs/results.md` gives each key's meaning.
#![expect(missing_docs, reason = "the fields are JSON keys, which the manual describes once")]

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::compare::{Failure, Machine, Row, SlowCall, Status};
use crate::units::{bytes, count, counted, duration, three_digits};
use crate::{Document, Report, Table};

/// With less live, a ratio would tell of start-up costs and not of fragmentation.
pub const FAIR_LIVE_BYTES: u64 = 8 << 20;

/// What a hunt makes as bad as it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    Fragmentation,
    Latency,
}

impl Goal {
    pub const ALL: [Self; 2] = [Self::Fragmentation, Self::Latency];

    /// Its name on the command line and in results.
    pub fn name(self) -> &'static str {
        ["fragmentation", "latency"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hunt {
    pub goal: Goal,
    pub seed: u64,
    pub time_ns: u64,
    pub timeout_ns: u64,
    pub live_bound_bytes: u64,
    pub candidates: u64,
    pub events: u64,
    pub events_before_shrinking: u64,
    pub threads: u64,
    pub recipe: Vec<Stage>,
    pub refusals: Option<Refusals>,
    /// The first crash or hang, whether or not the final measurement met it again.
    pub finding: Option<String>,
    /// The final measurement of the saved trace.
    #[serde(flatten)]
    pub row: Row,
    pub machine: Machine,
}

/// A part of the winning pattern, in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub when: String,
    pub steps: Vec<String>,
}

/// The candidates to which the back end returned null, and the one that asked for least.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refusals {
    pub candidates: u64,
    pub request_bytes: u64,
    pub live_bytes: u64,
    pub fixed_heap_bytes: Option<u64>,
}

impl Hunt {
    /// Whether the back end crashed or hung.
    pub fn has_finding(&self) -> bool {
        self.finding.is_some() || matches!(self.row.status, Status::Crashed | Status::Timeout)
    }

    fn slowest_call(&self) -> Option<&SlowCall> {
        self.row.slowest_calls.as_ref()?.first()
    }

    /// The command that takes the final measurement again.
    fn replay_command(&self) -> String {
        let pass = match self.goal {
            Goal::Fragmentation => "memory",
            Goal::Latency => "latency",
        };
        let Row { trace, backend, status, .. } = &self.row;
        let timeout = format!("{:?}", Duration::from_nanos(self.timeout_ns));
        let trace = crate::file_argument(trace);
        let mut words =
            vec!["unheap", "compare", &trace, "-b", backend, "--pass", pass, "--frames", "all"];
        if *status == Status::Timeout {
            words.extend(["--timeout", &timeout]);
        }
        crate::command_line(words)
    }

    fn headline(&self) -> String {
        let Row { backend, peak_live_bytes, .. } = &self.row;
        let at = |failure: &Failure| {
            failure.event.map_or(String::new(), |event| format!(" at event {}", count(event)))
        };
        let stall = self.slowest_call();
        match (&self.row.failure, &self.finding, self.row.peak_footprint_bytes, stall) {
            (Some(failure), ..) => {
                format!("{backend} failed{}: it {}.", at(failure), failure.detail)
            }
            (_, Some(finding), ..) => format!(
                "{backend} failed: it {finding}. That did not recur in the final measurement, so \
                 it may depend on timing or addresses, and take several replays."
            ),
            (.., Some(footprint), _) => format!(
                "{backend} holds {} for at most {} live: {}× as much.",
                bytes(footprint),
                bytes(*peak_live_bytes),
                three_digits(footprint as f64 / *peak_live_bytes as f64)
            ),
            (.., Some(stall)) => format!(
                "{backend} stalls for {} in one {}, at event {}.",
                duration(stall.ns),
                match stall.size {
                    Some(size) => format!("{} of {}", stall.call, bytes(size)),
                    None => format!("{} mark", stall.call),
                },
                count(stall.event)
            ),
            _ => format!("{backend} gave no figure."),
        }
    }

    fn figures(&self) -> Table {
        let (row, mut table) = (&self.row, Table::new(&["figure", "value"], 1));
        let split = row.fragmentation_split;
        let figures = [
            ("fragmentation (footprint ÷ live − 1)", row.fragmentation.map(three_digits)),
            ("peak footprint", row.peak_footprint_bytes.map(bytes)),
            ("  live then", split.map(|split| bytes(split.touched_bytes))),
            ("  rounding", split.and_then(|split| split.rounding_bytes).map(bytes)),
            ("  holes", split.map(|split| bytes(split.hole_bytes))),
            ("  retained, metadata", split.map(|split| bytes(split.rest_bytes))),
            ("slowest call", row.latency_ns.map(|times| duration(times.max))),
            ("peak live bytes", Some(bytes(row.peak_live_bytes))),
            ("bound on live bytes", Some(bytes(self.live_bound_bytes))),
            ("threads", Some(count(self.threads))),
            ("events", Some(count(self.events))),
            ("  before shrinking", Some(count(self.events_before_shrinking))),
            ("traces tried", Some(count(self.candidates))),
            ("seed", Some(self.seed.to_string())),
        ];
        for (name, value) in figures {
            if let Some(value) = value {
                table.row([name.to_owned(), value]);
            }
        }
        table
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(refusals) = self.refusals {
            let heap =
                refusals.fixed_heap_bytes.map(|heap| format!(" in a heap of {}", bytes(heap)));
            notes.push(format!(
                "It returned null in {}, at worst for {} with {} live{}. A null is legal, so those \
                 traces were cut short until it served them.",
                counted(refusals.candidates, "trace"),
                bytes(refusals.request_bytes),
                bytes(refusals.live_bytes),
                heap.unwrap_or_default()
            ));
        }
        let peaks = || self.row.peak_footprint_runs_bytes.iter().flatten().copied();
        if let Some((least, most)) = peaks().min().zip(peaks().max())
            && most - least > most / 10
        {
            notes.push(format!(
                "Its footprint varies from run to run, between {} and {}, so a replay may differ.",
                bytes(least),
                bytes(most)
            ));
        }
        if self.row.fragmentation.is_some() && self.row.peak_live_bytes < FAIR_LIVE_BYTES {
            notes.push(format!(
                "With under {} live, the figure may be mostly what it takes to start up.",
                bytes(FAIR_LIVE_BYTES)
            ));
        }
        if self.slowest_call().is_some_and(|call| call.event == 1) {
            notes.push(
                "That is its first call, which starts it up. Nothing found was slower.".into(),
            );
        }
        if self.row.has_unseen_memory() {
            let note = "Its footprint cannot be all that it uses, so the figure is too low. Its \
                        blocks overlap, or lie in shared memory.";
            notes.push(note.into());
        }
        if self.row.thread_safe == Some(false) {
            notes.push("It is not thread-safe, so only traces of one thread were tried.".into());
        }
        notes
    }
}

impl Report for Hunt {
    const KIND: &str = "hunt";

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("A hunt for {} in {}", self.goal.name(), self.row.backend));
        document.paragraph(self.headline());
        document.table(self.figures());
        for stage in &self.recipe {
            document.list(&stage.when, stage.steps.clone());
        }
        document.list("Notes", self.notes());
        document.heading("To replay it", "");
        document.verbatim(vec![self.replay_command()]);
        document
    }
}
