//! Saves a finding's trace, and says how to repeat it.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use unheap_check::Rule;
use unheap_report::{command_line, file_argument};

use super::Save;
use super::findings::{FoundFault, Suspect};
use super::result::CheckFinding;
use super::session::CheckSession;
use crate::shared::error::Error;
use crate::shared::phases::FrameChoice;

const LISTED_LINES: usize = 40;

impl FoundFault {
    pub(super) fn save(
        self,
        session: &CheckSession<'_>,
        save: &mut Save<'_>,
    ) -> Result<CheckFinding, Error> {
        let (events, length) = (self.events(), self.suspect.length() as u64);
        let Suspect { trace: mut calls, conditions, violation } = self.suspect;
        calls.end_at(length);
        let unshrunk = self.source.as_ref().filter(|source| source.needed_events.is_some());
        let names = self.source.as_ref().map(|source| source.symbols.clone()).unwrap_or_default();
        let trace = match unshrunk {
            Some(source) => Some(source.name.clone()),
            None => {
                let mut csv = Vec::new();
                calls.to_trace("the finding", "check", &names)?.write_csv(&mut csv)?;
                let hash = FxBuildHasher.hash_one((&csv, session.spec.to_string())) as u32;
                save(&format!("{}-{hash:08x}.csv", violation.rule.name()), &csv)
            }
        };
        let is_given = unshrunk.is_some();
        let command = trace.as_ref().map(|trace| command(session, trace, violation.rule, is_given));
        let place = violation.event.filter(|_| !is_given).map(|event| event - 1);
        Ok(CheckFinding {
            backend: session.spec.to_string(),
            kind: violation.rule.name().to_owned(),
            rule: violation.rule.statement().to_owned(),
            detail: violation.detail,
            events,
            calls: if is_given { vec![] } else { calls.listing(LISTED_LINES, &names) },
            event: place.map(|index| index % length.max(1) + 1),
            repeat: place.map(|index| index / length.max(1) + 1),
            api: session.name_of(conditions.api),
            heap_bytes: session.is_fixed().then_some(conditions.heap.bytes),
            threads_at_once: conditions.at_once,
            starved: conditions.is_starved,
            command,
            trace,
            source_event: self.source.as_ref().and_then(|source| source.event),
            source: self.source.map(|source| source.name),
            found_after_ns: self.after.as_nanos() as u64,
        })
    }
}

fn command(session: &CheckSession<'_>, trace: &str, rule: Rule, is_given: bool) -> String {
    let options = session.options;
    let mut words = vec![file_argument(trace), "-b".to_owned(), session.spec.to_string()];
    let mut add = |option: &str, value: String| words.extend([option.to_owned(), value]);
    options.waived.iter().for_each(|rule| add("--without", rule.name().to_owned()));
    if rule == Rule::Hang {
        add("--timeout", humantime::format_duration(options.timeout).to_string());
    }
    if is_given && options.frames != FrameChoice::All {
        add("--frames", options.frames.to_string());
    }
    command_line(["unheap", "check"].into_iter().chain(words.iter().map(String::as_str)))
}
