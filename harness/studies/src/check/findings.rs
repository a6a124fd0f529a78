//! The shortest way that is known to break each rule.

use std::rc::Rc;
use std::time::{Duration, Instant};

use unheap_check::editable::EditableTrace;
use unheap_check::{Rule, Violation};
use unheap_replay::Verdict;
use unheap_trace::Symbols;

use super::confirm::{self, Confirmation, Confirmed};
use super::session::{CheckSession, Conditions, SHRINKING_OVERTIME};
use super::shrink::{Shrunk, shrink_suspect};
use crate::shared::error::Error;

/// So many events can be followed by eye.
pub(super) const SHORT: usize = 20;
/// How many suspects with one symptom are shrunk, in the hope of a shorter finding.
const MOST_SHRINKS: usize = 3;
/// A search waits no longer for a finding to be shrunk. The rest is done when it is over.
const FIRST_SHRINK: Duration = Duration::from_secs(1);

/// Calls that have broken a rule.
#[derive(Clone, Debug)]
pub(super) struct Suspect {
    pub(super) trace: EditableTrace,
    pub(super) conditions: Conditions,
    pub(super) violation: Violation,
}

impl Suspect {
    /// The event that broke the rule, if it was the first time that it was played.
    pub(super) fn last_needed_event(&self) -> Option<u64> {
        let is_first = |&event: &u64| event <= self.trace.events().len() as u64;
        self.violation.event.filter(|event| is_first(event) && !self.conditions.at_once)
    }

    pub(super) fn length(&self) -> usize {
        self.last_needed_event().map_or(self.trace.events().len(), |event| event as usize)
    }
}

/// Whether damage to the allocator's own state can show in this way.
pub(super) fn is_corruption(rule: Rule) -> bool {
    use Rule::{Containment, Contents, Crash, Hang, Overlap, Realloc, UsableSize};
    matches!(rule, Overlap | Containment | Contents | Realloc | UsableSize | Crash | Hang)
}

/// Whether the oracle can go on after this rule is broken, without doing damage of its own.
fn can_play_past(rule: Rule) -> bool {
    !matches!(rule, Rule::Overlap | Rule::Containment | Rule::Crash | Rule::Hang)
}

/// What tells one finding from another.
#[derive(PartialEq)]
struct Symptom {
    rule: Rule,
    /// A crash for want of memory is seldom the same fault as one with plenty.
    needs_starving: bool,
    source: Option<String>,
}

/// A given trace, and its event that broke a rule.
#[derive(Clone)]
pub(super) struct SourceTrace {
    pub(super) name: String,
    /// For the names of its threads.
    pub(super) symbols: Rc<Symbols>,
    pub(super) event: Option<u64>,
    /// Its length, if the suspect has only its end, which does not break the rule alone.
    pub(super) needed_events: Option<u64>,
}

pub(super) struct FoundFault {
    pub(super) suspect: Suspect,
    pub(super) source: Option<SourceTrace>,
    /// When the rule was first broken.
    pub(super) after: Duration,
    /// How long its trial took, if it is still to be shrunk further.
    unfinished: Option<Duration>,
}

impl FoundFault {
    pub(super) fn events(&self) -> u64 {
        let of_source = self.source.as_ref().and_then(|source| source.needed_events);
        of_source.unwrap_or(self.suspect.length() as u64)
    }

    fn is_short(&self) -> bool {
        self.events() <= SHORT as u64
    }

    fn rule(&self) -> Rule {
        self.suspect.violation.rule
    }

    fn symptom(&self) -> Symptom {
        let needs_starving = self.suspect.conditions.is_starved && !can_play_past(self.rule());
        let source = self.source.as_ref().map(|source| source.name.clone());
        Symptom { rule: self.rule(), needs_starving, source }
    }
}

struct PendingFault {
    confirmation: Confirmation,
    /// As it was before shrinking.
    original: FoundFault,
}

#[derive(Default)]
pub(super) struct Findings {
    found: Vec<FoundFault>,
    /// A leak that is being confirmed beside the search.
    pending: Option<PendingFault>,
    /// False alarms are slow, and must not take most of a search's time.
    leaks_resume: Duration,
    /// The symptom that each shrunk suspect began with.
    shrunk: Vec<Symptom>,
    time_shrinking: Duration,
}

