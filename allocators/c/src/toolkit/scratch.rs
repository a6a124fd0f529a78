//! An arena for each thread.

use core::cell::UnsafeCell;
use core::mem::{ManuallyDrop, MaybeUninit};

use super::arena::Arena;
use super::header::number_after;
use super::system;

const DEFAULT_CAPACITY: usize = number_after("#define UNHEAP_SCRATCH_KIB ") << 10;

/// Open scopes point into it, so it is written only while there is none.
struct Scratch(ManuallyDrop<UnsafeCell<Option<Arena>>>);

thread_local! {
    static SCRATCH: Scratch = const { Scratch(ManuallyDrop::new(UnsafeCell::new(None))) };
}

impl Scratch {
    fn is_in_use(&self) -> bool {
        // SAFETY: only this thread has it, and no write is under way.
        unsafe { &*self.0.get() }.as_ref().is_some_and(Arena::has_open_scope)
    }

    fn set_capacity(&self, bytes: usize) -> bool {
        let Ok(new) = unheap_arenas::Arena::try_with_capacity(bytes) else { return false };
        if self.is_in_use() {
            return false;
        }
        // SAFETY: no scope is open, so nothing points into it.
        drop(unsafe { self.0.get().replace(Some(new.spill_to(system::parent()))) });
        true
    }

    /// # Safety
    /// As for [`unheap_scratch_begin`].
    unsafe fn open_scope(&self, scope: &mut MaybeUninit<Arena>) -> bool {
        // SAFETY: each reference ends before any write, and the arena outlasts its open scopes.
        unsafe {
            if (*self.0.get()).is_none() {
                self.set_capacity(DEFAULT_CAPACITY);
            }
            (*self.0.get()).as_ref().map(|arena| arena.open_scope(scope)).is_some()
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // `exit` may be called within a scope, and its handlers may still use the scope.
        if !self.is_in_use() {
            *self.0.get_mut() = None;
        }
    }
}

/// # Safety
/// The scope must stay put, and on this thread, until `unheap_arena_destroy` has ended it.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_scratch_begin(scope: &mut MaybeUninit<Arena>) {
    // SAFETY: the scope stays put until it is ended.
    if SCRATCH.try_with(|scratch| unsafe { scratch.open_scope(scope) }) != Ok(true) {
        // The thread is ending, or memory is short.
        scope.write(unheap_arenas::Arena::new(&mut []).spill_to(system::parent()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn unheap_scratch_set_capacity(bytes: usize) -> bool {
    SCRATCH.try_with(|scratch| scratch.set_capacity(bytes)) == Ok(true)
}
