//! A map that merges a frame's events.

use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::ops::AddAssign;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Vec;
use crate::{AllocError, Allocator};

/// Adds up a frame's events by key, so that the main map gets one update for each key.
///
/// Keys come out in the order in which they first went in. That is the same on every machine, as a
/// game in lockstep needs.
///
/// ```
/// use std::collections::BTreeMap;
/// use unheap_arenas::collections::MergeMap;
///
/// let mut damage = BTreeMap::from([("imp", 5)]);
/// unheap_arenas::scratch(|arena| {
///     let mut hits = MergeMap::new_in(arena);
///     for (target, amount) in [("imp", 3), ("baron", 1), ("imp", 4)] {
///         hits.add(target, amount);
///     }
///     for (target, amount) in hits.drain() {
///         *damage.entry(target).or_default() += amount;
///     }
/// });
/// assert_eq!(damage["imp"], 12);
/// ```
///
/// # Panics
/// Each method that may grow it panics if the allocator refuses, and its `try_` form returns an
/// error and changes nothing.
pub struct MergeMap<K, V, A: Allocator> {
    entries: Vec<(K, V), A>,
    indices: HashTable<usize, A>,
    hasher: DefaultHashBuilder,
}

impl<K: Hash + Eq, V, A: Allocator + Clone> MergeMap<K, V, A> {
    /// An empty map, which allocates nothing.
    pub fn new_in(allocator: A) -> Self {
        let indices = HashTable::new_in(allocator.clone());
        Self { entries: Vec::new_in(allocator), indices, hasher: DefaultHashBuilder::default() }
    }

    /// An empty map with room for so many keys.
    #[track_caller]
    pub fn with_capacity_in(keys: usize, allocator: A) -> Self {
        Self::try_with_capacity_in(keys, allocator).expect("no memory for the map")
    }

    /// As [`with_capacity_in`](Self::with_capacity_in), but returns an error.
    pub fn try_with_capacity_in(keys: usize, allocator: A) -> Result<Self, AllocError> {
        let mut map = Self::new_in(allocator);
        map.try_reserve(keys)?;
        Ok(map)
    }

    /// Merges an event into its key's with `+=`, or else stores it.
    #[inline]
    #[track_caller]
    pub fn add(&mut self, key: K, event: V)
    where
        V: AddAssign,
    {
        self.try_add(key, event).expect("no memory for the map");
    }

    /// As [`add`](Self::add), but returns an error.
    #[inline]
    pub fn try_add(&mut self, key: K, event: V) -> Result<(), AllocError>
    where
        V: AddAssign,
    {
        self.try_add_with(key, event, V::add_assign)
    }

    /// As [`add`](Self::add), with a way to merge of your own.
    #[inline]
    #[track_caller]
    pub fn add_with(&mut self, key: K, event: V, merge: impl FnOnce(&mut V, V)) {
        self.try_add_with(key, event, merge).expect("no memory for the map");
    }

    /// As [`add_with`](Self::add_with), but returns an error.
    #[inline]
    pub fn try_add_with(
        &mut self,
        key: K,
        event: V,
        merge: impl FnOnce(&mut V, V),
    ) -> Result<(), AllocError> {
        let hash = self.hasher.hash_one(&key);
        if let Some(&index) = self.indices.find(hash, |&index| self.entries[index].0 == key) {
            merge(&mut self.entries[index].1, event);
        } else {
            self.try_reserve(1)?;
            let Self { entries, indices, hasher } = self;
            entries.push((key, event));
            let rehash = |&index: &usize| hasher.hash_one(&entries[index].0);
            indices.insert_unique(hash, entries.len() - 1, rehash);
        }
        Ok(())
    }

    /// How many keys it has.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Takes out each key with its merged events, and keeps the room for another frame.
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = (K, V)> {
        self.indices.clear();
        self.entries.drain(..)
    }

    #[inline]
    fn try_reserve(&mut self, keys: usize) -> Result<(), AllocError> {
        let Self { entries, indices, hasher } = self;
        let rehash = |&index: &usize| hasher.hash_one(&entries[index].0);
        indices.try_reserve(keys, rehash).map_err(|_| AllocError)?;
        entries.try_reserve(keys).map_err(|_| AllocError)
    }
}

impl<K: fmt::Debug, V: fmt::Debug, A: Allocator> fmt::Debug for MergeMap<K, V, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.entries.iter().map(|(key, events)| (key, events))).finish()
    }
}
