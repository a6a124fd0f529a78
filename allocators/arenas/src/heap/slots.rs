//! The one array in which a cache's bins keep their pointers. Each bin has a fixed part of it, so
//! a bin grows and shrinks without allocating.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::shard::LockedShard;
use super::size_class::SizeClass;

/// The most bytes and blocks in one bin of a busy thread.
const BIN_BYTES: usize = 32 << 10;
const BIN_BLOCKS: usize = 256;
/// Other threads' bins are 16 times shorter.
const SHORT_SHIFT: u32 = 4;

/// Where each class's slots begin in an array of full length, and then where they all end. Each
/// class also has one slot before those, which is not counted here.
static STARTS: [u16; SizeClass::COUNT + 1] = {
    let (mut starts, mut index) = ([0; _], 0);
    while index < SizeClass::COUNT {
        let blocks = BIN_BYTES / SizeClass::nth(index).size();
        let blocks = if blocks < 2 {
            2
        } else if blocks > BIN_BLOCKS {
            BIN_BLOCKS
        } else {
            blocks
        };
        starts[index + 1] = starts[index] + blocks as u16;
        index += 1;
    }
    starts
};

pub(super) type CachedBlock = NonNull<u8>;

#[derive(Clone, Copy)]
pub(super) struct SlotArray {
    start: NonNull<CachedBlock>,
    /// How many times the full length was halved.
    shift: u32,
}

impl SlotArray {
    /// Returns `None` if there is no memory, or if no useful array is so short.
    pub(super) fn new(
        shard: &mut LockedShard<'_>,
        is_long: bool,
        most_bytes: usize,
    ) -> Option<Self> {
        let layout = |shift: u32| {
            Layout::array::<CachedBlock>(
                SizeClass::COUNT + (usize::from(STARTS[SizeClass::COUNT]) >> shift),
            )
        };
        let mut shifts = if is_long { 0 } else { SHORT_SHIFT }..BIN_BLOCKS.ilog2() - 1;
        let shift = shifts.find(|&shift| layout(shift).is_ok_and(|it| it.size() <= most_bytes))?;
        Some(Self { start: shard.alloc_internal(layout(shift).ok()?)?.cast(), shift })
    }

    /// The slot before these is the class's too.
    pub(super) fn slots_of(self, class: SizeClass) -> NonNull<[CachedBlock]> {
        let [start, end] = [0, 1].map(|next| usize::from(STARTS[class.index() + next]));
        // SAFETY: the array reaches the last class's end.
        let first = unsafe { self.start.add(class.index() + 1 + (start >> self.shift)) };
        NonNull::slice_from_raw_parts(first, (end - start) >> self.shift)
    }

    /// # Safety
    /// No copy of it may be used again.
    pub(super) unsafe fn free(self, shard: &mut LockedShard<'_>) {
        // SAFETY: `new` allocated it so.
        unsafe { shard.free_internal(self.start.cast()) };
    }
}
