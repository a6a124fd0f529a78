//! Sleeping on a word, which may be shared between processes. Spinning for long would starve the
//! threads that have work, wherever there are more threads than cores.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};

/// Sleeps while `word` is `value`, and returns what it has become.
pub(crate) fn wait_while(word: &AtomicU32, value: u32) -> u32 {
    loop {
        match word.load(Ordering::Acquire) {
            now if now != value => return now,
            _ => _ = futex::wait(word, Flags::empty(), value, None),
        }
    }
}

/// As [`wait_while`], but gives up after about `limit`. Says whether the word has changed.
pub(crate) fn wait_while_for(word: &AtomicU32, value: u32, limit: Duration) -> bool {
    let _ = futex::wait(word, Flags::empty(), value, Timespec::try_from(limit).ok().as_ref());
    word.load(Ordering::Acquire) != value
}

/// Waits awake, for up to `limit_ns`. Any other thread that wants the core gets it.
pub(crate) fn spin_while(word: &AtomicU32, value: u32, limit_ns: u64) {
    let end = super::clock::now() + limit_ns;
    while word.load(Ordering::Relaxed) == value && super::clock::now() < end {
        std::thread::yield_now();
    }
}

/// Sets the word, and wakes the thread that sleeps on it.
pub(crate) fn post(word: &AtomicU32, value: u32) {
    word.store(value, Ordering::Release);
    wake(word);
}

pub(crate) fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::empty(), 1);
}
