//! A word for each thread on Android, where Rust's own thread-local variables may come from the heap.

use std::io;
use std::sync::OnceLock;

static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

pub(crate) fn prepare_thread_words() -> io::Result<()> {
    let mut key = 0;
    // SAFETY: the call only fills in the key.
    match KEY.get().map_or_else(|| unsafe { libc::pthread_key_create(&raw mut key, None) }, |_| 0) {
        0 => _ = KEY.set(key),
        error => return Err(io::Error::from_raw_os_error(error)),
    }
    Ok(())
}

#[inline]
pub(crate) fn thread_word() -> usize {
    // SAFETY: the key has been made, and is never deleted.
    KEY.get().map_or(0, |&key| unsafe { libc::pthread_getspecific(key) }.addr())
}

#[inline]
pub(crate) fn set_thread_word(word: usize) {
    // SAFETY: the same, and the value is only a number.
    KEY.get()
        .map(|&key| unsafe { libc::pthread_setspecific(key, std::ptr::without_provenance(word)) });
}
