//! Joins the recorder at a process's first event, and again in the child after each `fork`.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::log::Log;
use crate::module::Module;
use crate::os::{self, call, system};
use crate::protocol::{PAGE, Ring, SOCKET_VARIABLE, kind, trouble};
use crate::thread::{self, Thread};
use crate::{detour, real, stacks};

const UNATTACHED: usize = 0;
const ATTACHING: usize = 1;
const NOT_RECORDED: usize = 2;

/// One of the above, or the ring's address. The kernel zeroes this page in a child, however made.
#[repr(align(4096))]
struct State(AtomicUsize);

static STATE: State = State(AtomicUsize::new(UNATTACHED));

/// Unlike the state, this is inherited.
static HAS_ATTACHED: AtomicBool = AtomicBool::new(false);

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
    // SAFETY: the C library sets this once, as it starts. Until then it is too early to tell.
    if unsafe { os::environ }.is_null() {
        return UNATTACHED;
    }
    if STATE.0.compare_exchange(UNATTACHED, ATTACHING, Acquire, Relaxed).is_ok() {
        const WIPE_ON_FORK: usize = 18;
        // SAFETY: `errno` is this thread's, and the state has its page to itself.
        unsafe {
            let errno = os::__errno_location().read();
            let is_safe = system(call::MADVISE, [&raw const STATE as usize, PAGE, WIPE_ON_FORK]);
            Thread::current().quietly(thread::watch_exits);
            stacks::start_afresh();
            STATE.0.store(is_safe.and_then(|_| connect()).unwrap_or(NOT_RECORDED), Release);
            os::__errno_location().write(errno);
        }
        if let (true, Some(log)) = (HAS_ATTACHED.swap(true, Relaxed), Log::open()) {
            log.note(kind::TROUBLE, [trouble::FORKED, 0]);
        }
    }
    while STATE.0.load(Acquire) == ATTACHING && Thread::current().ignoring.get() == 0 {
        os::sleep_a_millisecond();
    }
    STATE.0.load(Acquire)
}

/// Asks the recorder for a ring, and maps it.
fn connect() -> Option<usize> {
    const UNIX: u8 = 1;
    const STREAM_CLOSED_ON_EXEC: usize = 1 | 0o2000000;
    const CLOSED_ON_EXEC: usize = 0x4000_0000;
    const DONT_FORK: usize = 10;
    const READ_WRITE: usize = 3;
    const SHARED: usize = 1;

    // SAFETY: the buffers are a `sockaddr_un`, an `iovec`, a `cmsghdr` with one descriptor, and a
    // `msghdr`, and all outlive the calls.
    unsafe {
        let path =
            CStr::from_ptr(os::getenv(SOCKET_VARIABLE.as_ptr()).as_ref()?).to_bytes_with_nul();
        let mut address = [0; 110];
        address[0] = UNIX;
        address.get_mut(2..2 + path.len())?.copy_from_slice(path);
        let (mut byte, mut control) = (0_u8, [0_usize; 3]);
        let data = [&raw mut byte as usize, 1];
        let mut message = [0, 0, &raw const data as usize, 1, &raw mut control as usize, 24, 0];

        let socket = system(call::SOCKET, [UNIX.into(), STREAM_CLOSED_ON_EXEC, 0])?;
        let received = system(call::CONNECT, [socket, &raw const address as usize, address.len()])
            .and_then(|_| {
                system(call::RECVMSG, [socket, &raw mut message as usize, CLOSED_ON_EXEC])
            });
        system(call::CLOSE, [socket]);
        let file = received.filter(|_| control[0] != 0).map(|_| control[2] as u32 as usize)?;
        let ring = system(call::MMAP, [0, size_of::<Ring>(), READ_WRITE, SHARED, file, 0]);
        system(call::CLOSE, [file]);
        system(call::MADVISE, [ring?, size_of::<Ring>(), DONT_FORK]);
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

extern "C" fn at_load() {
    let Some(log) = Log::open() else { return };
    let in_force = |name| Module::at(real::probe(os::RTLD_DEFAULT, name));
    let troubles = log.thread.quietly(|| {
        let [next, shim, libc] = [
            real::malloc_address(),
            at_load as *const () as usize,
            os::getenv as *const () as usize,
        ]
        .map(Module::at);
        [
            (trouble::OWN_MALLOC, in_force(c"malloc") != shim),
            // An allocator that has its own `operator new` serves that without calling `malloc`.
            (trouble::OWN_OPERATOR_NEW, next != libc && in_force(c"_Znwm") == next),
            (trouble::NO_DETOUR, detour::install(&log.ring.orders.detour).is_none()),
        ]
    });
    for (trouble, _) in troubles.into_iter().filter(|&(_, is_so)| is_so) {
        log.note(kind::TROUBLE, [trouble, 0]);
    }
}

extern "C" fn at_exit() {
    if let Some(log) = Log::open().filter(Log::tracks_pages) {
        let sequence = log.note(kind::PROCESS_EXIT, [0; 2]);
        log.wait_until_read(sequence);
    }
}
