//! Tries the user's own traces, under every condition that a search would.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use unheap_check::Violation;
use unheap_check::editable::EditableTrace;
use unheap_check::oracle::{self, LeakThreshold};
use unheap_replay::{Calls, StoredTrace, Verdict};
use unheap_trace::{Event, Summary, Symbols};

use super::findings::{SourceTrace, Suspect};
use super::heaps;
use super::session::{CheckSession, Conditions, NoteTopic};
use super::step_log::StepLog;
use crate::shared::error::Error;
use crate::shared::excerpt;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::Progress;
use crate::shared::summary::sum_up;

/// A trace of no more events is kept in memory, so that it can be repeated quickly.
const LISTED_EVENTS: usize = 100_000;
/// As much as a search ever spends on one trace.
const EFFORT: u64 = 1 << 20;
/// A race may need several tries.
const RACES: usize = 4;

pub(super) struct UserTrace {
    name: String,
    stored: StoredTrace,
    listed: Option<Vec<Event>>,
    summary: Summary,
    symbols: Rc<Symbols>,
    first_thread_ends: bool,
}

/// How the trials under one set of conditions ended.
enum TrialsEnd {
    Played,
    /// By a fault that no trial can get past, such as a crash.
    CutShort,
    OutOfTime,
}

impl UserTrace {
    pub(super) fn read(
        name: &str,
        frames: FrameChoice,
        progress: &Arc<dyn Progress>,
    ) -> Result<Self, Error> {
        // A fault in the chosen frames may depend on all that came before them.
        let mut trace = excerpt::up_to_end_of(name, frames, progress)?;
        let stored = StoredTrace::new(&mut trace)?;
        if sum_up(name, &trace, &**progress).allocations == 0 {
            let reason = "it has no allocations to check; check that the recording ran".into();
            return Err(Error::Unsuitable { name: name.to_owned(), reason });
        }
        let summary = *trace.summary();
        let mut listed = (summary.events <= LISTED_EVENTS as u64).then(Vec::new);
        let (mut copy, mut first_thread_ends) = (stored.open()?, false);
        while let Some(batch) = copy.next_batch()? {
            first_thread_ends |= oracle::first_thread_ends(batch.events);
            listed.iter_mut().for_each(|listed| listed.extend(batch.events));
        }
        let symbols = Rc::new(trace.symbols().clone());
        Ok(Self { name: name.to_owned(), stored, listed, summary, symbols, first_thread_ends })
    }

