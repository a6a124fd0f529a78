//! What a realloc or a free must know of each live block. The cache misses and page faults of these
//! tables bound the speed of decoding, so what most blocks lack is kept apart.

use crate::{Align, Name, Slot, ThreadId};

#[derive(Default)]
pub(crate) struct LiveBlocks {
    sizes: Vec<Sizes>,
    /// By slot too, but only as far as any block has had some.
    attributes: Vec<Attributes>,
}

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) size: u64,
    pub(crate) touched: u64,
}

/// No block is so large. An `Option` would take half as much room again.
const VACANT: Sizes = Sizes { size: u64::MAX, touched: 0 };

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Attributes {
    pub(crate) align: Option<Align>,
    pub(crate) tag: Option<Name>,
    pub(crate) allocator: Option<Name>,
    pub(crate) due: Due,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Due {
    #[default]
    Never,
    /// Before the end of this scope.
    Scope { thread: ThreadId, depth: u16 },
    /// Before the end of this frame, counted modulo 2^32.
    Frame(u32),
}

impl LiveBlocks {
    /// Adds a vacant slot, unless there are 2^31 already.
    pub(crate) fn new_slot(&mut self) -> Option<Slot> {
        let number = u32::try_from(self.sizes.len()).ok().filter(|&number| number < 1 << 31)?;
        self.sizes.push(VACANT);
        Some(Slot(number))
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, slot: Slot, sizes: Sizes, attributes: Attributes) {
        self.sizes[slot.index()] = sizes;
        if let Some(old) = self.attributes.get_mut(slot.index()) {
            *old = attributes;
        } else if attributes != Attributes::default() {
            self.attributes.resize(slot.index(), Attributes::default());
            self.attributes.push(attributes);
        }
    }

    /// The block's attributes stay until the slot is used again.
    #[inline(always)]
    pub(crate) fn remove(&mut self, slot: Slot) -> Option<Sizes> {
        Some(std::mem::replace(self.sizes_mut(slot)?, VACANT))
    }

    pub(crate) fn sizes(&self, slot: Slot) -> Option<Sizes> {
        self.sizes.get(slot.index()).copied().filter(|it| it.size != VACANT.size)
    }

    #[inline(always)]
    pub(crate) fn sizes_mut(&mut self, slot: Slot) -> Option<&mut Sizes> {
        self.sizes.get_mut(slot.index()).filter(|it| it.size != VACANT.size)
    }

    #[inline(always)]
    pub(crate) fn attributes(&self, slot: Slot) -> Attributes {
        self.attributes.get(slot.index()).copied().unwrap_or_default()
    }
}
