//! Whether allocators are correct.

use serde::{Deserialize, Serialize};

use crate::units::{bytes, count, counted, duration, list};
use crate::{Document, Report, Table};

/// The result of `unheap check`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// What the traces were generated from, unless they were given.
    pub seed: Option<u64>,
    /// The given traces, as typed.
    pub traces: Vec<String>,
    /// One for each back end.
    pub results: Vec<Checked>,
    /// For each back end, the rule with the shortest finding first.
    pub findings: Vec<Finding>,
    /// What was legal but surprising, or could not be checked.
    pub notes: Vec<String>,
}

/// How much a back end went through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    /// The back end, as typed.
    pub backend: String,
    /// What was really running, if it started.
    pub version: Option<String>,
    /// Whether it was called from several threads.
    pub thread_safe: Option<bool>,
    /// The lengths at which its fixed heap was tried.
    pub heaps_bytes: Vec<u64>,
    /// Fresh processes, those for shrinking among them.
    pub trials: u64,
    /// The events in the trials that it passed.
    pub events: u64,
    /// The time that it took.
    pub duration_ns: u64,
}

/// A broken rule.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The back end, as typed.
    pub backend: String,
    /// The rule's name.
    pub kind: String,
    /// The rule in words.
    pub rule: String,
    /// What happened.
    pub detail: String,
    /// The length of the trace, after shrinking.
    pub events: u64,
    /// The saved trace, unless it could not be written.
    pub trace: Option<String>,
    /// Its events for people to read, with long runs cut short.
    pub calls: Vec<String>,
    /// The event that broke the rule, from 1, if one did.
    pub event: Option<u64>,
    /// How many times the trace had been begun by then.
    pub repeat: Option<u64>,
    /// The length of the fixed heap.
    pub heap_bytes: Option<u64>,
    /// Whether the threads had to run at once.
    pub threads_at_once: bool,
    /// Whether the system had to refuse the back end more memory.
    pub starved: bool,
    /// The command that repeats it.
    pub command: Option<String>,
    /// The given trace that it was found in.
    pub source: Option<String>,
    /// The event there that broke a rule.
    pub source_event: Option<u64>,
    /// The time until the fault first showed.
    pub found_after_ns: u64,
}

impl Report for Check {
    const KIND: &str = "check";

    fn document(&self) -> Document {
        let mut document = Document::default();
        self.findings.iter().for_each(|finding| finding.describe(&mut document));
        let outcome = match self.findings.len() as u64 {
            0 => "No rule was broken".to_owned(),
            findings => counted(findings, "finding"),
        };
        document.title(match self.seed {
            Some(seed) => format!("{outcome}, with --seed {seed}"),
            None => format!("{outcome}, in {}", list(&self.traces, "and")),
        });
        let header = ["back end", "broken", "tried", "trials", "events", "time"];
        let mut table = Table::new(&header, 3);
        self.results.iter().for_each(|checked| table.row(self.row(checked)));
        document.table(table);
        document.list("Notes", self.notes.clone());
        document
    }
}

impl Check {
    fn row(&self, checked: &Checked) -> [String; 6] {
        let own = self.findings.iter().filter(|finding| finding.backend == checked.backend);
        let mut kinds: Vec<_> = own.map(|finding| finding.kind.as_str()).collect();
        kinds.dedup();
        let threads = if checked.thread_safe == Some(true) { "threads" } else { "one thread" };
        let heaps = match checked.heaps_bytes[..] {
            [] => String::new(),
            [only] => format!(", a heap of {}", bytes(only)),
            [least, .., most] => format!(", heaps of {} to {}", bytes(least), bytes(most)),
        };
        [
            checked.backend.clone(),
            if kinds.is_empty() { "nothing".to_owned() } else { kinds.join(", ") },
            format!("{threads}{heaps}"),
            count(checked.trials),
            count(checked.events),
            duration(checked.duration_ns),
        ]
    }
}

impl Finding {
    fn describe(&self, document: &mut Document) {
        document.title(format!("{}: {}", self.backend, self.kind));
        let (first, rest) = self.rule.split_at_checked(1).unwrap_or_default();
        document.paragraph(format!("{}{rest}, but {}.", first.to_uppercase(), self.detail));
        let circumstances = [
            self.heap_bytes.map(|heap| format!("in a heap of {} bytes", count(heap))),
            self.threads_at_once.then(|| "repeated with the threads running at once".to_owned()),
            self.starved.then(|| "with the system refusing more memory".to_owned()),
            self.event.map(|event| match self.repeat {
                Some(repeat @ 2..) => {
                    format!("failing at event {event} of repeat {}", count(repeat))
                }
                _ => format!("failing at event {event}"),
            }),
            self.source.as_ref().map(|source| match self.source_event {
                Some(event) => format!("from event {} of {source}", count(event)),
                None => format!("from {source}"),
            }),
        ];
        let circumstances: Vec<_> = circumstances.into_iter().flatten().collect();
        document.heading(&counted(self.events, "event"), circumstances.join(", "));
        document.verbatim(self.calls.clone());
        if let Some(command) = &self.command {
            document.heading("To repeat it", "");
            document.verbatim(vec![command.clone()]);
        }
    }
}
