//! Ctrl-C and its kin end this process at once, except while they are deferred. `record` puts its
//! own handlers in the place of these.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

static IS_FATAL: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
/// The latest signal, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

pub(crate) fn install() {
    // A file that hits its size limit then fails to be written, as on a full disk.
    let _ = flag::register(SIGXFSZ, Arc::default());
    let ignored = crate::os::ignored_signals().unwrap_or(0);
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        if ignored & 1 << (signal - 1) == 0 {
            note(signal);
            let _ = flag::register_conditional_default(signal, Arc::clone(&IS_FATAL));
        }
    }
}

/// A signal that comes during `work` takes effect after it.
pub(crate) fn deferred<T>(work: impl FnOnce() -> T) -> T {
    let was_fatal = IS_FATAL.swap(false, SeqCst);
    let result = work();
    IS_FATAL.store(was_fatal, SeqCst);
    if let Some(signal) = received().filter(|_| was_fatal) {
        let _ = low_level::emulate_default_handler(signal);
    }
    result
}

/// From now on the caller watches [`received`], and ends by itself.
pub(crate) fn defer_for_good() {
    if IS_FATAL.swap(false, SeqCst) {
        // A script's background job starts with this one ignored, and `kill -INT` should still end it.
        note(SIGINT);
    }
}

pub(crate) fn received() -> Option<c_int> {
    Some(RECEIVED.load(SeqCst) as c_int).filter(|&signal| signal != 0)
}

fn note(signal: c_int) {
    // Only a signal that cannot be caught is refused.
    let _ = flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize);
}
