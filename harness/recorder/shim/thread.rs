//! Each thread's state.

use core::arch::{asm, global_asm};
use core::cell::Cell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crate::log::Log;
use crate::os;
use crate::protocol::{flag, kind};

/// Starts as zeros.
#[repr(C)]
pub(crate) struct Thread {
    /// Or 0, until its first record.
    id: Cell<u32>,
    /// Above 0, calls to `malloc` are not the game's: the shim is running, or an engine's allocator.
    pub(crate) ignoring: Cell<u32>,
    pub(crate) is_presenting: Cell<bool>,
    pub(crate) flags: Cell<u8>,
}

// Stable Rust has only the kind of thread-local storage whose lookup may call `malloc`.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl unheap_thread",
    ".hidden unheap_thread",
    "unheap_thread: .zero {size}",
    ".popsection",
    size = const size_of::<Thread>(),
);

static COUNT: AtomicU32 = AtomicU32::new(0);
/// One more than the key whose destructor reports a thread's exit.
static EXIT_KEY: AtomicU32 = AtomicU32::new(0);

impl Thread {
    /// It cannot leave its thread, since it is not `Sync`.
    #[inline]
    pub(crate) fn current() -> &'static Self {
        let thread: *const Self;
        // SAFETY: this is the initial-exec sequence for the symbol above, whose zeros are a `Thread`.
        unsafe {
            asm!("mov {0}, fs:0", "add {0}, [rip + unheap_thread@GOTTPOFF]", out(reg) thread,
                options(nostack, pure, nomem));
            &*thread
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> u32 {
        if self.id.get() == 0 {
            self.enrol();
        }
        self.id.get()
    }

    /// Does some work, without recording its calls to `malloc`.
    #[inline]
    pub(crate) fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        self.ignoring.update(|depth| depth + 1);
        let result = work();
        self.ignoring.update(|depth| depth - 1);
        result
    }

    #[cold]
    fn enrol(&self) {
        self.id.set(COUNT.fetch_add(1, Relaxed) + 1);
        self.call_back_at_exit(1);
    }

    fn call_back_at_exit(&self, round: usize) {
        if let Some(key) = EXIT_KEY.load(Relaxed).checked_sub(1) {
            // SAFETY: the key exists, and its value is only ever a number.
            self.quietly(|| unsafe { os::pthread_setspecific(key, round) });
        }
    }
}

pub(crate) fn watch_exits() {
    let mut key = 0;
    // SAFETY: `key` is writable.
    if EXIT_KEY.load(Relaxed) == 0 && unsafe { os::pthread_key_create(&raw mut key, on_exit) } == 0
    {
        EXIT_KEY.store(key + 1, Relaxed);
    }
}

/// Waits two rounds of the four, so that the game's own destructors come first.
extern "C" fn on_exit(round: usize) {
    let thread = Thread::current();
    if round < 3 {
        return thread.call_back_at_exit(round + 1);
    }
    thread.flags.set(flag::EXITING);
    if let Some(log) = Log::open() {
        log.note(kind::THREAD_EXIT, [0; 2]);
    }
}
