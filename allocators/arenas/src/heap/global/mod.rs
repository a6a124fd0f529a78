//! The heap as `#[global_allocator]`, or as a program's `malloc`.

#[cfg(all(unix, thread_caches))]
mod fork;
#[cfg(thread_caches)]
mod local;
#[cfg(thread_caches)]
mod slot;
#[cfg(thread_caches)]
mod thread_exit;

use core::alloc::{GlobalAlloc, Layout};
use core::ptr::{self, NonNull};

use super::calls::{allocator_by_frontend, malloc_by_frontend};
use super::frontend::Frontend;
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
/// it back when it ends. Any other call takes a shared lock. On `windows-gnu` and on the rarer Unix
/// systems, the caches need Rust 1.93. The program's first such heap may be used after a `fork`.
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

    #[inline(always)]
    fn with_frontend<R>(&self, call: impl FnOnce(Frontend<'_>) -> R) -> R {
        #[cfg(thread_caches)]
        return local::with_frontend(self.0, call);
        #[cfg(not(thread_caches))]
        call(self.0.frontend())
    }
}

allocator_by_frontend!(GlobalHeap);
malloc_by_frontend!(GlobalHeap);

/// Defines a call that is inlined if the thread has its cache and is not being recorded.
macro_rules! fast_or_recorded {
    ($($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[inline]
        unsafe fn $name(&self, $($argument: $type),*) $(-> $result)? {
            /// # Safety
            /// As for the `GlobalAlloc` method that calls it.
            #[cfg_attr(thread_caches, cold, inline(never))]
            unsafe fn slow_path(heap: &GlobalHeap, $($argument: $type),*) $(-> $result)? {
                #[cfg(thread_caches)]
                local::skip_recorder_from_now();
                heap.with_frontend(|frontend| {
                    let frontend = UnrecordedHeap(frontend);
                    #[cfg(feature = "std")]
                    let frontend = unheap_record::Recorded(frontend);
                    // SAFETY: the arguments of a valid `GlobalAlloc` call are passed on unchanged.
                    unsafe { frontend.$name($($argument),*) }
                })
            }
            // SAFETY: the cache is used at once, and the arguments are passed on unchanged.
            unsafe {
                #[cfg(thread_caches)]
                if let Some(frontend) = local::unrecorded_frontend(self.0) {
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