impl CheckSession<'_> {
    /// When the newest finding first showed, once there is a short one.
    pub(super) fn latest_finding(&self) -> Option<Duration> {
        let latest = self.findings.found.iter().map(|found| found.after).max();
        latest.filter(|_| self.findings.found.iter().any(FoundFault::is_short))
    }

    /// Shrinks a suspect and keeps it, unless it adds nothing. Says whether it is known to be real.
    pub(super) fn examine(
        &mut self,
        suspect: Suspect,
        source: Option<SourceTrace>,
    ) -> Result<bool, Error> {
        let (after, rule) = (self.start.elapsed(), suspect.violation.rule);
        let is_searched_leak = rule == Rule::Footprint && source.is_none();
        let is_busy = self.findings.pending.is_some() || after < self.findings.leaks_resume;
        if is_searched_leak && is_busy {
            return Ok(false);
        }
        let original = FoundFault { suspect, source, after, unfinished: None };
        if self.is_explained(&original.symptom()) {
            return Ok(true);
        }
        if original.source.as_ref().is_some_and(|source| source.needed_events.is_some()) {
            self.keep(original);
            return Ok(true);
        }
        let can_wait = original.source.is_none() && !confirm::is_needed(rule);
        let most_time = if can_wait { FIRST_SHRINK.min(self.time / 10) } else { Duration::MAX };
        let time_to_fail = self.last_trial;
        let Shrunk { suspect: shrunk, is_unfinished } =
            shrink_suspect(self, original.suspect.clone(), time_to_fail, most_time)?;
        self.findings.time_shrinking += self.start.elapsed() - after;
        if !confirm::is_needed(shrunk.violation.rule) {
            self.findings.shrunk.push(original.symptom());
            let unfinished = (can_wait && is_unfinished).then_some(time_to_fail);
            self.keep(FoundFault { suspect: shrunk, unfinished, ..original });
            return Ok(true);
        }
        let pending = PendingFault { confirmation: Confirmation::start(self, shrunk)?, original };
        if is_searched_leak {
            self.findings.pending = Some(pending);
            return Ok(false);
        }
        self.conclude(pending)
    }

    fn conclude(&mut self, pending: PendingFault) -> Result<bool, Error> {
        let PendingFault { confirmation, original } = pending;
        match confirmation.finish(self)? {
            Confirmed::Fault(suspect) => {
                self.findings.shrunk.push(original.symptom());
                self.keep(FoundFault { suspect, ..original });
                return Ok(true);
            }
            Confirmed::Cache if Instant::now() < self.end() => {
                let Suspect { trace, conditions, .. } = original.suspect;
                let verdict = self.try_trace(&trace, conditions, Some(self.end()))?;
                if let Verdict::Broke(violation) = verdict {
                    return self.examine(Suspect { trace, conditions, violation }, original.source);
                }
            }
            _ => self.findings.leaks_resume = 2 * self.start.elapsed() - original.after,
        }
        Ok(false)
    }

    /// Takes the outcome of a suspected leak's confirmation, if that has ended.
    pub(super) fn poll_confirmation(&mut self) -> Result<(), Error> {
        let over = self.findings.pending.take_if(|leak| leak.confirmation.is_over());
        over.map_or(Ok(()), |leak| self.conclude(leak).map(drop))
    }

    /// Waits for any confirmation. Then shrinks the findings that the search did not wait for, in
    /// equal shares of the time left.
    pub(super) fn finish_examining(&mut self) -> Result<(), Error> {
        while let Some(leak) = self.findings.pending.take() {
            self.conclude(leak)?;
        }
        let mut waiting: Vec<_> =
            self.findings.found.extract_if(.., |found| found.unfinished.is_some()).collect();
        let end = self.end().max(Instant::now()) + SHRINKING_OVERTIME;
        while let Some(found) = waiting.pop() {
            let share = end.saturating_duration_since(Instant::now()) / (waiting.len() as u32 + 1);
            // What the others break stays waived, so that this one does not turn into one of those.
            let others = self.findings.found.iter().chain(&waiting).map(FoundFault::rule);
            let others = others.filter(|&rule| rule != found.rule() && can_play_past(rule));
            self.waived = self.options.waived.iter().copied().chain(others).collect();
            let time_to_fail = found.unfinished.unwrap_or_default();
            let suspect = shrink_suspect(self, found.suspect, time_to_fail, share)?.suspect;
            self.keep(FoundFault { suspect, unfinished: None, ..found });
        }
        Ok(())
    }

    fn keep(&mut self, new: FoundFault) {
        self.knows_a_hang |= new.rule() == Rule::Hang;
        match self.findings.found.iter_mut().find(|old| old.symptom() == new.symptom()) {
            Some(old) if new.events() < old.events() => {
                *old = FoundFault { after: old.after, ..new }
            }
            Some(_) => {}
            None => self.findings.found.push(new),
        }
    }

    /// Whether another suspect with this symptom would only take time from the search.
    fn is_explained(&self, symptom: &Symptom) -> bool {
        let shrunk = self.findings.shrunk.iter().filter(|&other| other == symptom).count();
        let known = self.findings.found.iter().find(|old| old.symptom() == *symptom);
        if known.is_some_and(|known| known.source.is_some() || known.events() <= SHORT as u64 / 2) {
            return true;
        }
        // One that shrank to another symptom may yet be a fault of its own.
        let has_had_its_turn = known.is_some() || shrunk > 0;
        // Another suspect often shrinks further, so a long finding has no limit but the time.
        let is_given_up = shrunk >= MOST_SHRINKS && known.is_none_or(FoundFault::is_short);
        has_had_its_turn && (is_given_up || 2 * self.findings.time_shrinking > self.start.elapsed())
    }

    /// Waives the rules that a given trace, or generated ones, are known to break.
    pub(super) fn waive_known(&mut self, source: Option<&str>) {
        let known = self.findings.found.iter().map(FoundFault::symptom).filter(|symptom| {
            can_play_past(symptom.rule)
                && symptom.source.as_deref().is_none_or(|name| Some(name) == source)
                && self.is_explained(symptom)
        });
        let asked = self.options.waived.iter().copied();
        self.waived = asked.chain(known.map(|symptom| symptom.rule)).collect();
    }

    /// The rule with the shortest finding comes first, and a rule's findings are in the order found.
    pub(super) fn take_findings(&mut self) -> Vec<FoundFault> {
        let mut found = std::mem::take(&mut self.findings.found);
        found.sort_by_key(FoundFault::events);
        let rules = Vec::from_iter(found.iter().map(FoundFault::rule));
        found.sort_by_key(|it| (rules.iter().position(|&rule| rule == it.rule()), it.after));
        found
    }
}
