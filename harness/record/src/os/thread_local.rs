//! A word for each thread, wherever Rust's own thread-local variables need no heap.

use std::cell::Cell;
use std::io;

thread_local! {
    static WORD: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn prepare_threads(_in_child: extern "C" fn()) -> io::Result<()> {
    #[cfg(unix)]
    {
        // SAFETY: the handler is a function that lasts as long as the program.
        let error = unsafe { libc::pthread_atfork(None, None, Some(_in_child)) };
        if error != 0 {
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

#[inline]
pub(crate) fn thread_word() -> usize {
    WORD.get()
}

#[inline]
pub(crate) fn set_thread_word(word: usize) {
    WORD.set(word);
}
