//! Tries the user's own traces, under every condition that a search would.

use crate::shared::summary::sum_up;
use std::ops::{ControlFlow};
use std::time::{Instant};
use std::rc::{Rc};
use std::sync::{Arc};

use unheap_check::harness::{Patience, EditableTrace, Transcript, first_thread_ends};
use unheap_check::{Violation};
use unheap_replay::{Calls, Verdict};
use unheap_trace::{Action, Event, Summary, Symbols};

use super::session::{Bench, Conditions, Topic};
use crate::shared::error::{Error};
use super::findings::{Findings, Source, Suspect};
use crate::shared::progress::{Progress};
use crate::shared::walk::{walk};
use super::{survey};
use crate::shared::{excerpt};
use crate::shared::phases::{FrameChoice};

/// A trace of no more events is kept in memory, so that it can be repeated quickly.
const LISTED_EVENTS: usize = 100_000;
/// As much as a search ever spends on one trace.
const EFFORT: u64 = 1 << 20;
/// A race may need several tries.
const RACES: usize = 4;

pub(super) struct Given {
    name: String,
    stored: unheap_replay::StoredTrace,
    listed: Option<Vec<Event>>,
    summary: Summary,
    symbols: Rc<Symbols>,
    first_thread_ends: bool,
}

/// How the trials under one set of conditions ended.
enum Ending {
    Played,
    /// By a fault that no trial can get past, such as a crash.
    CutShort,
    OutOfTime,
}

impl Given {
    pub(super) fn read(
        name: &str,
        frames: FrameChoice,
        progress: &Arc<dyn Progress>,
    ) -> Result<Self, Error> {
        // A fault in the chosen frames may depend on all that came before them.
        let mut trace = excerpt::up_to_end_of(name, frames, progress)?;
        let stored = unheap_replay::StoredTrace::new(&mut trace)?;
        if sum_up(name, &trace, &**progress).allocations == 0 {
            let reason = "it has no allocations to check; check that the recording ran".into();
            return Err(Error::Unsuitable { name: name.to_owned(), reason });
        }
        let summary = *trace.summary();
        let mut listed = (summary.events <= LISTED_EVENTS as u64).then(Vec::new);
        let (mut copy, mut ends) = (stored.open()?, false);
        while let Some(batch) = copy.next_batch()? {
            ends |= first_thread_ends(batch.events);
            listed.iter_mut().for_each(|listed| listed.extend(batch.events));
        }
        let symbols = Rc::new(trace.symbols().clone());
        Ok(Self {
            name: name.to_owned(),
            stored,
            listed,
            summary,
            symbols,
            first_thread_ends: ends,
        })
    }

