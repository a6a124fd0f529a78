//! The memory behind an arena: a stack of chunks from the general heap.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::bump::Bump;
use crate::general::General;

const SMALLEST: usize = 16 << 10;
const LARGEST: usize = 256 << 10;

/// The start of a chunk. Its memory follows.
#[repr(align(16))]
struct Header {
    below: Chunks,
    length: usize,
}

/// A stack, named by its top chunk. A copy marks a level to return to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Chunks(Option<NonNull<Header>>);

impl Chunks {
    pub(crate) const EMPTY: Self = Self(None);

    /// Adds a chunk with room for `layout`. Chunks double with an arena's `earlier` count of them.
    pub(crate) fn push(
        &mut self,
        layout: Layout,
        earlier: u32,
        general: &mut General,
    ) -> Option<Bump> {
        let usual = SMALLEST << earlier.min((LARGEST / SMALLEST).ilog2());
        let length = layout.size().checked_add(layout.align())?.max(usual);
        let (whole, _) = Layout::new::<Header>().extend(Layout::array::<u8>(length).ok()?).ok()?;
        let header = general.alloc(whole)?.cast::<Header>();
        // SAFETY: the block is new, and starts with room for a header.
        unsafe { header.write(Header { below: *self, length }) };
        self.0 = Some(header);
        // SAFETY: the chunk has just been made.
        Some(unsafe { self.top() })
    }

    /// A cursor over all of the top chunk.
    ///
    /// # Safety
    /// The top chunk, if there is one, must not have been released.
    pub(crate) unsafe fn top(self) -> Bump {
        self.0.map_or(Bump::EMPTY, |header| {
            // SAFETY: the caller's promise, and the memory follows the header in one block.
            let (start, length) = unsafe { (header.add(1).cast(), header.as_ref().length) };
            Bump::new(NonNull::slice_from_raw_parts(start, length))
        })
    }

    /// Releases the chunks above `level`.
    ///
    /// # Safety
    /// This must be the stack's current top, over chunks from `general`.
    pub(crate) unsafe fn release_to(&mut self, level: Self, general: &mut General) {
        while let Some(header) = self.0.filter(|_| *self != level) {
            // SAFETY: the caller's promise makes every chunk from the top down live.
            unsafe {
                *self = header.as_ref().below;
                general.free(header.cast(), align_of::<Header>());
            }
        }
    }
}
