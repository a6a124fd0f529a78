//! Gives each thread its cache, and takes it back when the thread ends.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use super::slot::{self, Slot};
use super::thread_exit;
use crate::heap::cache::ThreadCache;
use crate::heap::frontend::Frontend;
use crate::heap::shared::Heap;

/// The C library makes a few calls after a thread's last destructor. If those were the thread's
/// first, a cache made for them would never be given back.
const CALLS_WITHOUT_CACHE: u32 = 16;

#[inline(always)]
pub(super) fn with_frontend<R>(
    heap: &'static Heap<'static>,
    call: impl FnOnce(Frontend<'_>) -> R,
) -> R {
    // SAFETY: the slot and the cache are used only during this call.
    match unsafe { slot::current().and_then(|slot| cached(slot, slot.heap.get(), heap)) } {
        Some(frontend) => call(frontend),
        None => without_cache(call, heap),
    }
}

/// # Safety
/// The result must not outlive the current call into the allocator.
#[inline(always)]
pub(super) unsafe fn unrecorded_frontend<'a>(heap: &'static Heap<'static>) -> Option<Frontend<'a>> {
    // SAFETY: the caller keeps neither for longer.
    unsafe { slot::current().and_then(|slot| cached(slot, slot.unrecorded_heap.get(), heap)) }
}

/// Opens the fast path of `GlobalAlloc`, if the thread has a cache and nothing records it.
pub(super) fn skip_recorder_from_now() {
    // SAFETY: the slot is used only here.
    if let Some(slot) = unsafe { slot::current() }.filter(|_| !unheap_record::is_recording()) {
        slot.unrecorded_heap.set(slot.heap.get());
    }
}

/// # Safety
/// `served` must be one of the slot's two heaps, and the result must not outlive the current call
/// into the allocator.
#[inline(always)]
unsafe fn cached<'a>(
    slot: &Slot,
    served: Option<&Heap<'_>>,
    heap: &'a Heap<'a>,
) -> Option<Frontend<'a>> {
    let is_served =
        ptr::eq(served.map_or(ptr::null(), ptr::from_ref).cast::<()>(), ptr::from_ref(heap).cast());
    // SAFETY: while the slot names a heap, its cache is live and this thread's.
    is_served.then(|| Frontend { heap, cache: Some(unsafe { &*slot.cache.get() }) })
}

#[cold]
#[inline(never)]
fn without_cache<R>(call: impl FnOnce(Frontend<'_>) -> R, heap: &'static Heap<'static>) -> R {
    #[cfg(unix)]
    super::fork::protect(heap);
    // SAFETY: the slot is used only during this call.
    let Some(slot) = (unsafe { slot::current() }) else { return call(heap.frontend()) };
    #[cfg(unix)]
    if slot.is_forking.get() {
        return super::fork::thawed(|| call(heap.frontend()));
    }
    // Only one call sees each count, so neither a call from within these nor one after the thread's
    // end makes a second cache.
    match slot.early_calls.replace(slot.early_calls.get().saturating_add(1)) {
        0 if !thread_exit::call_at_exit(release) => slot.early_calls.set(u32::MAX),
        CALLS_WITHOUT_CACHE => claim(slot, heap),
        _ => {}
    }
    call(heap.frontend())
}

fn claim(slot: &Slot, heap: &'static Heap<'static>) {
    let layout = Layout::new::<ThreadCache>();
    match heap.frontend().with_shard(|shard| shard.alloc_internal(layout)) {
        Some(memory) => {
            // SAFETY: the block is new, and has the cache's layout.
            unsafe { memory.cast().write(ThreadCache::new()) };
            slot.cache.set(memory.cast().as_ptr());
            slot.heap.set(Some(heap));
        }
        // There may be memory later.
        None => slot.early_calls.set(0),
    }
}

fn release() {
    // SAFETY: the slot is used only here.
    let Some(slot) = (unsafe { slot::current() }) else { return };
    slot.early_calls.set(u32::MAX);
    slot.unrecorded_heap.set(None);
    if let Some((heap, cache)) = slot.heap.take().zip(NonNull::new(slot.cache.get().cast_mut())) {
        // SAFETY: `claim` made the cache so, and no call can reach it now.
        unsafe {
            cache.as_ref().release(heap.open());
            heap.frontend().with_shard(|shard| shard.free_internal(cache.cast()));
        }
    }
}
