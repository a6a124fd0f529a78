//! Turns the shim's records into a trace's events.

mod blocks;
pub(crate) mod declarations;
pub(crate) mod page_scans;
pub(crate) mod sites;
pub(crate) mod symbolise;
pub(crate) mod thread_names;
mod touch_notes;
mod touches;

use std::time::Duration;

use rustc_hash::FxHashMap;
use unheap_trace::build::{Result, TraceBuilder};
use unheap_trace::{Align, Block, Name, Phase, ThreadId};

use crate::Frames;
use crate::memory::MemoryMonitor;
use crate::modules::Modules;
use crate::protocol::{flag, kind, marker};
use crate::ring::RingEntry;
pub(crate) use blocks::BlockTracker;
use blocks::{EventSink, Resizing};
use declarations::Declarations;
use sites::SiteTree;
use thread_names::ThreadNames;

/// The C library frees a few blocks after a thread's last destructor, so its end waits this long.
const THREAD_EXIT_DELAY_MS: u32 = 2;
const MOST_DATA_BYTES: usize = 8192;
/// Stands for an allocator that reports its blocks, and gives no name.
const UNNAMED_ALLOCATOR: &str = "engine";

struct RecordedThread {
    id: ThreadId,
    data: Vec<u8>,
    tags: Vec<Name>,
    open_scopes: u32,
    /// The address of its previous new block.
    previous: u64,
    resizing: Option<Resizing>,
    served_by: Option<ServedBy>,
}

/// What the engine said of a thread's next block.
struct ServedBy {
    allocator: Name,
    lifetime: u64,
}

struct ExitingThread {
    /// The shim's number for it.
    thread: u32,
    since_ms: u32,
}

/// Reads the records that are about threads. The others are about the whole process.
pub(crate) struct RecordDecoder<'a> {
    pub(crate) blocks: BlockTracker,
    pub(crate) sites: SiteTree,
    pub(crate) thread_names: ThreadNames,
    pub(crate) declarations: Declarations,
    pub(crate) modules: Modules<'a>,
    pub(crate) memory: MemoryMonitor,
    threads: FxHashMap<u32, RecordedThread>,
    /// The shim's name for the first thread, which never ends.
    first_thread: Option<u32>,
    exiting: Vec<ExitingThread>,
    unnamed_allocator: Option<Name>,
    pub(crate) now_ms: u32,
    strongest_marker: u64,
    interval: Option<Duration>,
}

impl<'a> RecordDecoder<'a> {
    pub(crate) fn new(frames: &Frames, modules: Modules<'a>, memory: MemoryMonitor) -> Self {
        let (strongest_marker, interval) = match *frames {
            Frames::Presented => (marker::PRESENT, None),
            Frames::Symbol(_) => (marker::SYMBOL, None),
            Frames::Interval(interval) => (u64::MAX, Some(interval)),
        };
        Self {
            blocks: BlockTracker::default(),
            sites: SiteTree::default(),
            thread_names: ThreadNames::default(),
            declarations: Declarations::default(),
            modules,
            memory,
            threads: FxHashMap::default(),
            first_thread: None,
            exiting: Vec::new(),
            unnamed_allocator: None,
            now_ms: 0,
            strongest_marker,
            interval,
        }
    }

    /// The thread that stands for an unknown one, since it never ends.
    pub(crate) fn first_thread(&self) -> Option<ThreadId> {
        Some(self.threads.get(&self.first_thread?)?.id)
    }

    /// Ends the threads that are exiting.
    pub(crate) fn finish(&mut self, builder: &mut TraceBuilder) {
        // It can only fail for a thread that is not alive, which then needs no end.
        let _ = self.end_threads(u32::MAX, builder);
    }

