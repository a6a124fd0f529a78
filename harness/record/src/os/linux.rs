//! The clock, the limit on a file's size and the loaded modules, on Linux and Android.

use std::ffi::{CStr, c_int, c_void};
use std::slice;

use super::{Bytes, Module, PATH_BYTES};

const GNU_BUILD_ID: u32 = 3;

/// It changes every few milliseconds.
#[inline]
pub(crate) fn tick() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in the time.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &raw mut now) };
    (now.tv_sec as u64) << 32 | now.tv_nsec as u64
}

#[allow(clippy::useless_conversion, reason = "it has 32 bits on some targets")]
pub(crate) fn most_file_bytes() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the call only fills in the limit.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    if limit.rlim_cur == libc::RLIM_INFINITY { u64::MAX } else { limit.rlim_cur.into() }
}

struct Search {
    address: usize,
    found: Option<Module>,
}

pub(crate) fn find_module(address: usize) -> Option<Module> {
    let mut search = Search { address, found: None };
    // SAFETY: the search outlives the call, and has the type that `try_module` takes it for.
    unsafe { libc::dl_iterate_phdr(Some(try_module), (&raw mut search).cast()) };
    search.found
}

/// # Safety
/// The module must be the loader's, and the search a [`Search`].
unsafe extern "C" fn try_module(
    module: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the caller promises both, and the loader keeps a module's headers and name meanwhile.
    let (search, bias, segments, name) = unsafe {
        let module = &*module;
        let segments = slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
        (
            &mut *search.cast::<Search>(),
            module.dlpi_addr as usize,
            segments,
            CStr::from_ptr(module.dlpi_name),
        )
    };
    let of_kind = |kind| {
        let segments = segments.iter().filter(move |it| it.p_type == kind);
        segments.map(|it| bias + it.p_vaddr as usize..bias + (it.p_vaddr + it.p_memsz) as usize)
    };
    let Some(addresses) = of_kind(libc::PT_LOAD).find(|it| it.contains(&search.address)) else {
        return 0;
    };
    // SAFETY: a loaded module's notes are mapped, and never change.
    let mut notes = of_kind(libc::PT_NOTE)
        .map(|it| unsafe { slice::from_raw_parts(it.start as *const u8, it.len()) });
    let id = notes.find_map(build_id).unwrap_or_default().iter().copied().collect();
    let path = if name.is_empty() { program() } else { name.to_bytes().iter().copied().collect() };
    search.found = Some(Module { addresses, bias, path, id });
    1
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name_bytes, data_bytes, kind] =
            [0, 1, 2].map(|word| u32::from_ne_bytes(header.as_chunks().0[word]));
        let (name, data) = rest.split_at_checked((name_bytes as usize).next_multiple_of(4))?;
        if (kind, name) == (GNU_BUILD_ID, b"GNU\0") {
            return data.get(..data_bytes as usize);
        }
        notes = data.get((data_bytes as usize).next_multiple_of(4)..)?;
    }
}

fn program() -> Bytes<PATH_BYTES> {
    let mut bytes = [0; PATH_BYTES];
    // SAFETY: the path is a C string, and the call writes at most so many bytes.
    let length = unsafe {
        libc::readlink(c"/proc/self/exe".as_ptr(), bytes.as_mut_ptr().cast(), PATH_BYTES)
    };
    Bytes { bytes, length: length.try_into().unwrap_or(0) }
}
