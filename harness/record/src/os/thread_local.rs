//! A word for each thread, in one of Rust's own thread-local variables.

use std::cell::Cell;
use std::io;

thread_local! {
    static WORD: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn prepare_thread_words() -> io::Result<()> {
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
