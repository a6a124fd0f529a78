//! Linux: shared libraries and fixed heaps.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};

use crate::Error;
use crate::setup::error;

/// A loaded library. It is never unloaded, since an allocator may have left threads behind.
pub(crate) struct Library(NonNull<c_void>);

impl Library {
    /// Loads a library, and runs its initialisers.
    pub(crate) fn load(name: &str) -> Result<Self, Error> {
        Self::open(name, libc::RTLD_NOW).ok_or_else(|| {
            // SAFETY: `dlerror` returns null or a string that lives until the next `dl` call.
            let reason = unsafe { text(libc::dlerror()) }.unwrap_or_else(|| name.to_owned());
            error!("cannot load {reason}; give the path of a shared library for this machine")
        })
    }

    /// A library that is in this process already.
    pub(crate) fn loaded(name: &str) -> Option<Self> {
        Self::open(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD)
    }

    fn open(name: &str, flags: i32) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: the name is a C string. Running the library's code is what the user asked for.
        NonNull::new(unsafe { libc::dlopen(name.as_ptr(), flags) }).map(Self)
    }

    pub(crate) fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// # Safety
    /// `F` must be the function pointer type that the symbol has.
    pub(crate) unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller's promise.
        self.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Whether the program's calls to a function arrive in this very library.
    pub(crate) fn serves(&self, function: &CStr) -> bool {
        let server = server_of(function).and_then(|path| Self::loaded(&path));
        server.is_some_and(|server| server.0 == self.0)
    }
}

/// The path of the library in which the program's calls to a function arrive.
pub(crate) fn server_of(function: &CStr) -> Option<String> {
    // SAFETY: the name is a C string.
    path_of(NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, function.as_ptr()) })?)
}

/// The path of the library that holds an address.
pub(crate) fn path_of(address: NonNull<c_void>) -> Option<String> {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` leaves its name null or a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address.as_ptr(), &raw mut info);
        text(info.dli_fname)
    }
}

/// # Safety
/// `string` must be null or a C string.
pub(crate) unsafe fn text(string: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned())
}

/// Untouched memory, aligned to 2 MiB.
pub(crate) struct FixedHeap {
    mapping: NonNull<[u8]>,
    pub(crate) memory: NonNull<[u8]>,
}

// SAFETY: it only names a range, and never reads or writes it.
unsafe impl Sync for FixedHeap {}

impl FixedHeap {
    const ALIGN: usize = 2 << 20;

    pub(crate) fn new(length: usize) -> Result<Self, Error> {
        let refused = || {
            let reason = std::io::Error::last_os_error();
            error!("cannot map a heap of {length} bytes: {reason}; choose a smaller heap=SIZE")
        };
        let padded = length.saturating_add(Self::ALIGN);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), padded, libc::PROT_NONE, flags, -1, 0) };
        let start = NonNull::new(start.cast::<u8>()).filter(|_| start != libc::MAP_FAILED);
        let start = start.ok_or_else(refused)?;
        // SAFETY: the padding leaves room to align, so the range lies in the new mapping.
        let (aligned, status) = unsafe {
            let aligned = start.add(start.align_offset(Self::ALIGN));
            let access = libc::PROT_READ | libc::PROT_WRITE;
            (aligned, libc::mprotect(aligned.as_ptr().cast(), length, access))
        };
        let mapping = NonNull::slice_from_raw_parts(start, padded);
        let heap = Self { mapping, memory: NonNull::slice_from_raw_parts(aligned, length) };
        if status == 0 { Ok(heap) } else { Err(refused()) }
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        let start = self.memory.addr().get();
        start..start + self.memory.len()
    }
}

impl Drop for FixedHeap {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and its blocks die with their back end.
        unsafe { libc::munmap(self.mapping.as_ptr().cast(), self.mapping.len()) };
    }
}