    fn calls(&self) -> Calls<'_> {
        let Self { stored, first_thread_ends, .. } = self;
        let stored = Calls::Stored { stored, first_thread_ends: *first_thread_ends };
        self.listed.as_deref().map_or(stored, Calls::Listed)
    }

    /// The plainest and quickest come first.
    fn conditions(&self, session: &mut CheckSession<'_>) -> Result<Vec<Conditions>, Error> {
        let mut tested = session.heaps.clone();
        let ample = self.stored.default_heap_bytes();
        if session.has_any_heap() && (session.usual_heap_bytes() + 1..1 << 40).contains(&ample) {
            tested.push(heaps::measure(session, ample)?);
        }
        let plain: Vec<_> = tested.iter().rev().map(|&heap| session.plain(heap)).collect();
        let has_one_thread = self.summary.threads <= 1 && !self.first_thread_ends;
        let starved =
            plain.iter().filter(|plain| has_one_thread && session.room(plain.heap).is_none());
        let starved = starved.map(|&plain| Conditions { is_starved: true, ..plain });
        let repeated = plain.iter().map(|&plain| Conditions {
            effort: EFFORT,
            leak_threshold: LeakThreshold::SUSPECTED,
            ..plain
        });
        let races = if session.is_thread_safe() && self.summary.threads > 1 { RACES } else { 0 };
        let racing = repeated.clone().cycle().take(races * plain.len());
        let racing = racing.map(|repeated| Conditions { at_once: true, ..repeated });
        let all = plain.iter().copied().chain(starved).chain(repeated).chain(racing);
        Ok(all.flat_map(|conditions| session.with_each_api(conditions)).collect())
    }

    /// The first trial of each API runs to its end, however long it takes.
    fn try_until(&self, deadline: Instant, session: &mut CheckSession<'_>) -> Result<(), Error> {
        let all = self.conditions(session)?;
        // Those in which a fault ends even the plainest trial.
        let mut dead_heaps = Vec::new();
        for (index, &conditions) in all.iter().enumerate() {
            if dead_heaps.contains(&(conditions.heap, conditions.api)) {
                continue;
            }
            match self.try_under(
                conditions,
                (index >= session.spec.apis().len()).then_some(deadline),
                session,
            )? {
                TrialsEnd::CutShort if !conditions.is_starved => {
                    dead_heaps.push((conditions.heap, conditions.api))
                }
                TrialsEnd::OutOfTime => {
                    let note = format!("{} had {index} of its {} trials", self.name, all.len());
                    let topic = NoteTopic::Trace(self.name.clone());
                    session.notes.insert(topic, note + "; give it more --time for the rest");
                    break;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Plays the trace again for as long as that gets past the latest finding.
    fn try_under(
        &self,
        conditions: Conditions,
        deadline: Option<Instant>,
        session: &mut CheckSession<'_>,
    ) -> Result<TrialsEnd, Error> {
        session.waive_known(Some(&self.name));
        loop {
            let peak = self.summary.peak_live_bytes;
            let violation = match session.try_calls(self.calls(), peak, conditions, deadline)? {
                Verdict::Broke(violation) => violation,
                Verdict::Unfinished => return Ok(TrialsEnd::OutOfTime),
                _ => return Ok(TrialsEnd::Played),
            };
            let (suspect, source) = self.suspect(session, conditions, violation)?;
            if !session.examine(suspect, Some(source))? {
                return Ok(TrialsEnd::Played);
            }
            let before = session.waived;
            session.waive_known(Some(&self.name));
            session.waived = session.waived.union(before);
            if session.waived == before {
                return Ok(TrialsEnd::CutShort);
            }
        }
    }

    fn suspect(
        &self,
        session: &mut CheckSession<'_>,
        conditions: Conditions,
        mut violation: Violation,
    ) -> Result<(Suspect, SourceTrace), Error> {
        let events = self.summary.events;
        let needed = violation.event.filter(|_| !conditions.at_once).unwrap_or(events).min(events);
        let event = violation.event.map(|event| (event - 1) % events + 1);
        let (name, symbols) = (self.name.clone(), Rc::clone(&self.symbols));
        let mut source = SourceTrace { name, symbols, event, needed_events: None };
        let TraceStart { trace, left_out } = self.start(needed)?;
        let is_whole = needed <= StepLog::MOST_EVENTS as u64;
        // The added frees come after the trace's events, and shift those of any repeat.
        if !is_whole || violation.event.is_some_and(|event| event > events) {
            match session.try_trace(&trace, conditions, None)? {
                Verdict::Broke(again) => violation = again,
                _ => source.needed_events = Some(needed),
            }
        } else if let Some(event) = &mut violation.event {
            let left_out = if *event == needed { left_out } else { self.start(*event)?.left_out };
            *event = (*event - left_out).max(1);
        }
        Ok((Suspect { trace, conditions, violation }, source))
    }

    /// Its events up to the one with number `last`.
    fn start(&self, last: u64) -> Result<TraceStart, Error> {
        let (mut trace, mut log, mut left_out) = (self.stored.open()?, StepLog::default(), 0);
        'trace: while let Some(batch) = trace.next_batch()? {
            for (number, event) in batch.numbered() {
                if number > last {
                    break 'trace;
                }
                left_out += u64::from(!log.add(event));
            }
        }
        Ok(TraceStart { trace: log.into_trace(), left_out })
    }
}

struct TraceStart {
    /// Only the last events, if they are too many.
    trace: EditableTrace,
    /// The phase marks and touches, which have numbers in the source but are not in `trace`.
    left_out: u64,
}

/// Each has an equal share of the time that is left.
pub(super) fn try_all(traces: &[UserTrace], session: &mut CheckSession<'_>) -> Result<(), Error> {
    traces.iter().enumerate().try_for_each(|(index, trace)| {
        let share = session.end().saturating_duration_since(Instant::now());
        trace.try_until(Instant::now() + share / (traces.len() - index) as u32, session)
    })
}
