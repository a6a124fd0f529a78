//! Makes a finding as short and plain as time allows.

use std::time::{Duration, Instant};

use unheap_check::editable::{EditableTrace, Retest, shrink};
use unheap_check::oracle::LeakThreshold;
use unheap_check::{Rule, Violation};
use unheap_replay::Verdict;

use super::findings::{SHORT, Suspect, is_corruption};
use super::session::{CheckSession, Conditions, SHRINKING_OVERTIME};
use super::{confirm, edits, races};
use crate::shared::error::Error;

/// While shrinking, a hang must show within this time, twice at one event.
const HANG_TIMEOUT: Duration = Duration::from_millis(24);
/// Any other trial that stalls for this long is given up.
const STALL_TIMEOUT: Duration = Duration::from_millis(200);
const LEAST_WAIT: Duration = Duration::from_millis(60);
/// The least, and about the most that is written whole.
const LEAK_SIZES: [u64; 2] = [8, 64 << 10];
/// Enough for the long stretches that a trace can do without.
const FEW_MISSES: usize = 48;
const EFFORTS: [u64; 4] = [0, 16 << 10, 64 << 10, 256 << 10];

/// A suspect that was shrunk for as long as was allowed.
pub(super) struct Shrunk {
    pub(super) suspect: Suspect,
    /// Whether more time might make it shorter.
    pub(super) is_unfinished: bool,
}

/// `time_to_fail` is how long the suspect's trial took, and `most_time` may cut its share short.
pub(super) fn shrink_suspect(
    session: &mut CheckSession<'_>,
    suspect: Suspect,
    time_to_fail: Duration,
    most_time: Duration,
) -> Result<Shrunk, Error> {
    let now = Instant::now();
    let left = session.end().saturating_duration_since(now) + SHRINKING_OVERTIME;
    let left = if confirm::is_needed(suspect.violation.rule) { left / 3 } else { left };
    let deadline = now + SHRINKING_OVERTIME.max(session.time / 3).min(left).min(most_time);
    let mut shrinker = SuspectShrinker { session, best: suspect, time_to_fail, deadline };
    shrinker.run()?;
    Ok(Shrunk { suspect: shrinker.best, is_unfinished: Instant::now() >= deadline })
}

struct SuspectShrinker<'a, 'b> {
    session: &'a mut CheckSession<'b>,
    best: Suspect,
    /// How long the best took. A trial that takes far longer is unlikely to fail at all.
    time_to_fail: Duration,
    deadline: Instant,
}

impl SuspectShrinker<'_, '_> {
    fn run(&mut self) -> Result<(), Error> {
        let conditions = &mut self.best.conditions;
        conditions.leak_threshold = LeakThreshold::SUSPECTED;
        conditions.timeout = match self.best.violation.rule {
            Rule::Hang => HANG_TIMEOUT,
            _ => conditions.timeout.min(STALL_TIMEOUT),
        };
        self.relax()?;
        if self.best.conditions.at_once {
            self.simplify_race()?;
        }
        self.shrink_calls(FEW_MISSES)?;
        self.relax()?;
        self.fold()?;
        self.shrink_calls(usize::MAX)?;
        if self.relax()? {
            self.shrink_calls(usize::MAX)?;
        }
        self.unroll()?;
        if self.best.violation.rule == Rule::Footprint { self.quicken_leak() } else { Ok(()) }
    }

    fn simplify_race(&mut self) -> Result<(), Error> {
        // A race that was met by luck must be met in most trials.
        self.best.conditions.effort = (4 * self.best.conditions.effort).clamp(64 << 10, 256 << 10);
        for race in races::small_races(&self.best.trace) {
            if self.attempt(Some(&race), |_| {})? {
                break;
            }
        }
        Ok(())
    }

    /// Does without each condition that is not needed. Says whether there was one.
    fn relax(&mut self) -> Result<bool, Error> {
        let mut is_relaxed = false;
        if self.best.conditions.at_once {
            is_relaxed |= self.attempt(None, |conditions| conditions.at_once = false)?;
        }
        if self.best.conditions.is_starved {
            is_relaxed |= self.attempt(None, |conditions| conditions.is_starved = false)?;
        }
        let Conditions { effort, heap, at_once, .. } = self.best.conditions;
        for less in EFFORTS.into_iter().filter(|&less| less < effort && !at_once) {
            if self.attempt(None, |conditions| conditions.effort = less)? {
                is_relaxed = true;
                break;
            }
        }
        let heaps = self.session.heaps.clone();
        let is_long = self.best.trace.events().len() > SHORT / 2;
        for smaller in heaps.into_iter().filter(|other| other.bytes < heap.bytes && is_long) {
            if self.attempt(None, |conditions| conditions.heap = smaller)? {
                return Ok(true);
            }
        }
        Ok(is_relaxed)
    }

