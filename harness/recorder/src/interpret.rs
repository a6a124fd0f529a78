//! Turns the shim's records into a trace's events.

use std::time::Duration;

use rustc_hash::FxHashMap;
use unheap_trace::live::{Ledger, Result};
use unheap_trace::{Align, Block, Name, Slot, ThreadId};

use crate::process::Identity;
use crate::protocol::{UNKNOWN, flag, kind, marker, trouble};
use crate::sites::Sites;
use crate::touches::Touches;
use crate::{Frames, Options};

/// The C library frees a few blocks after a thread's last destructor, so its end waits this long.
const LAST_WORDS_MS: u32 = 2;
const MOST_DATA_BYTES: usize = 8192;

/// A record, copied out of the ring.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) thread: u32,
    pub(super) kind: u8,
    /// Its log2 plus 1, or 0.
    pub(super) align: u8,
    pub(super) flags: u8,
    pub(super) stack: u32,
    pub(super) time_ms: u32,
    pub(super) values: [u64; 2],
}

impl Entry {
    /// No address has its top bit set, so that tells an engine's blocks from `malloc`'s.
    fn key(&self) -> u64 {
        self.values[0] | u64::from(self.flags & flag::ENGINE != 0) << 63
    }
}

#[derive(Clone, Copy)]
struct Live {
    slot: Slot,
    is_tracked: bool,
}

struct Thread {
    id: ThreadId,
    data: Vec<u8>,
    tags: Vec<Name>,
    open_scopes: u32,
    /// The block of a realloc under way, with its key and touched bytes.
    resizing: Option<(Live, u64, u64)>,
}

pub(super) struct Interpreter {
    pub(super) touches: Touches,
    pub(super) warnings: Vec<String>,
    pub(super) has_own_malloc: bool,
    sites: Sites,
    blocks: FxHashMap<u64, Live>,
    threads: FxHashMap<u32, Thread>,
    /// The shim's name for the first thread, which never ends.
    first_thread: Option<u32>,
    exiting: Vec<(u32, u32)>,
    now_ms: u32,
    strongest_marker: u64,
    interval: Option<Duration>,
    unknown_frees: u64,
}

impl Interpreter {
    pub(super) fn new(identity: &Identity, options: &Options) -> Self {
        let (strongest_marker, interval) = match options.frames {
            Frames::Presented => (marker::PRESENT, None),
            Frames::Symbol(_) => (marker::SYMBOL, None),
            Frames::Interval(interval) => (u64::MAX, Some(interval)),
        };
        Self {
            touches: Touches::new(identity.pid),
            warnings: Vec::new(),
            has_own_malloc: false,
            sites: Sites::new(identity),
            blocks: FxHashMap::default(),
            threads: FxHashMap::default(),
            first_thread: None,
            exiting: Vec::new(),
            now_ms: 0,
            strongest_marker,
            interval,
            unknown_frees: 0,
        }
    }

    /// Returns `false` if the recording cannot go on.
    #[inline]
    pub(super) fn read(&mut self, entry: Entry, ledger: &mut Ledger) -> bool {
        let result = self.try_read(entry, ledger);
        result
            .map_err(|cause| self.warnings.push(format!("the recording stopped early: {cause}")))
            .is_ok()
    }

    pub(super) fn finish(mut self, ledger: &mut Ledger) -> (Touches, Vec<String>) {
        // It can only fail for a thread that is not alive, which then needs no end.
        let _ = self.end_threads(u32::MAX, ledger);
        if self.unknown_frees > 0 {
            let count = self.unknown_frees;
            self.warnings.push(format!("{count} free(s) of blocks made out of sight were skipped"));
        }
        self.warnings.extend(self.touches.finish());
        (self.touches, self.warnings)
    }

