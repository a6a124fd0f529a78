//! What `new.c` builds C++'s operators on. They do not call `malloc`, which the program may have
//! replaced without replacing `free_sized`.

use super::{Block, MALLOC, alloc_aligned, free_aligned};

#[unsafe(no_mangle)]
extern "C" fn unheap_operator_new(size: usize) -> Block {
    MALLOC.malloc(size)
}

#[unsafe(no_mangle)]
extern "C" fn unheap_operator_new_aligned(size: usize, align: usize) -> Block {
    alloc_aligned(align, size).ok()
}

/// # Safety
/// The block must be live, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_operator_delete(block: Block) {
    // SAFETY: the block is live.
    block.inspect(|&block| unsafe { MALLOC.free_unsized(block) });
}

/// # Safety
/// The block must be null, or live and from [`unheap_operator_new`] for this size.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_operator_delete_sized(block: Block, size: usize) {
    // SAFETY: the caller promises the same.
    block.inspect(|&block| unsafe { MALLOC.free_sized(block, size) });
}

/// # Safety
/// The block must be null, or live and from [`unheap_operator_new_aligned`] with these arguments.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_operator_delete_aligned(block: Block, size: usize, align: usize) {
    // SAFETY: the caller promises the same.
    unsafe { free_aligned(block, align, size) }
}
