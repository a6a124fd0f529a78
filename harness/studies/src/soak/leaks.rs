//! Which of the blocks that outlive a lap would outlive the game.
//!
//! Most are its standing population, which a longer recording would show being replaced. Those of a
//! class are a leak only if their count rises through the whole lap, and the early ones never die, or
//! if they come at regular times and none ever dies.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_replay::Script;
use unheap_report::{Holder, Stat};
use unheap_trace::{Action, Block, Lifetime};

use crate::Error;
use crate::holders::{Class, Holdings};
use crate::sites::Owners;
use crate::walk::walk;

/// A lap is cut into this many. The first may be loading, and the last unloading.
const PARTS: usize = 8;

#[derive(Default)]
pub(super) struct Leaks {
    /// The numbers of the events that allocate them.
    pub(super) births: FxHashSet<u64>,
    /// What one lap leaks.
    pub(super) holders: Vec<Holder>,
}

#[derive(Clone, Copy)]
struct Birth {
    event: u64,
    /// The frame, or the event where there are few frames.
    time: u64,
    /// `None` before the lap.
    part: Option<usize>,
    class: Class,
}

#[derive(Default)]
struct Population {
    live: u64,
    has_deaths: bool,
    /// The least count in each part, up to the one that was last changed.
    floors: Vec<u64>,
    survivors: Vec<(Birth, Block)>,
}

impl Leaks {
    pub(super) fn find(
        script: &Script,
        frames: Option<Range<u64>>,
        stat: &Stat,
    ) -> Result<Self, Error> {
        let frames = frames.unwrap_or(0..u64::MAX);
        let length = frames.end.min(stat.frames).saturating_sub(frames.start);
        let (mut births, mut populations) = (Vec::new(), FxHashMap::<Class, Population>::default());
        let mut trace = script.open()?;
        let end = walk(&mut trace, |event, place, _| {
            if place.frame >= frames.end {
                return ControlFlow::Break(());
            }
            let (time, length) = match stat.frames {
                ..8 if frames.start == 0 => (place.event - 1, stat.events),
                _ => (place.frame.saturating_sub(frames.start), length.max(1)),
            };
            let part = (place.frame >= frames.start).then_some(time * PARTS as u64 / length);
            let part = part.map(|part| (part as usize).min(PARTS - 1));
            match event.action {
                Action::Alloc(slot, block) => {
                    let birth = Birth { event: place.event, time, part, class: Class::of(&block) };
                    births.resize(births.len().max(slot.index() + 1), birth);
                    births[slot.index()] = birth;
                    populations.entry(birth.class).or_default().change(part, 1);
                }
                Action::Free(slot) => {
                    populations.entry(births[slot.index()].class).or_default().change(part, -1);
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        let survivors =
            births.into_iter().zip(end.blocks).filter_map(|(birth, block)| Some((birth, block?)));
        for (birth, block) in survivors
            .filter(|(birth, block)| birth.part.is_some() && block.lifetime == Lifetime::Heap)
        {
            populations.entry(birth.class).or_default().survivors.push((birth, block));
        }
        let (mut leaks, mut holdings) = (Self::default(), Holdings::default());
        for (birth, block) in populations.into_values().flat_map(Population::leaked) {
            leaks.births.insert(birth.event);
            holdings.add(&block);
        }
        Ok(Self { holders: holdings.largest(&Owners::of_script(script)?), ..leaks })
    }
}

impl Population {
    fn change(&mut self, part: Option<usize>, by: i64) {
        let before = self.live;
        self.has_deaths |= by < 0;
        self.live = before.saturating_add_signed(by);
        if let Some(part) = part {
            self.floors.resize(self.floors.len().max(part + 1), before);
            self.floors[part] = self.floors[part].min(self.live);
        }
    }

    /// As of a leak in each autosave, which is too rare to rise in every part. A cache that fills
    /// does so at uneven times.
    fn is_periodic(&self) -> bool {
        let times: BTreeSet<_> = self.survivors.iter().map(|(birth, _)| birth.time).collect();
        let gaps =
            || times.iter().zip(times.iter().skip(1)).map(|(earlier, later)| later - earlier);
        let parts = || self.survivors.iter().filter_map(|(birth, _)| birth.part);
        let span = parts().max().zip(parts().min()).map_or(0, |(last, first)| last - first);
        let is_regular =
            gaps().max().zip(gaps().min()).is_some_and(|(most, least)| 4 * most <= 5 * least);
        !self.has_deaths && times.len() >= 3 && is_regular && span >= PARTS / 2
    }

    fn leaked(mut self) -> Vec<(Birth, Block)> {
        const STEPS: u64 = PARTS as u64 - 3;
        if self.is_periodic() {
            return self.survivors;
        }
        self.floors.resize(PARTS, self.live);
        let middle = &self.floors[1..PARTS - 1];
        let rise = middle[middle.len() - 1].saturating_sub(middle[0]);
        let even_steps =
            middle.windows(2).filter(|pair| pair[1] >= pair[0] + (rise / STEPS / 3).max(1));
        let born_in = |parts: Range<usize>| {
            let is_in =
                |(birth, _): &&(Birth, Block)| birth.part.is_some_and(|p| parts.contains(&p));
            self.survivors.iter().filter(is_in).count() as u64
        };
        // Two of the five steps are in these parts, so a leak has 40% of its rise left from them.
        if (even_steps.count() as u64) < STEPS || born_in(1..3) * 4 < rise {
            return Vec::new();
        }
        // The oldest are the surest, but for those that may have been loaded.
        self.survivors.sort_by_key(|&(Birth { part, event, .. }, _)| {
            if part == Some(0) { (u64::MAX, Reverse(event)) } else { (event, Reverse(0)) }
        });
        self.survivors.truncate((rise * PARTS as u64 / STEPS) as usize);
        self.survivors
    }
}
