//! Holds all of the heap's locks across a `fork`, so that the child finds no change half made. The
//! child loses what other threads had in their caches.

use core::cell::UnsafeCell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use super::slot;
use crate::heap::open::Frozen;
use crate::heap::shared::Heap;

static HEAP: AtomicPtr<Heap<'static>> = AtomicPtr::new(ptr::null_mut());
static FORK: ForkCell = ForkCell(UnsafeCell::new(None));

struct Fork {
    /// The heap that the thread's cache serves, which it must not reach meanwhile.
    cached_heap: Option<&'static Heap<'static>>,
    _locks: Frozen<'static>,
}

struct ForkCell(UnsafeCell<Option<Fork>>);

// SAFETY: only the thread that holds all of the heap's locks uses it.
unsafe impl Sync for ForkCell {}

/// Does nothing for any heap but the first.
#[inline]
pub(super) fn protect(heap: &'static Heap<'static>) {
    let (none, heap) = (ptr::null_mut(), ptr::from_ref(heap).cast_mut());
    if HEAP.load(Ordering::Relaxed).is_null()
        && HEAP.compare_exchange(none, heap, Ordering::Release, Ordering::Relaxed).is_ok()
    {
        // SAFETY: the handlers may run in any thread, and come in pairs.
        unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
    }
}

/// Lets another library's fork handler allocate, while the locks are held for that fork.
pub(super) fn thawed<R>(call: impl FnOnce() -> R) -> R {
    after();
    let result = call();
    before();
    result
}

extern "C" fn before() {
    // SAFETY: the pointer is to a heap that lives for ever, and the slot is used only here.
    let (Some(heap), Some(slot)) =
        (unsafe { (HEAP.load(Ordering::Acquire).as_ref(), slot::current()) })
    else {
        return;
    };
    let _locks = heap.open().freeze();
    slot.is_forking.set(true);
    slot.unrecorded_heap.set(None);
    // SAFETY: this thread holds the locks.
    unsafe { *FORK.0.get() = Some(Fork { cached_heap: slot.heap.take(), _locks }) };
}

extern "C" fn after() {
    // SAFETY: the slot is used only here, and a thread that is forking holds the locks.
    unsafe {
        if let Some(slot) = slot::current().filter(|slot| slot.is_forking.take()) {
            slot.heap.set((*FORK.0.get()).take().and_then(|fork| fork.cached_heap));
        }
    }
}
