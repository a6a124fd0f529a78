//! An input, read as a run of small choices. After its end they are all zero.

use arbitrary::{Arbitrary, Unstructured};

pub(crate) struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub(crate) fn new(data: &'a [u8]) -> Self {
        Self(Unstructured::new(data))
    }

    pub(crate) fn remain(&self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn any<T: Arbitrary<'a> + Default>(&mut self) -> T {
        self.0.arbitrary().unwrap_or_default()
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.0.choose_index(limit).unwrap_or(0)
    }

    /// Mostly small, and now and then at an edge where arithmetic overflows.
    pub(crate) fn size(&mut self) -> usize {
        match usize::from(self.any::<u8>()) {
            small @ 0..200 => small,
            large @ 200..248 => (large - 199) * 125,
            edge @ 248..252 => isize::MAX as usize - (edge - 248) * 32,
            edge => usize::MAX - (edge - 252),
        }
    }

    /// Characters of every length in UTF-8.
    pub(crate) fn text(&mut self) -> String {
        let (length, mix) = (self.below(40), self.any::<u8>());
        let character = |at| ['a', 'Å', '€', '🎮'][usize::from(mix.rotate_right(at as u32) % 4)];
        (0..length).map(character).collect()
    }

    /// Removes one of the items, if there are any.
    pub(crate) fn take<T>(&mut self, items: &mut Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }
}
