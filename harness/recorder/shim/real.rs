//! The functions that the game would have called without the shim.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::module::LoadedObject;
use crate::os;

/// A function of the next library that has one.
pub(crate) struct RealFunction {
    name: &'static CStr,
    /// Or 0, until it is found.
    address: AtomicUsize,
}

static ARE_FOUND: AtomicBool = AtomicBool::new(false);
/// Whether the next `malloc_usable_size` belongs to the next `malloc`.
static HAS_USABLE_SIZE: AtomicBool = AtomicBool::new(false);

macro_rules! next {
    ($($name:ident $symbol:literal)*) => {
        $(pub(crate) static $name: RealFunction =
            RealFunction { name: $symbol, address: AtomicUsize::new(0) };)*

        /// All are found at the first use of any. Later, `dlsym` might clear an error that the game
        /// has yet to read, and would call `free` in doing so.
        #[cold]
        fn find_all() {
            $($name.address.store(find_next($name.name), Relaxed);)*
            ARE_FOUND.store(true, Release);
            let [mine, theirs] =
                [&USABLE_SIZE, &MALLOC].map(|next| LoadedObject::at(next.address.load(Relaxed)));
            HAS_USABLE_SIZE.store(mine == theirs, Relaxed);
        }

        /// Spares the shim's own calls of a function the detour that it has been given.
        pub(crate) fn bypass(function: usize, original: usize) {
            if !ARE_FOUND.load(Acquire) {
                find_all();
            }
            $(let _ = $name.address.compare_exchange(function, original, Relaxed, Relaxed);)*
        }
    };
}

next! {
    MALLOC c"malloc" CALLOC c"calloc" FREE c"free" REALLOC c"realloc"
    POSIX_MEMALIGN c"posix_memalign" ALIGNED_ALLOC c"aligned_alloc" MEMALIGN c"memalign"
    VALLOC c"valloc" PVALLOC c"pvalloc" USABLE_SIZE c"malloc_usable_size"
    FIND_OBJECT c"_dl_find_object"
}

impl RealFunction {
    /// # Safety
    /// `F` must be the function's pointer type, in an `Option` if a C library may lack it.
    #[inline]
    pub(crate) unsafe fn get<F>(&self) -> F {
        if self.address.load(Relaxed) == 0 && !ARE_FOUND.load(Acquire) {
            find_all();
        }
        // SAFETY: `F` is the function's own type, and may be null if the function may be missing.
        unsafe { core::mem::transmute_copy(&self.address.load(Relaxed)) }
    }
}

static IS_LOOKING_UP: AtomicBool = AtomicBool::new(false);

pub(crate) fn find_next(name: &CStr) -> usize {
    IS_LOOKING_UP.store(true, Relaxed);
    // An overlay may have a `dlsym` of its own, which allocates, so the real one is found by version.
    // SAFETY: that is its type, and all the names are C strings.
    let address = unsafe {
        let dlsym = os::dlvsym(os::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr());
        let dlsym: extern "C" fn(*mut c_void, *const c_char) -> usize = core::mem::transmute(dlsym);
        dlsym(os::RTLD_NEXT, name.as_ptr())
    };
    IS_LOOKING_UP.store(false, Relaxed);
    if address == 0 {
        // The game must not hear of this failure.
        os::dlerror();
    }
    address
}

/// Before glibc 2.34, `dlsym` calls `calloc`, which it may be looking up. It never frees the block.
struct EarlyBlock(UnsafeCell<[u64; 16]>);

// SAFETY: the shim never reads or writes it, and hands it out once.
unsafe impl Sync for EarlyBlock {}

static EARLY_BLOCK: EarlyBlock = EarlyBlock(UnsafeCell::new([0; 16]));
static EARLY_BLOCK_IS_TAKEN: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn is_early_block(address: usize) -> bool {
    address == EARLY_BLOCK.0.get() as usize
}

#[inline]
pub(crate) fn calloc(count: usize, size: usize) -> usize {
    if CALLOC.address.load(Relaxed) == 0 && IS_LOOKING_UP.load(Relaxed) {
        let fits = count.saturating_mul(size) <= size_of::<EarlyBlock>();
        if fits && !EARLY_BLOCK_IS_TAKEN.swap(true, Relaxed) {
            return EARLY_BLOCK.0.get() as usize;
        }
    }
    // SAFETY: this is `calloc`'s type.
    unsafe { CALLOC.get::<extern "C" fn(usize, usize) -> usize>()(count, size) }
}

#[inline]
pub(crate) fn malloc(size: usize) -> usize {
    // SAFETY: this is `malloc`'s type.
    unsafe { MALLOC.get::<extern "C" fn(usize) -> usize>()(size) }
}

/// # Safety
/// `address` must be null or a live block's.
#[inline]
pub(crate) unsafe fn free(address: usize) {
    // SAFETY: this is `free`'s type, and the address is null or a live block's.
    unsafe { FREE.get::<unsafe extern "C" fn(usize)>()(address) }
}

/// A block's usable size, or 0 if its allocator has no way to tell.
///
/// # Safety
/// `address` must be a live block's.
#[inline]
pub(crate) unsafe fn usable_size(address: usize) -> usize {
    if !HAS_USABLE_SIZE.load(Relaxed) {
        return 0;
    }
    // SAFETY: this is the function's type, and the block is its own allocator's.
    unsafe { USABLE_SIZE.get::<unsafe extern "C" fn(usize) -> usize>()(address) }
}
