//! A trace, ready to be played again and again.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use unheap_replay::StoredTrace;
use unheap_trace::{Trace, workloads};

use super::Options;
use super::result::SoakTrace;
use crate::shared::error::Error;
use crate::shared::filter::Filter;
use crate::shared::leaks;
use crate::shared::leaks::{LeakedBlock, Leaks};
use crate::shared::load::{Loaded, load};
use crate::shared::options::Judged;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::Progress;
use crate::shared::result::{Coverage, Play};
use crate::shared::sites::Owners;

/// How long a frame takes in a trace with no clock.
pub(super) const FRAME_NS: u64 = 16_000_000;

pub(super) struct LoopedTrace {
    pub(super) name: String,
    pub(super) coverage: Coverage,
    platform: Option<String>,
    /// For a workload, one sample of it.
    pub(super) stored: StoredTrace,
    workload: Option<UnseededWorkload>,
    /// `None` for a workload, which is played whole.
    play: Option<Play>,
    /// The numbers of the events that are looped. Those before are played once.
    pub(super) events: Range<u64>,
    pub(super) leaks: Leaks,
    /// The events that allocate a block which the soak never frees.
    pub(super) leaked_events: FxHashSet<u64>,
    pub(super) has_clock: bool,
}

/// A workload, which gets another seed in each lap.
struct UnseededWorkload {
    /// It ends where `seed=` can be added.
    spec: String,
    own_seed: Option<u64>,
}

impl LoopedTrace {
    pub(super) fn load(
        name: &str,
        options: &Options,
        progress: &Arc<dyn Progress>,
    ) -> Result<Self, Error> {
        let workload = without_seed(name);
        let frames = if workload.is_some() { FrameChoice::All } else { options.judged.frames };
        let Loaded { stored, stat, play, .. } = load(
            name,
            Judged { frames, ..options.judged },
            &Filter::default(),
            false,
            options.workers.api,
            progress,
        )?;
        let play = workload.is_none().then_some(play);
        let (mut events, mut leaks) = (1..u64::MAX, Leaks::default());
        if let Some(play) = &play {
            let (first, last) = (play.judged().next(), play.judged().next_back());
            events =
                first.zip(last).map_or(events, |(first, last)| first.events[0]..last.events[1]);
            let owners = Owners::of_stored(&stored)?;
            leaks = leaks::find(stored.open()?, play, &owners, &options.accepted_leaks.patterns)?;
        }
        let leaked_events = leaks.unaccepted().filter_map(|loss| loss.alloc_event).collect();
        let has_clock = stat.duration_ns.is_some_and(|ns| ns > 0);
        let (name, coverage, platform) = (name.to_owned(), stat.coverage, stat.platform);
        Ok(Self {
            name,
            coverage,
            platform,
            stored,
            workload,
            play,
            events,
            leaks,
            leaked_events,
            has_clock,
        })
    }

    /// What buffers gain in a lap. A replay of their calls would only take them back and forth.
    pub(super) fn leaked_growth(&self) -> impl Iterator<Item = &LeakedBlock> {
        self.leaks.unaccepted().filter(|loss| loss.alloc_event.is_none())
    }

    pub(super) fn is_generated(&self) -> bool {
        self.workload.is_some()
    }

    pub(super) fn open(&self, first_seed: u64, lap: u64) -> Result<Trace, unheap_replay::Error> {
        let Some(UnseededWorkload { spec, own_seed }) = &self.workload else {
            return self.stored.open();
        };
        let seed = own_seed.unwrap_or(first_seed).wrapping_add(lap);
        Ok(Trace::workload(&format!("{spec}seed={seed}"))?)
    }

    pub(super) fn describe(&self) -> SoakTrace {
        let frames = self.play.as_ref().and_then(Play::frames);
        let played_ns = self.play.as_ref().and_then(|play| match self.has_clock {
            true => play.duration_ns(),
            false => play.frame_count().checked_mul(FRAME_NS),
        });
        SoakTrace {
            trace: self.name.clone(),
            platform: self.platform.clone(),
            first_frame: frames.as_ref().map(|frames| frames.start),
            end_frame: frames.map(|frames| frames.end),
            play: self.play.clone(),
            played_ns: played_ns.filter(|&ns| ns > 0),
            leaks: self.leaks.saved(),
        }
    }
}

fn without_seed(name: &str) -> Option<UnseededWorkload> {
    let (kind, arguments) = name.split_once(':').unwrap_or((name, ""));
    workloads().iter().find(|workload| workload.name == kind && !Path::new(name).is_file())?;
    let (mut spec, mut seed) = (format!("{kind}:"), None);
    for argument in arguments.split(',') {
        match argument.split_once('=') {
            Some((key, value)) if key.trim() == "seed" => seed = value.trim().parse().ok(),
            _ => spec += &format!("{argument},"),
        }
    }
    Some(UnseededWorkload { spec, own_seed: seed })
}
