//! What the shim does before and after each detoured function.

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::entry::DetouredCall;
use crate::hook::Role;
use crate::log::EventLog;
use crate::protocol::{flag, kind, mapper, marker, problem};
use crate::thread::{CallOrigin, ShimThread};
use crate::{allocator, attach, detour, exec, os, present, stacks, thread, touch};

/// A smaller file adds too little to a peak to be worth a wait.
const LEAST_FILE_BYTES: usize = 1 << 20;

/// Returns whether [`after`] should follow.
///
/// # Safety
/// The call's arguments must be what its role says.
#[inline]
pub(crate) unsafe fn before(call: &mut DetouredCall) -> bool {
    match call.hook.role {
        Role::Alloc | Role::Realloc | Role::Free => {
            // No function that is known by its name has so many parameters.
            if flag::is_named(call.hook.flags) {
                call.copy_stack_arguments();
            }
            return allocator::before(call);
        }
        Role::PresentSdl | Role::PresentGl | Role::PresentVulkan => return present::before(call),
        Role::FindGl | Role::FindVulkan | Role::Mlockall => return true,
        Role::Mmap => return ShimThread::current().call_origin() != CallOrigin::Shim,
        // SAFETY: the caller is about to unmap that range.
        Role::Munmap => return unsafe { unmaps_large_file(call) } && wait_for_sample(),
        Role::Exit => _ = wait_for_sample(),
        Role::Madvise => return measure_discard(call),
        Role::AnnounceAlloc => allocator::announce(),
        Role::Frame => mark_frame(),
        Role::Mprotect => note_new_code(call),
        // It may be leaving an allocator, whose call then never returns.
        Role::Longjmp => ShimThread::current().allocator_frame.set(0),
        // SAFETY: the arguments are a live thread and a C string.
        Role::NameThread => unsafe { thread::rename(call.arguments[0], call.arguments[1]) },
        Role::Prctl if call.arguments[0] as i32 == os::PR_SET_NAME => {
            // SAFETY: this thread is live, and the second argument is its name.
            unsafe { thread::rename(thread::own_handle(), call.arguments[1]) }
        }
        Role::Prctl => {}
        Role::ModulesChanged => ask_for_plan(),
        // SAFETY: that is the environment's place among the arguments of `execve`.
        Role::Execve => unsafe { exec::keep_shim(call, 2) },
        // SAFETY: that is the environment's place among the arguments of `execveat`.
        Role::Execveat => unsafe { exec::keep_shim(call, 3) },
    }
    false
}

/// # Safety
/// The call's arguments and result must be what its role says.
#[inline]
pub(crate) unsafe fn after(call: &mut DetouredCall) {
    let [first, second, ..] = call.arguments;
    match call.hook.role {
        // SAFETY: the result is the allocator's.
        Role::Alloc | Role::Realloc | Role::Free => unsafe { allocator::after(call) },
        Role::PresentSdl | Role::PresentGl | Role::PresentVulkan => present::after(),
        Role::FindGl | Role::FindVulkan => {
            let name = if call.hook.role == Role::FindGl { first } else { second };
            // SAFETY: that argument is the name that was looked up.
            call.result = unsafe { present::trampoline_for(call.result, name as _) };
        }
        Role::Mmap => note_mapping(call),
        Role::Munmap => _ = wait_for_sample(),
        Role::Madvise if call.result as i32 == 0 => {
            EventLog::open().map(|log| {
                log.record(kind::DISCARDED, [first, call.discarded_bytes].map(|it| it as u64))
            });
        }
        Role::Mlockall if call.result as i32 != 0 => {
            EventLog::open().map(|log| log.record(kind::PROBLEM, [problem::MLOCKALL_FAILED, 0]));
        }
        _ => {}
    }
}

fn measure_discard(call: &mut DetouredCall) -> bool {
    let is_wanted = ShimThread::current().call_origin() == CallOrigin::Game
        && EventLog::open().is_some_and(|log| log.tracks_pages());
    call.discarded_bytes = if is_wanted { touch::discarded_by(call.arguments) } else { 0 };
    call.discarded_bytes > 0
}

/// # Safety
/// The range in the call's arguments must be about to go, since a fork no longer copies it.
unsafe fn unmaps_large_file(call: &DetouredCall) -> bool {
    let [address, length, ..] = call.arguments;
    // SAFETY: nothing needs the range any more. The kernel takes this advice only for private memory.
    length >= LEAST_FILE_BYTES
        && unsafe { os::syscall(os::call::MADVISE, [address, length, os::MADV_WIPEONFORK]) }
            .is_none()
}

/// A child that has yet to join may be in a sandbox, where it must not try.
fn wait_for_sample() -> bool {
    let log = attach::is_attached().then(EventLog::open).flatten();
    log.is_some_and(|log| log.wait_until_read(log.record(kind::SAMPLE_MEMORY, [0; 2])))
}

fn mark_frame() {
    if let Some(log) = EventLog::open().filter(|log| log.thread.call_origin() == CallOrigin::Game) {
        log.record_frame(marker::SYMBOL);
    }
}

#[cold]
fn ask_for_plan() {
    let Some(log) = EventLog::open() else { return };
    let last_plan = log.ring.plan.number.load(Relaxed);
    log.record(kind::MODULES_CHANGED, [0; 2]);
    if log.wait_until(|| log.ring.plan.number.load(Acquire) != last_plan) {
        detour::install(&log.ring.plan);
        // Other code may come to lie where a library was.
        if log.ring.plan.follows_unload.load(Relaxed) != 0 {
            stacks::reset();
        }
    }
}

fn note_new_code(call: &DetouredCall) {
    let [address, length, protection, ..] = call.arguments;
    if protection & os::PROT_EXEC != 0
        && let Some(log) = EventLog::open()
    {
        log.record_mapping(address, length, mapper::JIT);
    }
}

fn note_mapping(call: &DetouredCall) {
    let [_, length, _, flags, ..] = call.arguments;
    let Some(log) = EventLog::open().filter(|_| call.result != os::MAP_FAILED) else { return };
    let mapper = match log.thread.call_origin() {
        _ if flags & (os::MAP_STACK | os::MAP_GROWSDOWN) != 0 => mapper::STACK,
        CallOrigin::Ignored => mapper::POOL,
        _ => call.return_address() as u64,
    };
    log.record_mapping(call.result, length, mapper);
}
