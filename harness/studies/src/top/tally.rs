//! Adds up a trace in one reading. It keeps a record for each live block and for each class of blocks.

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Block, Event, Name, Slot, Symbols, Trace};

use super::frames::FrameTally;
use super::result::Usage;
use super::threads::ThreadGroups;
use crate::shared::holders::{BlockClass, BlockCount};
use crate::shared::result::Play;
use crate::shared::sites::StackSurvey;
use crate::shared::walk::entry;

/// Blocks that are alike in all that a table may group them by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub(super) block: BlockClass,
    /// Its place in [`ThreadGroups::names`].
    pub(super) thread: u32,
    pub(super) allocator: Option<Name>,
}

pub(super) struct ClassTally {
    pub(super) class: Class,
    pub(super) usage: Usage,
    pub(super) in_play: BlockCount,
    live: BlockCount,
    /// The event of the peak that `usage` has the figures of.
    peak_event: u64,
}

#[derive(Clone, Copy, Default)]
struct LiveBlock {
    size: u64,
    class: u32,
    /// Whether it was allocated in the chosen frames.
    is_counted: bool,
}

/// The first moment with the most live bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Peak {
    pub(super) bytes: u64,
    /// The count of events before it.
    pub(super) event: u64,
    pub(super) frame: u64,
}

/// The parts of a trace that matter. `None` counts the whole trace, and none of it as play.
#[derive(Clone, Copy, Default)]
pub(super) struct Parts<'a> {
    pub(super) counted: Option<&'a Play>,
    pub(super) play: Option<&'a Play>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub(super) classes: Vec<ClassTally>,
    pub(super) peak: Peak,
    pub(super) survey: StackSurvey,
    pub(super) threads: ThreadGroups,
    pub(super) frames: FrameTally,
    numbers: FxHashMap<Class, u32>,
    /// By site, its latest class. Most sites have only one.
    latest: Vec<u32>,
    /// By slot.
    blocks: Vec<LiveBlock>,
    live_bytes: u64,
}

impl Tally {
    pub(super) fn of(trace: &mut Trace, parts: Parts<'_>) -> Result<Self, unheap_trace::Error> {
        let (mut tally, mut is_in_play) = (Self::default(), false);
        trace.read_in_parallel(|batch| {
            for (number, event) in batch.numbered() {
                let is_counted = parts.counted.is_none_or(|it| it.has_event(number));
                is_in_play = parts.play.is_some_and(|it| it.has_event(number));
                // The chosen frames may begin at their peak.
                tally.note_peak(number - 1, is_counted);
                tally.survey.add(event, batch.symbols);
                if let Action::Realloc(slot, _) | Action::Free(slot) = event.action {
                    tally.remove(slot);
                }
                if let Action::Alloc(slot, block) | Action::Realloc(slot, block) = event.action {
                    let class = tally.class_of(&block, event, batch.symbols);
                    tally.insert(
                        slot,
                        LiveBlock { size: block.size, class, is_counted },
                        is_in_play,
                    );
                    tally.note_peak(number, is_counted);
                    if is_counted && parts.play.is_some() {
                        tally.frames.add(class as usize, block.size);
                    }
                } else if matches!(event.action, Action::Frame) {
                    tally.frames.end_frame(is_in_play);
                }
            }
        })?;
        // What follows the last mark is a frame too.
        if trace.summary().frames > 0 && tally.frames.has_allocations() {
            tally.frames.end_frame(is_in_play);
        }
        tally.classes.iter_mut().for_each(|class| class.catch_up_with(tally.peak));
        Ok(tally)
    }

    #[inline]
    fn note_peak(&mut self, event: u64, is_counted: bool) {
        if is_counted && self.live_bytes > self.peak.bytes {
            self.peak =
                Peak { bytes: self.live_bytes, event, frame: self.frames.allocations.len() as u64 };
        }
    }

    #[inline]
    fn class_of(&mut self, block: &Block, event: &Event, symbols: &Symbols) -> u32 {
        let thread = self.threads.of(event.thread, symbols);
        let class = Class { block: BlockClass::of(block), thread, allocator: block.allocator };
        let latest = entry(&mut self.latest, block.site.map_or(0, |site| site.index()));
        if self.classes.get(*latest as usize).is_none_or(|it| it.class != class) {
            *latest = *self.numbers.entry(class).or_insert_with(|| {
                let (usage, in_play, live, peak_event) = Default::default();
                self.classes.push(ClassTally { class, usage, in_play, live, peak_event });
                self.classes.len() as u32 - 1
            });
        }
        *latest
    }

    #[inline]
    fn insert(&mut self, slot: Slot, block: LiveBlock, is_in_play: bool) {
        *entry(&mut self.blocks, slot.index()) = block;
        self.live_bytes += block.size;
        let (class, one) =
            (&mut self.classes[block.class as usize], BlockCount { blocks: 1, bytes: block.size });
        class.catch_up_with(self.peak);
        class.live.add(one);
        if is_in_play {
            class.in_play.add(one);
        }
        if block.is_counted {
            let usage = &mut class.usage;
            usage.allocations += 1;
            usage.allocated_bytes = usage.allocated_bytes.saturating_add(block.size);
            usage.leaked_blocks += 1;
            usage.leaked_bytes += block.size;
        }
    }

    #[inline]
    fn remove(&mut self, slot: Slot) {
        let block = self.blocks[slot.index()];
        self.live_bytes -= block.size;
        let class = &mut self.classes[block.class as usize];
        class.catch_up_with(self.peak);
        class.live.blocks -= 1;
        class.live.bytes -= block.size;
        if block.is_counted {
            class.usage.leaked_blocks -= 1;
            class.usage.leaked_bytes -= block.size;
        }
    }
}

impl ClassTally {
    /// Called before each change. So if there has been a new peak, what is live now was live then.
    #[inline]
    fn catch_up_with(&mut self, peak: Peak) {
        if self.peak_event != peak.event {
            self.peak_event = peak.event;
            (self.usage.peak_blocks, self.usage.peak_bytes) = (self.live.blocks, self.live.bytes);
        }
    }
}
