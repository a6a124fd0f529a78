//! Joins the recorder at a process's first event, and again in the child after each `fork`.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::log::EventLog;
use crate::os::{self, call, syscall};
use crate::protocol::{PAGE, RING_SOCKET, Ring, kind, problem};
use crate::thread::{self, CallOrigin, ShimThread};
use crate::{detour, real, stacks};

const UNATTACHED: usize = 0;
const ATTACHING: usize = 1;
const NOT_RECORDED: usize = 2;

/// One of the above, or the ring's address. The kernel zeroes this page in a child, however made.
#[repr(align(4096))]
struct AttachState(AtomicUsize);

static STATE: AttachState = AttachState(AtomicUsize::new(UNATTACHED));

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

pub(crate) fn is_attached() -> bool {
    STATE.0.load(Acquire) > NOT_RECORDED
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
    let thread = ShimThread::current();
    if STATE.0.compare_exchange(UNATTACHED, ATTACHING, Acquire, Relaxed).is_ok() {
        // SAFETY: `errno` is this thread's.
        let errno = unsafe { os::__errno_location().read() };
        thread.unrecorded(join_recorder);
        // SAFETY: it is still this thread's.
        unsafe { os::__errno_location().write(errno) };
    }
    while STATE.0.load(Acquire) == ATTACHING && thread.call_origin() != CallOrigin::Shim {
        os::wait_a_millisecond(&AtomicU32::new(1));
    }
    STATE.0.load(Acquire)
}

fn join_recorder() {
    // SAFETY: the state has its page to itself.
    let is_safe =
        unsafe { syscall(call::MADVISE, [&raw const STATE as usize, PAGE, os::MADV_WIPEONFORK]) };
    thread::watch_exits();
    stacks::reset();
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
        unsafe { syscall(call::MUNMAP, [inherited, PAGE]) };
    }
    // A child has its parent's detours. A process that is not recorded needs them for `exec`.
    if inherited != UNATTACHED {
        EventLog::open().map(|log| log.record(kind::PROBLEM, [problem::FORKED, 0]));
    } else if let Some(ring) = ring() {
        detour::install(&ring.plan);
    }
}

/// Asks the recorder for a ring, and maps it.
fn connect() -> Option<usize> {
    // SAFETY: the buffers are a `sockaddr_un`, an `iovec`, a `cmsghdr` with one descriptor, and a
    // `msghdr`, and all outlive the calls.
    unsafe {
        let address = os::socket_beside_shim(RING_SOCKET)?;
        let (mut byte, mut control) = (0_u8, [0_usize; 3]);
        let iovec = [&raw mut byte as usize, 1];
        let mut message = [0, 0, &raw const iovec as usize, 1, &raw mut control as usize, 24, 0];

        let socket =
            syscall(call::SOCKET, [os::AF_UNIX.into(), os::SOCK_STREAM | os::O_CLOEXEC, 0])?;
        let received = syscall(call::CONNECT, [socket, &raw const address as usize, address.len()])
            .and_then(|_| {
                syscall(call::RECVMSG, [socket, &raw mut message as usize, os::MSG_CMSG_CLOEXEC])
            });
        syscall(call::CLOSE, [socket]);
        let file = received.filter(|_| control[0] != 0).map(|_| control[2] as u32 as usize)?;
        let length = size_of::<Ring>();
        let ring = syscall(call::MMAP, [0, length, os::PROT_READ_WRITE, os::MAP_SHARED, file, 0]);
        syscall(call::CLOSE, [file]);
        syscall(call::MADVISE, [ring? + PAGE, length - PAGE, os::MADV_DONTFORK]);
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

/// The recording shim is linked so that this runs before any other module's constructors.
extern "C" fn at_load() {
    IS_LOADED.store(true, Relaxed);
    if let Some(log) = EventLog::open().filter(|_| cfg!(live)) {
        let functions = [c"malloc", c"_Znwm"].map(|name| real::find_next(name) as u64);
        log.wait_until_read(log.record(kind::SERVED_BY, functions));
        // With no `malloc` to report, a child might otherwise never join.
        extern "C" fn join() {
            ring();
        }
        os::pthread_atfork(None, None, Some(join));
    }
}

extern "C" fn at_exit() {
    if let Some(log) = EventLog::open() {
        log.wait_until_read(log.record(kind::PROCESS_EXIT, [0; 2]));
    }
}