    #[inline(always)]
    pub(crate) fn read(&mut self, entry: &RingEntry, builder: &mut TraceBuilder) -> Result<()> {
        if entry.time_ms > self.now_ms {
            self.advance_clock(entry.time_ms, builder)?;
        }
        let Some(thread) = self.threads.get_mut(&entry.thread) else {
            return self.read_from_new_thread(entry, builder);
        };
        let (id, [first, second]) = (thread.id, entry.values);
        let to = &mut EventSink {
            thread: id,
            previous: thread.previous,
            builder,
            owners: &mut self.memory.owners,
        };
        match entry.kind {
            kind::FREE => self.blocks.free(entry, to)?,
            kind::REALLOC_BEGIN => thread.resizing = self.blocks.begin_resize(entry),
            kind::ALLOC | kind::REALLOC_END => {
                let site = self.sites.of_stack(entry.stack);
                if let Some(resizing) = thread.resizing.take_if(|_| entry.kind != kind::ALLOC) {
                    return self.blocks.end_resize(resizing, entry, site, to);
                }
                let served_by = thread.served_by.take_if(|_| entry.flags & flag::ENGINE != 0);
                if first == 0 {
                    return Ok(());
                }
                let mut block = Block::default();
                (block.size, block.touched, block.site) = (second, second, site);
                block.tag = thread.tags.last().copied();
                block.align =
                    entry.align.checked_sub(1).and_then(|log2| Align::new(1 << (log2 % 64)));
                block.zeroed = entry.flags & flag::ZEROED != 0;
                self.memory.has_reports |= entry.flags & flag::ENGINE != 0;
                if let Some(ServedBy { allocator, lifetime }) = served_by {
                    block.allocator = Some(allocator);
                    self.declarations.add(to.builder.summary.allocations, lifetime);
                }
                let named = block.allocator;
                if named.is_none() && entry.flags & flag::OWN_ALLOCATOR != 0 {
                    let intern = || to.builder.symbols.intern(UNNAMED_ALLOCATOR);
                    block.allocator = Some(*self.unnamed_allocator.get_or_insert_with(intern));
                }
                thread.previous = first;
                self.blocks.alloc(entry, block, named, to)?;
            }
            kind::ALIAS => self.blocks.add_alias(first, second),
            kind::ALLOCATOR => {
                thread.served_by =
                    Some(ServedBy { allocator: take_name(thread, to.builder), lifetime: first })
            }
            kind::RESET => self.blocks.reset(take_name(thread, to.builder), to)?,
            kind::FRAME if first >= self.strongest_marker => {
                self.strongest_marker = first;
                builder.frame(id)?;
            }
            kind::LOADING => builder.begin_phase(id, Phase::Loading)?,
            kind::PLAY => builder.begin_phase(id, Phase::Play)?,
            kind::LEVEL => {
                let name = take_name(thread, builder);
                builder.begin_phase(id, Phase::Level(name))?;
            }
            kind::SCOPE_BEGIN => {
                thread.open_scopes += 1;
                builder.begin_scope(id)?;
            }
            kind::SCOPE_END if thread.open_scopes > 0 => {
                thread.open_scopes -= 1;
                builder.end_scope(id)?;
            }
            kind::DATA if thread.data.len() < MOST_DATA_BYTES => {
                thread.data.extend(entry.values.iter().flat_map(|value| value.to_le_bytes()));
            }
            kind::TAG_PUSH => {
                let name = take_name(thread, builder);
                thread.tags.push(name);
            }
            kind::TAG_POP => drop(thread.tags.pop()),
            kind::STACK => {
                let data = std::mem::take(&mut thread.data);
                self.sites.add_stack(entry.stack, &data, &self.modules, &mut builder.symbols);
            }
            kind::THREAD_EXIT if Some(entry.thread) != self.first_thread => {
                self.exiting.push(ExitingThread { thread: entry.thread, since_ms: self.now_ms });
            }
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn read_from_new_thread(
        &mut self,
        entry: &RingEntry,
        builder: &mut TraceBuilder,
    ) -> Result<()> {
        let first_thread = *self.first_thread.get_or_insert(entry.thread);
        if entry.flags & flag::EXITING != 0 && entry.thread != first_thread {
            return self.read(&RingEntry { thread: first_thread, ..*entry }, builder);
        }
        // As in the game, the new thread may take over what an ended one leaves.
        self.end_threads(u32::MAX, builder)?;
        let thread = RecordedThread {
            id: builder.start_thread()?,
            data: Vec::new(),
            tags: Vec::new(),
            open_scopes: 0,
            previous: 0,
            resizing: None,
            served_by: None,
        };
        self.thread_names.start(entry.thread, thread.id);
        self.threads.insert(entry.thread, thread);
        self.read(entry, builder)
    }

    #[cold]
    fn advance_clock(&mut self, now_ms: u32, builder: &mut TraceBuilder) -> Result<()> {
        self.now_ms = now_ms;
        if let Some((interval, thread)) = self.interval.zip(self.first_thread()) {
            let end_ms = |frame: u64| interval.as_nanos() * u128::from(frame + 1) / 1_000_000;
            while end_ms(builder.summary.frames) <= u128::from(now_ms) {
                builder.set_time(end_ms(builder.summary.frames) as u64);
                builder.frame(thread)?;
            }
        }
        self.end_threads(now_ms.saturating_sub(THREAD_EXIT_DELAY_MS), builder)?;
        builder.set_time(now_ms.into());
        Ok(())
    }

    /// Ends the threads that began to exit before a time.
    fn end_threads(&mut self, before_ms: u32, builder: &mut TraceBuilder) -> Result<()> {
        for exiting in self.exiting.extract_if(.., |it| it.since_ms < before_ms) {
            if let Some(thread) = self.threads.remove(&exiting.thread) {
                builder.end_thread(thread.id)?;
            }
        }
        Ok(())
    }
}

fn take_name(thread: &mut RecordedThread, builder: &mut TraceBuilder) -> Name {
    let name = builder.symbols.intern(String::from_utf8_lossy(&thread.data).trim_end_matches('\0'));
    thread.data.clear();
    name
}
