//! Turns reports into a capture's records.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Instant;

use super::STACK_DEPTH;
use super::chunk::Chunks;
use crate::os::{self, Module};
use crate::report_kind::{self as kind, TRACK_PAGES};

/// The kinds of record that are no report.
const START: u8 = 32;
const THREAD: u8 = 33;
const TIME: u8 = 34;
const STACK: u8 = 35;
const MODULE: u8 = 36;
const END: u8 = 37;
const HOOKED: u8 = 0x80;

const NAME_BYTES: usize = 256;
const MODULES: usize = 64;
/// A crash loses the calls of at most so long.
const FLUSH_MS: u64 = 10;

pub(super) struct Call<'a> {
    pub(super) what: u32,
    pub(super) thread: usize,
    pub(super) tick: u64,
    pub(super) address: usize,
    pub(super) size: usize,
    pub(super) align: usize,
    pub(super) name: &'a [u8],
}

impl Call<'_> {
    #[inline]
    pub(super) fn has_size(&self) -> bool {
        matches!(self.what & !TRACK_PAGES, kind::ALLOC | kind::ALLOC_ZEROED | kind::REALLOC_END)
    }
}

/// As the latest records gave them.
struct Latest {
    thread: usize,
    now_ms: u64,
    address: usize,
    stack: [usize; STACK_DEPTH],
}

pub(super) struct Writer {
    chunks: Chunks,
    latest: Latest,
    start: Instant,
    tick: u64,
    flushed_ms: u64,
    /// Forgotten with each chunk, so that a library that is loaded in another's place is noticed.
    modules: Vec<Range<usize>>,
}

impl Writer {
    pub(super) fn new(out: Box<dyn Write + Send>, keeps_stacks: bool) -> Self {
        let mut chunks = Chunks::new(out);
        chunks.byte(START);
        chunks.byte(1 | u8::from(keeps_stacks) << 1);
        chunks.text(os::name().as_bytes(), NAME_BYTES);
        let program = std::env::current_exe().unwrap_or_default();
        chunks.text(program.as_os_str().as_encoded_bytes(), os::PATH_BYTES);
        chunks.flush();
        let latest = Latest { thread: 0, now_ms: 0, address: 0, stack: [0; _] };
        let (start, modules) = (Instant::now(), Vec::with_capacity(MODULES));
        Self { chunks, latest, start, tick: 0, flushed_ms: 0, modules }
    }

    #[inline]
    pub(super) fn put(&mut self, call: &Call<'_>) {
        let &Call { what, thread, tick, address, size, align, name } = call;
        // A coarse clock is several times as quick, and says when the exact one is worth reading.
        if tick != self.tick || what == kind::FRAME {
            self.tick = tick;
            self.put_time();
        }
        let Self { chunks, latest, .. } = self;
        if std::mem::replace(&mut latest.thread, thread) != thread {
            chunks.byte(THREAD);
            chunks.number(thread as u64);
        }
        let (is_hooked, plain) = (what & TRACK_PAGES != 0, what & !TRACK_PAGES);
        chunks.byte(plain as u8 | if is_hooked { HOOKED } else { 0 });
        match plain {
            kind::ALLOC..=kind::REALLOC_END => chunks.address(address, &mut latest.address),
            kind::TAG_PUSH | kind::ALLOCATOR | kind::RESET | kind::LEVEL | kind::THREAD_NAME => {
                chunks.text(name, NAME_BYTES);
            }
            _ => {}
        }
        if call.has_size() {
            chunks.number(size as u64);
        }
        if matches!(plain, kind::ALLOC | kind::ALLOC_ZEROED | kind::ALLOCATOR) {
            chunks.number(align as u64);
        }
        if chunks.is_full() || what == kind::FRAME {
            self.flush();
        }
    }

    pub(super) fn knows_module(&self, address: usize) -> bool {
        self.modules.iter().any(|module| module.contains(&address))
    }

    pub(super) fn put_module(&mut self, module: &Module) {
        let Module { addresses, bias, path, id } = module;
        self.chunks.byte(MODULE);
        [addresses.start, addresses.len(), *bias]
            .iter()
            .for_each(|&it| self.chunks.number(it as u64));
        self.chunks.text(path.as_slice(), os::PATH_BYTES);
        self.chunks.text(id.as_slice(), NAME_BYTES);
        if self.chunks.is_full() || self.modules.len() == MODULES {
            self.flush();
        }
        self.modules.push(addresses.clone());
    }

    pub(super) fn put_stack(&mut self, stack: &[usize]) {
        self.chunks.byte(STACK);
        self.chunks.number(stack.len() as u64);
        for (&address, previous) in stack.iter().zip(&mut self.latest.stack) {
            self.chunks.address(address, previous);
        }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.chunks.byte(END);
        self.chunks.flush();
        self.chunks.outcome
    }

    #[cold]
    fn put_time(&mut self) {
        self.latest.now_ms = self.start.elapsed().as_millis() as u64;
        if self.latest.now_ms - self.flushed_ms >= FLUSH_MS {
            self.flush();
        }
        self.chunks.byte(TIME);
        self.chunks.number(self.latest.now_ms);
    }

    fn flush(&mut self) {
        self.chunks.flush();
        self.flushed_ms = self.latest.now_ms;
        self.modules.clear();
    }
}
