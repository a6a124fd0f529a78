//! Each thread's state.

use core::arch::{asm, global_asm};
use core::cell::Cell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crate::log::EventLog;
use crate::os;
use crate::protocol::{flag, kind};

/// Starts as zeros.
#[repr(C)]
pub(crate) struct ShimThread {
    /// Or 0, until its first record.
    id: Cell<u32>,
    /// Above 0 while the shim runs, or an allocator whose call is already recorded.
    pub(crate) unrecorded_depth: Cell<u32>,
    /// Above 0 between the engine's marks that leave calls out.
    pub(crate) ignore_depth: Cell<u32>,
    pub(crate) flags: Cell<u8>,
    /// Rust has announced an allocation, and no block has been recorded since.
    pub(crate) awaits_block: Cell<bool>,
    pub(crate) is_repeating_present: Cell<bool>,
    /// Where in the stack the outermost detoured allocator call is, or 0.
    pub(crate) allocator_frame: Cell<usize>,
    /// The same for present calls.
    pub(crate) present_frame: Cell<usize>,
    pub(crate) nested: Cell<NestedCalls>,
}

/// What has happened inside the outermost detoured allocator call.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct NestedCalls {
    /// The last block that it got from another allocator.
    pub(crate) address: usize,
    pub(crate) size: usize,
    /// The block whose free is already recorded.
    pub(crate) freed: usize,
    /// The engine has reported the new block itself.
    pub(crate) was_reported: bool,
}

/// Who is making a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallOrigin {
    Game,
    /// A detoured allocator, while it serves the game.
    Allocator,
    /// Code whose calls the engine has asked to leave out.
    Ignored,
    /// The shim, the `malloc` that it called, or an allocator within `Recorded`.
    Shim,
}

// Stable Rust has only the kind of thread-local storage whose lookup may call `malloc`.
global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl unheap_thread",
    ".hidden unheap_thread",
    "unheap_thread: .zero {size}",
    ".popsection",
    size = const size_of::<ShimThread>(),
);

static COUNT: AtomicU32 = AtomicU32::new(0);
/// One more than the key whose destructor reports a thread's exit.
static EXIT_KEY: AtomicU32 = AtomicU32::new(0);

impl ShimThread {
    /// It cannot leave its thread, since it is not `Sync`.
    #[inline]
    pub(crate) fn current() -> &'static Self {
        let thread: *const Self;
        // SAFETY: this is the initial-exec sequence for the symbol above, whose zeros are valid.
        unsafe {
            asm!("mov {0}, fs:0", "add {0}, [rip + unheap_thread@GOTTPOFF]", out(reg) thread,
                options(nostack, pure, nomem));
            &*thread
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> u32 {
        if self.id.get() == 0 {
            self.assign_id();
        }
        self.id.get()
    }

    #[inline]
    pub(crate) fn call_origin(&self) -> CallOrigin {
        let depths = self.unrecorded_depth.get() | self.ignore_depth.get();
        if depths as usize | self.allocator_frame.get() == 0 {
            CallOrigin::Game
        } else {
            self.nested_call_origin()
        }
    }

    #[cold]
    fn nested_call_origin(&self) -> CallOrigin {
        let stack_pointer: usize;
        // SAFETY: it only reads a register.
        unsafe { asm!("mov {}, rsp", out(reg) stack_pointer, options(nomem, nostack)) };
        if self.unrecorded_depth.get() > 0 {
            CallOrigin::Shim
        } else if self.ignore_depth.get() > 0 {
            CallOrigin::Ignored
        } else if stack_pointer < self.allocator_frame.get() {
            CallOrigin::Allocator
        } else {
            // The allocator was left by an exception.
            self.allocator_frame.set(0);
            CallOrigin::Game
        }
    }

    /// Does some work, without recording its calls to `malloc`.
    #[inline]
    pub(crate) fn unrecorded<T>(&self, work: impl FnOnce() -> T) -> T {
        self.unrecorded_depth.update(|depth| depth + 1);
        let result = work();
        self.unrecorded_depth.update(|depth| depth - 1);
        result
    }

    #[cold]
    fn assign_id(&self) {
        self.id.set(COUNT.fetch_add(1, Relaxed) + 1);
        self.call_back_at_exit(1);
    }

    fn call_back_at_exit(&self, round: usize) {
        if let Some(key) = EXIT_KEY.load(Relaxed).checked_sub(1) {
            // SAFETY: the key exists, and its value is only ever a number.
            self.unrecorded(|| unsafe { os::pthread_setspecific(key, round) });
        }
    }
}

/// Takes the last key whose value needs no `malloc`. A second C library, which `dlmopen` brings,
/// knows nothing of this one's keys and hands out the first ones again.
pub(crate) fn watch_exits() {
    const KEYS_IN_THREAD: usize = 32;
    if EXIT_KEY.load(Relaxed) != 0 {
        return;
    }
    let (mut keys, mut count) = ([0; KEYS_IN_THREAD], 0);
    // SAFETY: each key is writable, and only keys that were made here are deleted.
    unsafe {
        while count < keys.len() && os::pthread_key_create(&raw mut keys[count], on_exit) == 0 {
            count += 1;
            if keys[count - 1] as usize >= KEYS_IN_THREAD - 1 {
                break;
            }
        }
        if let Some((last, spare)) = keys[..count].split_last() {
            EXIT_KEY.store(last + 1, Relaxed);
            spare.iter().for_each(|&key| _ = os::pthread_key_delete(key));
        }
    }
}

/// Waits two rounds of the four, so that the game's own destructors come first.
extern "C" fn on_exit(round: usize) {
    let thread = ShimThread::current();
    if round < 3 {
        return thread.call_back_at_exit(round + 1);
    }
    thread.flags.set(flag::EXITING);
    if let Some(log) = EventLog::open() {
        log.record(kind::THREAD_EXIT, [0; 2]);
    }
}
