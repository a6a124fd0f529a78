//! What a trace asks of any back end: live bytes, allocations per frame, sizes and lifetimes.

use std::collections::BTreeSet;
use std::ops::Range;

use unheap_replay::StoredTrace;
use unheap_trace::{Action, Event};

use super::chart_data::{Amount, FrameLoad, HistogramBin, LifetimeUnit, Profile};
use super::result::Row;
use crate::shared::error::Error;
use crate::shared::series::{Series, SeriesBuilder};
use crate::shared::walk::{TraceState, walk_until};

/// A profile, and the load of every frame, since it is not yet known which were slow.
pub(super) struct ProfileDraft {
    profile: Profile,
    first_frame: u64,
    loads: Vec<Amount>,
}

impl ProfileDraft {
    pub(super) fn of(stored: &StoredTrace, frames: Option<Range<u64>>) -> Result<Self, Error> {
        let frames = frames.unwrap_or(0..u64::MAX);
        let mut profiler = Profiler {
            first_frame: frames.start,
            unit: if stored.has_frames() { LifetimeUnit::Frames } else { LifetimeUnit::Events },
            allocated_at: Vec::new(),
            bytes_by_event: None,
            frame: None,
            loads: Vec::new(),
            sizes: Log2Histogram::default(),
            lifetimes: Log2Histogram::default(),
        };
        let is_done = |state: &TraceState| state.frame == frames.end;
        let end =
            walk_until(&mut stored.open()?, is_done, |event, state, _| profiler.add(event, state))?;
        Ok(profiler.finish(&end))
    }

    pub(super) fn with_slow_frames_of(self, rows: &[Row], worst_frames: &[u64]) -> Profile {
        let times =
            rows.iter().flat_map(|row| row.frame_time.iter().chain(&row.frame_time_touched));
        let slow = BTreeSet::from_iter(times.flat_map(|it| &it.worst).map(|slow| slow.frame));
        let load = |frame: u64| {
            let amount = self.loads.get((frame - self.first_frame) as usize);
            FrameLoad { frame, amount: amount.copied().unwrap_or_default() }
        };
        let allocations = Vec::from_iter(self.loads.iter().map(|load| load.allocations));
        let frame_allocations = (self.profile.lifetime_unit == LifetimeUnit::Frames).then(|| {
            Series::of_frames(self.first_frame, &allocations, worst_frames.iter().copied())
        });
        Profile {
            slow_frames: slow.into_iter().map(load).collect(),
            frame_allocations,
            ..self.profile
        }
    }
}

struct Profiler {
    first_frame: u64,
    unit: LifetimeUnit,
    /// By slot, when each live block was made, if that was in a measured frame.
    allocated_at: Vec<Option<u64>>,
    bytes_by_event: Option<ByteSeries>,
    /// The frame under way, once it has a call or a mark.
    frame: Option<Amount>,
    loads: Vec<Amount>,
    sizes: Log2Histogram,
    lifetimes: Log2Histogram,
}

struct ByteSeries {
    live: SeriesBuilder,
    touched: SeriesBuilder,
}

impl ByteSeries {
    fn starting_at(event: u64) -> Self {
        Self { live: SeriesBuilder::starting_at(event), touched: SeriesBuilder::starting_at(event) }
    }
}

impl Profiler {
    fn add(&mut self, event: &Event, state: &TraceState) {
        if state.frame < self.first_frame {
            return;
        }
        let series =
            self.bytes_by_event.get_or_insert_with(|| ByteSeries::starting_at(state.event));
        let live = state.live_after(event);
        series.live.push(live.bytes);
        series.touched.push(live.touched_bytes);

        let now = if self.unit == LifetimeUnit::Frames { state.frame } else { state.event };
        if let Action::Realloc(slot, _) | Action::Free(slot) = event.action
            && let Some(start) = self.allocated_at.get_mut(slot.index()).and_then(Option::take)
        {
            let size = state.ending(event).unwrap_or_default().size;
            self.lifetimes.add(lifetime_class(now - start), size);
        }
        match event.action {
            Action::Alloc(slot, block) | Action::Realloc(slot, block) => {
                self.allocated_at.resize(self.allocated_at.len().max(slot.index() + 1), None);
                self.allocated_at[slot.index()] = Some(now);
                self.sizes.add(size_class(block.size), block.size);
                count(self.frame.get_or_insert_default(), block.size);
            }
            Action::Frame => self.end_frame(),
            Action::ThreadEnd | Action::Phase(_) => {}
            _ => _ = self.frame.get_or_insert_default(),
        }
    }

    fn end_frame(&mut self) {
        let amount = self.frame.take().unwrap_or_default();
        self.loads.push(amount);
    }

    fn finish(mut self, end: &TraceState) -> ProfileDraft {
        // As in the latency pass, what follows the last mark is a frame too.
        if self.frame.is_some() {
            self.end_frame();
        }
        let mut unfreed = Amount::default();
        let slots = self.allocated_at.iter().zip(&end.blocks);
        let blocks = slots.filter_map(|(start, block)| start.and(*block));
        blocks.for_each(|block| count(&mut unfreed, block.size));
        let series = self.bytes_by_event.unwrap_or_else(|| ByteSeries::starting_at(0));
        let profile = Profile {
            live_bytes: series.live.finish(),
            touched_bytes: series.touched.finish(),
            frame_allocations: None,
            slow_frames: Vec::new(),
            sizes: self.sizes.classes(|class| 1 << class),
            lifetime_unit: self.unit,
            lifetimes: self.lifetimes.classes(|class| (1 << class) - 1),
            unfreed,
        };
        ProfileDraft { profile, first_frame: self.first_frame, loads: self.loads }
    }
}

/// Sizes end at powers of two, as allocators' own classes do: up to 1, 2, 4, 8.
fn size_class(size: u64) -> usize {
    size.next_power_of_two().ilog2() as usize
}

/// Lifetimes begin at them, so that 0 is a class of its own: from 0, 1, 2, 4.
fn lifetime_class(lifetime: u64) -> usize {
    (u64::BITS - lifetime.leading_zeros()) as usize
}

fn count(amount: &mut Amount, size: u64) {
    amount.allocations += 1;
    amount.bytes = amount.bytes.saturating_add(size);
}

#[derive(Default)]
struct Log2Histogram(Vec<Amount>);

impl Log2Histogram {
    fn add(&mut self, class: usize, size: u64) {
        self.0.resize(self.0.len().max(class + 1), Amount::default());
        count(&mut self.0[class], size);
    }

    /// From the first class that has an allocation to the last. `most` gives each one's limit.
    fn classes(self, most: fn(usize) -> u64) -> Vec<HistogramBin> {
        let least = |class: usize| class.checked_sub(1).map_or(0, |below| most(below) + 1);
        let used = self.0.into_iter().enumerate().skip_while(|(_, amount)| amount.allocations == 0);
        used.map(|(class, amount)| HistogramBin { least: least(class), most: most(class), amount })
            .collect()
    }
}
