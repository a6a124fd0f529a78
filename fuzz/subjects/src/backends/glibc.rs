//! glibc's allocator, by the addresses in glibc itself. AddressSanitizer takes over every name by
//! which a program could link to it, `__libc_memalign` among them.

use std::ffi::{CStr, c_int};
use std::mem::transmute_copy;
use std::ptr::NonNull;
use std::sync::LazyLock;

use unheap_backends::{Backend, Request, Traits};

type MaybeBlock = Option<NonNull<u8>>;

/// The calls are those of the `system` back end, so that an artifact fails there too.
pub(super) struct Glibc {
    malloc: unsafe extern "C" fn(usize) -> MaybeBlock,
    calloc: unsafe extern "C" fn(usize, usize) -> MaybeBlock,
    realloc: unsafe extern "C" fn(NonNull<u8>, usize) -> MaybeBlock,
    posix_memalign: unsafe extern "C" fn(&mut MaybeBlock, usize, usize) -> c_int,
    free: unsafe extern "C" fn(NonNull<u8>),
    malloc_usable_size: unsafe extern "C" fn(NonNull<u8>) -> usize,
    malloc_trim: extern "C" fn(usize) -> c_int,
}

pub(super) fn get() -> &'static Glibc {
    // SAFETY: each field has its function's type.
    static GLIBC: LazyLock<Glibc> = LazyLock::new(|| unsafe {
        Glibc {
            malloc: function(c"malloc"),
            calloc: function(c"calloc"),
            realloc: function(c"realloc"),
            posix_memalign: function(c"posix_memalign"),
            free: function(c"free"),
            malloc_usable_size: function(c"malloc_usable_size"),
            malloc_trim: function(c"malloc_trim"),
        }
    });
    &GLIBC
}

/// # Safety
/// `F` must be the function's pointer type.
unsafe fn function<F>(name: &CStr) -> F {
    // SAFETY: both names are C strings, no library is loaded, and `F` is the symbol's own type.
    unsafe {
        let glibc = libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        assert!(!glibc.is_null(), "the C library is not glibc");
        transmute_copy(&NonNull::new(libc::dlsym(glibc, name.as_ptr())).expect("glibc has it"))
    }
}

/// What to ask `malloc` for, unless it cannot give the alignment.
fn plain_size(Request { layout, .. }: Request) -> Option<usize> {
    (layout.align() <= 16).then(|| layout.size().max(layout.align()))
}

// SAFETY: each call goes to the glibc function that meets its size and alignment.
unsafe impl Backend for Glibc {
    type Local<'a> = ();

    fn traits(&self) -> Traits {
        Traits::new("glibc")
    }

    fn local(&self) {}

    unsafe fn alloc(&self, (): &mut (), request: Request) -> MaybeBlock {
        let (layout, mut block) = (request.layout, None);
        // SAFETY: an alignment above 16 is a multiple of a pointer's size.
        unsafe {
            match plain_size(request) {
                Some(size) => block = (self.malloc)(size),
                None => _ = (self.posix_memalign)(&mut block, layout.align(), layout.size()),
            }
        }
        block
    }

    unsafe fn alloc_zeroed(&self, (): &mut (), request: Request) -> MaybeBlock {
        let length = request.layout.size();
        // SAFETY: the size is not 0, and a new block holds its size.
        unsafe {
            match plain_size(request) {
                Some(size) => (self.calloc)(1, size),
                None => self.alloc(&mut (), request).inspect(|new| new.write_bytes(0, length)),
            }
        }
    }

    unsafe fn realloc(
        &self,
        (): &mut (),
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> MaybeBlock {
        // SAFETY: the block is live and glibc's, and both blocks hold the smaller size.
        unsafe {
            match plain_size(new) {
                Some(size) => (self.realloc)(block, size),
                None => self.alloc(&mut (), new).inspect(|moved| {
                    moved.copy_from(block, old.layout.size().min(new.layout.size()));
                    (self.free)(block);
                }),
            }
        }
    }

    unsafe fn free(&self, (): &mut (), block: NonNull<u8>, _: Request) {
        // SAFETY: the block is live and glibc's.
        unsafe { (self.free)(block) }
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live and glibc's.
        Some(unsafe { (self.malloc_usable_size)(block) })
    }

    fn purge(&self) -> bool {
        (self.malloc_trim)(0);
        true
    }
}
