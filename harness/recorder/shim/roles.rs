//! What the shim does before and after each detoured function.

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::entry::Call;
use crate::hook::Role;
use crate::log::Log;
use crate::protocol::{flag, kind, mapper, marker, trouble};
use crate::thread::{Caller, Thread};
use crate::{allocator, detour, exec, present, stacks, touch};

/// Returns whether [`after`] should follow.
///
/// # Safety
/// The call's arguments must be what its role says.
#[inline]
pub(crate) unsafe fn before(call: &mut Call) -> bool {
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
        Role::Mmap => return Thread::current().caller() != Caller::Shim,
        Role::Madvise => return measure_discard(call),
        Role::AnnounceAlloc => allocator::announce(),
        Role::Frame => mark_frame(),
        Role::Mprotect => note_new_code(call),
        // It may be leaving an allocator, whose call then never returns.
        Role::Longjmp => Thread::current().allocator_frame.set(0),
        Role::ModulesChanged => ask_for_plan(),
        // SAFETY: that is the environment's place among the arguments of `execve`.
        Role::Execve => unsafe { exec::keep_shim(call, 2) },
        // SAFETY: and that is its place among those of `execveat`.
        Role::Execveat => unsafe { exec::keep_shim(call, 3) },
    }
    false
}

/// # Safety
/// The call's arguments and result must be what its role says.
#[inline]
pub(crate) unsafe fn after(call: &mut Call) {
    let [first, second, ..] = call.arguments;
    match call.hook.role {
        // SAFETY: the result is the allocator's.
        Role::Alloc | Role::Realloc | Role::Free => unsafe { allocator::after(call) },
        Role::PresentSdl | Role::PresentGl | Role::PresentVulkan => present::after(),
        Role::FindGl | Role::FindVulkan => {
            let name = if call.hook.role == Role::FindGl { first } else { second };
            // SAFETY: that argument is the name that was looked up.
            call.result = unsafe { present::stand_in_for(call.result, name as _) };
        }
        Role::Mmap => note_mapping(call),
        Role::Madvise if call.result as i32 == 0 => {
            Log::open().map(|log| log.note(kind::DISCARDED, [first, call.discarded_bytes].map(|it| it as u64)));
        }
        Role::Mlockall if call.result as i32 != 0 => {
            Log::open().map(|log| log.note(kind::TROUBLE, [trouble::MLOCKALL_FAILED, 0]));
        }
        _ => {}
    }
}

fn measure_discard(call: &mut Call) -> bool {
    let is_wanted = Thread::current().caller() == Caller::Game && Log::open().is_some_and(|log| log.tracks_pages());
    call.discarded_bytes = if is_wanted { touch::discarded_by(call.arguments) } else { 0 };
    call.discarded_bytes > 0
}

fn mark_frame() {
    if let Some(log) = Log::open().filter(|log| log.thread.caller() == Caller::Game) {
        log.note(kind::FRAME, [marker::SYMBOL, 0]);
    }
}

#[cold]
fn ask_for_plan() {
    let Some(log) = Log::open() else { return };
    let last_plan = log.ring.plan.number.load(Relaxed);
    log.note(kind::MODULES_CHANGED, [0; 2]);
    if log.wait_until(|| log.ring.plan.number.load(Acquire) != last_plan) {
        detour::install(&log.ring.plan);
        // Other code may come to lie where a library was.
        if log.ring.plan.follows_unload.load(Relaxed) != 0 {
            stacks::start_afresh();
        }
    }
}

fn note_new_code(call: &Call) {
    const RUN: usize = 4;
    let [address, length, protection, ..] = call.arguments;
    if protection & RUN != 0
        && let Some(log) = Log::open()
    {
        log.mapped(address, length, mapper::JIT);
    }
}

fn note_mapping(call: &Call) {
    const FAILED: usize = usize::MAX;
    const STACK_OR_GROWS_DOWN: usize = 0x2_0000 | 0x100;
    let [_, length, _, flags, ..] = call.arguments;
    let Some(log) = Log::open().filter(|_| call.result != FAILED) else { return };
    let mapper = match log.thread.caller() {
        _ if flags & STACK_OR_GROWS_DOWN != 0 => mapper::STACK,
        Caller::Ignored => mapper::POOL,
        _ => call.return_address() as u64,
    };
    log.mapped(call.result, length, mapper);
}
