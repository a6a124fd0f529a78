//! Shared libraries.

use std::ffi::{CStr, CString, c_void};
use std::ptr::NonNull;

use super::copy_c_string;
use crate::Error;
use crate::setup::error;

/// A loaded library. It is never unloaded, since an allocator may have left threads behind.
pub(crate) struct Library(NonNull<c_void>);

impl Library {
    /// Loads a library, and runs its initialisers.
    pub(crate) fn load(name: &str) -> Result<Self, Error> {
        Self::open(name, libc::RTLD_NOW).ok_or_else(|| {
            // SAFETY: `dlerror` returns null or a string that lives until the next `dl` call.
            let reason =
                unsafe { copy_c_string(libc::dlerror()) }.unwrap_or_else(|| name.to_owned());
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
        // SAFETY: `F` is the symbol's own type, and is as large as its address.
        self.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Whether the program's calls to a function arrive in this very library.
    pub(crate) fn provides(&self, function: &CStr) -> bool {
        let provider = provider_of(function).and_then(|path| Self::loaded(&path));
        provider.is_some_and(|provider| provider.0 == self.0)
    }
}

/// The path of the library in which the program's calls to a function arrive.
pub(crate) fn provider_of(function: &CStr) -> Option<String> {
    // SAFETY: the name is a C string.
    path_of(NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, function.as_ptr()) })?)
}

/// The path of the library that holds an address.
pub(crate) fn path_of(address: NonNull<c_void>) -> Option<String> {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` leaves its name null or a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address.as_ptr(), &raw mut info);
        copy_c_string(info.dli_fname)
    }
}
