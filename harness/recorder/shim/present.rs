//! Frame marks from the calls that put a frame on the screen.
//!
//! A game may link to such a call, or look it up with `dlsym` or a `GetProcAddress`. A lookup gets
//! a stand-in that is bound to what was found, since each driver and layer has its own.

use core::arch::naked_asm;
use core::ffi::{CStr, c_char, c_void};
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU8, AtomicUsize};

use crate::log::Log;
use crate::module::Module;
use crate::os;
use crate::protocol::{kind, marker};
use crate::real;
use crate::thread::Thread;

/// Every function here takes at most four words, and returns at most one.
type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> usize;

#[derive(Clone, Copy)]
enum Role {
    Presents,
    /// Looks up the name that is its first argument.
    FindsFirst,
    /// Looks up the name that is its second argument.
    FindsSecond,
}

macro_rules! hooks {
    ($($name:ident $symbol:literal $role:ident;)*) => {
        const ROLES: &[(&CStr, Role)] = &[$(($symbol, Role::$role)),*];
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> usize {
                static REAL: AtomicUsize = AtomicUsize::new(0);
                if REAL.load(Relaxed) == 0 {
                    REAL.store(Thread::current().quietly(|| find_anywhere($symbol)), Relaxed);
                }
                // SAFETY: the game passes what the real function takes.
                unsafe { forward(REAL.load(Relaxed), Role::$role, [a, b, c, d]) }
            }
        )*
    };
}

hooks! {
    SDL_GL_SwapWindow c"SDL_GL_SwapWindow" Presents;
    SDL_RenderPresent c"SDL_RenderPresent" Presents;
    SDL_UpdateWindowSurface c"SDL_UpdateWindowSurface" Presents;
    SDL_UpdateWindowSurfaceRects c"SDL_UpdateWindowSurfaceRects" Presents;
    glXSwapBuffers c"glXSwapBuffers" Presents;
    eglSwapBuffers c"eglSwapBuffers" Presents;
    eglSwapBuffersWithDamageEXT c"eglSwapBuffersWithDamageEXT" Presents;
    eglSwapBuffersWithDamageKHR c"eglSwapBuffersWithDamageKHR" Presents;
    vkQueuePresentKHR c"vkQueuePresentKHR" Presents;
    glXGetProcAddress c"glXGetProcAddress" FindsFirst;
    glXGetProcAddressARB c"glXGetProcAddressARB" FindsFirst;
    eglGetProcAddress c"eglGetProcAddress" FindsFirst;
    vkGetInstanceProcAddr c"vkGetInstanceProcAddr" FindsSecond;
    vkGetDeviceProcAddr c"vkGetDeviceProcAddr" FindsSecond;
}

/// # Safety
/// `real` must be 0, or a function with this role that takes these arguments.
unsafe fn forward(real: usize, role: Role, [a, b, c, d]: [usize; 4]) -> usize {
    // SAFETY: the caller's promise. A function ignores the registers that it does not take.
    unsafe {
        let Some(real) = core::mem::transmute::<usize, Option<Function>>(real) else { return 0 };
        match role {
            Role::FindsFirst => stand_in_for(real(a, b, c, d), a as _),
            Role::FindsSecond => stand_in_for(real(a, b, c, d), b as _),
            Role::Presents => {
                let is_presenting = &Thread::current().is_presenting;
                let is_nested = is_presenting.replace(true);
                let result = real(a, b, c, d);
                is_presenting.set(is_nested);
                if let Some(log) = Log::open().filter(|_| !is_nested) {
                    log.note(kind::FRAME, [marker::PRESENT, 0]);
                }
                result
            }
        }
    }
}

/// The real function, also in a library that was loaded for a plug-in alone. That stays loaded.
fn find_anywhere(name: &CStr) -> usize {
    const LAZY_IF_LOADED: i32 = 1 | 4;
    let mut found = real::probe(os::RTLD_NEXT, name);
    let mut index = 0;
    // The loader's lock must not be held during `dlopen`, so the list is walked anew each time.
    while found == 0 || is_shims(found) {
        let Some(Module { path, .. }) = Module::nth(index) else { return 0 };
        // SAFETY: the path is a C string.
        let handle = unsafe { os::dlopen(path, LAZY_IF_LOADED) };
        found = if handle.is_null() { 0 } else { real::probe(handle, name) };
        if !handle.is_null() && found == 0 {
            // SAFETY: it was opened just above.
            unsafe { real::dlclose(handle) };
        }
        index += 1;
    }
    found
}

fn is_shims(address: usize) -> bool {
    Module::at(address).is_some_and(Module::is_shim)
}

/// # Safety
/// `name` must be null or a C string.
unsafe fn role_of(name: *const c_char) -> Option<(&'static CStr, Role)> {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name.as_ref()?) };
    ROLES.iter().copied().find(|hook| hook.0 == name)
}

struct Binding {
    real: AtomicUsize,
    role: AtomicU8,
}

macro_rules! stand_ins {
    ($($index:literal)*) => {
        const STAND_INS: &[Function] = &[$(stand_in::<$index>),*];
    };
}
stand_ins!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

static BINDINGS: [Binding; STAND_INS.len()] =
    [const { Binding { real: AtomicUsize::new(0), role: AtomicU8::new(0) } }; STAND_INS.len()];

unsafe extern "C" fn stand_in<const N: usize>(a: usize, b: usize, c: usize, d: usize) -> usize {
    let role = [Role::Presents, Role::FindsFirst, Role::FindsSecond];
    let role = role[usize::from(BINDINGS[N].role.load(Relaxed)) % role.len()];
    // SAFETY: the game passes what the function that it looked up takes.
    unsafe { forward(BINDINGS[N].real.load(Acquire), role, [a, b, c, d]) }
}

/// What a lookup of `name` should return, having found `real`.
///
/// # Safety
/// `name` must be null or a C string.
unsafe fn stand_in_for(real: usize, name: *const c_char) -> usize {
    // SAFETY: the caller's promise.
    let Some((_, role)) = (unsafe { role_of(name) }).filter(|_| real != 0 && !is_shims(real))
    else {
        return real;
    };
    for (binding, &stand_in) in BINDINGS.iter().zip(STAND_INS) {
        if binding
            .real
            .compare_exchange(0, real, AcqRel, Acquire)
            .err()
            .is_none_or(|had| had == real)
        {
            binding.role.store(role as u8, Relaxed);
            return stand_in as usize;
        }
    }
    real
}

/// The real `dlsym` goes by its caller's address, so it is jumped to and not called.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> usize {
    naked_asm!(
        "push rdi", "push rsi", "push rax",
        "call {choose}",
        "pop rsi", "pop rsi", "pop rdi",
        "jmp rax",
        choose = sym choose_dlsym,
    )
}

unsafe extern "C" fn choose_dlsym(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the game passes a C string.
    let is_hooked = handle != os::RTLD_NEXT && unsafe { role_of(name) }.is_some();
    if is_hooked { hooked_dlsym as *const () as usize } else { real::dlsym_address() }
}

/// Finding the shim's own function must not make a game think that a library is there.
unsafe extern "C" fn hooked_dlsym(handle: *mut c_void, name: *const c_char) -> usize {
    // SAFETY: the game passes a C string.
    unsafe {
        let found = real::lookup(handle, CStr::from_ptr(name));
        let found =
            if is_shims(found) { real::lookup(os::RTLD_NEXT, CStr::from_ptr(name)) } else { found };
        stand_in_for(found, name)
    }
}
