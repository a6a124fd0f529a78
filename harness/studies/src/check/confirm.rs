//! Confirms a leak or a hang, which was shrunk with a low threshold or a short timeout. That can
//! take many seconds, so it goes on beside the search.

use std::panic::resume_unwind;
use std::thread::JoinHandle;
use std::time::Instant;

use unheap_check::Rule;
use unheap_check::oracle::TrialTotals;
use unheap_replay::{Calls, TrialConfig, Verdict};
use unheap_report::units;

use super::findings::Suspect;
use super::session::{CheckSession, Conditions, NoteTopic, SHRINKING_OVERTIME};
use crate::shared::error::Error;

/// More than any cache is meant to hold.
const NOTABLE_GROWTH: u64 = 64 << 20;

pub(super) fn is_needed(rule: Rule) -> bool {
    matches!(rule, Rule::Footprint | Rule::Hang)
}

/// A trial that is under way.
pub(super) struct Confirmation {
    suspect: Suspect,
    memory_cap: u64,
    trial: JoinHandle<Result<Verdict, unheap_replay::Error>>,
}

pub(super) enum Confirmed {
    Fault(Suspect),
    /// A cache that was not known, which may have hidden a leak as the trace shrank.
    Cache,
    Nothing,
}

impl Confirmation {
    pub(super) fn start(session: &CheckSession<'_>, mut suspect: Suspect) -> Result<Self, Error> {
        let Conditions { leak_threshold, timeout, .. } = session.plain(suspect.conditions.heap);
        suspect.conditions = Conditions { leak_threshold, timeout, ..suspect.conditions };
        let deadline = session.end().max(Instant::now()) + SHRINKING_OVERTIME;
        let config =
            session.trial_config(suspect.conditions, suspect.trace.peak_bytes(), Some(deadline));
        // Even a second hang is confirmed at length.
        let config = TrialConfig { timeout, ..config };
        let (spec, trace) = (session.spec.with_api(suspect.conditions.api), suspect.trace.clone());
        let run = move || Ok(config.run(&spec, Calls::Listed(trace.events()))?.verdict);
        let trial = std::thread::Builder::new().spawn(run).map_err(unheap_replay::Error::Worker)?;
        Ok(Self { suspect, memory_cap: config.memory_cap, trial })
    }

    pub(super) fn is_over(&self) -> bool {
        self.trial.is_finished()
    }

    pub(super) fn finish(self, session: &mut CheckSession<'_>) -> Result<Confirmed, Error> {
        let Self { suspect, memory_cap, trial } = self;
        let verdict = trial.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        let (rule, calls) = (suspect.violation.rule.name(), suspect.trace.in_one_line());
        let (topic, note) = match session.record(verdict, memory_cap, suspect.trace.peak_bytes()) {
            Verdict::Broke(violation) => {
                return Ok(Confirmed::Fault(Suspect { violation, ..suspect }));
            }
            Verdict::Passed(TrialTotals { growth, .. }) if growth >= NOTABLE_GROWTH => {
                let growth = units::bytes(growth);
                (NoteTopic::Plateau, format!("its footprint grew by {growth}, and then stopped"))
            }
            Verdict::Passed(TrialTotals { growth, .. }) if growth > 2 * session.cache_bytes => {
                session.cache_bytes = growth;
                return Ok(Confirmed::Cache);
            }
            Verdict::Unfinished => (
                NoteTopic::Unconfirmed,
                format!("it needs more --time to prove or rule out a {rule} fault"),
            ),
            _ => return Ok(Confirmed::Nothing),
        };
        session.notes.insert(topic, format!("{note}, with these calls repeated: {calls}"));
        Ok(Confirmed::Nothing)
    }
}
