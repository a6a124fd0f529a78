//! A capture from inside the game. `docs/reference/capture.md` specifies its file.

mod chunk;
mod writer;

use std::hint::black_box;
use std::io::{self, Write};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use writer::{Call, Writer};

use crate::os::{self, REPORT};
use crate::report::{ReportFn, is_recording};
use crate::report_kind::{self as kind, TRACK_PAGES};

const STACK_DEPTH: usize = 48;
/// After so many, a waiting thread sleeps, as the holder may have a lower priority.
const YIELDS: usize = 100;
/// A thread's word has its number, a flag, and how deep it is in calls of allocators.
const NUMBER_SHIFT: u32 = 8;
const IS_WRITING: usize = 1 << (NUMBER_SHIFT - 1);
const DEPTH_MASK: usize = IS_WRITING - 1;

/// All threads write under one lock, which is what puts their calls in order.
static WRITER: Mutex<Option<Writer>> = Mutex::new(None);
static THREADS: AtomicUsize = AtomicUsize::new(0);
static HAS_HEARD_HEAP: AtomicBool = AtomicBool::new(false);
static KEEPS_STACKS: AtomicBool = AtomicBool::new(false);

/// Writes the program's allocations and marks, on any system and with no launcher, until it is
/// dropped. Start it first thing in `main`, and wrap the global allocator in
/// [`Recorded`](crate::Recorded).
///
/// ```
/// use std::alloc::System;
/// use std::fs::File;
/// use unheap_record::{Capture, Recorded};
///
/// #[global_allocator]
/// static ALLOCATOR: Recorded<System> = Recorded(System);
///
/// # let path = std::env::temp_dir().join(format!("{}.uhc", std::process::id()));
/// let capture = Capture::start(File::create(&path)?)?;
/// drop(vec![0_u32; 100]);
/// unheap_record::frame();
/// capture.stop()?;
/// # std::fs::remove_file(path)?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "it stops at once unless it is bound to a name"]
pub struct Capture {
    /// Under `unheap record`, the reports go to that.
    is_running: bool,
}

impl Capture {
    /// Fails if the global allocator is not wrapped, or if another capture is running. If a write
    /// fails later, the capture stops and the program goes on.
    pub fn start(out: impl Write + Send + 'static) -> io::Result<Self> {
        Self::begin(Box::new(out), false)
    }

    /// The same, with a call stack for each block, which `unheap symbolise` can name later.
    pub fn start_with_stacks(out: impl Write + Send + 'static) -> io::Result<Self> {
        Self::begin(Box::new(out), true)
    }

    /// The same as dropping it, but says whether every write succeeded.
    pub fn stop(mut self) -> io::Result<()> {
        self.finish()
    }

    fn begin(out: Box<dyn Write + Send>, keeps_stacks: bool) -> io::Result<Self> {
        let mut running = lock();
        if running.is_some() {
            return Err(io::ErrorKind::ResourceBusy.into());
        } else if is_recording() {
            return Ok(Self { is_running: false });
        }
        os::prepare_thread_words()?;
        os::on_fork(stop_in_child)?;
        *running = Some(Writer::new(out, keeps_stacks));
        drop(running);
        KEEPS_STACKS.store(keeps_stacks, Relaxed);
        REPORT.store(report as ReportFn as *mut (), Relaxed);
        let capture = Self { is_running: true };

        // A thread that is writing has its blocks left out, and only says that it heard of one.
        let word = os::thread_word();
        os::set_thread_word(word + IS_WRITING);
        drop(black_box(Box::new(0_u8)));
        os::set_thread_word(word);
        if HAS_HEARD_HEAP.load(Relaxed) {
            return Ok(capture);
        }
        Err(io::Error::other("the global allocator is not wrapped in unheap_record::Recorded"))
    }

    fn finish(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.is_running) || !is_recording() {
            return Ok(());
        }
        REPORT.store(ptr::null_mut(), Relaxed);
        let writer = lock().take();
        writer.map_or(Ok(()), Writer::finish)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            // There may be nowhere to write this either.
            writeln!(io::stderr(), "unheap: the capture stopped early: {error}").ok();
        }
    }
}

#[inline]
fn lock() -> MutexGuard<'static, Option<Writer>> {
    WRITER.try_lock().ok().unwrap_or_else(wait_for_lock)
}

/// A thread that spins takes the lock's cache line from its holder at each call. One that yields lets
/// the holder make many calls in a row.
#[cold]
fn wait_for_lock() -> MutexGuard<'static, Option<Writer>> {
    for _ in 0..YIELDS {
        std::thread::yield_now();
        if let Ok(writer) = WRITER.try_lock() {
            return writer;
        }
    }
    WRITER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The thread that had the lock may not be in the child of a fork.
extern "C" fn stop_in_child() {
    REPORT.store(ptr::null_mut(), Relaxed);
}

/// # Safety
/// The arguments must be what `report_kind` says of this kind.
unsafe extern "C" fn report(what: u32, pointer: *const u8, size: usize, align: usize) {
    let mut word = os::thread_word();
    match what {
        kind::IGNORE_BEGIN => return os::set_thread_word(word + 1),
        kind::IGNORE_END => return os::set_thread_word(word - 1),
        _ if word & IS_WRITING != 0 => return HAS_HEARD_HEAP.store(true, Relaxed),
        // Where one `Recorded` allocator lies within another, the outer one reports.
        _ if word & DEPTH_MASK > 0 && what & TRACK_PAGES != 0 => return,
        _ if word >> NUMBER_SHIFT == 0 => {
            word |= (THREADS.fetch_add(1, Relaxed) + 1) << NUMBER_SHIFT
        }
        _ => {}
    }
    // What the output allocates is no part of the game, and must not wait for the lock.
    os::set_thread_word(word + IS_WRITING);
    let name: &[u8] = match what {
        kind::TAG_PUSH | kind::ALLOCATOR | kind::RESET | kind::LEVEL | kind::THREAD_NAME => {
            // SAFETY: these kinds pass a name's bytes.
            unsafe { std::slice::from_raw_parts(pointer, size) }
        }
        _ => &[],
    };
    let (thread, address, tick) = (word >> NUMBER_SHIFT, pointer.addr(), os::tick());
    let call = Call { what, thread, tick, address, size, align, name };
    if call.has_size() && KEEPS_STACKS.load(Relaxed) {
        put_with_stack(&call);
    } else if let Some(writer) = &mut *lock() {
        writer.put(&call);
    }
    os::set_thread_word(word);
}

#[inline(never)]
fn put_with_stack(call: &Call<'_>) {
    let mut addresses = [0; STACK_DEPTH];
    let stack = os::backtrace(&mut addresses);
    let mut running = lock();
    for &address in stack {
        if running.as_ref().is_some_and(|writer| !writer.knows_module(address)) {
            // A thread that is loading a library may be waiting for the lock.
            drop(running);
            let module = os::find_module(address);
            running = lock();
            running.iter_mut().zip(&module).for_each(|(writer, module)| writer.put_module(module));
        }
    }
    if let Some(writer) = &mut *running {
        writer.put_stack(stack);
        writer.put(call);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_heap_that_would_be_missing_is_an_error() {
        let error =
            super::Capture::start(std::io::sink()).expect_err("this test's heap is not wrapped");
        assert!(error.to_string().contains("not wrapped") && !crate::is_recording());
    }
}
