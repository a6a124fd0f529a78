//! The one way to make events.

use std::collections::VecDeque;
use std::num::NonZeroU16;

use crate::error::{Cause, Result, invalid};
use crate::live_blocks::{Attributes, Due, LiveBlocks, Sizes};
use crate::{
    Action, Block, Error, Event, Lifetime, Origin, Phase, ProcessMemory, SiteId, Slot, Summary,
    Symbols, ThreadId, Trace,
};

const MAX_LIVE_THREADS: u64 = 4096;
const MAX_SCOPE_DEPTH: usize = 1 << 16;

/// Numbers blocks and threads, keeps the totals, and refuses what no program could have done. So
/// every [`Trace`] is valid, whatever its source. After an error it must not be used again.
#[derive(Default)]
pub struct TraceBuilder {
    pub(crate) events: Vec<Event>,
    /// The names and call sites that its events may refer to.
    pub symbols: Symbols,
    /// Totals so far, which only the builder may change.
    pub summary: Summary,
    pub(crate) warnings: Vec<String>,
    /// See [`Trace::partial_reasons`].
    pub partial_reasons: Vec<String>,
    /// See [`Trace::process_memory`].
    pub process_memory: Option<ProcessMemory>,
    /// See [`Trace::pool_bytes`].
    pub pool_bytes: Option<u64>,
    pub(crate) live: LiveBlocks,
    /// Reused last in, first out. The `.uht` format relies on this order.
    vacant: Vec<Slot>,
    threads: Vec<ThreadState>,
    live_threads: u64,
    touched_bytes: u64,
    /// Live blocks that must die before the next frame mark, the one after it, and so on.
    due_by_frame: VecDeque<u32>,
    now_ms: u32,
}

#[derive(Default)]
struct ThreadState {
    ended: bool,
    has_called: bool,
    /// The count of live blocks in each open scope, outermost first.
    scopes: Vec<u32>,
}

impl TraceBuilder {
    /// Moves the clock. Threads read it at different moments, so a step back is ignored.
    pub fn set_time(&mut self, ms: u64) {
        self.now_ms = self.now_ms.max(u32::try_from(ms).unwrap_or(u32::MAX));
    }

    /// Starts a thread, of which at most 4,096 may be alive at once.
    pub fn start_thread(&mut self) -> Result<ThreadId> {
        let number = u32::try_from(self.threads.len()).ok();
        let Some(number) = number.filter(|_| self.live_threads < MAX_LIVE_THREADS) else {
            return Err(invalid!(
                "more than {MAX_LIVE_THREADS} threads are alive at once; mark where threads end"
            ));
        };
        let thread = ThreadId(number);
        self.threads.push(ThreadState::default());
        self.live_threads += 1;
        self.summary.started_threads += 1;
        self.summary.peak_live_threads = self.summary.peak_live_threads.max(self.live_threads);
        self.events.push(Event { thread, time_ms: self.now_ms, action: Action::ThreadStart });
        Ok(thread)
    }

    /// Ends a thread, whose scopes must have no live block.
    pub fn end_thread(&mut self, thread: ThreadId) -> Result<()> {
        let state = self.thread(thread)?;
        outlived(std::mem::take(&mut state.scopes).iter().sum(), "scope")?;
        state.ended = true;
        self.live_threads -= 1;
        self.push(thread, Action::ThreadEnd);
        Ok(())
    }

    /// Allocates a block, and returns its slot.
    #[inline(always)]
    pub fn alloc(&mut self, thread: ThreadId, mut block: Block) -> Result<Slot> {
        self.note_call(thread)?;
        block.touched = block.touched.min(block.size);
        self.add_live(&block)?;
        let due = match block.lifetime {
            Lifetime::Heap => Due::Never,
            declared => self.declare(thread, declared)?,
        };
        let slot = match self.vacant.pop() {
            Some(slot) => slot,
            None => self.new_slot()?,
        };
        let Block { size, touched, align, tag, allocator, .. } = block;
        self.live.insert(slot, Sizes { size, touched }, Attributes { align, tag, allocator, due });
        self.push(thread, Action::Alloc(slot, block));
        Ok(slot)
    }

