//! The same on Windows, declared here so that a game that links this crate gains no dependency.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr, slice};

use super::{Module, PATH_BYTES};

const NO_SLOT: u32 = u32::MAX;
/// Finds a module by an address within it, and leaves its count of users alone.
const BY_ADDRESS: u32 = 4 | 2;
const CODEVIEW: usize = 2;
const DEBUG_ENTRY_BYTES: usize = 28;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetLastError() -> u32;
    safe fn SetLastError(error: u32);
    safe fn GetTickCount() -> u32;
    safe fn TlsAlloc() -> u32;
    safe fn TlsGetValue(slot: u32) -> usize;
    fn TlsSetValue(slot: u32, value: usize) -> i32;
    fn RtlCaptureStackBackTrace(skipped: u32, most: u32, to: *mut usize, hash: *mut u32) -> u16;
    fn GetModuleHandleExW(flags: u32, address: *const u16, module: *mut *mut c_void) -> i32;
    fn GetModuleFileNameW(module: *mut c_void, to: *mut u16, most: u32) -> u32;
}

/// With mingw, Rust's own thread-local variables come from the heap.
static SLOT: AtomicU32 = AtomicU32::new(NO_SLOT);

pub(crate) fn prepare_thread_words() -> io::Result<()> {
    if SLOT.load(Relaxed) == NO_SLOT {
        SLOT.store(TlsAlloc(), Relaxed);
    }
    if SLOT.load(Relaxed) == NO_SLOT { Err(io::Error::last_os_error()) } else { Ok(()) }
}

#[inline]
pub(crate) fn thread_word() -> usize {
    let (error, word) = (GetLastError(), TlsGetValue(SLOT.load(Relaxed)));
    SetLastError(error);
    word
}

#[inline]
pub(crate) fn set_thread_word(word: usize) {
    // SAFETY: the slot is this crate's own.
    unsafe { TlsSetValue(SLOT.load(Relaxed), word) };
}

#[inline]
pub(crate) fn tick() -> u64 {
    GetTickCount().into()
}

pub(crate) fn most_file_bytes() -> u64 {
    u64::MAX
}

pub(crate) fn backtrace(addresses: &mut [usize]) -> &[usize] {
    let (most, to) = (addresses.len() as u32, addresses.as_mut_ptr());
    // SAFETY: the call writes at most so many addresses.
    let count = unsafe { RtlCaptureStackBackTrace(0, most, to, ptr::null_mut()) };
    &addresses[..count.into()]
}

/// Its id is that of its PDB, or else its time stamp, checksum and size.
pub(crate) fn find_module(address: usize) -> Option<Module> {
    let (mut handle, mut wide) = (ptr::null_mut(), [0; PATH_BYTES / 3]);
    // SAFETY: the calls only fill in the handle, and at most so many characters.
    let length = unsafe {
        (GetModuleHandleExW(BY_ADDRESS, address as *const u16, &raw mut handle) != 0)
            .then(|| GetModuleFileNameW(handle, wide.as_mut_ptr(), wide.len() as u32))?
    };
    let characters = char::decode_utf16(wide[..length as usize].iter().copied()).flatten();
    let path = characters.flat_map(|character| {
        let mut bytes = [0; 4];
        let length = character.encode_utf8(&mut bytes).len();
        bytes.into_iter().take(length)
    });
    // SAFETY: the module is on this thread's stack, so it stays loaded, and its headers say what is where.
    let bytes =
        |at: usize, count| unsafe { slice::from_raw_parts(handle.cast::<u8>().add(at), count) };
    let word = |at| u32::from_le_bytes(bytes(at, 4).as_chunks().0[0]) as usize;
    let headers = word(0x3c);
    let [stamp, checksum, size] = [8, 88, 80].map(|field| headers + field);
    let debug = headers + if cfg!(target_pointer_width = "64") { 184 } else { 168 };
    let entries =
        (0..word(debug + 4) / DEBUG_ENTRY_BYTES).map(|it| word(debug) + it * DEBUG_ENTRY_BYTES);
    let mut records =
        entries.filter(|entry| word(entry + 12) == CODEVIEW).map(|entry| word(entry + 20));
    let id = match records.find(|&record| bytes(record, 4) == b"RSDS") {
        Some(record) => bytes(record + 4, 20).iter().copied().collect(),
        None => [stamp, checksum, size].into_iter().flat_map(|at| bytes(at, 4)).copied().collect(),
    };
    let bias = handle.addr();
    Some(Module { addresses: bias..bias + word(size), bias, path: path.collect(), id })
}
