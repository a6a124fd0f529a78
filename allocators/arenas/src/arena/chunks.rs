//! A stack of chunks from a parent allocator, linked through their first bytes.

use core::alloc::Layout;
use core::ptr::NonNull;

use allocator_api2::alloc::Allocator;

use crate::asan;
use crate::buffer::ALIGN;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ParentChunks(*mut ChunkHeader);

#[repr(align(16))]
struct ChunkHeader {
    below: ParentChunks,
    length: usize,
}

impl ParentChunks {
    pub(super) const EMPTY: Self = Self(core::ptr::null_mut());

    /// The length of the shortest chunk that surely holds a block, after up to `ALIGN - 1` bytes.
    fn length_for(layout: Layout) -> usize {
        layout.size().saturating_add(layout.align().max(ALIGN) + size_of::<ChunkHeader>())
    }

    /// A stack of one chunk that holds `layout`, `preferred` bytes long if possible.
    pub(super) fn new(parent: &impl Allocator, layout: Layout, preferred: usize) -> Option<Self> {
        let least = Self::length_for(layout);
        let mut length = preferred.max(least);
        loop {
            let layout = Layout::from_size_align(length, ALIGN);
            if let Some(chunk) = layout.ok().and_then(|layout| parent.allocate(layout).ok()) {
                let header = chunk.cast::<ChunkHeader>();
                // SAFETY: the chunk is new, and has a header's alignment and more than its size.
                let room = unsafe {
                    header.write(ChunkHeader { below: Self::EMPTY, length });
                    Self(header.as_ptr()).room()?
                };
                asan::poison(room.as_ptr().cast(), room.len());
                return Some(Self(header.as_ptr()));
            }
            if length == least {
                return None;
            }
            length = (length / 4).max(least);
        }
    }

    /// The top chunk, less its header.
    ///
    /// # Safety
    /// It must not have been released.
    pub(super) unsafe fn room(self) -> Option<NonNull<[u8]>> {
        let header = NonNull::new(self.0)?;
        // SAFETY: the chunk is live, and longer than its header.
        unsafe {
            let length = header.as_ref().length - size_of::<ChunkHeader>();
            Some(NonNull::slice_from_raw_parts(header.add(1).cast(), length))
        }
    }

    /// # Safety
    /// None may have been released.
    pub(super) unsafe fn count(self) -> usize {
        // SAFETY: no chunk has been released, so each header is live.
        let below =
            |header: &NonNull<ChunkHeader>| NonNull::new(unsafe { header.as_ref() }.below.0);
        core::iter::successors(NonNull::new(self.0), below).count()
    }

    /// Puts the top chunk on another stack, in place of those below it.
    ///
    /// # Safety
    /// It must not have been released.
    pub(super) unsafe fn link_to(self, below: Self) {
        if let Some(mut header) = NonNull::new(self.0) {
            // SAFETY: the chunk is live, and no reference to its header outlasts a call.
            unsafe { header.as_mut().below = below };
        }
    }

    /// Gives the chunks above `floor` back.
    ///
    /// # Safety
    /// They must be `parent`'s, and never be used again. `floor` must be an earlier state of this
    /// stack.
    pub(super) unsafe fn release_to(mut self, floor: Self, parent: &impl Allocator) {
        while let Some(header) = NonNull::new(self.0).filter(|_| self != floor) {
            // SAFETY: the chunk is live until here, and was allocated with this layout.
            unsafe {
                let ChunkHeader { below, length } = header.read();
                self = below;
                asan::unpoison(header.as_ptr().cast(), length);
                parent.deallocate(header.cast(), Layout::from_size_align_unchecked(length, ALIGN));
            }
        }
    }
}
