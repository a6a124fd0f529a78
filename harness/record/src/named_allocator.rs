//! The blocks of an engine's own arenas and pools.

use std::alloc::Layout;
use std::ptr;

use crate::report::{mark_with_name, report};
use crate::report_kind as kind;

/// Reports the blocks of one arena or pool, under its name.
///
/// ```
/// use std::alloc::Layout;
/// use unheap_record::{Lifetime, NamedAllocator};
///
/// const SCRATCH: NamedAllocator = NamedAllocator("scratch");
///
/// let arena = [0_u8; 4096];
/// SCRATCH.alloc(arena.as_ptr(), Layout::new::<[u8; 100]>(), Lifetime::Frames(1));
/// SCRATCH.reset();
/// unheap_record::frame();
/// ```
#[derive(Clone, Copy, Debug)]
pub struct NamedAllocator<'a>(pub &'a str);

/// The longest that a block may live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lifetime {
    /// No promise.
    #[default]
    Any,
    /// It dies before this many frame marks have passed: 1 is the current frame alone.
    Frames(u16),
    /// It dies before the end of this thread's innermost scope.
    Scope,
}

impl NamedAllocator<'_> {
    /// Call this once the block is made. A null block is a failure.
    #[inline]
    pub fn alloc(self, block: *const u8, layout: Layout, lifetime: Lifetime) {
        let lifetime = match lifetime {
            Lifetime::Any => 0,
            Lifetime::Frames(count) => count.into(),
            Lifetime::Scope => u32::MAX,
        };
        mark_with_name(kind::ALLOCATOR, self.0, lifetime as usize);
        let address = ptr::without_provenance(block.addr());
        // SAFETY: unless it is told to track pages, the shim only writes the address down.
        unsafe { report(kind::ALLOC, address, layout.size(), layout.align()) }
    }

    /// Call this before the block is freed.
    #[inline]
    pub fn free(self, block: *const u8) {
        // SAFETY: unless it is told to track pages, the shim only writes the address down.
        unsafe { report(kind::FREE, ptr::without_provenance(block.addr()), 0, 0) }
    }

    /// Frees every block that this allocator has served.
    #[inline]
    pub fn reset(self) {
        mark_with_name(kind::RESET, self.0, 0);
    }
}
