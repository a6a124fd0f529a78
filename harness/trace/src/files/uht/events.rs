//! Event chunks.

use std::num::NonZeroU16;

use super::column::Column;
use super::{damaged, symbols};
use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{Action, Align, Block, Event, Lifetime, Name, Phase, SiteId, Slot, ThreadId};

/// Defines the columns once, in the order in which they are stored.
macro_rules! event_columns {
    ($count:literal: $($name:ident)*) => {
        #[derive(Default)]
        pub(super) struct EventColumns {
            $(pub(super) $name: Column,)*
        }

        impl EventColumns {
            pub(super) fn from_stored([$($name),*]: [Column; $count]) -> Self {
                Self { $($name),* }
            }

            pub(super) fn into_stored(self) -> [Column; $count] {
                [$(self.$name),*]
            }
        }
    };
}
// The last three are empty in version 1.
event_columns! {
    13: codes threads times blocks sizes untouched sites aligns lifetimes tags
    allocators levels touches
}

mod code {
    pub(super) const ALLOC: u64 = 0;
    pub(super) const ALLOC_ZEROED: u64 = 1;
    pub(super) const REALLOC: u64 = 2;
    pub(super) const FREE: u64 = 3;
    pub(super) const THREAD_START: u64 = 4;
    pub(super) const THREAD_END: u64 = 5;
    pub(super) const FRAME: u64 = 6;
    pub(super) const SCOPE_BEGIN: u64 = 7;
    pub(super) const SCOPE_END: u64 = 8;
    pub(super) const SWITCH_THREAD: u64 = 9;
    pub(super) const PASS_TIME: u64 = 10;
    pub(super) const LOADING: u64 = 11;
    pub(super) const PLAY: u64 = 12;
    pub(super) const LEVEL: u64 = 13;
    pub(super) const TOUCH: u64 = 14;
}

/// How many of the latest allocations can be named by their age.
const RECENT: usize = 1 << 16;

/// What encoder and decoder both know of the past, and use to name a block briefly.
///
/// A program's loops free blocks of the same ages again and again, which compresses far better
/// than slots do. An older block is named by its distance from the last such.
struct History {
    thread: ThreadId,
    time_ms: u32,
    allocations: u64,
    recent: Box<[Slot; RECENT]>,
    last_old: Slot,
}

impl Default for History {
    fn default() -> Self {
        let recent = vec![Slot(0); RECENT].try_into().expect("it has that length");
        Self { thread: ThreadId(0), time_ms: 0, allocations: 0, recent, last_old: Slot(0) }
    }
}

impl History {
    #[inline]
    fn note_allocation(&mut self, slot: Slot) {
        self.allocations += 1;
        self.recent[self.allocations as usize % RECENT] = slot;
    }

    fn name(&mut self, slot: Slot, allocation: u64) -> u64 {
        let age = self.allocations - allocation;
        if age < RECENT as u64 {
            return age << 1;
        }
        let step = i64::from(slot.0) - i64::from(self.last_old.0);
        self.last_old = slot;
        (((step << 1) ^ (step >> 63)) as u64) << 1 | 1
    }

    #[inline]
    fn resolve(&mut self, name: u64) -> Slot {
        let value = name >> 1;
        if name & 1 == 0 {
            return self.recent[self.allocations.wrapping_sub(value) as usize % RECENT];
        }
        let step = (value >> 1) ^ (value & 1).wrapping_neg();
        self.last_old = Slot(self.last_old.0.wrapping_add(step as u32));
        self.last_old
    }
}

#[derive(Default)]
pub(super) struct EventEncoder {
    pub(super) columns: EventColumns,
    history: History,
    /// The count of allocations just after each live block was made.
    allocation_of_slot: Vec<u64>,
}

impl EventEncoder {
    pub(super) fn encode(&mut self, event: &Event) {
        let Self { columns, history, allocation_of_slot } = self;
        let EventColumns { codes, threads, times, blocks, sizes, untouched, sites, .. } = columns;
        if event.time_ms != history.time_ms {
            codes.put(code::PASS_TIME);
            times.put((event.time_ms - history.time_ms).into());
        }
        if event.thread != history.thread && event.action != Action::ThreadStart {
            codes.put(code::SWITCH_THREAD);
            threads.put(event.thread.0.into());
        }
        (history.time_ms, history.thread) = (event.time_ms, event.thread);
        if let Action::Realloc(slot, _) | Action::Free(slot) = event.action {
            blocks.put(history.name(slot, allocation_of_slot[slot.index()]));
        }
        if let Action::Alloc(_, block) | Action::Realloc(_, block) = event.action {
            sizes.put(block.size);
            untouched.put(block.size - block.touched);
            sites.put(block.site.map_or(0, SiteId::number));
        }
        if let Action::Alloc(slot, block) = event.action {
            columns.aligns.put(block.align.map_or(0, |align| u64::from(align.bytes().ilog2()) + 1));
            columns.lifetimes.put(encode_lifetime(block.lifetime));
            columns.tags.put(block.tag.map_or(0, Name::number));
            columns.allocators.put(block.allocator.map_or(0, Name::number));
            history.note_allocation(slot);
            allocation_of_slot.resize(allocation_of_slot.len().max(slot.index() + 1), 0);
            allocation_of_slot[slot.index()] = history.allocations;
        }
        codes.put(match event.action {
            Action::Alloc(_, block) if block.zeroed => code::ALLOC_ZEROED,
            Action::Alloc(..) => code::ALLOC,
            Action::Realloc(..) => code::REALLOC,
            Action::Free(_) => code::FREE,
            Action::Touch(slot, touched) => {
                columns.touches.put(slot.0.into());
                columns.touches.put(touched);
                code::TOUCH
            }
            Action::ThreadStart => code::THREAD_START,
            Action::ThreadEnd => code::THREAD_END,
            Action::Frame => code::FRAME,
            Action::ScopeBegin => code::SCOPE_BEGIN,
            Action::ScopeEnd => code::SCOPE_END,
            Action::Phase(Phase::Loading) => code::LOADING,
            Action::Phase(Phase::Play) => code::PLAY,
            Action::Phase(Phase::Level(name)) => {
                columns.levels.put(name.number());
                code::LEVEL
            }
        });
    }
}

