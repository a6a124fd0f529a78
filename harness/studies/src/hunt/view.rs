//! A hunt as a document: the worst case, its pattern, and how to replay it.

use std::time::Duration;

use unheap_report::units::{bytes, count, counted, duration, three_digits};
use unheap_report::{Cell, Document, Table};

use super::result::{FAIR_LIVE_BYTES, Hunt};
use crate::compare::{Row, SlowCall};
use crate::shared::report::Report;
use crate::shared::result::{Failure, Status};

impl Hunt {
    fn slowest_call(&self) -> Option<&SlowCall> {
        self.row.slowest_calls.as_ref()?.first()
    }

    /// The command that takes the final measurement again.
    fn replay_command(&self) -> String {
        let pass = self.goal.pass().name();
        let Row { trace, backend, status, .. } = &self.row;
        let timeout = format!("{:?}", Duration::from_nanos(self.timeout_ns));
        let trace = unheap_report::file_argument(trace);
        let mut words =
            vec!["unheap", "compare", &trace, "-b", backend, "--pass", pass, "--frames", "all"];
        if *status == Status::Timeout {
            words.extend(["--timeout", &timeout]);
        }
        unheap_report::command_line(words)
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
                    Some(size) => format!("{} of {}", stall.call.name(), bytes(size)),
                    None => format!("{} mark", stall.call.name()),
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
            (
                "fragmentation (footprint ÷ live − 1)",
                row.fragmentation.map(|it| Cell::figure(three_digits(it), it)),
            ),
            ("peak footprint", row.peak_footprint_bytes.map(Cell::bytes)),
            ("  live then", split.map(|split| Cell::bytes(split.touched_bytes))),
            ("  rounding", split.and_then(|split| split.rounding_bytes).map(Cell::bytes)),
            ("  holes", split.map(|split| Cell::bytes(split.hole_bytes))),
            ("  retained, metadata", split.map(|split| Cell::bytes(split.rest_bytes))),
            ("slowest call", row.latency_ns.map(|times| Cell::duration(times.max))),
            ("peak live bytes", Some(Cell::bytes(row.peak_live_bytes))),
            ("bound on live bytes", Some(Cell::bytes(self.live_bound_bytes))),
            ("threads", Some(Cell::count(self.threads))),
            ("events", Some(Cell::count(self.events))),
            ("  before shrinking", Some(Cell::count(self.events_before_shrinking))),
            ("traces tried", Some(Cell::count(self.candidates))),
            ("seed", Some(Cell::number(self.seed))),
        ];
        for (name, value) in figures {
            if let Some(value) = value {
                table.row([name.into(), value]);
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
            let note = "That is its first call, which starts it up. Nothing found was slower.";
            notes.push(note.into());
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
    fn kind(&self) -> &'static str {
        "hunt"
    }

    fn has_findings(&self) -> bool {
        self.finding.is_some()
            || matches!(self.row.status, Status::Crashed | Status::Timeout | Status::Invalid)
    }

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
