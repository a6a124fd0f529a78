//! Joins laps into one endless, valid trace.
//!
//! The heap must not empty between laps, or it would forget all that a soak looks for. So what a lap
//! leaves is freed during the next. A block that is left stands in for one of its class that play
//! inherits from loading and frees. Any others go as new ones come.

use std::collections::{BTreeMap, VecDeque};

use unheap_replay::{Interrupted, Step};
use unheap_trace::{Action, Block, Event, Lifetime, Trace};
use rustc_hash::{FxHashMap};

use super::looped_trace::{FRAME_NS, Reel};
use crate::shared::holders::{Class};

/// What an allocator may fairly add to a block.
const OVERHEAD_BYTES: u64 = 32;

/// Takes a thread's number and its step.
pub(super) type Sink<'a> = dyn FnMut(usize, Step) -> Result<(), Interrupted> + 'a;

#[derive(Clone, Copy)]
struct Held {
    number: usize,
    class: Class,
    size: u64,
    touched: u64,
    fate: Fate,
}

/// What becomes of a block that is live when its lap ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    /// It was made before the range, and is the same block in every lap.
    Stays,
    Leaks,
    /// Its declared lifetime cannot be stretched.
    Dies,
    Lingers,
}

/// What is remembered of one reel.
#[derive(Default)]
struct Track {
    by_slot: Vec<Option<Held>>,
    /// The class of what each slot holds as the range begins.
    inherited: Vec<Class>,
    heirs: FxHashMap<Class, VecDeque<Held>>,
    /// How many inherited blocks of each class this lap has ended, and so the next will need.
    claims: FxHashMap<Class, usize>,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Odometer {
    /// A lap plays each reel once.
    pub(super) laps: u64,
    /// By the traces' clocks, or else their frames.
    pub(super) played_ns: u64,
    /// What the traces have leaked, as requested, and as it may fairly weigh in a footprint.
    pub(super) leaked_bytes: u64,
    pub(super) leaked_weight: u64,
}

pub(super) struct Looper<'a> {
    reels: &'a [Reel],
    seed: u64,
    tracks: Vec<Track>,
    pub(super) odometer: Odometer,
    playing: Playing,
    trace: Option<Trace>,
    leftovers: VecDeque<Held>,
    /// Bytes that have come, and that leftovers have yet to make way for.
    owed_bytes: i64,
    /// For each of the traces' live threads, its number here and its open scopes.
    threads: BTreeMap<usize, (usize, u32)>,
    thread_numbers: Numbers,
    block_numbers: Numbers,
}

#[derive(Default)]
struct Playing {
    reel: usize,
    event: u64,
    time_ms: u32,
}

#[derive(Default)]
struct Numbers {
    spare: Vec<usize>,
    count: usize,
}

impl Numbers {
    fn take(&mut self) -> usize {
        self.spare.pop().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        })
    }
}

impl<'a> Looper<'a> {
    pub(super) fn new(reels: &'a [Reel], seed: u64) -> Self {
        let tracks = reels.iter().map(|_| Track::default()).collect();
        let (odometer, playing, trace, leftovers, owed_bytes) = Default::default();
        let (threads, thread_numbers, block_numbers) = Default::default();
        Self {
            reels,
            seed,
            tracks,
            odometer,
            playing,
            trace,
            leftovers,
            owed_bytes,
            threads,
            thread_numbers,
            block_numbers,
        }
    }

    /// Plays a few thousand events. Says whether a lap has ended with them.
    pub(super) fn advance(&mut self, sink: &mut Sink<'_>) -> Result<bool, Interrupted> {
        let reel = &self.reels[self.playing.reel];
        let mut trace =
            self.trace.take().map_or_else(|| reel.open(self.seed, self.odometer.laps), Ok)?;
        let range = reel.events.clone();
        let Some(batch) = trace.next_batch()? else { return self.end_reel(sink) };
        for event in batch.events.iter().filter(|event| event.action != Action::ThreadStart) {
            self.playing.event += 1;
            if self.playing.event == range.end {
                return self.end_reel(sink);
            }
            let is_lead_in = self.playing.event < range.start;
            let elapsed_ms =
                event.time_ms - std::mem::replace(&mut self.playing.time_ms, event.time_ms);
            if !is_lead_in {
                let frame_ns = if event.action == Action::Frame { FRAME_NS } else { 0 };
                self.odometer.played_ns +=
                    if reel.has_clock { u64::from(elapsed_ms) * 1_000_000 } else { frame_ns };
            }
            if !is_lead_in || self.odometer.laps == 0 {
                if elapsed_ms > 0 {
                    let thread = self.thread(event.thread.index(), sink)?.0;
                    sink(thread, Step::Elapse(elapsed_ms))?;
                }
                self.play(event, is_lead_in, sink)?;
            }
        }
        self.trace = Some(trace);
        Ok(false)
    }

