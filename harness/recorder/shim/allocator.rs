//! Calls of detoured allocators. Where one calls another, only the outermost call makes a block.

use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::entry::DetouredCall;
use crate::hook::{PAGE_ALIGNED, Role, WORDS};
use crate::log::{EventLog, RawBlock};
use crate::protocol::{PAGE, UNKNOWN, flag, kind, mapper, problem};
use crate::thread::{CallOrigin, NestedCalls, ShimThread};
use crate::touch::{self, LEAST_TRACKED};

/// The most that a wrapper is taken to add to a block, for a header and for alignment.
const LARGEST_OVERHEAD: usize = 2 * PAGE;
/// Smaller blocks that an engine leaves out are not worth telling apart.
const LEAST_POOL: usize = 16 << 10;

/// Returns whether [`after`] should follow.
#[inline]
pub(crate) fn before(call: &mut DetouredCall) -> bool {
    let (thread, hook) = (ShimThread::current(), call.hook);
    let old = call.argument(hook.block).filter(|&old| hook.role != Role::Alloc && old != 0);
    // A call that was left by an exception is no deeper than this one.
    thread.allocator_frame.update(|frame| if frame > call.frame() { frame } else { 0 });
    match thread.call_origin() {
        CallOrigin::Shim => false,
        CallOrigin::Allocator | CallOrigin::Ignored if hook.role != Role::Free => true,
        CallOrigin::Allocator | CallOrigin::Ignored => {
            old.inspect(|&old| nested_free(thread, old));
            false
        }
        CallOrigin::Game => {
            let Some(log) = EventLog::open() else { return false };
            if let Some(old) = old {
                let kind = if hook.role == Role::Free { kind::FREE } else { kind::REALLOC_BEGIN };
                let touched = touch::measure(log, old, touch::take_size(old));
                log.record_free(kind, hook.flags & flag::NESTED, old, touched);
            }
            thread.nested.set(NestedCalls { freed: old.unwrap_or(0), ..NestedCalls::default() });
            thread.allocator_frame.set(call.frame());
            call.is_outermost = true;
            true
        }
    }
}

/// # Safety
/// The call's result must be what its hook says.
#[inline]
pub(crate) unsafe fn after(call: &DetouredCall) {
    let (thread, hook) = (ShimThread::current(), call.hook);
    if call.is_outermost {
        thread.allocator_frame.set(0);
    }
    if hook.role == Role::Free {
        return;
    }
    // SAFETY: the result is a new block or null.
    let block = unsafe { new_block(call) };
    if !call.is_outermost {
        return nested_alloc(thread, block.address, block.size);
    }
    let Some(log) = EventLog::open() else { return };
    let is_resized = hook.role == Role::Realloc && call.argument(hook.block) != Some(0);
    let nested = thread.nested.get();
    if nested.was_reported || block.address == 0 && !is_resized {
        return;
    }
    let is_wrapped = nested.size.wrapping_sub(block.size) <= LARGEST_OVERHEAD
        && block.address.wrapping_sub(nested.address) <= nested.size - block.size;
    if hook.is_rust && !is_wrapped {
        note_self_contained(log);
    }
    let is_tracked = hook.flags & flag::TRACKED != 0
        && block.size >= LEAST_TRACKED
        && block.address != 0
        && log.tracks_pages();
    if is_tracked {
        touch::keep_size(block.address, block.size);
    }
    // A resized block may hold more than was asked for before, so none of its pages is dropped.
    let fresh = is_tracked.then_some(if is_resized { block.size } else { 0 }..block.size);
    let block =
        RawBlock { flags: block.flags & if is_wrapped { !flag::SOURCE } else { !0 }, ..block };
    let kind = if is_resized { kind::REALLOC_END } else { kind::ALLOC };
    thread.unrecorded(|| log.record_block(kind, block, fresh));
    if is_wrapped && nested.address != block.address {
        log.record(kind::ALIAS, [nested.address as u64, block.address as u64]);
    }
}

/// # Safety
/// The call's result must be what its hook says.
#[inline]
unsafe fn new_block(call: &DetouredCall) -> RawBlock {
    const JEMALLOC_LOG2_ALIGN: usize = 0x3f;
    const JEMALLOC_ZERO: usize = 0x40;
    let hook = call.hook;
    let address = match call.argument(hook.block).filter(|_| hook.role == Role::Alloc) {
        // SAFETY: like `posix_memalign`, the function has stored the block there.
        Some(out) if call.result as i32 == 0 => unsafe { (out as *const usize).read() },
        Some(_) => 0,
        None => call.result,
    };
    let size = match call.argument(hook.size) {
        Some(words) if hook.count == WORDS => words.wrapping_mul(size_of::<usize>()),
        Some(size) => size.wrapping_mul(call.argument(hook.count).unwrap_or(1)),
        None if address == 0 => 0,
        // SAFETY: like `strdup`, the function has returned a C string.
        None => unsafe { CStr::from_ptr(address as _) }.count_bytes() + 1,
    };
    let options = call.argument(hook.options).unwrap_or(0);
    let align = match (hook.align, options & JEMALLOC_LOG2_ALIGN) {
        (PAGE_ALIGNED, _) => PAGE,
        // A narrower argument leaves junk in the upper half of its register.
        (index, 0) => call.argument(index).map_or(0, |align| align as u32 as usize),
        (_, log2) => 1 << log2,
    };
    let zeroed = if options & JEMALLOC_ZERO != 0 { flag::ZEROED } else { 0 };
    RawBlock { address, size, align, flags: hook.flags & !flag::TRACKED | zeroed }
}

/// Notes a block that an allocator got for itself, or for the call that it is serving.
#[cold]
pub(crate) fn nested_alloc(thread: &ShimThread, address: usize, size: usize) {
    match thread.call_origin() {
        CallOrigin::Allocator => {
            thread.nested.update(|nested| NestedCalls { address, size, ..nested })
        }
        CallOrigin::Ignored if size >= LEAST_POOL && address != 0 => {
            EventLog::open().inspect(|log| log.record_mapping(address, size, mapper::POOL));
        }
        _ => {}
    }
}

/// Records a free that an allocator made. The block is the game's if its allocation was inlined.
#[cold]
pub(crate) fn nested_free(thread: &ShimThread, address: usize) {
    if thread.call_origin() == CallOrigin::Allocator
        && address != thread.nested.get().freed
        && let Some(log) = EventLog::open()
    {
        log.record_free(kind::FREE, flag::NESTED, address, UNKNOWN);
    }
}

/// Counts the last announced allocation as unseen, unless a block has been recorded since.
pub(crate) fn announce() {
    let thread = ShimThread::current();
    if thread.call_origin() == CallOrigin::Game
        && thread.awaits_block.replace(true)
        && let Some(log) = EventLog::open()
    {
        log.ring.unseen_allocations.0.fetch_add(1, Relaxed);
    }
}

fn note_self_contained(log: EventLog) {
    static IS_KNOWN: AtomicBool = AtomicBool::new(false);
    if !IS_KNOWN.load(Relaxed) {
        IS_KNOWN.store(true, Relaxed);
        log.record(kind::PROBLEM, [problem::SELF_CONTAINED_RUST_ALLOCATOR, 0]);
    }
}
