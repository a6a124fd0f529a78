//! The program's `malloc`, as a parent. It needs nothing else of the C library, so any platform has it.

use core::ptr;

use super::parent::Parent;

unsafe extern "C" {
    safe fn malloc(size: usize) -> *mut u8;
    fn free(block: *mut u8);
}

/// What every `malloc` aligns a block to, if the block is at least this long.
const NATURAL_ALIGN: usize = 2 * size_of::<usize>();

#[unsafe(export_name = "unheap_system")]
pub(super) extern "C" fn parent() -> Parent {
    // SAFETY: the two functions keep the contract wherever `malloc` does, and need no context.
    unsafe { Parent::new(alloc_aligned, free_aligned, ptr::null()) }
}

/// A block with a stricter alignment lies inside a longer one, just after a pointer to it.
extern "C" fn alloc_aligned(_: *const (), size: usize, align: usize) -> *mut u8 {
    if align <= NATURAL_ALIGN {
        return malloc(size.max(align));
    }
    let outer = size.checked_add(align).map_or(ptr::null_mut(), |size| malloc(size));
    if outer.is_null() {
        return outer;
    }
    // SAFETY: the block begins from a pointer's length to a whole alignment into the longer one.
    unsafe {
        let block = outer.add(align - outer.addr() % align);
        block.cast::<*mut u8>().sub(1).write(outer);
        block
    }
}

/// # Safety
/// The block must be live, and from `alloc_aligned` with this alignment.
unsafe extern "C" fn free_aligned(_: *const (), block: *mut u8, _: usize, align: usize) {
    // SAFETY: either the block is `malloc`'s, or the word before it points to one that is.
    unsafe {
        free(if align <= NATURAL_ALIGN { block } else { block.cast::<*mut u8>().sub(1).read() })
    }
}
