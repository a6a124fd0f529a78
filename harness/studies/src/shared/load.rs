//! Reads a trace for replay, and refuses one that cannot be replayed as asked.

use std::sync::Arc;

use unheap_backends::Api;
use unheap_replay::{StoredTrace, available_memory};
use unheap_report::units;
use unheap_trace::Trace;

use crate::shared::error::Error;
use crate::shared::filter::{Filter, Miss, narrow};
use crate::shared::options::{Judged, Partial};
use crate::shared::phases::{FrameChoice, PhaseFinder, Phases};
use crate::shared::progress::{Progress, open};
use crate::shared::result::{Coverage, Phase, Play, Stat};
use crate::shared::sites::Owners;
use crate::shared::summary::sum_up;

pub(crate) const NO_FRAME_MARKS: &str = "it has no frame marks; leave out --frames";

/// A trace that is ready for replay.
pub(crate) struct Loaded {
    /// It times what `play` judges, which may have no calls. Its memory pass covers the whole run,
    /// unless a range of frames was chosen.
    pub(crate) stored: StoredTrace,
    pub(crate) stat: Stat,
    pub(crate) play: Play,
    pub(crate) has_sites: bool,
    /// `None` unless a filter left blocks out.
    pub(crate) unfiltered: Option<Unfiltered>,
    /// Empty unless the filter is for a pair.
    pub(crate) misses: Vec<Miss>,
}

/// A trace as it was before a filter.
pub(crate) struct Unfiltered {
    pub(crate) stored: StoredTrace,
    pub(crate) play: Play,
    /// They hold for the filtered trace too, which may have too few calls to show a wrapper.
    pub(crate) owners: Owners,
}

pub(crate) fn load(
    name: &str,
    judged: Judged,
    filter: &Filter,
    pace: bool,
    api: Option<Api>,
    progress: &Arc<dyn Progress>,
) -> Result<Loaded, Error> {
    let mut loaded = read(name, open(name, progress)?, judged, filter, &**progress)?;
    if let Some(api) = api {
        (loaded.stored.api, loaded.stat.api) = (api, Some(api.name().to_owned()));
    }
    if pace && loaded.stat.duration_ns.is_none() {
        return Err(Error::unsuitable(name, "it has no times to keep to; leave out --pace"));
    }
    check_room(name, loaded.stored.measured().needed_bytes)?;
    Ok(loaded)
}

/// The same for a study that replays nothing.
pub(crate) fn read(
    name: &str,
    mut trace: Trace,
    Judged { frames, partial }: Judged,
    filter: &Filter,
    progress: &dyn Progress,
) -> Result<Loaded, Error> {
    let mut finder = PhaseFinder::new(frames);
    let mut stored =
        StoredTrace::new_with(&mut trace, |events| events.iter().for_each(|it| finder.add(it)))?;
    let mut phases = finder.finish(&trace);
    let (mut unfiltered, mut misses) = (None, Vec::new());
    if filter.flags().is_some() && phases.chosen.judged().next().is_some() {
        let owners = Owners::learn(stored.open()?, &filter.hints)?;
        let whole = unfiltered.insert(Unfiltered { stored, play: phases.chosen.clone(), owners });
        (stored, misses) =
            narrow(name, whole, trace.summary().started_threads, filter, &mut phases, progress)?;
        if let Some(miss) = misses.first().filter(|_| !filter.is_for_pair) {
            return Err(miss.error());
        }
        trace = stored.open()?;
        trace.read_to_end()?;
    }
    let may_be_empty = unfiltered.is_some() && filter.is_for_pair;
    let mut stat = sum_up(name, &trace, progress);
    check_coverage(name, &stat.coverage, partial)?;
    attach_phases(&mut stat, &phases, progress);
    if !may_be_empty {
        check_allocations(&stat)?;
        check_frames(&stat, frames)?;
    }
    match frames {
        FrameChoice::Range { .. } => stored.select(phases.selection)?,
        FrameChoice::Play | FrameChoice::All => {
            let calls = phases.chosen.judged().map(|it| it.allocations + it.frees).sum();
            stored.select_timed(phases.selection.timed, calls);
        }
    }
    let has_sites = !trace.symbols().sites().is_empty();
    Ok(Loaded { stored, stat, play: phases.chosen, has_sites, unfiltered, misses })
}

/// Sums up a trace that has been read, and refuses it if it is empty or partial.
pub(crate) fn sum_up_to_judge(
    name: &str,
    trace: &Trace,
    partial: Partial,
    progress: &dyn Progress,
) -> Result<Stat, Error> {
    let stat = sum_up(name, trace, progress);
    check_coverage(name, &stat.coverage, partial)?;
    check_allocations(&stat)?;
    Ok(stat)
}

fn check_allocations(stat: &Stat) -> Result<(), Error> {
    let reason = "it has no allocations to judge; check that the recording ran";
    if stat.allocations == 0 { Err(Error::unsuitable(&stat.trace, reason)) } else { Ok(()) }
}

pub(crate) fn attach_phases(stat: &mut Stat, phases: &Phases, progress: &dyn Progress) {
    stat.play_frames = phases.found.frames().map(|frames| [frames.start, frames.end]);
    stat.play = Some(phases.chosen.clone());
    if phases.chosen.of(Phase::Shutdown).any(|it| it.allocations > stat.allocations / 2) {
        progress.warn(&format!(
            "{}: most allocations come after the last frame of play; if the frame marks stopped \
             early, judge them with --frames all",
            stat.trace
        ));
    }
}

/// Refuses a range of frames in which the trace has no calls.
pub(crate) fn check_frames(stat: &Stat, frames: FrameChoice) -> Result<(), Error> {
    let mut judged = stat.play.iter().flat_map(Play::judged);
    let has_calls = judged.any(|stretch| stretch.allocations + stretch.frees > 0);
    let reason = match stat.frames {
        _ if has_calls || !matches!(frames, FrameChoice::Range { .. }) => return Ok(()),
        0 => NO_FRAME_MARKS.into(),
        last => format!("it has no calls in those frames; choose others, from 0 to {last}"),
    };
    Err(Error::unsuitable(&stat.trace, reason))
}

/// Refuses a partial trace, or a result of one, unless the user has allowed it.
pub(crate) fn check_coverage(
    name: &str,
    coverage: &Coverage,
    partial: Partial,
) -> Result<(), Error> {
    if partial.is_allowed || !coverage.is_partial {
        return Ok(());
    }
    let why: String = coverage.explanation().map(|sentence| sentence + " ").collect();
    let reason = format!(
        "the trace is partial, so it gets no verdict. {why}Add --allow-partial to judge just what \
         was recorded."
    );
    Err(Error::unsuitable(name, reason))
}

pub(crate) fn check_room(name: &str, needed: u64) -> Result<(), Error> {
    let Some(available) = available_memory().filter(|&available| available < needed) else {
        return Ok(());
    };
    let [needed, available] = [needed, available].map(units::bytes);
    let reason =
        format!("it needs {needed} of memory, and {available} is free; use a larger machine");
    Err(Error::unsuitable(name, reason))
}
