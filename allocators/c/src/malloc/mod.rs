//! C's `malloc` family over the heap, with glibc's behaviour wherever the standards leave a choice.

mod extras;
mod operators;

use core::alloc::Layout;
use core::ffi::{CStr, c_char, c_int};
use core::ptr::NonNull;

use unheap_arenas::{Allocator, GlobalHeap, Heap};

/// As a C pointer, which may be null.
type Block = Option<NonNull<u8>>;

static HEAP: Heap = Heap::new();
const MALLOC: GlobalHeap = GlobalHeap::new(&HEAP);

// The first call registers the heap's fork handlers. They must come before any other library's, so
// that the heap's locks are the last to be taken.
#[used]
// SAFETY: glibc calls each entry of this section with `main`'s arguments.
#[unsafe(link_section = ".init_array.00100")]
static BEFORE_MAIN: unsafe extern "C" fn(c_int, Strings, Strings) = start;

type Strings = *const *const c_char;

/// # Safety
/// With glibc, `environment` must be C strings and then a null.
unsafe extern "C" fn start(_: c_int, _: Strings, environment: Strings) {
    // SAFETY: the address lies outside the heap.
    unsafe { MALLOC.free_unsized(NonNull::dangling()) };
    #[cfg(target_env = "gnu")]
    {
        lock_streams_before_the_heap();
        // This runs too early for `getenv`.
        // SAFETY: the walk stops at the null.
        let mut variables = (0..).map_while(|index| unsafe {
            environment.add(index).read().as_ref().map(|text| CStr::from_ptr(text))
        });
        if !environment.is_null() && variables.any(|it| it == c"UNHEAP_HUGE_PAGES=off") {
            HEAP.disable_huge_pages();
        }
    }
}

/// glibc's `fork` locks its list of streams after all handlers have run. A thread may hold that lock
/// while it waits for another, which has a stream locked and waits for the heap.
#[cfg(target_env = "gnu")]
fn lock_streams_before_the_heap() {
    unsafe extern "C" {
        fn _IO_list_lock();
        fn _IO_list_unlock();
        fn _IO_list_resetlock();
    }
    // SAFETY: the lock is recursive, and each process lets go of it as `fork` itself does.
    unsafe {
        libc::pthread_atfork(Some(_IO_list_lock), Some(_IO_list_unlock), Some(_IO_list_resetlock))
    };
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> Block {
    MALLOC.malloc(size).or_else(out_of_memory)
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> Block {
    count.checked_mul(size).and_then(|size| MALLOC.calloc(size)).or_else(out_of_memory)
}

/// # Safety
/// The block must be live, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: Block) {
    // SAFETY: the block is live. One from outside the heap, such as the loader's, is left alone.
    block.inspect(|&block| unsafe { MALLOC.free_unsized(block) });
}

/// # Safety
/// The block must be null, or live and from `malloc`, `calloc` or `realloc` for this size.
#[unsafe(no_mangle)]
unsafe extern "C" fn free_sized(block: Block, size: usize) {
    // SAFETY: the caller promises the same.
    block.inspect(|&block| unsafe { MALLOC.free_sized(block, size) });
}

/// # Safety
/// The block must be null, or live and from `aligned_alloc` with these arguments.
#[unsafe(no_mangle)]
unsafe extern "C" fn free_aligned_sized(block: Block, align: usize, size: usize) {
    // SAFETY: the caller promises the same.
    unsafe { free_aligned(block, align, size) }
}

/// # Safety
/// The block must be live, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: Block, size: usize) -> Block {
    // SAFETY: the caller promises the same.
    unsafe { resize(block, size) }
}

/// # Safety
/// The block must be live, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(block: Block, count: usize, size: usize) -> Block {
    // SAFETY: the caller promises the same. A size that saturates is refused.
    unsafe { resize(block, count.saturating_mul(size)) }
}

#[unsafe(no_mangle)]
extern "C" fn aligned_alloc(align: usize, size: usize) -> Block {
    alloc_aligned(align, size).map_or_else(fail, Some)
}

/// Alone among these, it rounds its alignment up.
#[unsafe(no_mangle)]
extern "C" fn memalign(align: usize, size: usize) -> Block {
    alloc_aligned(align.checked_next_power_of_two().unwrap_or(0), size).map_or_else(fail, Some)
}

#[unsafe(no_mangle)]
extern "C" fn posix_memalign(
    result: &mut core::mem::MaybeUninit<Block>,
    align: usize,
    size: usize,
) -> c_int {
    if align < size_of::<usize>() {
        return libc::EINVAL;
    }
    alloc_aligned(align, size).map(|block| result.write(Some(block))).err().unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn valloc(size: usize) -> Block {
    alloc_aligned(page_size(), size).map_or_else(fail, Some)
}

#[unsafe(no_mangle)]
extern "C" fn pvalloc(size: usize) -> Block {
    let size = size.max(1).checked_next_multiple_of(page_size()).unwrap_or(usize::MAX);
    alloc_aligned(page_size(), size).map_or_else(fail, Some)
}

/// # Safety
/// The block must be live, or null.
#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: Block) -> usize {
    // SAFETY: the block is live.
    block.map_or(0, |block| unsafe { MALLOC.usable_size(block) })
}

/// # Safety
/// The block must be live, or null.
#[inline(always)]
unsafe fn resize(block: Block, size: usize) -> Block {
    // SAFETY: the block is live.
    unsafe {
        match block {
            None => MALLOC.malloc(size).or_else(out_of_memory),
            Some(block) if size == 0 => {
                MALLOC.free_unsized(block);
                None
            }
            Some(block) => MALLOC.realloc_unsized(block, size).or_else(out_of_memory),
        }
    }
}

/// Fails with a value for `errno`.
#[inline]
fn alloc_aligned(align: usize, size: usize) -> Result<NonNull<u8>, c_int> {
    if !align.is_power_of_two() {
        return Err(libc::EINVAL);
    }
    let block = aligned_layout(align, size).and_then(|layout| MALLOC.allocate(layout).ok());
    block.map(NonNull::cast).ok_or(libc::ENOMEM)
}

/// # Safety
/// The block must be null, or live and from [`alloc_aligned`] with these arguments.
#[inline]
unsafe fn free_aligned(block: Block, align: usize, size: usize) {
    if let Some((block, layout)) = block.zip(aligned_layout(align, size)) {
        // SAFETY: the block was allocated with this layout.
        unsafe { MALLOC.deallocate(block, layout) };
    }
}

/// Programs count on at least the alignment of `malloc`, whatever they asked for.
#[inline]
fn aligned_layout(align: usize, size: usize) -> Option<Layout> {
    Layout::from_size_align(size.max(1), align.max(if size > 8 { 16 } else { 8 })).ok()
}

fn page_size() -> usize {
    // SAFETY: it only reads a setting.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[cold]
fn out_of_memory() -> Block {
    fail(libc::ENOMEM)
}

#[cold]
fn fail(code: c_int) -> Block {
    // SAFETY: each thread has its own `errno`.
    unsafe { *libc::__errno_location() = code };
    None
}