    /// Many like calls may be a few, repeated.
    fn fold(&mut self) -> Result<(), Error> {
        let length = self.best.trace.events().len();
        let Conditions { effort, is_starved, .. } = self.best.conditions;
        if length <= SHORT || effort > 0 || is_starved {
            return Ok(());
        }
        let unfolded = self.best.clone();
        self.best.conditions.effort = (16 * length as u64).min(1 << 20);
        self.shrink_calls(FEW_MISSES)?;
        if self.best.trace.events().len() > SHORT.max(length / 2) {
            self.best = unfolded;
        }
        Ok(())
    }

    /// A fault in an early repeat is easier to follow with the repeats written out.
    fn unroll(&mut self) -> Result<(), Error> {
        let length = self.best.trace.events().len() as u64;
        let Some(event) = self.best.violation.event.filter(|&event| event > length) else {
            return Ok(());
        };
        let (rolled, unrolled) = (self.best.clone(), event.div_ceil(length));
        if event <= 4 * SHORT as u64 && !rolled.conditions.at_once {
            let trace = edits::repeated(&rolled.trace, unrolled);
            if self.attempt(Some(&trace), |conditions| conditions.effort = 0)? {
                self.shrink_calls(usize::MAX)?;
            }
        }
        if self.best.trace.events().len() > SHORT {
            self.best = rolled;
        }
        Ok(())
    }

    /// Confirming is quick if the leak is large for the work. Smaller blocks bring that about where each
    /// call loses a fixed amount, and larger ones where whole blocks are lost.
    fn quicken_leak(&mut self) -> Result<(), Error> {
        let conditions = self.best.conditions;
        let (leak_threshold, effort) = (LeakThreshold::FAST, LeakThreshold::FAST.work);
        self.best.conditions = Conditions { leak_threshold, effort, ..conditions };
        self.shrink_calls(usize::MAX)?;
        let is_fast = self.attempt(None, |_| {})?;
        self.best.conditions = conditions;
        for bytes in LEAK_SIZES.into_iter().filter(|_| !is_fast) {
            let (earlier, time_to_fail) = (self.best.clone(), self.time_to_fail);
            self.attempt(Some(&edits::with_sizes_of(&earlier.trace, bytes)), |_| {})?;
            if self.time_to_fail > time_to_fail / 2 {
                (self.best, self.time_to_fail) = (earlier, time_to_fail);
            }
        }
        Ok(())
    }

    /// Gives up after `most_misses` trials in which the fault did not show.
    fn shrink_calls(&mut self, most_misses: usize) -> Result<(), Error> {
        let (trace, mut first_error, mut misses) = (self.best.trace.clone(), None, 0);
        let keep_sizes = self.best.violation.rule == Rule::Footprint
            && self.best.conditions.leak_threshold != LeakThreshold::FAST;
        shrink(&trace, keep_sizes, &mut |smaller| match self.attempt(Some(smaller), |_| {}) {
            Ok(true) => Retest::Failed(self.best.last_needed_event()),
            Ok(false) if misses < most_misses && Instant::now() < self.deadline => {
                misses += 1;
                Retest::Passed
            }
            Ok(false) => Retest::Enough,
            Err(error) => {
                first_error = Some(error);
                Retest::Enough
            }
        });
        first_error.map_or(Ok(()), Err)
    }

    /// Keeps another trace or other conditions, if the fault still shows.
    fn attempt(
        &mut self,
        trace: Option<&EditableTrace>,
        change: impl FnOnce(&mut Conditions),
    ) -> Result<bool, Error> {
        let mut conditions = self.best.conditions;
        change(&mut conditions);
        let trace = trace.unwrap_or(&self.best.trace).clone();
        let Some(violation) = self.fault_in(&trace, conditions)? else { return Ok(false) };
        if conditions.at_once || violation.rule == Rule::Hang {
            let again = self.fault_in(&trace, conditions)?;
            if again.is_none_or(|again| !conditions.at_once && again.event != violation.event) {
                return Ok(false);
            }
        }
        self.best = Suspect { trace, conditions, violation };
        self.time_to_fail = self.session.last_trial;
        Ok(true)
    }

    fn fault_in(
        &mut self,
        trace: &EditableTrace,
        conditions: Conditions,
    ) -> Result<Option<Violation>, Error> {
        if Instant::now() >= self.deadline {
            return Ok(None);
        }
        let deadline = self.deadline.min(Instant::now() + LEAST_WAIT + 6 * self.time_to_fail);
        let Verdict::Broke(new) = self.session.try_trace(trace, conditions, Some(deadline))? else {
            return Ok(None);
        };
        // One stray write, or one race, shows in many ways, of which the shortest is the best.
        let old = self.best.violation.rule;
        let is_related =
            is_corruption(old) && is_corruption(new.rule) || self.best.conditions.at_once;
        // With plenty of memory, a trace goes on to faults that have nothing to do with starving.
        let is_related = is_related && conditions.is_starved == self.best.conditions.is_starved;
        let is_same = new.rule == old || is_related && !confirm::is_needed(new.rule);
        Ok(is_same.then_some(new))
    }
}