    fn play(
        &mut self,
        event: &Event,
        is_lead_in: bool,
        sink: &mut Sink<'_>,
    ) -> Result<(), Interrupted> {
        let (thread, scopes) = self.thread(event.thread.index(), sink)?;
        let (thread, is_in_scope) = (*thread, *scopes > 0);
        match event.action {
            Action::Alloc(slot, mut block) => {
                // Its scope began before the range.
                if block.lifetime == Lifetime::Scope && !is_in_scope {
                    block.lifetime = Lifetime::Heap;
                }
                self.alloc(thread, slot.index(), block, is_lead_in, sink)
            }
            Action::Realloc(slot, mut block) => match self.tenant(slot.index()) {
                Some(held) => {
                    if held.fate != Fate::Dies {
                        block.lifetime = Lifetime::Heap;
                    }
                    let held = Held { size: block.size, touched: block.touched, ..held };
                    self.tracks[self.playing.reel].by_slot[slot.index()] = Some(held);
                    sink(thread, Step::Realloc(held.number, block))
                }
                None => {
                    block.lifetime = Lifetime::Heap;
                    self.alloc(thread, slot.index(), block, false, sink)
                }
            },
            Action::Free(slot) => match self.tenant(slot.index()) {
                Some(held) if held.fate == Fate::Leaks => self.leak(held, sink),
                Some(held) => {
                    if held.fate == Fate::Stays && !is_lead_in {
                        let track = &mut self.tracks[self.playing.reel];
                        *track.claims.entry(held.class).or_default() += 1;
                    }
                    self.free(thread, held, sink)
                }
                None => Ok(()),
            },
            Action::Touch(slot, touched) => {
                match &mut self.tracks[self.playing.reel].by_slot[slot.index()] {
                    Some(held) => {
                        held.touched = touched.min(held.size);
                        sink(thread, Step::Touch(held.number, held.touched))
                    }
                    None => Ok(()),
                }
            }
            Action::Frame => sink(thread, Step::Frame),
            Action::ScopeBegin => {
                *scopes += 1;
                sink(thread, Step::ScopeBegin)
            }
            Action::ScopeEnd if is_in_scope => {
                *scopes -= 1;
                sink(thread, Step::ScopeEnd)
            }
            Action::ThreadEnd => self.end_thread(event.thread.index(), sink),
            _ => Ok(()),
        }
    }

    /// Starts it if need be. The first thread is the worker's own, so it starts before any other.
    fn thread(
        &mut self,
        index: usize,
        sink: &mut Sink<'_>,
    ) -> Result<&mut (usize, u32), Interrupted> {
        if !self.threads.contains_key(&index) {
            for index in [0, index] {
                if let std::collections::btree_map::Entry::Vacant(entry) = self.threads.entry(index)
                {
                    sink(entry.insert((self.thread_numbers.take(), 0)).0, Step::ThreadStart)?;
                }
            }
        }
        Ok(self.threads.entry(index).or_default())
    }

    fn end_thread(&mut self, index: usize, sink: &mut Sink<'_>) -> Result<(), Interrupted> {
        let (thread, scopes) = self.thread(index, sink)?;
        let thread = *thread;
        (0..std::mem::take(scopes)).try_for_each(|_| sink(thread, Step::ScopeEnd))?;
        if index == 0 {
            return Ok(());
        }
        self.threads.remove(&index);
        self.thread_numbers.spare.push(thread);
        sink(thread, Step::ThreadEnd)
    }

