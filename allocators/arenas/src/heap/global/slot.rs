//! What each thread knows of the global heap.

use core::cell::Cell;

use crate::heap::cache::ThreadCache;
use crate::heap::shared::Heap;

/// It starts as zeros and has no destructor, so reaching it needs no check and allocates nothing.
pub(super) struct Slot {
    /// The heap that `cache` serves. Calls on it take the fast path.
    pub(super) heap: Cell<Option<&'static Heap<'static>>>,
    /// The same, once it is known that the program is not being recorded.
    pub(super) unrecorded_heap: Cell<Option<&'static Heap<'static>>>,
    pub(super) cache: Cell<*const ThreadCache>,
    /// Its calls before it had a cache.
    pub(super) early_calls: Cell<u32>,
    /// Whether it holds the heap's locks for a `fork`.
    #[cfg(unix)]
    pub(super) is_forking: Cell<bool>,
}

/// Returns `None` late in a thread's end, on some systems.
///
/// # Safety
/// The result must not outlive the current call into the allocator.
#[cfg(not(initial_exec_tls))]
#[inline(always)]
pub(super) unsafe fn current<'a>() -> Option<&'a Slot> {
    std::thread_local! {
        // SAFETY: zeros are valid in each field.
        static SLOT: Slot = const { unsafe { core::mem::zeroed() } };
    }
    // SAFETY: the thread outlives the call.
    Some(unsafe { SLOT.try_with(core::ptr::NonNull::from_ref).ok()?.as_ref() })
}

// In a shared library, `thread_local!` calls `__tls_get_addr`, which is slow and may call `malloc`.
// Stable Rust has no other way to choose the initial-exec model.
#[cfg(initial_exec_tls)]
core::arch::global_asm!(
    ".pushsection .tbss.unheap_heap_slot,\"awT\",@nobits",
    ".globl unheap_heap_slot",
    ".hidden unheap_heap_slot",
    ".type unheap_heap_slot,@object",
    ".balign 32",
    "unheap_heap_slot: .zero {size}",
    ".size unheap_heap_slot,{size}",
    ".popsection",
    size = const size_of::<Slot>(),
);

/// # Safety
/// The result must not outlive the current call into the allocator.
#[cfg(initial_exec_tls)]
#[inline(always)]
pub(super) unsafe fn current<'a>() -> Option<&'a Slot> {
    let slot: *const Slot;
    // SAFETY: this is the ABI's sequence for a thread's copy of the variable above, whose zeros are
    // valid in each field. The thread outlives the call.
    unsafe {
        core::arch::asm!(
            "mov {slot}, qword ptr fs:[0]",
            "add {slot}, qword ptr [rip + unheap_heap_slot@GOTTPOFF]",
            slot = out(reg) slot,
            options(pure, readonly, nostack),
        );
        Some(&*slot)
    }
}
