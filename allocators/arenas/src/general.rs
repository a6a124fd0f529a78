//! TLSF over a range that grows at its end. Slabs and arena chunks come from here too, so memory
//! that one size frees can serve any other.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::os::Reservation;

/// With a first level for every size, `rlsf` joins each extension to the block before it.
type Tlsf = rlsf::Tlsf<'static, u64, u32, 59, 32>;

const MOST_RESERVED: usize = 1 << 38;
const LEAST_RESERVED: usize = 1 << 24;
const LEAST_GROWTH: usize = 256 << 10;

/// What TLSF keeps in front of a block that is aligned to 16 or less.
pub(crate) const HEADER_BYTES: usize = rlsf::GRANULARITY / 2;

pub(crate) struct General {
    tlsf: Tlsf,
    pub(crate) range: Reservation,
}

impl General {
    pub(crate) fn new() -> Option<Self> {
        let sizes = std::iter::successors(Some(MOST_RESERVED), |size| Some(size / 4));
        let range = sizes.take_while(|&size| size >= LEAST_RESERVED).find_map(Reservation::new)?;
        Some(Self { tlsf: Tlsf::new(), range })
    }

    pub(crate) fn alloc(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        self.tlsf.allocate(layout).or_else(|| {
            self.grow_for(layout)?;
            self.tlsf.allocate(layout)
        })
    }

    /// # Safety
    /// `block` must be live, from this heap, and have `layout`'s alignment.
    pub(crate) unsafe fn realloc(
        &mut self,
        block: NonNull<u8>,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise, which still holds after a failure.
        unsafe {
            self.tlsf.reallocate(block, layout).or_else(|| {
                self.grow_for(layout)?;
                self.tlsf.reallocate(block, layout)
            })
        }
    }

    /// # Safety
    /// `block` must be live, from this heap, and have been asked for with `align`.
    pub(crate) unsafe fn free(&mut self, block: NonNull<u8>, align: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.tlsf.deallocate(block, align) }
    }

    /// # Safety
    /// `block` must be live and from this heap.
    pub(crate) unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe { Tlsf::allocation_usable_size(block) }
    }

    #[cold]
    fn grow_for(&mut self, layout: Layout) -> Option<()> {
        // TLSF looks only in lists whose every block is large enough: up to 1/32 above the request.
        let padded = layout.size().checked_add(layout.align() + 4 * rlsf::GRANULARITY)?;
        let growth = padded.checked_add(padded / 32)?.max(LEAST_GROWTH);
        let old_end = self.range.committed();
        self.range.commit(old_end.checked_add(growth)?)?;
        // SAFETY: the new memory is ours alone, outlives `tlsf`, and follows the last extension,
        // all of which TLSF took, since it is a multiple of the granularity.
        unsafe {
            let start = self.range.start().add(old_end);
            let extension = NonNull::slice_from_raw_parts(start, self.range.committed() - old_end);
            if old_end == 0 {
                self.tlsf.insert_free_block_ptr(extension);
            } else {
                self.tlsf.append_free_block_ptr(extension);
            }
        }
        Some(())
    }
}
