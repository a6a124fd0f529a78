//! Joins the recorder at a process's first event, and again in the child after each `fork`.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::log::Log;
use crate::os::{self, call, system};
use crate::protocol::{PAGE, RING_SOCKET, Ring, kind, trouble};
use crate::thread::{self, Caller, Thread};
use crate::{detour, stacks};

const UNATTACHED: usize = 0;
const ATTACHING: usize = 1;
const NOT_RECORDED: usize = 2;

/// One of the above, or the ring's address. The kernel zeroes this page in a child, however made.
#[repr(align(4096))]
struct State(AtomicUsize);

static STATE: State = State(AtomicUsize::new(UNATTACHED));

/// What the state was in the nearest ancestor that was recorded, or else in this process's parent.
static INHERITED: AtomicUsize = AtomicUsize::new(UNATTACHED);
static IS_LOADED: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn ring() -> Option<&'static Ring> {
    let mut state = STATE.0.load(Acquire);
    if state < NOT_RECORDED {
        state = attach();
    }
    // SAFETY: a ring stays mapped for as long as its process lives.
    (state > NOT_RECORDED).then(|| unsafe { &*(state as *const Ring) })
}

pub(crate) fn detach() {
    STATE.0.store(NOT_RECORDED, Relaxed);
}

#[cold]
fn attach() -> usize {
    // SAFETY: the C library sets this once, as it starts.
    if !IS_LOADED.load(Relaxed) && unsafe { os::environ }.is_null() {
        return UNATTACHED;
    }
    let thread = Thread::current();
    if STATE.0.compare_exchange(UNATTACHED, ATTACHING, Acquire, Relaxed).is_ok() {
        // SAFETY: `errno` is this thread's.
        let errno = unsafe { os::__errno_location().read() };
        thread.quietly(join_recorder);
        // SAFETY: it is still this thread's.
        unsafe { os::__errno_location().write(errno) };
    }
    while STATE.0.load(Acquire) == ATTACHING && thread.caller() != Caller::Shim {
        os::wait_a_millisecond(&AtomicU32::new(1));
    }
    STATE.0.load(Acquire)
}

fn join_recorder() {
    const WIPE_ON_FORK: usize = 18;
    // SAFETY: the state has its page to itself.
    let is_safe = unsafe { system(call::MADVISE, [&raw const STATE as usize, PAGE, WIPE_ON_FORK]) };
    thread::watch_exits();
    stacks::start_afresh();
    let state = is_safe.and_then(|_| connect()).unwrap_or(NOT_RECORDED);
    STATE.0.store(state, Release);
    let inherited = INHERITED.load(Relaxed);
    if inherited > NOT_RECORDED && state == NOT_RECORDED {
        // SAFETY: the first page of the ancestor's ring is still mapped, and holds this counter.
        unsafe { (*(inherited as *const Ring)).lost_forks.fetch_add(1, Relaxed) };
        return;
    }
    INHERITED.store(state, Relaxed);
    if inherited > NOT_RECORDED {
        // SAFETY: nothing else knows that page's address.
        unsafe { system(call::MUNMAP, [inherited, PAGE]) };
    }
    // A child has its parent's detours. A process that is not recorded needs them for `exec`.
    if inherited != UNATTACHED {
        Log::open().map(|log| log.note(kind::TROUBLE, [trouble::FORKED, 0]));
    } else if let Some(ring) = ring() {
        detour::install(&ring.plan);
    }
}

/// Asks the recorder for a ring, and maps it.
fn connect() -> Option<usize> {
    const STREAM: usize = 1;
    const RECEIVE_CLOSED_ON_EXEC: usize = 0x4000_0000;
    const DONT_FORK: usize = 10;
    const READ_WRITE: usize = 3;
    const SHARED: usize = 1;

    // SAFETY: the buffers are a `sockaddr_un`, an `iovec`, a `cmsghdr` with one descriptor, and a
    // `msghdr`, and all outlive the calls.
    unsafe {
        let address = os::socket_beside_shim(RING_SOCKET)?;
        let (mut byte, mut control) = (0_u8, [0_usize; 3]);
        let data = [&raw mut byte as usize, 1];
        let mut message = [0, 0, &raw const data as usize, 1, &raw mut control as usize, 24, 0];

        let socket = system(call::SOCKET, [os::UNIX.into(), STREAM | os::CLOSED_ON_EXEC, 0])?;
        let received = system(call::CONNECT, [socket, &raw const address as usize, address.len()])
            .and_then(|_| {
                system(call::RECVMSG, [socket, &raw mut message as usize, RECEIVE_CLOSED_ON_EXEC])
            });
        system(call::CLOSE, [socket]);
        let file = received.filter(|_| control[0] != 0).map(|_| control[2] as u32 as usize)?;
        let ring = system(call::MMAP, [0, size_of::<Ring>(), READ_WRITE, SHARED, file, 0]);
        system(call::CLOSE, [file]);
        system(call::MADVISE, [ring? + PAGE, size_of::<Ring>() - PAGE, DONT_FORK]);
        ring
    }
}

#[used]
// SAFETY: the loader calls each entry of this section once the library is relocated.
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

#[used]
// SAFETY: the loader calls each entry of this section at exit.
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

/// The shim is linked so that this runs before any other module's constructors.
extern "C" fn at_load() {
    IS_LOADED.store(true, Relaxed);
    ring();
}

extern "C" fn at_exit() {
    if let Some(log) = Log::open() {
        log.wait_until_read(log.note(kind::PROCESS_EXIT, [0; 2]));
    }
}
