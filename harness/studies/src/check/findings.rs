//! The shortest way that is known to break each rule.

use std::rc::Rc;
use std::time::{Duration, Instant};

use unheap_check::editable::EditableTrace;
use unheap_check::{Rule, Violation};
use unheap_replay::Verdict;
use unheap_trace::Symbols;

use super::confirm::{Confirmation, Confirmed};
use super::result::CheckFinding;
use super::session::{CheckSession, Conditions, SHRINKING_OVERTIME};
use super::shrink::{Shrunk, shrink_suspect};
use super::{Save, confirm};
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

impl Symptom {
    fn of(suspect: &Suspect, source: Option<&SourceTrace>) -> Self {
        let rule = suspect.violation.rule;
        let needs_starving = suspect.conditions.is_starved && !can_play_past(rule);
        Self { rule, needs_starving, source: source.map(|source| source.name.clone()) }
    }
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

    fn is_very_short(&self) -> bool {
        self.events() <= SHORT as u64 / 2
    }

    fn symptom(&self) -> Symptom {
        Symptom::of(&self.suspect, self.source.as_ref())
    }
}

struct PendingLeak {
    confirmation: Confirmation,
    /// As it was before shrinking.
    original: FoundFault,
}

#[derive(Default)]
pub(super) struct Findings {
    found: Vec<FoundFault>,
    pending: Option<PendingLeak>,
    /// False alarms are slow, and must not take most of a search's time.
    leaks_resume: Duration,
    /// The symptom that each shrunk suspect began with.
    shrunk: Vec<Symptom>,
    time_shrinking: Duration,
}

impl Findings {
    /// When the newest finding first showed, once there is a short one.
    pub(super) fn latest(&self) -> Option<Duration> {
        let latest = self.found.iter().map(|found| found.after).max();
        latest.filter(|_| self.found.iter().any(FoundFault::is_short))
    }

    /// The time so far, without what went on shrinking.
    fn time_searching(&self, session: &CheckSession<'_>) -> Duration {
        session.start.elapsed().saturating_sub(self.time_shrinking)
    }

    /// Shrinks a suspect and keeps it, unless it adds nothing. Says whether it is known to be real.
    pub(super) fn examine(
        &mut self,
        session: &mut CheckSession<'_>,
        suspect: Suspect,
        source: Option<SourceTrace>,
    ) -> Result<bool, Error> {
        let (after, rule) = (session.start.elapsed(), suspect.violation.rule);
        let is_searched_leak = rule == Rule::Footprint && source.is_none();
        if is_searched_leak && (self.pending.is_some() || after < self.leaks_resume) {
            return Ok(false);
        }
        let symptom = Symptom::of(&suspect, source.as_ref());
        if self.is_explained(&symptom, session) {
            return Ok(true);
        }
        let is_whole = source.as_ref().is_none_or(|source| source.needed_events.is_none());
        let original = FoundFault { suspect, source, after, unfinished: None };
        if !is_whole {
            self.keep(session, original);
            return Ok(true);
        }
        let can_wait = original.source.is_none() && !confirm::is_needed(rule);
        let most_time = if can_wait { FIRST_SHRINK.min(session.time / 10) } else { Duration::MAX };
        let time_to_fail = session.last_trial;
        let Shrunk { suspect: shrunk, is_unfinished } =
            shrink_suspect(session, original.suspect.clone(), time_to_fail, most_time)?;
        self.time_shrinking += session.start.elapsed() - after;
        if !confirm::is_needed(shrunk.violation.rule) {
            self.shrunk.push(symptom);
            let unfinished = (can_wait && is_unfinished).then_some(time_to_fail);
            self.keep(session, FoundFault { suspect: shrunk, unfinished, ..original });
            return Ok(true);
        }
        let confirmation = Confirmation::start(session, shrunk)?;
        if is_searched_leak {
            self.pending = Some(PendingLeak { confirmation, original });
            return Ok(false);
        }
        self.conclude(session, confirmation, original)
    }

    fn conclude(
        &mut self,
        session: &mut CheckSession<'_>,
        confirmation: Confirmation,
        original: FoundFault,
    ) -> Result<bool, Error> {
        match confirmation.finish(session)? {
            Confirmed::Fault(suspect) => {
                self.shrunk.push(Symptom::of(&original.suspect, original.source.as_ref()));
                self.keep(session, FoundFault { suspect, ..original });
                return Ok(true);
            }
            Confirmed::Cache if Instant::now() < session.end() => {
                let Suspect { trace, conditions, .. } = original.suspect;
                if let Verdict::Broke(violation) =
                    session.try_trace(&trace, conditions, Some(session.end()))?
                {
                    return self.examine(
                        session,
                        Suspect { trace, conditions, violation },
                        original.source,
                    );
                }
            }
            _ => self.leaks_resume = 2 * session.start.elapsed() - original.after,
        }
        Ok(false)
    }

