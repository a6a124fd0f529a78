//! Makes sure of a leak or a hang, which was shrunk in haste. That can take many seconds, so it goes
//! on beside the search.

use std::panic::{resume_unwind};
use std::time::{Instant};
use std::thread::{JoinHandle};

use unheap_check::{Rule};
use unheap_replay::{Calls, TrialConfig, Verdict};
use unheap_report::{units};
use unheap_check::harness::{TrialTotals};

use super::session::{Bench, Conditions, GRACE, Topic};
use crate::shared::error::{Error};
use super::findings::{Suspect};

/// More than any cache is meant to hold.
const NOTABLE_GROWTH: u64 = 64 << 20;

pub(super) fn is_needed(rule: Rule) -> bool {
    matches!(rule, Rule::Footprint | Rule::Hang)
}

/// A trial that is under way.
pub(super) struct Proof {
    suspect: Suspect,
    ordeal: TrialConfig,
    trial: JoinHandle<Result<Verdict, unheap_replay::Error>>,
}

pub(super) enum Proved {
    Fault(Suspect),
    /// A cache that was not known, which may have hidden a leak as the trace shrank.
    Cache,
    Nothing,
}

impl Proof {
    pub(super) fn start(bench: &Bench<'_>, mut suspect: Suspect) -> Result<Self, Error> {
        let Conditions { leak_threshold, timeout, .. } = bench.plain(suspect.conditions.heap);
        suspect.conditions = Conditions { leak_threshold, timeout, ..suspect.conditions };
        let deadline = bench.end().max(Instant::now()) + GRACE;
        let ordeal = bench.ordeal(suspect.conditions, suspect.script.peak_bytes(), Some(deadline));
        // Even a second hang is proved at length.
        let ordeal = TrialConfig { timeout, ..ordeal };
        let (spec, script) = (bench.spec.clone(), suspect.script.clone());
        let run = move || Ok(ordeal.run(&spec, Calls::Listed(script.events()))?.0);
        let trial = std::thread::Builder::new().spawn(run).map_err(unheap_replay::Error::Worker)?;
        Ok(Self { suspect, ordeal, trial })
    }

    pub(super) fn is_over(&self) -> bool {
        self.trial.is_finished()
    }

    /// Waits for it.
    pub(super) fn finish(self, bench: &mut Bench<'_>) -> Result<Proved, Error> {
        let Self { suspect, ordeal, trial } = self;
        let verdict = trial.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        let (rule, calls) = (suspect.violation.rule.name(), suspect.script.in_one_line());
        let (topic, remark) = match bench.record(verdict, &ordeal, suspect.script.peak_bytes()) {
            Verdict::Broke(violation) => {
                return Ok(Proved::Fault(Suspect { violation, ..suspect }));
            }
            Verdict::Passed(TrialTotals { growth, .. }) if growth >= NOTABLE_GROWTH => {
                let growth = units::bytes(growth);
                (Topic::Plateau, format!("its footprint grew by {growth}, and then stopped"))
            }
            Verdict::Passed(TrialTotals { growth, .. }) if growth > 2 * bench.cache_bytes => {
                bench.cache_bytes = growth;
                return Ok(Proved::Cache);
            }
            Verdict::Unfinished => (
                Topic::Unproved,
                format!("it needs more --time to prove or rule out a {rule} fault"),
            ),
            _ => return Ok(Proved::Nothing),
        };
        bench.remark(topic, format!("{remark}, with these calls repeated: {calls}"));
        Ok(Proved::Nothing)
    }
}
