//! `unheap_ring`: a frame ring whose length is chosen at run time.

use core::mem::MaybeUninit;

use unheap_arenas::FrameRing;

use super::arena::Arena;
use super::header::{assert_fits, number_after};
use super::parent::Parent;
use super::{Usage, borrow_buffer};

/// Declares a ring of any of these lengths.
macro_rules! any_ring {
    ($($variant:ident = $frames:literal),*) => {
        const _: () = assert!([$($frames),*].len() == number_after("#define UNHEAP_MAX_FRAMES "));

        enum AnyRing {
            $($variant(FrameRing<'static, $frames, Parent>)),*
        }

        impl AnyRing {
            fn new(frames: usize, buffer: &'static mut [MaybeUninit<u8>], parent: Parent) -> Option<Self> {
                match frames {
                    $($frames => Some(Self::$variant(FrameRing::new(buffer).spill_to(parent))),)*
                    _ => None,
                }
            }

            fn arena(&self) -> &Arena {
                match self { $(Self::$variant(ring) => ring.arena()),* }
            }

            fn arenas(&self) -> &[Arena] {
                match self { $(Self::$variant(ring) => ring.arenas()),* }
            }

            fn end_frame(&mut self) {
                match self { $(Self::$variant(ring) => ring.end_frame()),* }
            }

            fn usage(&self) -> Usage {
                match self { $(Self::$variant(ring) => ring.usage().into()),* }
            }
        }
    };
}
any_ring!(One = 1, Two = 2, Three = 3, Four = 4, Five = 5, Six = 6, Seven = 7, Eight = 8);

#[repr(C)]
struct Ring {
    /// For the header, which allocates from it inline.
    current: *const Arena,
    frames: AnyRing,
}

assert_fits!(Ring, "UNHEAP_RING_WORDS_");

impl Ring {
    fn has_open_scope(&self) -> bool {
        self.frames.arenas().iter().any(Arena::has_open_scope)
    }
}

/// # Safety
/// The buffer and the parent must outlive the ring, and the ring must stay put.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_ring_init(
    ring: &mut MaybeUninit<Ring>,
    frames: usize,
    buffer: *mut u8,
    size: usize,
    parent: Parent,
) -> bool {
    // SAFETY: the buffer is the ring's alone, and outlives it.
    let buffer = unsafe { borrow_buffer(buffer, size) };
    let Some(frames) = AnyRing::new(frames, buffer, parent) else { return false };
    let ring = ring.write(Ring { current: core::ptr::null(), frames });
    ring.current = ring.frames.arena();
    true
}

/// # Safety
/// The ring must be live. If this succeeds, its oldest frame's blocks may not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_ring_end_frame(ring: *mut Ring) -> bool {
    // SAFETY: it is borrowed mutably only if no scope points into it.
    unsafe {
        if (*ring).has_open_scope() {
            return false;
        }
        (*ring).frames.end_frame();
        (*ring).current = (*ring).frames.arena();
    }
    true
}

/// # Safety
/// The ring must be live. If this succeeds, neither it nor its blocks may be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_ring_destroy(ring: *mut Ring) -> bool {
    // SAFETY: it is dropped only if no scope points into it.
    unsafe { (!(*ring).has_open_scope()).then(|| ring.drop_in_place()).is_some() }
}

#[unsafe(no_mangle)]
extern "C" fn unheap_ring_usage(ring: &Ring) -> Usage {
    ring.frames.usage()
}
