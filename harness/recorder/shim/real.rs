//! The functions that the game would have called without the shim.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::module::Module;
use crate::os;

/// A function of the next library that has one.
pub(crate) struct Next(&'static CStr, AtomicUsize);

static ARE_FOUND: AtomicBool = AtomicBool::new(false);

macro_rules! next {
    ($($name:ident $symbol:literal)*) => {
        $(pub(crate) static $name: Next = Next($symbol, AtomicUsize::new(0));)*

        /// All are found at the first use of any. Later, `dlsym` might clear an error that the game
        /// has yet to read, and would call `free` in doing so.
        #[cold]
        fn find_all() {
            $($name.1.store(probe(os::RTLD_NEXT, $name.0), Relaxed);)*
            ARE_FOUND.store(true, Release);
        }
    };
}

next! {
    MALLOC c"malloc" CALLOC c"calloc" FREE c"free" REALLOC c"realloc"
    POSIX_MEMALIGN c"posix_memalign" ALIGNED_ALLOC c"aligned_alloc" MEMALIGN c"memalign"
    VALLOC c"valloc" PVALLOC c"pvalloc" USABLE_SIZE c"malloc_usable_size" DLCLOSE c"dlclose"
    FIND_OBJECT c"_dl_find_object"
}

impl Next {
    /// # Safety
    /// `F` must be the function's pointer type, in an `Option` if a C library may lack it.
    #[inline]
    pub(crate) unsafe fn get<F>(&self) -> F {
        if self.1.load(Relaxed) == 0 && !ARE_FOUND.load(Acquire) {
            find_all();
        }
        // SAFETY: the caller's promise.
        unsafe { core::mem::transmute_copy(&self.1.load(Relaxed)) }
    }
}

/// The real `dlsym`. The shim has its own, so this one is asked for by version.
pub(crate) fn dlsym_address() -> usize {
    static ADDRESS: AtomicUsize = AtomicUsize::new(0);
    if ADDRESS.load(Relaxed) == 0 {
        // SAFETY: both are C strings.
        let find =
            || unsafe { os::dlvsym(os::RTLD_NEXT, c"dlsym".as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        ADDRESS.store(while_looking_up(find), Relaxed);
    }
    ADDRESS.load(Relaxed)
}

pub(crate) fn lookup(handle: *mut c_void, name: &CStr) -> usize {
    // SAFETY: this is `dlsym`'s type, and the handle is a real or a special one.
    unsafe {
        let dlsym: unsafe extern "C" fn(*mut c_void, *const c_char) -> usize =
            core::mem::transmute(dlsym_address());
        while_looking_up(|| dlsym(handle, name.as_ptr()))
    }
}

/// A lookup of the shim's own, whose failure the game must not hear of from `dlerror`.
pub(crate) fn probe(handle: *mut c_void, name: &CStr) -> usize {
    let address = lookup(handle, name);
    if address == 0 {
        os::dlerror();
    }
    address
}

static IS_LOOKING_UP: AtomicBool = AtomicBool::new(false);

fn while_looking_up(find: impl FnOnce() -> usize) -> usize {
    IS_LOOKING_UP.store(true, Relaxed);
    let address = find();
    IS_LOOKING_UP.store(false, Relaxed);
    address
}

/// Before glibc 2.34, `dlsym` calls `calloc`, which it may be looking up. It never frees the block.
struct EarlyBlock(UnsafeCell<[u64; 16]>);

// SAFETY: the shim never reads or writes it, and hands it out once.
unsafe impl Sync for EarlyBlock {}

static EARLY_BLOCK: EarlyBlock = EarlyBlock(UnsafeCell::new([0; 16]));
static EARLY_BLOCK_IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(crate) fn malloc_address() -> usize {
    // SAFETY: a function pointer is an address.
    unsafe { MALLOC.get() }
}

#[inline]
pub(crate) fn is_early_block(address: usize) -> bool {
    address == EARLY_BLOCK.0.get() as usize
}

#[inline]
pub(crate) fn calloc(count: usize, size: usize) -> usize {
    if CALLOC.1.load(Relaxed) == 0 && IS_LOOKING_UP.load(Relaxed) {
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
    // SAFETY: this is `free`'s type, and the rest is the caller's promise.
    unsafe { FREE.get::<unsafe extern "C" fn(usize)>()(address) }
}

/// A block's usable size, or 0 if its allocator has no way to tell.
///
/// # Safety
/// `address` must be a live block's.
#[inline]
pub(crate) unsafe fn usable_size(address: usize) -> usize {
    /// 0 until known, then 1 for no and 2 for yes.
    static IS_MALLOCS_OWN: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: this is the function's type, and it is called only on its own allocator's block.
    unsafe {
        if IS_MALLOCS_OWN.load(Relaxed) == 0 {
            let [mine, theirs] = [USABLE_SIZE.get(), malloc_address()].map(Module::at);
            IS_MALLOCS_OWN.store(1 + usize::from(mine == theirs), Relaxed);
        }
        match IS_MALLOCS_OWN.load(Relaxed) {
            2 => USABLE_SIZE.get::<unsafe extern "C" fn(usize) -> usize>()(address),
            _ => 0,
        }
    }
}

/// # Safety
/// `handle` must be open.
pub(crate) unsafe fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: this is `dlclose`'s type, and the rest is the caller's promise.
    unsafe { DLCLOSE.get::<unsafe extern "C" fn(*mut c_void) -> c_int>()(handle) }
}
