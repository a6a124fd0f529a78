//! Frame marks from the calls that put a frame on the screen.
//!
//! Those that a library exports are detoured. A `GetProcAddress` may give one that has no symbol,
//! so the game gets a trampoline that is bound to what was found.

use core::arch::naked_asm;
use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use crate::entry::{self, DetouredCall};
use crate::hook::{GRAPHICS, Hook, Role};
use crate::log::EventLog;
use crate::protocol::marker;
use crate::thread::ShimThread;

/// An OpenGL driver that is built on Vulkan presents each frame again, on a thread of its own.
/// This counts the OpenGL frames whose second present may still come.
static QUEUED_FRAMES: AtomicU32 = AtomicU32::new(0);
static GL_THREAD: AtomicU32 = AtomicU32::new(0);
const MOST_QUEUED_FRAMES: u32 = 8;

/// Returns whether [`after`] should follow. Calls that nest mark one frame.
pub(crate) fn before(call: &DetouredCall) -> bool {
    let thread = ShimThread::current();
    // A call that was left by an exception or a `longjmp` is no deeper than this one.
    let is_outermost = thread.present_frame.get() <= call.frame();
    let is_repeat = match call.hook.role {
        Role::PresentGl => {
            GL_THREAD.store(thread.id(), Relaxed);
            let one_more = |count| (count < MOST_QUEUED_FRAMES).then_some(count + 1);
            let _ = QUEUED_FRAMES.fetch_update(AcqRel, Acquire, one_more);
            false
        }
        Role::PresentVulkan if is_outermost && GL_THREAD.load(Relaxed) != thread.id() => {
            QUEUED_FRAMES.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)).is_ok()
        }
        _ => false,
    };
    if is_outermost {
        thread.present_frame.set(call.frame());
        thread.is_repeating_present.set(is_repeat);
    }
    is_outermost
}

pub(crate) fn after() {
    let thread = ShimThread::current();
    thread.present_frame.set(0);
    if let Some(log) = EventLog::open().filter(|_| !thread.is_repeating_present.get()) {
        log.record_frame(marker::PRESENT);
    }
}

const TRAMPOLINES: usize = 64;
const TRAMPOLINE_BYTES: usize = 16;

/// A [`Hook`] that threads may bind at once. Its other fields mean nothing for these roles.
#[repr(C)]
struct TrampolineHook {
    original: AtomicUsize,
    role: AtomicU8,
}

const _: () = assert!(size_of::<TrampolineHook>() == size_of::<Hook>());

static HOOKS: [TrampolineHook; TRAMPOLINES] =
    [const { TrampolineHook { original: AtomicUsize::new(0), role: AtomicU8::new(0) } };
        TRAMPOLINES];

/// A row of trampolines, each of which enters the shim with its own hook.
#[unsafe(naked)]
extern "C" fn trampolines() {
    naked_asm!(
        ".set .Lindex, 0",
        ".rept {count}",
        "2:",
        "lea r11, [rip + {hooks} + {hook_bytes} * .Lindex]",
        "push r11",
        "{{disp32}} jmp {enter}",
        ".skip {bytes} - (. - 2b)",
        ".set .Lindex, .Lindex + 1",
        ".endr",
        count = const TRAMPOLINES,
        bytes = const TRAMPOLINE_BYTES,
        hook_bytes = const size_of::<TrampolineHook>(),
        hooks = sym HOOKS,
        enter = sym entry::enter,
    )
}

/// What a lookup of `name` should return, having found `real`.
///
/// # Safety
/// `name` must be a C string, unless nothing was found.
pub(crate) unsafe fn trampoline_for(real: usize, name: *const c_char) -> usize {
    let first = trampolines as *const () as usize;
    if real == 0 || (first..first + TRAMPOLINES * TRAMPOLINE_BYTES).contains(&real) {
        return real;
    }
    // SAFETY: something was found by this name.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let Some(&(_, role)) = GRAPHICS.iter().find(|(known, _)| known.as_bytes() == name) else {
        return real;
    };
    let bind = |hook: &TrampolineHook| {
        let had = hook.original.compare_exchange(0, real, AcqRel, Acquire).err();
        had.is_none_or(|had| had == real)
    };
    HOOKS.iter().position(bind).map_or(real, |index| {
        HOOKS[index].role.store(role as u8, Relaxed);
        first + index * TRAMPOLINE_BYTES
    })
}
