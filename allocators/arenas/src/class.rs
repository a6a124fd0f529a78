//! Size classes: steps of 16 bytes up to 128, then four to each doubling.

use std::alloc::Layout;

/// The alignment of every pooled block.
pub(crate) const ALIGN: usize = 16;

const SIZES: [u16; 20] =
    [16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 640, 768, 896, 1024];
const LARGEST: usize = SIZES[SIZES.len() - 1] as usize;

/// The class of each size, in units of [`ALIGN`] rounded up.
const BY_UNITS: [u8; LARGEST / ALIGN + 1] = {
    let mut table = [0; LARGEST / ALIGN + 1];
    let mut units = 1;
    while units < table.len() {
        let previous = table[units - 1];
        table[units] = previous + (units * ALIGN > SIZES[previous as usize] as usize) as u8;
        units += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(u8);

impl Class {
    pub(crate) const COUNT: usize = SIZES.len();

    #[inline]
    pub(crate) fn of(layout: Layout) -> Option<Self> {
        let pooled = layout.size() <= LARGEST && layout.align() <= ALIGN;
        pooled.then(|| Self(BY_UNITS[layout.size().div_ceil(ALIGN)]))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    pub(crate) fn size(self) -> usize {
        SIZES[self.index()].into()
    }

    /// How many blocks move between a thread and the slabs at once.
    pub(crate) fn batch(self) -> usize {
        (4096 / self.size()).min(64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_gets_the_smallest_class_that_holds_it() {
        for size in 0..=LARGEST + 1 {
            let class = Class::of(Layout::from_size_align(size, 8).unwrap());
            assert_eq!(class, Class::all().find(|class| class.size() >= size), "{size}");
        }
    }
}
