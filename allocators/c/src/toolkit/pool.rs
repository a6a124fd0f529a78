//! `unheap_pool`.

use core::mem::MaybeUninit;

use unheap_arenas::SizeClassPool;

use super::blocks::export_blocks;
use super::header::assert_fits;
use super::parent::Parent;
use super::{Usage, borrow_buffer};

type Pool = SizeClassPool<'static, Parent>;

assert_fits!(Pool, "UNHEAP_POOL_WORDS_");
export_blocks!("unheap_pool", Pool);

/// # Safety
/// The buffer and the parent must outlive the pool.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_pool_init(
    pool: &mut MaybeUninit<Pool>,
    buffer: *mut u8,
    size: usize,
    parent: Parent,
) {
    // SAFETY: the buffer is the pool's alone, and outlives it.
    pool.write(SizeClassPool::new(unsafe { borrow_buffer(buffer, size) }).spill_to(parent));
}

/// # Safety
/// The pool must be live. Neither it nor its blocks may be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_pool_destroy(pool: *mut Pool) {
    // SAFETY: it is live, and this is its last use.
    unsafe { pool.drop_in_place() }
}

#[unsafe(no_mangle)]
extern "C" fn unheap_pool_usage(pool: &Pool) -> Usage {
    pool.usage().into()
}
