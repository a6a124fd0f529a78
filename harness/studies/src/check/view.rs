//! A check as a document: each finding, and then a table of the back ends.

use unheap_report::units::{bytes, count, counted, list};
use unheap_report::{Cell, Document, Table, cells};

use super::result::{Check, CheckFinding, CheckedBackend};
use crate::shared::report::Report;

impl Report for Check {
    fn kind(&self) -> &'static str {
        "check"
    }

    fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    fn summary(&self) -> Vec<String> {
        let words = |it: &CheckFinding| format!("{}: {}, but {}.", it.backend, it.rule, it.detail);
        let passed = self.findings.is_empty().then(|| "No rule was broken.".to_owned());
        self.findings.iter().map(words).chain(passed).collect()
    }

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
    fn row(&self, checked: &CheckedBackend) -> [Cell; 6] {
        let own = self.findings.iter().filter(|finding| finding.backend == checked.backend);
        let mut kinds: Vec<_> = own.map(|finding| finding.kind.as_str()).collect();
        kinds.dedup();
        let threads = if checked.thread_safe == Some(true) { "threads" } else { "one thread" };
        let heaps = match checked.heaps_bytes[..] {
            [] => String::new(),
            [only] => format!(", a heap of {}", bytes(only)),
            [least, .., most] => format!(", heaps of {} to {}", bytes(least), bytes(most)),
        };
        let apis = match &checked.apis[..] {
            [] => String::new(),
            apis => format!(", {} calls", list(apis, "and")),
        };
        cells![
            &checked.backend,
            if kinds.is_empty() { "nothing".to_owned() } else { kinds.join(", ") },
            format!("{threads}{apis}{heaps}"),
            Cell::count(checked.trials),
            Cell::count(checked.events),
            Cell::duration(checked.duration_ns),
        ]
    }
}

impl CheckFinding {
    fn describe(&self, document: &mut Document) {
        document.title(format!("{}: {}", self.backend, self.kind));
        let (first, rest) = self.rule.split_at_checked(1).unwrap_or_default();
        document.paragraph(format!("{}{rest}, but {}.", first.to_uppercase(), self.detail));
        let circumstances = [
            self.api.as_ref().map(|api| format!("with {api} calls")),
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