    /// Takes the outcome of a suspected leak's confirmation, if that has ended.
    pub(super) fn poll_confirmation(
        &mut self,
        session: &mut CheckSession<'_>,
    ) -> Result<(), Error> {
        let over = self.pending.take_if(|leak| leak.confirmation.is_over());
        over.map_or(Ok(()), |leak| {
            self.conclude(session, leak.confirmation, leak.original).map(drop)
        })
    }

    pub(super) fn await_confirmation(
        &mut self,
        session: &mut CheckSession<'_>,
    ) -> Result<(), Error> {
        while let Some(PendingLeak { confirmation, original }) = self.pending.take() {
            self.conclude(session, confirmation, original)?;
        }
        Ok(())
    }

    /// Shrinks the findings that the search did not wait for, in equal shares of the time left.
    pub(super) fn finish_shrinking(&mut self, session: &mut CheckSession<'_>) -> Result<(), Error> {
        let waiting = self.found.extract_if(.., |found| found.unfinished.is_some());
        let (mut waiting, end) =
            (Vec::from_iter(waiting), session.end().max(Instant::now()) + SHRINKING_OVERTIME);
        while let Some(found) = waiting.pop() {
            let share = end.saturating_duration_since(Instant::now()) / (waiting.len() as u32 + 1);
            // What the others break stays waived, so that this one does not turn into one of those.
            let own = found.suspect.violation.rule;
            let others = self.found.iter().chain(&waiting).map(|it| it.suspect.violation.rule);
            let others = others.filter(|&rule| rule != own && can_play_past(rule));
            session.waived = session.options.waived.iter().copied().chain(others).collect();
            let time_to_fail = found.unfinished.unwrap_or_default();
            let suspect = shrink_suspect(session, found.suspect, time_to_fail, share)?.suspect;
            self.keep(session, FoundFault { suspect, unfinished: None, ..found });
        }
        Ok(())
    }

    fn keep(&mut self, session: &mut CheckSession<'_>, mut new: FoundFault) {
        session.knows_a_hang |= new.suspect.violation.rule == Rule::Hang;
        let symptom = Symptom::of(&new.suspect, new.source.as_ref());
        match self.found.iter_mut().find(|old| old.symptom() == symptom) {
            Some(old) if new.events() < old.events() => {
                new.after = old.after;
                *old = new;
            }
            Some(_) => {}
            None => self.found.push(new),
        }
    }

    /// Whether another suspect with this symptom would only take time from the search.
    fn is_explained(&self, symptom: &Symptom, session: &CheckSession<'_>) -> bool {
        let shrunk = self.shrunk.iter().filter(|&other| other == symptom).count();
        let known = self.found.iter().find(|old| old.symptom() == *symptom);
        if known.is_some_and(|known| known.source.is_some() || known.is_very_short()) {
            return true;
        }
        // One that shrank to another symptom may yet be a fault of its own.
        let has_had_its_turn = known.is_some() || shrunk > 0;
        // Another suspect often shrinks further, so a long finding has no limit but the time.
        let is_given_up = shrunk >= MOST_SHRINKS && known.is_none_or(FoundFault::is_short);
        has_had_its_turn && (is_given_up || self.time_shrinking > self.time_searching(session))
    }

    /// Has trials play on past what is known of a given trace, or of generated ones.
    pub(super) fn waive_known(&self, session: &mut CheckSession<'_>, source: Option<&str>) {
        let known = self.found.iter().map(FoundFault::symptom).filter(|symptom| {
            can_play_past(symptom.rule)
                && symptom.source.as_deref().is_none_or(|name| Some(name) == source)
                && self.is_explained(symptom, session)
        });
        let asked = session.options.waived.iter().copied();
        session.waived = asked.chain(known.map(|symptom| symptom.rule)).collect();
    }

    /// The rule with the shortest finding comes first, and a rule's findings are in the order found.
    pub(super) fn save(
        mut self,
        session: &CheckSession<'_>,
        save: &mut Save<'_>,
    ) -> Result<Vec<CheckFinding>, Error> {
        self.found.sort_by_key(FoundFault::events);
        let rules = Vec::from_iter(self.found.iter().map(|found| found.suspect.violation.rule));
        self.found.sort_by_key(|found| {
            (rules.iter().position(|&rule| rule == found.suspect.violation.rule), found.after)
        });
        self.found.into_iter().map(|found| found.save(session, save)).collect()
    }
}
