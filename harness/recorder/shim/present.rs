//! Frame marks from the calls that put a frame on the screen.
//!
//! Those that a library exports are detoured. A `GetProcAddress` may give one that has no symbol,
//! so the game gets a stand-in that is bound to what was found.

use core::arch::naked_asm;
use core::ffi::{CStr, c_char};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use crate::entry::{self, Call};
use crate::hook::{GRAPHICS, Hook, Role};
use crate::log::Log;
use crate::protocol::{kind, marker};
use crate::thread::Thread;

/// An OpenGL driver that is built on Vulkan presents each frame again, on a thread of its own.
/// This counts the OpenGL frames whose second present may still come.
static QUEUED_FRAMES: AtomicU32 = AtomicU32::new(0);
static GL_THREAD: AtomicU32 = AtomicU32::new(0);
const MOST_QUEUED_FRAMES: u32 = 8;

/// Returns whether [`after`] should follow. Calls that nest mark one frame.
pub(crate) fn before(call: &Call) -> bool {
    let thread = Thread::current();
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
    let thread = Thread::current();
    thread.present_frame.set(0);
    if let Some(log) = Log::open().filter(|_| !thread.is_repeating_present.get()) {
        log.note(kind::FRAME, [marker::PRESENT, 0]);
    }
}

const STAND_INS: usize = 64;
const STAND_IN_BYTES: usize = 16;

/// A [`Hook`] that threads may bind at once. Its other fields mean nothing for these roles.
#[repr(C)]
struct Binding {
    original: AtomicUsize,
    role: AtomicU8,
}

const _: () = assert!(size_of::<Binding>() == size_of::<Hook>());

static BINDINGS: [Binding; STAND_INS] =
    [const { Binding { original: AtomicUsize::new(0), role: AtomicU8::new(0) } }; STAND_INS];

/// A row of stand-ins, each of which enters the shim with its own binding.
#[unsafe(naked)]
extern "C" fn stand_ins() {
    naked_asm!(
        ".set .Lindex, 0",
        ".rept {count}",
        "2:",
        "lea r11, [rip + {bindings} + {binding_bytes} * .Lindex]",
        "push r11",
        "{{disp32}} jmp {enter}",
        ".skip {bytes} - (. - 2b)",
        ".set .Lindex, .Lindex + 1",
        ".endr",
        count = const STAND_INS,
        bytes = const STAND_IN_BYTES,
        binding_bytes = const size_of::<Binding>(),
        bindings = sym BINDINGS,
        enter = sym entry::enter,
    )
}

/// What a lookup of `name` should return, having found `real`.
///
/// # Safety
/// `name` must be a C string, unless nothing was found.
pub(crate) unsafe fn stand_in_for(real: usize, name: *const c_char) -> usize {
    let first = stand_ins as *const () as usize;
    if real == 0 || (first..first + STAND_INS * STAND_IN_BYTES).contains(&real) {
        return real;
    }
    // SAFETY: something was found by this name.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let Some(&(_, role)) = GRAPHICS.iter().find(|(known, _)| known.as_bytes() == name) else {
        return real;
    };
    let bind = |binding: &Binding| {
        let had = binding.original.compare_exchange(0, real, AcqRel, Acquire).err();
        had.is_none_or(|had| had == real)
    };
    BINDINGS.iter().position(bind).map_or(real, |index| {
        BINDINGS[index].role.store(role as u8, Relaxed);
        first + index * STAND_IN_BYTES
    })
}