    /// Resizes a live block. The bytes that were touched before stay so.
    pub fn realloc(
        &mut self,
        thread: ThreadId,
        slot: Slot,
        size: u64,
        touched: u64,
        site: Option<SiteId>,
    ) -> Result<()> {
        self.note_call(thread)?;
        let old = self.vacate(slot)?;
        let attributes @ Attributes { align, tag, allocator, due } = self.live.attributes(slot);
        let lifetime = self.remaining(thread, due);
        // What was written before is still there.
        let touched = touched.max(old.touched).min(size);
        let block = Block { size, touched, align, zeroed: false, lifetime, site, tag, allocator };
        self.add_live(&block)?;
        self.live.insert(slot, Sizes { size, touched }, attributes);
        self.summary.reallocs += 1;
        self.push(thread, Action::Realloc(slot, block));
        Ok(())
    }

    /// Frees a live block.
    #[inline(always)]
    pub fn free(&mut self, thread: ThreadId, slot: Slot) -> Result<()> {
        self.note_call(thread)?;
        self.vacate(slot)?;
        // Most traces declare nothing, and are spared a second cache miss.
        let due =
            if self.summary.declared > 0 { self.live.attributes(slot).due } else { Due::Never };
        match due {
            Due::Never => {}
            Due::Scope { thread, depth } => {
                self.threads[thread.index()].scopes[usize::from(depth)] -= 1;
            }
            Due::Frame(last) => {
                let ahead = self.frames_until(last);
                self.due_by_frame[usize::from(ahead)] -= 1;
            }
        }
        self.vacant.push(slot);
        self.summary.frees += 1;
        self.push(thread, Action::Free(slot));
        Ok(())
    }

    /// Sets the count of a live block's touched bytes.
    pub fn touch(&mut self, thread: ThreadId, slot: Slot, touched: u64) -> Result<()> {
        self.thread(thread)?;
        let live = self.live.sizes_mut(slot);
        let live = live.ok_or_else(|| impossible("a block is written while it is not live"))?;
        let touched = touched.min(live.size);
        self.touched_bytes =
            self.touched_bytes - std::mem::replace(&mut live.touched, touched) + touched;
        self.summary.peak_touched_bytes = self.summary.peak_touched_bytes.max(self.touched_bytes);
        self.push(thread, Action::Touch(slot, touched));
        Ok(())
    }

    /// Ends a frame, which no block may outlive against its declaration.
    pub fn frame(&mut self, thread: ThreadId) -> Result<()> {
        self.thread(thread)?;
        outlived(self.due_by_frame.pop_front().unwrap_or(0), "frames (1 is the current frame)")?;
        self.summary.frames += 1;
        self.push(thread, Action::Frame);
        Ok(())
    }

    /// Marks the start of loading, play or a level.
    pub fn begin_phase(&mut self, thread: ThreadId, phase: Phase) -> Result<()> {
        self.thread(thread)?;
        self.summary.phase_marks += 1;
        self.push(thread, Action::Phase(phase));
        Ok(())
    }

    /// Enters a scope.
    pub fn begin_scope(&mut self, thread: ThreadId) -> Result<()> {
        let scopes = &mut self.thread(thread)?.scopes;
        if scopes.len() == MAX_SCOPE_DEPTH {
            return Err(invalid!("scopes nest over {MAX_SCOPE_DEPTH} deep; end each scope"));
        }
        scopes.push(0);
        self.push(thread, Action::ScopeBegin);
        Ok(())
    }

    /// Leaves the thread's innermost scope, which must have no live block.
    pub fn end_scope(&mut self, thread: ThreadId) -> Result<()> {
        let live = self.thread(thread)?.scopes.pop().ok_or_else(|| {
            invalid!("a scope ends, but none is open on this thread; begin the scope first")
        })?;
        outlived(live, "scope")?;
        self.push(thread, Action::ScopeEnd);
        Ok(())
    }

    /// The events that have not been taken yet.
    pub fn pending(&self) -> &[Event] {
        &self.events
    }

    /// A trace of the events that it has made, none of which may have been taken.
    pub fn into_trace(self, name: &str, origin: Origin) -> Result<Trace, Error> {
        Trace::new(name.to_owned(), Ok((origin, Box::new(self))))
    }

    /// The size of the live block in a slot.
    pub fn size_of(&self, slot: Slot) -> Option<u64> {
        Some(self.live.sizes(slot)?.size)
    }

    #[inline(always)]
    fn push(&mut self, thread: ThreadId, action: Action) {
        self.summary.events += 1;
        self.summary.duration_ms = self.now_ms;
        self.events.push(Event { thread, time_ms: self.now_ms, action });
    }

