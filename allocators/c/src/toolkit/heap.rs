//! `unheap_heap`. C has only a pointer to one, so its size is no part of the interface.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use unheap_arenas::{Allocator, HeapUsage};

use super::blocks::export_blocks;
use super::{borrow_buffer, system};

#[repr(C)]
struct Heap {
    /// First, so that a pointer to the whole is one to this.
    heap: unheap_arenas::Heap<'static>,
    /// Whether this struct is from `malloc`, and not at the start of the heap's region.
    is_boxed: bool,
}

export_blocks!("unheap_heap", unheap_arenas::Heap<'static>);

/// `unheap_heap_stats`.
#[repr(C)]
struct Stats {
    used: usize,
    peak: usize,
    free: usize,
    largest_hole: usize,
    retained: usize,
}

/// # Safety
/// The region must outlive the heap.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_heap_create_in_(region: *mut u8, size: usize) -> *mut Heap {
    // SAFETY: the region is the heap's alone, and outlives it.
    let region = unsafe { borrow_buffer(region, size) };
    let padding = region.as_ptr().addr().wrapping_neg() % align_of::<Heap>();
    let Some((front, rest)) = region.split_at_mut_checked(padding + size_of::<Heap>()) else {
        return ptr::null_mut();
    };
    let place = front[padding..].as_mut_ptr().cast::<Heap>();
    let heap = unheap_arenas::Heap::fixed(rest);
    if heap.usage().free == 0 {
        return ptr::null_mut();
    }
    // SAFETY: the place has a heap's size and alignment, and lies outside the rest.
    unsafe { place.write(Heap { heap, is_boxed: false }) };
    place
}

#[cfg(all(feature = "std", any(target_os = "linux", target_os = "macos", windows)))]
#[unsafe(no_mangle)]
extern "C" fn unheap_heap_create_() -> *mut Heap {
    let Ok(place) = system::parent().allocate(Layout::new::<Heap>()) else {
        return ptr::null_mut();
    };
    // SAFETY: the place is new, and has a heap's layout.
    unsafe { place.cast().write(Heap { heap: unheap_arenas::Heap::new(), is_boxed: true }) };
    place.as_ptr().cast()
}

/// # Safety
/// The heap must be null or live. Neither it nor its blocks may be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_heap_destroy(heap: Option<NonNull<Heap>>) {
    let Some(heap) = heap else { return };
    // SAFETY: this is the heap's last use, and a boxed one came from this parent with this layout.
    unsafe {
        let is_boxed = heap.as_ref().is_boxed;
        heap.drop_in_place();
        if is_boxed {
            system::parent().deallocate(heap.cast(), Layout::new::<Heap>());
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn unheap_heap_end_frame(heap: &Heap) {
    heap.heap.end_frame();
}

#[unsafe(no_mangle)]
extern "C" fn unheap_heap_purge(heap: &Heap) {
    heap.heap.purge();
}

#[unsafe(no_mangle)]
extern "C" fn unheap_heap_usage(heap: &Heap) -> Stats {
    let HeapUsage { used, peak, free, largest_hole, retained, .. } = heap.heap.usage();
    Stats { used, peak, free, largest_hole, retained }
}
