//! What every allocator here does with raw blocks.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use allocator_api2::alloc::AllocError;

/// A block of no bytes.
#[inline]
pub(crate) fn dangling(layout: Layout) -> NonNull<u8> {
    NonNull::new(ptr::without_provenance_mut(layout.align())).unwrap_or(NonNull::dangling())
}

/// A block as `Allocator` returns it.
#[inline]
pub(crate) fn sized(
    block: Option<NonNull<u8>>,
    layout: Layout,
) -> Result<NonNull<[u8]>, AllocError> {
    block.map(|block| NonNull::slice_from_raw_parts(block, layout.size())).ok_or(AllocError)
}

#[inline]
pub(crate) fn is_aligned(block: NonNull<u8>, layout: Layout) -> bool {
    block.addr().get() & (layout.align() - 1) == 0
}

/// Moves a block's content into another, and then frees it.
///
/// # Safety
/// Both blocks must be live, with the layouts given.
#[inline]
pub(crate) unsafe fn relocate(
    (from, old): (NonNull<u8>, Layout),
    (to, new): (NonNull<u8>, Layout),
    free: impl FnOnce(),
) -> NonNull<u8> {
    // SAFETY: live blocks are apart, and each holds the smaller size.
    unsafe { to.copy_from_nonoverlapping(from, old.size().min(new.size())) };
    free();
    to
}

/// Writes `Allocator`'s three ways to resize, for a type with a method
/// `unsafe fn resize(&self, block, old: Layout, new: Layout) -> Option<NonNull<u8>>`.
macro_rules! resize_methods {
    () => {
        $crate::raw::resize_methods!(grow, >=, false);
        $crate::raw::resize_methods!(grow_zeroed, >=, true);
        $crate::raw::resize_methods!(shrink, <=, false);
    };
    ($name:ident, $relation:tt, $zeroed:literal) => {
        #[inline]
        unsafe fn $name(
            &self,
            block: core::ptr::NonNull<u8>,
            old: core::alloc::Layout,
            new: core::alloc::Layout,
        ) -> Result<core::ptr::NonNull<[u8]>, $crate::AllocError> {
            // SAFETY: the block is live and has the old layout, and the sizes suit the method.
            unsafe {
                core::hint::assert_unchecked(new.size() $relation old.size());
                let block = self.resize(block, old, new);
                if let (Some(block), true) = (block, $zeroed) {
                    block.add(old.size()).write_bytes(0, new.size() - old.size());
                }
                $crate::raw::sized(block, new)
            }
        }
    };
}
pub(crate) use resize_methods;