    #[inline(always)]
    fn thread(&mut self, thread: ThreadId) -> Result<&mut ThreadState> {
        let state = self.threads.get_mut(thread.index()).filter(|state| !state.ended);
        state.ok_or_else(|| impossible("a thread acts while it is not alive"))
    }

    #[inline(always)]
    fn note_call(&mut self, thread: ThreadId) -> Result<()> {
        if !std::mem::replace(&mut self.thread(thread)?.has_called, true) {
            self.summary.threads += 1;
        }
        Ok(())
    }

    fn new_slot(&mut self) -> Result<Slot> {
        self.summary.peak_live_blocks += 1;
        let slot = self.live.new_slot();
        slot.ok_or_else(|| invalid!("over 2^31 blocks are live; check that frees are logged"))
    }

    #[inline(always)]
    fn add_live(&mut self, block: &Block) -> Result<()> {
        let summary = &mut self.summary;
        // A size of 0 is replayed as 1.
        let padded =
            block.size.max(1).checked_add(block.align.map_or(16, |align| align.bytes()) - 1);
        let live = summary.live_bytes.checked_add(block.size);
        let (Some(0..=0x7fff_ffff_ffff_ffff), Some(live)) = (padded, live) else {
            return Err(too_large(block.size));
        };
        self.touched_bytes += block.touched;
        summary.live_bytes = live;
        summary.allocations += 1;
        summary.peak_live_bytes = summary.peak_live_bytes.max(live);
        summary.peak_touched_bytes = summary.peak_touched_bytes.max(self.touched_bytes);
        summary.largest_block_bytes = summary.largest_block_bytes.max(block.size);
        Ok(())
    }

    #[inline(always)]
    fn vacate(&mut self, slot: Slot) -> Result<Sizes> {
        let live = self.live.remove(slot);
        let live = live.ok_or_else(|| impossible("a block is used while it is not live"))?;
        self.summary.live_bytes -= live.size;
        self.touched_bytes -= live.touched;
        Ok(live)
    }

    fn declare(&mut self, thread: ThreadId, lifetime: Lifetime) -> Result<Due> {
        let due = match lifetime {
            Lifetime::Heap => return Ok(Due::Never),
            Lifetime::Scope => {
                let scopes = &mut self.threads[thread.index()].scopes;
                *scopes.last_mut().ok_or_else(|| {
                    invalid!(
                        "a block's lifetime is its scope, but its thread is in none; begin one"
                    )
                })? += 1;
                Due::Scope { thread, depth: (scopes.len() - 1) as u16 }
            }
            Lifetime::Frames(frames) => {
                let ahead = frames.get() - 1;
                if self.due_by_frame.len() <= usize::from(ahead) {
                    self.due_by_frame.resize(usize::from(ahead) + 1, 0);
                }
                self.due_by_frame[usize::from(ahead)] += 1;
                Due::Frame((self.summary.frames as u32).wrapping_add(ahead.into()))
            }
        };
        self.summary.declared += 1;
        Ok(due)
    }

    fn frames_until(&self, last_frame: u32) -> u16 {
        last_frame.wrapping_sub(self.summary.frames as u32) as u16
    }

    /// The declaration that `caller` could give now for a block that is due then.
    fn remaining(&self, caller: ThreadId, due: Due) -> Lifetime {
        let open_scopes = self.threads[caller.index()].scopes.len();
        match due {
            Due::Frame(last) => {
                Lifetime::Frames(NonZeroU16::MIN.saturating_add(self.frames_until(last)))
            }
            Due::Scope { thread, depth }
                if thread == caller && usize::from(depth) + 1 == open_scopes =>
            {
                Lifetime::Scope
            }
            Due::Scope { .. } | Due::Never => Lifetime::Heap,
        }
    }
}

fn outlived(blocks: u32, what: &str) -> Result<()> {
    match blocks {
        0 => Ok(()),
        _ => Err(invalid!(
            "{blocks} live block(s) would outlive their declared {what}; free them first, or \
             allocate them with a longer lifetime"
        )),
    }
}

#[cold]
fn too_large(size: u64) -> Cause {
    invalid!("a block of {size} bytes, once aligned, fits no address space; leave failed calls out")
}

#[cold]
fn impossible(what: &str) -> Cause {
    invalid!("{what}; the file is damaged, so copy or record it again")
}
