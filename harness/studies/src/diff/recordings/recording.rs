//! What a first reading of one trace shows.

use std::sync::Arc;

use unheap_replay::StoredTrace;

use crate::diff::identity::SizeCounts;
use crate::shared::error::Error;
use crate::shared::filter::{Filter, Miss};
use crate::shared::load::{Loaded, Unfiltered, read};
use crate::shared::options::Judged;
use crate::shared::progress::{Progress, open};
use crate::shared::result::{Phase, Play, Stat};
use crate::shared::sites::{Owners, StackSurvey};
use crate::shared::walk::{made_by, walk};

pub(super) struct Recording {
    pub(super) stored: StoredTrace,
    pub(super) stat: Stat,
    pub(super) play: Play,
    pub(super) owners: Owners,
    pub(super) misses: Vec<Miss>,
    /// The judged ones, in order.
    pub(super) frames: Vec<FrameStats>,
    /// Over the whole run.
    pub(super) peak: LivePeak,
    /// Its bytes are those above the level at which play ended.
    pub(super) shutdown_rise: LivePeak,
    /// Over the whole run. `None` if that is unknown, or only some frames or blocks are judged.
    pub(super) pool_bytes: Option<u64>,
    pub(super) has_sites: bool,
    pub(super) all_sizes: SizeCounts,
    pub(super) judged_sizes: SizeCounts,
}

#[derive(Clone, Copy, Default)]
pub(super) struct FrameStats {
    pub(super) number: u64,
    pub(super) allocations: u64,
    pub(super) bytes: u64,
    /// From the start of the run to the end of this frame.
    pub(super) peak_so_far: LivePeak,
    /// At its end.
    pub(super) live_bytes: u64,
}

/// The most live bytes, and the event that reached them.
#[derive(Clone, Copy, Default)]
pub(super) struct LivePeak {
    pub(super) bytes: u64,
    pub(super) event: u64,
}

impl Recording {
    pub(super) fn read(
        name: &str,
        judged: Judged,
        filter: &Filter,
        progress: &Arc<dyn Progress>,
    ) -> Result<Self, Error> {
        let Loaded { stored, stat, play, unfiltered, misses, .. } =
            read(name, open(name, progress)?, judged, filter, &**progress)?;
        let (mut survey, mut frames) = (StackSurvey::default(), Vec::<FrameStats>::new());
        let (mut all_sizes, mut judged_sizes) = (SizeCounts::default(), SizeCounts::default());
        let mut peak = LivePeak::default();
        // Peaks before and after a range of frames are not the range's.
        let is_range = judged.frames.range().is_some();
        let shutdown = play.of(Phase::Shutdown).next().map_or(u64::MAX, |it| it.events[0]);
        let (mut has_sites, mut shutdown_rise) = (false, LivePeak::default());
        let mut trace = stored.open()?;
        walk(&mut trace, |event, state, symbols| {
            survey.add(event, symbols);
            let (made, is_judged) = (made_by(event), play.has_event(state.event));
            let live_bytes = state.live_after(event).bytes;
            if live_bytes > peak.bytes && (is_judged || !is_range) {
                peak = LivePeak { bytes: live_bytes, event: state.event };
            }
            let rise = live_bytes.saturating_sub(frames.last().map_or(0, |it| it.live_bytes));
            if state.event >= shutdown && rise > shutdown_rise.bytes {
                shutdown_rise = LivePeak { bytes: rise, event: state.event };
            }
            has_sites |= made.is_some_and(|block| block.site.is_some());
            made.iter().for_each(|block| all_sizes.add(block.size));
            if is_judged {
                made.iter().for_each(|block| judged_sizes.add(block.size));
                if frames.last().is_none_or(|frame| frame.number != state.frame) {
                    frames.push(FrameStats { number: state.frame, ..FrameStats::default() });
                }
                if let Some(frame) = frames.last_mut() {
                    frame.allocations += u64::from(made.is_some());
                    frame.bytes = frame.bytes.saturating_add(made.map_or(0, |block| block.size));
                    (frame.peak_so_far, frame.live_bytes) = (peak, live_bytes);
                }
            }
        })?;
        frames.truncate(play.frame_count() as usize);
        // Sizes tell whether two runs did the same work, which a part of each cannot.
        if let Some(Unfiltered { stored, play, .. }) = &unfiltered {
            (all_sizes, judged_sizes) = Default::default();
            walk(&mut stored.open()?, |event, state, _| {
                let Some(block) = made_by(event) else { return };
                has_sites |= block.site.is_some();
                all_sizes.add(block.size);
                if play.has_event(state.event) {
                    judged_sizes.add(block.size);
                }
            })?;
        }
        let owners = filter
            .owners(unfiltered, |hints| Ok(Owners::of(survey, trace.symbols().clone(), hints)))?;
        Ok(Self {
            stored,
            stat,
            play,
            owners,
            misses,
            frames,
            peak,
            shutdown_rise,
            pool_bytes: trace.pool_bytes().filter(|_| !is_range),
            has_sites,
            all_sizes,
            judged_sizes,
        })
    }

    /// The judged frames from one on, as one stretch or as the game marked them.
    pub(super) fn stretches(&self, first_frame: u64, as_marked: bool) -> Vec<&[FrameStats]> {
        let skipped = self.frames.partition_point(|frame| frame.number < first_frame);
        self.frames[skipped..].chunk_by(|a, b| !as_marked || a.number + 1 == b.number).collect()
    }

    pub(super) fn allocations_in(&self, phase: Phase) -> u64 {
        self.play.of(phase).map(|stretch| stretch.allocations).sum()
    }
}
