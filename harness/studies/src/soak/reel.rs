//! A trace, ready to be played again and again.

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use unheap_replay::Script;
use unheap_report::Coverage;
use unheap_report::soak::Looped;
use unheap_trace::{Trace, workloads};

use super::Options;
use super::leaks::Leaks;
use crate::load::{LoadOptions, Loaded, load};
use crate::walk::walk;
use crate::{Error, FrameChoice, Progress};

pub(super) struct Reel {
    pub(super) name: String,
    pub(super) coverage: Coverage,
    /// For a workload, one sample of it.
    pub(super) script: Script,
    /// A workload's spec, to which a seed is to be added, and any seed that it had.
    workload: Option<(String, Option<u64>)>,
    frames: Option<Range<u64>>,
    /// The numbers of the events that are looped, if not all are.
    pub(super) events: Option<Range<u64>>,
    pub(super) leaks: Leaks,
    pub(super) has_clock: bool,
}

impl Reel {
    pub(super) fn load(
        name: &str,
        options: &Options,
        progress: &Arc<dyn Progress>,
    ) -> Result<Self, Error> {
        let workload = without_seed(name);
        let frames = options.frames.clone().filter(|_| workload.is_none());
        let loading = LoadOptions {
            frames: frames.clone().map_or(FrameChoice::All, |frames| FrameChoice::Range {
                first: frames.start,
                end: Some(frames.end),
            }),
            pace: false,
            allow_partial: options.allow_partial,
        };
        let Loaded { script, stat, .. } = load(name, loading, progress)?;
        let events = frames.as_ref().map(|frames| events_in(&script, frames)).transpose()?;
        let leaks = match workload {
            Some(_) => Leaks::default(),
            None => Leaks::find(&script, frames.clone(), &stat)?,
        };
        let has_clock = stat.duration_ns.is_some_and(|ns| ns > 0);
        let (name, coverage) = (name.to_owned(), stat.coverage);
        Ok(Self { name, coverage, script, workload, frames, events, leaks, has_clock })
    }

    pub(super) fn is_generated(&self) -> bool {
        self.workload.is_some()
    }

    pub(super) fn open(&self, first_seed: u64, lap: u64) -> Result<Trace, unheap_replay::Error> {
        let Some((spec, own_seed)) = &self.workload else { return self.script.open() };
        Ok(Trace::workload(&format!(
            "{spec}seed={}",
            own_seed.unwrap_or(first_seed).wrapping_add(lap)
        ))?)
    }

    pub(super) fn describe(&self) -> Looped {
        Looped {
            trace: self.name.clone(),
            first_frame: self.frames.as_ref().map(|frames| frames.start),
            end_frame: self.frames.as_ref().map(|frames| frames.end).filter(|&end| end != u64::MAX),
            leaks: self.leaks.holders.clone(),
        }
    }
}

fn without_seed(name: &str) -> Option<(String, Option<u64>)> {
    let (kind, arguments) = name.split_once(':').unwrap_or((name, ""));
    workloads().iter().find(|workload| workload.name == kind && !Path::new(name).is_file())?;
    let (mut spec, mut seed) = (format!("{kind}:"), None);
    for argument in arguments.split(',') {
        match argument.split_once('=') {
            Some((key, value)) if key.trim() == "seed" => seed = value.trim().parse().ok(),
            _ => spec += &format!("{argument},"),
        }
    }
    Some((spec, seed))
}

fn events_in(script: &Script, frames: &Range<u64>) -> Result<Range<u64>, Error> {
    let mut first = u64::MAX;
    walk(&mut script.open()?, |_, place, _| {
        first = place.event;
        if place.frame < frames.start { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    Ok(first..script.measured().last_event + 1)
}
