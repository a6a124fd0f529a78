//! `unheap_arena`, which is an arena or one of its scopes.

use core::mem::MaybeUninit;

use super::blocks::export_blocks;
use super::header::assert_fits;
use super::parent::Parent;
use super::{Usage, borrow_buffer};

pub(super) type Arena = unheap_arenas::Arena<'static, Parent>;

assert_fits!(Arena, "UNHEAP_ARENA_WORDS_");
export_blocks!("unheap_arena", Arena);

/// # Safety
/// The buffer and the parent must outlive the arena.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_arena_init(
    arena: &mut MaybeUninit<Arena>,
    buffer: *mut u8,
    size: usize,
    parent: Parent,
) {
    // SAFETY: the buffer is the arena's alone, and outlives it.
    arena.write(unheap_arenas::Arena::new(unsafe { borrow_buffer(buffer, size) }).spill_to(parent));
}

/// # Safety
/// The arena must be live. If this succeeds, none of its blocks may be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_arena_reset(arena: *mut Arena) -> bool {
    // SAFETY: it is borrowed mutably only if no scope points to it.
    unsafe {
        let is_alone = !(*arena).is_scope() && !(*arena).has_open_scope();
        is_alone.then(|| (*arena).reset()).is_some()
    }
}

/// # Safety
/// The arena must be live. If this succeeds, neither it nor its blocks may be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_arena_destroy(arena: *mut Arena) -> bool {
    // SAFETY: every scope that C holds is from `open_scope`, and nothing points to an arena or a
    // scope that has none open inside it.
    unsafe {
        match &*arena {
            busy if busy.has_open_scope() => return false,
            scope if scope.is_scope() => scope.close_scope(),
            _ => arena.drop_in_place(),
        }
    }
    true
}

#[unsafe(no_mangle)]
extern "C" fn unheap_arena_usage(arena: &Arena) -> Usage {
    arena.usage().into()
}

/// # Safety
/// The scope must stay put until `unheap_arena_destroy` has ended it.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_scope_begin(scope: &mut MaybeUninit<Arena>, outer: &Arena) {
    // SAFETY: C moves neither, and the functions here refuse to end them in the wrong order.
    unsafe { outer.open_scope(scope) };
}
