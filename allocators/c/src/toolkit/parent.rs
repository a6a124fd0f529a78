//! `unheap_parent`: any allocator, as C passes one.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use unheap_arenas::{AllocError, Allocator};

type Alloc = unsafe extern "C" fn(context: *const (), size: usize, align: usize) -> *mut u8;
type Free = unsafe extern "C" fn(context: *const (), block: *mut u8, size: usize, align: usize);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Parent {
    /// With none, it refuses.
    alloc: Option<Alloc>,
    /// With none, its blocks need no freeing.
    free: Option<Free>,
    context: *const (),
}

impl Parent {
    /// # Safety
    /// With this context, the functions must keep [`Allocator`]'s contract for as long as the
    /// result is used. They are never given a size of 0.
    pub(super) const unsafe fn new(alloc: Alloc, free: Free, context: *const ()) -> Self {
        Self { alloc: Some(alloc), free: Some(free), context }
    }
}

// SAFETY: whoever made it has promised the contract, in `new` or by the header's words.
unsafe impl Allocator for Parent {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let block = match self.alloc {
            _ if layout.size() == 0 => ptr::without_provenance_mut(layout.align()),
            // SAFETY: the context is the function's own.
            Some(alloc) => unsafe { alloc(self.context, layout.size(), layout.align()) },
            None => ptr::null_mut(),
        };
        Ok(NonNull::slice_from_raw_parts(NonNull::new(block).ok_or(AllocError)?, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        if let Some(free) = self.free.filter(|_| layout.size() > 0) {
            // SAFETY: `alloc` gave this block, for this layout and context.
            unsafe { free(self.context, block.as_ptr(), layout.size(), layout.align()) };
        }
    }
}
