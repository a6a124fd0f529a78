//! The sizes to which blocks of up to 32 KiB are rounded.

use core::alloc::Layout;

use super::extents::GRANULE;

/// A run of evenly spaced classes.
struct Band {
    largest: usize,
    step: usize,
    slab_blocks: u8,
}

/// Each slab is a whole number of granules, with no tail. The last band has no slabs.
const BANDS: [Band; 6] = [
    Band { largest: 128, step: 8, slab_blocks: 64 },
    Band { largest: 512, step: 16, slab_blocks: 32 },
    Band { largest: 1024, step: 64, slab_blocks: 16 },
    Band { largest: 2048, step: 128, slab_blocks: 8 },
    Band { largest: 4096, step: 256, slab_blocks: 4 },
    Band { largest: 32768, step: 512, slab_blocks: 1 },
];
const LARGEST_IN_SLAB: usize = BANDS[4].largest;
const LARGEST: usize = BANDS[5].largest;

#[derive(Clone, Copy)]
struct ClassInfo {
    size: u16,
    slab_blocks: u8,
    /// 2³² ÷ size, rounded up.
    reciprocal: u32,
}

static CLASS_INFO: [ClassInfo; SizeClass::COUNT] = {
    let mut classes = [ClassInfo { size: 0, slab_blocks: 0, reciprocal: 0 }; SizeClass::COUNT];
    let (mut index, mut band, mut size) = (0, 0, 0);
    while band < BANDS.len() {
        let Band { largest, step, slab_blocks } = BANDS[band];
        size += step;
        let reciprocal = (1u64 << 32).div_ceil(size as u64) as u32;
        classes[index] = ClassInfo { size: size as u16, slab_blocks, reciprocal };
        index += 1;
        band += (size == largest) as usize;
    }
    classes
};

/// The class for each size, in steps of 8 bytes.
static IN_SLAB: [SizeClass; LARGEST_IN_SLAB / 8] = {
    let mut classes = [SizeClass(0); LARGEST_IN_SLAB / 8];
    let (mut index, mut class) = (0, 0);
    while index < classes.len() {
        class += (index * 8 >= CLASS_INFO[class].size as usize) as usize;
        classes[index] = SizeClass(class as u8);
        index += 1;
    }
    classes
};

/// The same at `malloc`'s alignments, from a size of 0.
static FOR_MALLOC: [SizeClass; LARGEST_IN_SLAB / 8 + 1] = {
    let mut classes = [SizeClass(0); _];
    let mut index = 2;
    while index < classes.len() {
        classes[index] = IN_SLAB[(index - 1) | 1];
        index += 1;
    }
    classes
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SizeClass(u8);

impl SizeClass {
    pub(super) const WITH_SLABS: usize = 64;
    pub(super) const COUNT: usize = Self::WITH_SLABS + (LARGEST - LARGEST_IN_SLAB) / GRANULE;

    /// The class of a block that lives in a slab.
    #[inline]
    pub(super) fn in_slab(layout: Layout) -> Option<Self> {
        let last = last_padded_byte(layout);
        (last < LARGEST_IN_SLAB && layout.align() <= GRANULE).then(|| IN_SLAB[last / 8])
    }

    #[inline]
    pub(super) fn of(layout: Layout) -> Option<Self> {
        Self::in_slab(layout).or_else(|| {
            let last = last_padded_byte(layout);
            (last < LARGEST && layout.align() <= GRANULE)
                .then(|| Self((Self::WITH_SLABS + (last - LARGEST_IN_SLAB) / GRANULE) as u8))
        })
    }

    /// The class of a small block from C's `malloc`.
    #[inline]
    pub(super) fn for_malloc(size: usize) -> Option<Self> {
        (size <= LARGEST_IN_SLAB).then(|| FOR_MALLOC[size.div_ceil(8)])
    }

    /// The class at an index, modulo the number of classes.
    pub(super) const fn nth(index: usize) -> Self {
        Self((index % Self::COUNT) as u8)
    }

    #[inline]
    pub(super) fn from_byte(byte: u8) -> Option<Self> {
        (usize::from(byte) < Self::COUNT).then_some(Self(byte))
    }

    #[inline]
    pub(super) fn to_byte(class: Option<Self>) -> u8 {
        class.map_or(u8::MAX, |class| class.0)
    }

    #[inline]
    pub(super) const fn index(self) -> usize {
        // SAFETY: each way to make a class keeps it below the count, as the test shows.
        unsafe { core::hint::assert_unchecked((self.0 as usize) < Self::COUNT) };
        self.0 as usize
    }

    #[inline]
    pub(super) fn has_slabs(self) -> bool {
        self.index() < Self::WITH_SLABS
    }

    #[inline]
    pub(super) const fn size(self) -> usize {
        CLASS_INFO[self.index()].size as usize
    }

    #[inline]
    pub(super) fn slab_blocks(self) -> usize {
        CLASS_INFO[self.index()].slab_blocks.into()
    }

    /// How many blocks fit in part of a slab, without a division.
    #[inline]
    pub(super) fn blocks_in(self, bytes: usize) -> u32 {
        ((bytes as u64 * u64::from(CLASS_INFO[self.index()].reciprocal)) >> 32) as u32
    }
}

/// What C's `malloc` gives for a size. No type of up to 8 bytes needs an alignment of 16.
#[inline]
pub(super) fn malloc_layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size.max(1), if size > 8 { 16 } else { 8 }).ok()
}

/// A size that is a multiple of its alignment falls in a class whose size is one too, so its blocks
/// are aligned. A size of 0 wraps round, and has no class.
#[inline]
fn last_padded_byte(layout: Layout) -> usize {
    layout.size().wrapping_sub(1) | (layout.align() - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_gets_the_smallest_class_that_holds_and_aligns_it() {
        for (size, align) in (0..=LARGEST + 1).flat_map(|size| (0..12).map(move |n| (size, 1 << n)))
        {
            let fits = |info: &ClassInfo| {
                usize::from(info.size) >= size && usize::from(info.size) % align == 0
            };
            let wanted = CLASS_INFO.iter().position(fits).filter(|_| size > 0 && align <= GRANULE);
            let class = SizeClass::of(Layout::from_size_align(size, align).unwrap());
            assert_eq!(class.map(|class| usize::from(class.0)), wanted, "{size}, {align}");
        }
    }

    #[test]
    fn malloc_has_the_class_of_its_layout() {
        for size in 0..=LARGEST_IN_SLAB + 16 {
            let wanted = SizeClass::in_slab(malloc_layout(size).unwrap());
            assert!(SizeClass::for_malloc(size) == wanted, "{size}");
        }
    }

    #[test]
    fn slabs_have_no_tail_and_offsets_divide_exactly() {
        for class in (0..SizeClass::COUNT).map(SizeClass::nth) {
            let length = class.size() * class.slab_blocks();
            assert_eq!((length % GRANULE, class.has_slabs()), (0, class.slab_blocks() > 1));
            assert!((0..=length).all(|at| class.blocks_in(at) as usize == at / class.size()));
        }
    }
}