    fn alloc(
        &mut self,
        thread: usize,
        slot: usize,
        block: Block,
        is_lead_in: bool,
        sink: &mut Sink<'_>,
    ) -> Result<(), Interrupted> {
        let reel = &self.reels[self.playing.reel];
        let fate = match block.lifetime {
            Lifetime::Heap if is_lead_in => Fate::Stays,
            Lifetime::Heap if reel.leaked_births.contains(&self.playing.event) => Fate::Leaks,
            Lifetime::Heap => Fate::Lingers,
            _ => Fate::Dies,
        };
        self.owed_bytes = self.owed_bytes.saturating_add_unsigned(block.size + OVERHEAD_BYTES);
        while self.owed_bytes > 0 {
            let Some(old) = self.leftovers.pop_front() else { break };
            self.owed_bytes = self.owed_bytes.saturating_sub_unsigned(old.size + OVERHEAD_BYTES);
            self.free(thread, old, sink)?;
        }
        let (number, class) = (self.block_numbers.take(), Class::of(&block));
        let track = &mut self.tracks[self.playing.reel];
        track.by_slot.resize(track.by_slot.len().max(slot + 1), None);
        track.by_slot[slot] =
            Some(Held { number, class, size: block.size, touched: block.touched, fate });
        if is_lead_in {
            track.inherited.resize(track.inherited.len().max(slot + 1), class);
            track.inherited[slot] = class;
        }
        sink(thread, Step::Alloc(number, block))
    }

    /// Takes the block in a slot, or else the heir of the one that the first lap had there.
    fn tenant(&mut self, slot: usize) -> Option<Held> {
        let Track { by_slot, inherited, heirs, claims } = &mut self.tracks[self.playing.reel];
        by_slot[slot].take().or_else(|| {
            let class = inherited.get(slot)?;
            *claims.entry(*class).or_default() += 1;
            heirs.get_mut(class)?.pop_front()
        })
    }

    fn leak(&mut self, held: Held, sink: &mut Sink<'_>) -> Result<(), Interrupted> {
        self.odometer.leaked_bytes += held.size;
        self.odometer.leaked_weight += held.touched + OVERHEAD_BYTES;
        self.block_numbers.spare.push(held.number);
        let main = self.thread(0, sink)?.0;
        sink(main, Step::Forget(held.number))
    }

    /// A new block that is never freed stands for what each buffer has gained.
    fn leak_growth(&mut self, thread: usize, sink: &mut Sink<'_>) -> Result<(), Interrupted> {
        for loss in self.reels[self.playing.reel].leaked_growth() {
            let (mut block, number) = (loss.block, self.block_numbers.take());
            (block.size, block.touched) = (loss.bytes, block.touched.min(loss.bytes));
            block.lifetime = Lifetime::Heap;
            sink(thread, Step::Alloc(number, block))?;
            let Block { size, touched, .. } = block;
            self.leak(
                Held { number, class: Class::of(&block), size, touched, fate: Fate::Leaks },
                sink,
            )?;
        }
        Ok(())
    }

    fn free(&mut self, thread: usize, held: Held, sink: &mut Sink<'_>) -> Result<(), Interrupted> {
        self.block_numbers.spare.push(held.number);
        sink(thread, Step::Free(held.number))
    }

    fn end_reel(&mut self, sink: &mut Sink<'_>) -> Result<bool, Interrupted> {
        let (index, main) = (self.playing.reel, self.thread(0, sink)?.0);
        self.leak_growth(main, sink)?;
        let mut track = std::mem::take(&mut self.tracks[index]);
        let mut dying = Vec::from_iter(
            self.leftovers.drain(..).chain(track.heirs.drain().flat_map(|(_, heirs)| heirs)),
        );
        for held in track
            .by_slot
            .iter_mut()
            .filter_map(|slot| slot.take_if(|held| held.fate != Fate::Stays))
        {
            match held.fate {
                Fate::Leaks => self.leak(held, sink)?,
                Fate::Lingers => match track.claims.get_mut(&held.class) {
                    Some(claims @ 1..) => {
                        *claims -= 1;
                        track.heirs.entry(held.class).or_default().push_back(held);
                    }
                    _ => self.leftovers.push_back(held),
                },
                _ => dying.push(held),
            }
        }
        track.claims.clear();
        (self.tracks[index], self.owed_bytes) = (track, 0);
        dying.into_iter().try_for_each(|held| self.free(main, held, sink))?;
        for (thread, scopes) in self.threads.values_mut() {
            (0..std::mem::take(scopes)).try_for_each(|_| sink(*thread, Step::ScopeEnd))?;
        }
        self.playing = Playing { reel: (index + 1) % self.reels.len(), ..Playing::default() };
        self.odometer.laps += u64::from(self.playing.reel == 0);
        Ok(self.playing.reel == 0)
    }
}