    #[inline]
    fn try_read(&mut self, entry: Entry, ledger: &mut Ledger) -> Result<()> {
        if entry.time_ms > self.now_ms {
            self.pass_time(entry.time_ms, ledger)?;
        }
        let thread = match self.threads.get_mut(&entry.thread) {
            Some(thread) => thread,
            None => return self.read_from_new_thread(entry, ledger),
        };
        let (id, [first, second]) = (thread.id, entry.values);
        match entry.kind {
            kind::ALLOC => {
                let tag = thread.tags.last().copied();
                self.alloc(id, &entry, tag, ledger)?;
            }
            kind::FREE => match self.blocks.remove(&entry.key()) {
                Some(live) => self.free(id, live, second, ledger)?,
                None => self.unknown_frees += 1,
            },
            kind::REALLOC_BEGIN => {
                thread.resizing =
                    self.blocks.remove(&entry.key()).map(|live| (live, entry.key(), second));
            }
            kind::REALLOC_END => match (thread.resizing.take(), thread.tags.last().copied()) {
                (None, _) if first == 0 => {}
                (None, tag) => self.alloc(id, &entry, tag, ledger)?,
                (Some((live, _, touched)), _) if entry.values == [0, 0] => {
                    self.free(id, live, touched, ledger)?
                }
                (Some((live, key, _)), _) if first == 0 => drop(self.blocks.insert(key, live)),
                (Some((live, _, touched)), _) => {
                    self.settle(live, touched);
                    ledger.realloc(
                        id,
                        live.slot,
                        second,
                        second,
                        self.sites.of_stack(entry.stack),
                    )?;
                    self.place(id, live.slot, &entry, ledger)?;
                }
            },
            kind::FRAME if first >= self.strongest_marker => {
                self.strongest_marker = first;
                ledger.frame(id)?;
            }
            kind::SCOPE_BEGIN => {
                thread.open_scopes += 1;
                ledger.begin_scope(id)?;
            }
            kind::SCOPE_END if thread.open_scopes > 0 => {
                thread.open_scopes -= 1;
                ledger.end_scope(id)?;
            }
            kind::DATA if thread.data.len() < MOST_DATA_BYTES => {
                thread.data.extend(entry.values.iter().flat_map(|value| value.to_le_bytes()));
            }
            kind::TAG_PUSH => thread.tags.push(ledger.symbols.intern(&take_text(&mut thread.data))),
            kind::TAG_POP => drop(thread.tags.pop()),
            kind::MODULE => {
                self.sites.add_module(&take_text(&mut thread.data), first..second, ledger)
            }
            kind::MODULE_UNLOADED => self.sites.forget_modules(),
            kind::STACK => {
                self.sites.add_stack(entry.stack, &std::mem::take(&mut thread.data), ledger)
            }
            kind::THREAD_EXIT if Some(entry.thread) != self.first_thread => {
                self.exiting.push((entry.thread, self.now_ms));
            }
            kind::PROCESS_EXIT => self.touches.survey_at_exit(),
            kind::TROUBLE => self.note_trouble(first),
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn read_from_new_thread(&mut self, entry: Entry, ledger: &mut Ledger) -> Result<()> {
        let first_thread = *self.first_thread.get_or_insert(entry.thread);
        if entry.flags & flag::EXITING != 0 && entry.thread != first_thread {
            return self.try_read(Entry { thread: first_thread, ..entry }, ledger);
        }
        // As in the game, the new thread may take over what an ended one leaves.
        self.end_threads(u32::MAX, ledger)?;
        let (data, tags) = Default::default();
        let thread =
            Thread { id: ledger.start_thread()?, data, tags, open_scopes: 0, resizing: None };
        self.threads.insert(entry.thread, thread);
        self.try_read(entry, ledger)
    }

    #[cold]
    fn pass_time(&mut self, now_ms: u32, ledger: &mut Ledger) -> Result<()> {
        self.now_ms = now_ms;
        let marker = self.first_thread.and_then(|name| self.threads.get(&name));
        if let Some((interval, thread)) = self.interval.zip(marker) {
            loop {
                let due_ms =
                    interval.as_nanos() * u128::from(ledger.summary.frames + 1) / 1_000_000;
                if due_ms > now_ms.into() {
                    break;
                }
                ledger.set_time(due_ms as u64);
                ledger.frame(thread.id)?;
            }
        }
        self.end_threads(now_ms.saturating_sub(LAST_WORDS_MS), ledger)?;
        ledger.set_time(now_ms.into());
        Ok(())
    }

    /// Ends the threads that began to exit before a time.
    fn end_threads(&mut self, before_ms: u32, ledger: &mut Ledger) -> Result<()> {
        for (name, _) in self.exiting.extract_if(.., |&mut (_, since_ms)| since_ms < before_ms) {
            if let Some(thread) = self.threads.remove(&name) {
                ledger.end_thread(thread.id)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn alloc(
        &mut self,
        thread: ThreadId,
        entry: &Entry,
        tag: Option<Name>,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let mut block = Block::default();
        (block.size, block.touched, block.tag) = (entry.values[1], entry.values[1], tag);
        block.align = entry.align.checked_sub(1).and_then(|log2| Align::new(1 << (log2 % 64)));
        block.zeroed = entry.flags & flag::ZEROED != 0;
        block.site = self.sites.of_stack(entry.stack);
        let slot = ledger.alloc(thread, block)?;
        self.place(thread, slot, entry, ledger)
    }

    /// Notes where the latest allocation's block lies. One that was there has been freed unseen.
    #[inline]
    fn place(
        &mut self,
        thread: ThreadId,
        slot: Slot,
        entry: &Entry,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let is_tracked = entry.flags & flag::TRACKED != 0;
        if is_tracked {
            self.touches.track(slot, entry.values, ledger.summary.allocations - 1);
        }
        let stale = self.blocks.insert(entry.key(), Live { slot, is_tracked });
        stale.map_or(Ok(()), |stale| self.free(thread, stale, UNKNOWN, ledger))
    }

    #[inline]
    fn free(
        &mut self,
        thread: ThreadId,
        live: Live,
        touched: u64,
        ledger: &mut Ledger,
    ) -> Result<()> {
        self.settle(live, touched);
        ledger.free(thread, live.slot)
    }

    #[inline]
    fn settle(&mut self, live: Live, touched: u64) {
        if live.is_tracked {
            self.touches.settle(live.slot, touched);
        }
    }

    fn note_trouble(&mut self, which: u64) {
        self.has_own_malloc |= which == trouble::OWN_MALLOC;
        let warning = match which {
            trouble::OWN_MALLOC => {
                "the program has its own malloc, whose calls are not in the trace"
            }
            trouble::OWN_OPERATOR_NEW => {
                "the program's allocator serves C++ new itself, so those blocks are not in the \
                 trace; record it with the system's malloc"
            }
            trouble::FORKED => {
                "the process was forked, and its trace lacks the blocks that it inherited; run a \
                 server in the foreground"
            }
            trouble::NO_DETOUR => "the frame function could not be patched, so it marks no frames",
            _ => return,
        };
        self.warnings.push(warning.to_owned());
    }
}

fn take_text(data: &mut Vec<u8>) -> String {
    let text = String::from_utf8_lossy(data).trim_end_matches('\0').to_owned();
    data.clear();
    text
}
