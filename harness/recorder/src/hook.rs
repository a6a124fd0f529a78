//! How the recorder tells the shim which functions to detour. Both compile this.
//!
//! A detoured function starts with a jump to a [`Stub`]. That pushes its own address and jumps to
//! the shim, which does what the [`Hook`] says, and then runs the function's moved first instructions.

use core::cell::UnsafeCell;
use core::sync::atomic::{AtomicU8, AtomicU32};

pub(crate) const MOST_DETOURS: usize = 2048;

/// The detours for the modules that are new.
#[repr(C)]
pub(crate) struct DetourPlan {
    /// Counts the plans, and is written last.
    pub(crate) number: AtomicU32,
    pub(crate) length: AtomicU32,
    /// Whether a module has gone since the last plan.
    pub(crate) follows_unload: AtomicU8,
    pub(crate) detours: UnsafeCell<[Detour; MOST_DETOURS]>,
}

// SAFETY: the recorder writes the detours only while the one thread that will read them waits.
unsafe impl Sync for DetourPlan {}

/// Put `stub` at `stub_address`, and then `new` in the place of `old` at `address`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Detour {
    pub(crate) stub_address: usize,
    pub(crate) stub: Stub,
    pub(crate) function: usize,
    /// The function's own, or that of a pointer to it.
    pub(crate) address: usize,
    pub(crate) old: [u8; 8],
    pub(crate) new: [u8; 8],
    /// How many of those bytes count.
    pub(crate) length: usize,
    /// That of the page at `address`, as `mprotect` takes it.
    pub(crate) protection: usize,
}

/// 32 of these fill a page.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Stub {
    pub(crate) hook: Hook,
    pub(crate) own_address: usize,
    /// The shim fills this in.
    pub(crate) shim_entry: usize,
    pub(crate) code: [u8; 96],
}

/// What a function does, and which of its arguments mean what. Each is counted from 0, or [`NONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Hook {
    /// Runs the function without its detour.
    pub(crate) original: usize,
    pub(crate) role: Role,
    /// The [`flag`](crate::protocol::flag)s of its blocks. `TRACKED` lets their pages be dropped.
    pub(crate) flags: u8,
    /// The block to free or resize, or else where to store the new block.
    pub(crate) block: u8,
    /// Without one, the new block is a C string.
    pub(crate) size: u8,
    /// Multiplies the size. May also be [`WORDS`].
    pub(crate) count: u8,
    /// May also be [`PAGE_ALIGNED`].
    pub(crate) align: u8,
    /// jemalloc's, which hold the alignment and whether the block is zeroed.
    pub(crate) options: u8,
    /// Whether it is part of a Rust global allocator.
    pub(crate) is_rust: bool,
}

pub(crate) const NONE: u8 = u8::MAX;
pub(crate) const PAGE_ALIGNED: u8 = u8::MAX - 1;
/// The size is in words of 8 bytes.
pub(crate) const WORDS: u8 = u8::MAX - 2;

impl Hook {
    pub(crate) const fn new(role: Role) -> Self {
        let [block, size, count, align, options] = [NONE; 5];
        Self { original: 0, role, flags: 0, block, size, count, align, options, is_rust: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Role {
    Alloc,
    Realloc,
    Free,
    /// Rust calls this before each allocation, even if the allocator itself is inlined.
    AnnounceAlloc,
    /// The user named it with `--frame-symbol`.
    Frame,
    PresentSdl,
    PresentGl,
    PresentVulkan,
    /// Looks up the OpenGL function that its first argument names.
    FindGl,
    /// Looks up the Vulkan function that its second argument names.
    FindVulkan,
    /// The loader calls this for debuggers, before and after it changes its modules.
    ModulesChanged,
    Execve,
    Execveat,
    Mmap,
    /// This and `Exit` matter only to a live run's peak.
    Munmap,
    /// `_exit`.
    Exit,
    Mprotect,
    Madvise,
    Mlockall,
    Longjmp,
    /// `pthread_setname_np`.
    NameThread,
    Prctl,
}

/// The functions that put a frame on the screen, and those through which a game finds them.
pub(crate) const GRAPHICS: [(&str, Role); 14] = [
    ("SDL_GL_SwapWindow", Role::PresentSdl),
    ("SDL_RenderPresent", Role::PresentSdl),
    ("SDL_UpdateWindowSurface", Role::PresentSdl),
    ("SDL_UpdateWindowSurfaceRects", Role::PresentSdl),
    ("glXSwapBuffers", Role::PresentGl),
    ("eglSwapBuffers", Role::PresentGl),
    ("eglSwapBuffersWithDamageEXT", Role::PresentGl),
    ("eglSwapBuffersWithDamageKHR", Role::PresentGl),
    ("vkQueuePresentKHR", Role::PresentVulkan),
    ("glXGetProcAddress", Role::FindGl),
    ("glXGetProcAddressARB", Role::FindGl),
    ("eglGetProcAddress", Role::FindGl),
    ("vkGetInstanceProcAddr", Role::FindVulkan),
    ("vkGetDeviceProcAddr", Role::FindVulkan),
];