    fn calls(&self) -> Calls<'_> {
        let Self { stored: script, first_thread_ends, .. } = self;
        let stored = Calls::Stored { script, first_thread_ends: *first_thread_ends };
        self.listed.as_deref().map_or(stored, Calls::Listed)
    }

    /// The plainest and quickest come first.
    fn conditions(
        &self,
        bench: &mut Bench<'_>,
        findings: &mut Findings,
    ) -> Result<Vec<Conditions>, Error> {
        let mut heaps = bench.heaps.clone();
        let ample = self.stored.default_heap_bytes();
        if bench.has_any_heap() && (bench.usual_heap_bytes() + 1..1 << 40).contains(&ample) {
            heaps.push(survey::measure(bench, findings, ample)?);
        }
        let plain: Vec<_> = heaps.iter().rev().map(|&heap| bench.plain(heap)).collect();
        let has_one_thread = self.summary.threads <= 1 && !self.first_thread_ends;
        let starved =
            plain.iter().filter(|plain| has_one_thread && bench.room(plain.heap).is_none());
        let starved = starved.map(|&plain| Conditions { is_starved: true, ..plain });
        let repeated = plain.iter().map(|&plain| Conditions {
            effort: EFFORT,
            patience: Patience::SUSPICION,
            ..plain
        });
        let races = if bench.is_thread_safe() && self.summary.threads > 1 { RACES } else { 0 };
        let racing = repeated.clone().cycle().take(races * plain.len());
        let racing = racing.map(|repeated| Conditions { at_once: true, ..repeated });
        Ok(plain.iter().copied().chain(starved).chain(repeated).chain(racing).collect())
    }

    /// The first trial runs to its end, however long it takes.
    fn try_until(
        &self,
        deadline: Instant,
        bench: &mut Bench<'_>,
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let all = self.conditions(bench, findings)?;
        // Those in which a fault ends even the plainest trial.
        let mut dead_heaps = Vec::new();
        for (index, &conditions) in all.iter().enumerate() {
            if dead_heaps.contains(&conditions.heap) {
                continue;
            }
            match self.try_under(
                conditions,
                Some(deadline).filter(|_| index > 0),
                bench,
                findings,
            )? {
                Ending::CutShort if !conditions.is_starved => dead_heaps.push(conditions.heap),
                Ending::OutOfTime => {
                    let (name, count) = (&self.name, all.len());
                    bench.remark(Topic::Trace(name.clone()), format!(
                        "{name} had {index} of its {count} trials; give it more --time for the rest"
                    ));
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
        bench: &mut Bench<'_>,
        findings: &mut Findings,
    ) -> Result<Ending, Error> {
        findings.waive_known(bench, Some(&self.name));
        loop {
            let peak = self.summary.peak_live_bytes;
            let violation = match bench.try_calls(self.calls(), peak, conditions, deadline)? {
                Verdict::Broke(violation) => violation,
                Verdict::Unfinished => return Ok(Ending::OutOfTime),
                _ => return Ok(Ending::Played),
            };
            let (suspect, source) = self.suspect(bench, conditions, violation)?;
            if !findings.examine(bench, suspect, Some(source))? {
                return Ok(Ending::Played);
            }
            let before = bench.waived;
            findings.waive_known(bench, Some(&self.name));
            bench.waived = bench.waived.union(before);
            if bench.waived == before {
                return Ok(Ending::CutShort);
            }
        }
    }

    fn suspect(
        &self,
        bench: &mut Bench<'_>,
        conditions: Conditions,
        mut violation: Violation,
    ) -> Result<(Suspect, Source), Error> {
        let events = self.summary.events;
        let needed = violation.event.filter(|_| !conditions.at_once).unwrap_or(events).min(events);
        let event = violation.event.map(|event| (event - 1) % events + 1);
        let mut source = Source {
            name: self.name.clone(),
            symbols: Rc::clone(&self.symbols),
            event,
            needed_events: None,
        };
        let (script, is_whole) = self.transcribe(needed)?;
        // The script's own frees come after the trace's events, and shift those of any repeat.
        if !is_whole || violation.event.is_some_and(|event| event > events) {
            match bench.try_script(&script, conditions, None)? {
                Verdict::Broke(again) => violation = again,
                _ => source.needed_events = Some(needed),
            }
        } else if let Some(event) = &mut violation.event {
            *event = self.number_in_script(*event)?;
        }
        Ok((Suspect { script, conditions, violation }, source))
    }

    /// A script has no phase marks or touches, so its events have lower numbers than the trace's.
    fn number_in_script(&self, number: u64) -> Result<u64, Error> {
        let mut marks = 0;
        walk(&mut self.stored.open()?, |event, place, _| {
            marks += u64::from(matches!(event.action, Action::Phase(_) | Action::Touch(..)));
            if place.event < number { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        Ok((number - marks).max(1))
    }

    /// The first `count` events as a script, and whether it has room for them all.
    fn transcribe(&self, count: u64) -> Result<(EditableTrace, bool), Error> {
        let (mut trace, mut transcript, mut left) =
            (self.stored.open()?, Transcript::default(), count);
        while let Some(batch) = trace.next_batch()?.filter(|_| left > 0) {
            let events = batch.events.iter().filter(|event| event.action != Action::ThreadStart);
            let events: Vec<_> = events.take(left as usize).copied().collect();
            left -= events.len() as u64;
            transcript.extend(&events);
        }
        Ok((transcript.script(), count <= Transcript::MOST_EVENTS as u64))
    }
}

/// Each has an equal share of the time that is left.
pub(super) fn try_all(
    traces: &[Given],
    bench: &mut Bench<'_>,
    findings: &mut Findings,
) -> Result<(), Error> {
    traces.iter().enumerate().try_for_each(|(index, trace)| {
        let share = bench.end().saturating_duration_since(Instant::now());
        trace.try_until(Instant::now() + share / (traces.len() - index) as u32, bench, findings)
    })
}
