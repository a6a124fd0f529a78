//! How steadily each of the game's call paths allocates in the compared part of a recording.

use rustc_hash::FxHashMap;
use unheap_trace::SiteId;

use super::align::ComparedPart;
use crate::shared::error::Error;
use crate::shared::result::Play;
use crate::shared::sites::Line;
use crate::shared::walk::{entry, made_by, walk};

/// The site and its nearest callers, any of which may be the one that is new behind a wrapper.
const DEPTH: usize = 4;
/// With fewer frames, play is cut into slices with equally many allocations.
const LEAST_FRAMES: usize = 5;
const SLICES: u64 = 20;

pub(super) struct CallPath {
    /// From the site outwards.
    pub(super) lines: Vec<Line>,
    /// Those lines' functions, by names that hold from one build to the next.
    pub(super) functions: Vec<String>,
    pub(super) allocations: f64,
    pub(super) mean_bytes: f64,
    /// The share of frames, or of slices, in which it allocated.
    pub(super) presence: f64,
    pub(super) per_second: Option<f64>,
}

#[derive(Clone, Copy)]
struct Counts {
    site: SiteId,
    allocations: u64,
    bytes: f64,
    periods: u64,
    last_period: Option<u64>,
}

pub(super) fn are_by_frame(part: &ComparedPart<'_>) -> bool {
    part.frames.len() >= LEAST_FRAMES
}

/// In order of their first allocations. Those of drivers and system libraries are left out.
pub(super) fn of(part: &ComparedPart<'_>) -> Result<Vec<CallPath>, Error> {
    let (recording, owners) = (part.recording, &part.recording.owners);
    let calls = |site| owners.owner_and_callers(site).take(DEPTH);
    let total = match part.frames.is_empty() {
        true => part.allocations.end - part.allocations.start,
        false => part.frames.iter().map(|frame| frame.allocations).sum(),
    };
    let (mut paths, mut by_lines) = (Vec::new(), FxHashMap::default());
    let mut by_site = Vec::<Option<usize>>::new();
    let (mut judged, mut compared) = (0, 0);
    walk(&mut recording.stored.open()?, |event, state, _| {
        let Some(block) = made_by(event).filter(|_| recording.play.has_event(state.event)) else {
            return;
        };
        judged += 1;
        if !part.has(state.frame, judged - 1) {
            return;
        }
        let period =
            if are_by_frame(part) { state.frame } else { compared * SLICES / total.max(1) };
        compared += 1;
        let Some(site) = block.site else { return };
        let index = *entry(&mut by_site, site.index()).get_or_insert_with(|| {
            *by_lines.entry(Vec::from_iter(calls(site).map(|call| call.line))).or_insert_with(
                || {
                    paths.push(Counts {
                        site,
                        allocations: 0,
                        bytes: 0.0,
                        periods: 0,
                        last_period: None,
                    });
                    paths.len() - 1
                },
            )
        });
        let counts = &mut paths[index];
        (counts.allocations, counts.bytes) =
            (counts.allocations + 1, counts.bytes + block.size as f64);
        counts.periods += u64::from(counts.last_period.replace(period) != Some(period));
    })?;
    let periods = if are_by_frame(part) { part.frames.len() as f64 } else { SLICES as f64 };
    let seconds = seconds(&recording.play, part.frames.len());
    paths.retain(|it| {
        owners.owner(it.site).is_some() && owners.library_set_apart(it.site).is_none()
    });
    let path = |Counts { site, allocations, bytes, periods: present, .. }| CallPath {
        lines: calls(site).map(|call| call.line).collect(),
        functions: calls(site).map(|call| owners.lasting_name(call.site)).collect(),
        allocations: allocations as f64,
        mean_bytes: (bytes / allocations as f64).max(1.0),
        presence: present as f64 / periods,
        per_second: seconds.map(|seconds| allocations as f64 / seconds),
    };
    Ok(paths.into_iter().map(path).collect())
}

/// Of the compared frames, or of all play if there are none.
fn seconds(play: &Play, frames: usize) -> Option<f64> {
    let share = if frames == 0 { 1.0 } else { frames as f64 / play.frame_count() as f64 };
    play.duration_ns().filter(|&ns| ns > 0).map(|ns| share * ns as f64 / 1e9)
}
