//! Each thread's state.

use core::arch::{asm, global_asm};
use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::log::{EventLog, RecordFields};
use crate::os;
use crate::protocol::{flag, kind};

/// Starts as zeros.
#[repr(C)]
pub(crate) struct ShimThread {
    identity: Identity,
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

/// The part that other threads may use, since any thread may name any other.
#[repr(C)]
struct Identity {
    /// Or 0, until its first record.
    id: AtomicU32,
    /// Padded with zeros.
    name: [AtomicU64; 2],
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
        if self.identity.id.load(Relaxed) == 0 {
            self.assign_id();
        }
        self.identity.id.load(Relaxed)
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
        self.identity.id.store(COUNT.fetch_add(1, Relaxed) + 1, SeqCst);
        self.call_back_at_exit(1);
        self.identity.record_name();
    }

    fn call_back_at_exit(&self, round: usize) {
        if let Some(key) = EXIT_KEY.load(Relaxed).checked_sub(1) {
            // SAFETY: the key exists, and its value is only ever a number.
            self.unrecorded(|| unsafe { os::pthread_setspecific(key, round) });
        }
    }
}

impl Identity {
    /// Whichever comes second, the number or the name, finds the other.
    fn record_name(&self) {
        let (id, name) = (self.id.load(SeqCst), self.name.each_ref().map(|half| half.load(SeqCst)));
        if id != 0
            && name[0] != 0
            && let Some(log) = EventLog::open()
        {
            log.write(
                RecordFields { kind: kind::THREAD_NAME, stack: id, ..Default::default() },
                name,
            );
        }
    }
}

/// As `pthread_self`.
pub(crate) fn own_handle() -> usize {
    let handle;
    // SAFETY: it only reads the thread pointer.
    unsafe { asm!("mov {}, fs:0", out(reg) handle, options(nostack, pure, nomem)) };
    handle
}

/// Keeps as much of a thread's new name as the kernel does.
///
/// # Safety
/// `handle` must be the `pthread_t` of a live thread. `name` must be null, a C string or 15 bytes.
#[cold]
pub(crate) unsafe fn rename(handle: usize, name: usize) {
    if name == 0 {
        return;
    }
    let mut padded = [0; 16];
    // SAFETY: the walk stops at the first zero, or after 15 bytes.
    let bytes = (0..15).map(|index| unsafe { (name as *const u8).add(index).read() });
    bytes.take_while(|&byte| byte != 0).zip(&mut padded).for_each(|(byte, to)| *to = byte);
    let own = &raw const ShimThread::current().identity as usize;
    // SAFETY: a `pthread_t` is the thread pointer, from which each thread's state lies equally far.
    let identity =
        unsafe { &*(own.wrapping_sub(own_handle()).wrapping_add(handle) as *const Identity) };
    let both = u128::from_le_bytes(padded);
    identity.name[1].store((both >> 64) as u64, SeqCst);
    identity.name[0].store(both as u64, SeqCst);
    identity.record_name();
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
