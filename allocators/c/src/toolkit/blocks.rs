//! Allocating, resizing and freeing, which are the same for every tool.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use unheap_arenas::{AllocError, Allocator};

fn or_null(block: Result<NonNull<[u8]>, AllocError>) -> *mut u8 {
    block.map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}

#[inline]
pub(super) fn alloc(tool: impl Allocator, size: usize, align: usize) -> *mut u8 {
    let Ok(layout) = Layout::from_size_align(size, align) else { return ptr::null_mut() };
    or_null(tool.allocate(layout))
}

/// # Safety
/// The block must be null, or live and the tool's, with the old size and this alignment.
#[inline]
pub(super) unsafe fn realloc(
    tool: impl Allocator,
    block: *mut u8,
    [old_size, new_size]: [usize; 2],
    align: usize,
) -> *mut u8 {
    let Some(block) = NonNull::new(block) else { return alloc(tool, new_size, align) };
    let [Ok(old), Ok(new)] = [old_size, new_size].map(|size| Layout::from_size_align(size, align))
    else {
        return ptr::null_mut();
    };
    // SAFETY: the block is live with the old layout, and the sizes suit each method.
    or_null(unsafe {
        if new_size >= old_size { tool.grow(block, old, new) } else { tool.shrink(block, old, new) }
    })
}

/// # Safety
/// The block must be null, or live and the tool's, with this size and alignment.
#[inline]
pub(super) unsafe fn free(tool: impl Allocator, block: *mut u8, size: usize, align: usize) {
    if let (Some(block), Ok(layout)) = (NonNull::new(block), Layout::from_size_align(size, align)) {
        // SAFETY: the block is live and the tool's, with this layout.
        unsafe { tool.deallocate(block, layout) };
    }
}

/// Exports the four functions that every tool has, for a type whose references are allocators.
macro_rules! export_blocks {
    ($prefix:literal, $tool:ty) => {
        const _: () = {
            use $crate::toolkit::blocks;
            use $crate::toolkit::parent::Parent;

            /// # Safety
            /// The tool must be live.
            #[unsafe(export_name = concat!($prefix, "_alloc_"))]
            unsafe extern "C" fn alloc(tool: *const (), size: usize, align: usize) -> *mut u8 {
                // SAFETY: the tool is live.
                blocks::alloc(unsafe { &*tool.cast::<$tool>() }, size, align)
            }

            /// # Safety
            /// As for [`blocks::realloc`].
            #[unsafe(export_name = concat!($prefix, "_realloc_"))]
            unsafe extern "C" fn realloc(
                tool: &$tool,
                block: *mut u8,
                old_size: usize,
                new_size: usize,
                align: usize,
            ) -> *mut u8 {
                // SAFETY: the block is null, or live and the tool's.
                unsafe { blocks::realloc(tool, block, [old_size, new_size], align) }
            }

            /// # Safety
            /// The tool must be live, and the block as for [`blocks::free`].
            #[unsafe(export_name = concat!($prefix, "_free"))]
            unsafe extern "C" fn free(tool: *const (), block: *mut u8, size: usize, align: usize) {
                // SAFETY: the tool is live, and the block is null, or live and the tool's.
                unsafe { blocks::free(&*tool.cast::<$tool>(), block, size, align) }
            }

            /// # Safety
            /// The tool must outlive every use of the result.
            #[unsafe(export_name = concat!($prefix, "_as_parent"))]
            unsafe extern "C" fn as_parent(tool: *const ()) -> Parent {
                // SAFETY: the two functions keep an allocator's contract, and take this tool.
                unsafe { Parent::new(alloc, free, tool) }
            }
        };
    };
}
pub(super) use export_blocks;
