//! The heap as `#[global_allocator]`.

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};

use super::frontend::{Frontend, allocator_by_frontend};
use super::shared::Heap;

/// A [`Heap`] that lives for ever, for use as the global allocator.
///
/// ```
/// use unheap_arenas::{GlobalHeap, Heap};
///
/// static HEAP: Heap = Heap::new();
/// #[global_allocator]
/// static GLOBAL: GlobalHeap = GlobalHeap::new(&HEAP);
///
/// fn main() {
///     let level = vec![0u8; 1 << 20];
///     assert!(HEAP.usage().used >= level.len());
///     HEAP.end_frame();
/// }
/// ```
///
/// With the `std` feature each thread gets a cache, for the first such heap that it uses, and gives
/// it back when it ends. Any other call takes the heap's lock. A child process that is forked from
/// a program with threads must not allocate before it calls `exec`.
///
/// With that feature it also reports its blocks to `unheap record`, however it is inlined or
/// stripped.
#[derive(Clone, Copy, Debug)]
pub struct GlobalHeap(&'static Heap<'static>);

impl GlobalHeap {
    /// Wraps a heap.
    pub const fn new(heap: &'static Heap<'static>) -> Self {
        Self(heap)
    }

    #[inline]
    fn frontend(&self) -> Frontend<'_> {
        #[cfg(feature = "std")]
        // SAFETY: each caller uses the result at once, on this thread.
        let cache = unsafe { local::cache_for(self.0) };
        #[cfg(not(feature = "std"))]
        let cache = None;
        Frontend { heap: self.0, cache }
    }
}

allocator_by_frontend!(GlobalHeap);

/// Defines a call that is inlined if the thread has its cache and is not being recorded.
macro_rules! fast_or_recorded {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        unsafe fn $name(&self, $($argument: $type),*) $(-> $result)? {
            /// # Safety
            /// As for the `GlobalAlloc` method that calls it.
            #[cfg_attr(feature = "std", cold, inline(never))]
            unsafe fn slow_path(heap: &GlobalHeap, $($argument: $type),*) $(-> $result)? {
                let frontend = UnrecordedHeap(heap.frontend());
                #[cfg(feature = "std")]
                let frontend = unheap_record::Recorded(frontend);
                // SAFETY: the arguments of a valid `GlobalAlloc` call are passed on unchanged.
                unsafe { frontend.$name($($argument),*) }
            }
            // SAFETY: the cache is used at once, and the arguments are passed on unchanged.
            unsafe {
                #[cfg(feature = "std")]
                if let Some(cache) = local::unrecorded_cache_for(self.0) {
                    let frontend = Frontend { heap: self.0, cache: Some(cache) };
                    return UnrecordedHeap(frontend).$name($($argument),*);
                }
                slow_path(self, $($argument),*)
            }
        }
    )*};
}

// SAFETY: each call goes to the `GlobalAlloc` below, on the same heap.
unsafe impl GlobalAlloc for GlobalHeap {
    fast_or_recorded! {
        alloc(layout: Layout) -> *mut u8;
        alloc_zeroed(layout: Layout) -> *mut u8;
        dealloc(block: *mut u8, layout: Layout);
        realloc(block: *mut u8, old: Layout, size: usize) -> *mut u8;
    }
}

struct UnrecordedHeap<'a>(Frontend<'a>);

// SAFETY: the heap keeps the contract, and never unwinds.
unsafe impl GlobalAlloc for UnrecordedHeap<'_> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.alloc(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.0.alloc_zeroed(layout).map_or(ptr::null_mut(), NonNull::as_ptr)
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: by the trait's contract, the block is this heap's and has this layout.
        unsafe { self.0.free(NonNull::new_unchecked(block), layout) }
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: by the trait's contract, the block is this heap's and the new layout is valid.
        let block = unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            self.0.resize(NonNull::new_unchecked(block), old, new)
        };
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
    }
}

#[cfg(feature = "std")]
mod local {
    use core::cell::Cell;
    use core::ptr::{self, NonNull};

    use crate::heap::cache::ThreadCache;
    use crate::heap::shared::Heap;

    /// It has no destructor, so reaching it needs no check, even while the thread ends.
    struct ThreadLocalCache {
        owner: Cell<Option<&'static Heap<'static>>>,
        /// The owner, unless the program is being recorded.
        unrecorded_owner: Cell<*const Heap<'static>>,
        was_claimed: Cell<bool>,
        cache: ThreadCache,
    }

    struct FlushAtExit;

    std::thread_local! {
        static LOCAL: ThreadLocalCache = const {
            ThreadLocalCache {
                owner: Cell::new(None),
                unrecorded_owner: Cell::new(ptr::null()),
                was_claimed: Cell::new(false),
                cache: ThreadCache::new(),
            }
        };
        static FLUSH: FlushAtExit = const { FlushAtExit };
    }

    /// # Safety
    /// The result must not outlive the current call into the allocator.
    #[inline]
    pub(super) unsafe fn cache_for<'a>(heap: &'static Heap<'static>) -> Option<&'a ThreadCache> {
        // SAFETY: the thread outlives the call.
        let local = unsafe { LOCAL.try_with(NonNull::from_ref).ok()?.as_ref() };
        let is_owner = local.owner.get().is_some_and(|owner| ptr::eq(owner, heap));
        (is_owner || claim(local, heap)).then_some(&local.cache)
    }

    /// # Safety
    /// The result must not outlive the current call into the allocator.
    #[inline]
    pub(super) unsafe fn unrecorded_cache_for<'a>(
        heap: &'static Heap<'static>,
    ) -> Option<&'a ThreadCache> {
        // SAFETY: the thread outlives the call.
        let local = unsafe { LOCAL.try_with(NonNull::from_ref).ok()?.as_ref() };
        ptr::eq(local.unrecorded_owner.get(), heap).then_some(&local.cache)
    }

    #[cold]
    fn claim(local: &ThreadLocalCache, heap: &'static Heap<'static>) -> bool {
        // Registering a destructor may allocate, and that call goes without the cache.
        let is_claimed = !local.was_claimed.replace(true) && FLUSH.try_with(|_| ()).is_ok();
        if is_claimed {
            local.owner.set(Some(heap));
            if !unheap_record::is_recording() {
                local.unrecorded_owner.set(heap);
            }
        }
        is_claimed
    }

    impl Drop for FlushAtExit {
        fn drop(&mut self) {
            let _ = LOCAL.try_with(|local| {
                local.unrecorded_owner.set(ptr::null());
                local.owner.take().map(|heap| local.cache.flush(heap))
            });
        }
    }
}