#[derive(Default)]
pub(super) struct EventDecoder {
    pub(super) columns: EventColumns,
    history: History,
}

impl EventDecoder {
    pub(super) fn is_spent(&self) -> bool {
        self.columns.codes.is_spent()
    }

    #[inline(always)]
    pub(super) fn decode(&mut self, builder: &mut TraceBuilder) -> Result<()> {
        let Self { columns, history } = self;
        let EventColumns { codes, threads, times, blocks, sizes, untouched, sites, .. } = columns;
        let thread = history.thread;
        match codes.take()? {
            code @ (code::ALLOC | code::ALLOC_ZEROED) => {
                let size = sizes.take_mixed()?;
                let block = Block {
                    size,
                    touched: size.saturating_sub(untouched.take()?),
                    align: decode_align(columns.aligns.take()?)?,
                    zeroed: code == code::ALLOC_ZEROED,
                    lifetime: decode_lifetime(columns.lifetimes.take()?)?,
                    site: symbols::site(sites.take_mixed()?, &builder.symbols)?,
                    tag: symbols::name(columns.tags.take()?, &builder.symbols)?,
                    allocator: match columns.allocators.is_spent() {
                        true => None,
                        false => symbols::name(columns.allocators.take()?, &builder.symbols)?,
                    },
                };
                history.note_allocation(builder.alloc(thread, block)?);
            }
            code::FREE => builder.free(thread, history.resolve(blocks.take_mixed()?))?,
            code::REALLOC => {
                let (slot, size) = (history.resolve(blocks.take_mixed()?), sizes.take_mixed()?);
                let touched = size.saturating_sub(untouched.take()?);
                let site = symbols::site(sites.take_mixed()?, &builder.symbols)?;
                builder.realloc(thread, slot, size, touched, site)?;
            }
            code::TOUCH => {
                let slot = Slot(columns.touches.take()? as u32);
                builder.touch(thread, slot, columns.touches.take()?)?;
            }
            code::THREAD_START => history.thread = builder.start_thread()?,
            code::THREAD_END => builder.end_thread(thread)?,
            code::FRAME => builder.frame(thread)?,
            code::SCOPE_BEGIN => builder.begin_scope(thread)?,
            code::SCOPE_END => builder.end_scope(thread)?,
            code::LOADING => builder.begin_phase(thread, Phase::Loading)?,
            code::PLAY => builder.begin_phase(thread, Phase::Play)?,
            code::LEVEL => {
                let name = symbols::name(columns.levels.take()?, &builder.symbols)?;
                let name = name.ok_or_else(|| damaged("a level has no name"))?;
                builder.begin_phase(thread, Phase::Level(name))?;
            }
            code::SWITCH_THREAD => history.thread = ThreadId(threads.take()? as u32),
            code::PASS_TIME => {
                history.time_ms = history.time_ms.saturating_add(times.take()? as u32);
                builder.set_time(history.time_ms.into());
            }
            _ => return Err(damaged("an event is of no known kind")),
        }
        Ok(())
    }
}

#[inline]
fn decode_align(number: u64) -> Result<Option<Align>> {
    match number {
        0 => Ok(None),
        1..=64 => Ok(Align::new(1 << (number - 1))),
        _ => Err(damaged("an alignment is out of range")),
    }
}

fn encode_lifetime(lifetime: Lifetime) -> u64 {
    match lifetime {
        Lifetime::Heap => 0,
        Lifetime::Scope => 1,
        Lifetime::Frames(frames) => u64::from(frames.get()) + 1,
    }
}

#[inline]
fn decode_lifetime(number: u64) -> Result<Lifetime> {
    match number {
        0 => Ok(Lifetime::Heap),
        1 => Ok(Lifetime::Scope),
        _ => u16::try_from(number - 1)
            .ok()
            .and_then(NonZeroU16::new)
            .map(Lifetime::Frames)
            .ok_or_else(|| damaged("a lifetime is out of range")),
    }
}
