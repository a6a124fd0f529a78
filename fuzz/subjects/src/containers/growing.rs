//! The containers that live in an allocator.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};

use unheap_arenas::collections::{self, MergeMap};

use super::{ModelPair, SharedArena, unless_refused};
use crate::choices::Choices;

pub(super) struct VecPair<'a> {
    vector: collections::Vec<u64, SharedArena<'a>>,
    model: Vec<u64>,
}

impl<'a> VecPair<'a> {
    pub(super) fn new(arena: SharedArena<'a>) -> Self {
        Self { vector: collections::Vec::new_in(arena), model: Vec::new() }
    }
}

impl ModelPair for VecPair<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let Self { vector, model } = self;
        let (arena, count) = (*vector.allocator(), choices.size());
        match choices.below(5) {
            0 if unless_refused(arena, count, || vector.try_reserve(count)).is_some() => {
                let values = (0..count.min(50) as u64).map(|value| !value << 3);
                vector.extend(values.clone());
                model.extend(values);
            }
            1 if unless_refused(arena, 1, || vector.try_reserve_exact(1)).is_some() => {
                vector.insert(count.min(model.len()), count as u64);
                model.insert(count.min(model.len()), count as u64);
            }
            2 => {
                vector.truncate(count);
                model.truncate(count);
            }
            // An arena shrinks a block where it lies, so this cannot fail.
            3 => vector.shrink_to_fit(),
            4 => *self = Self::new(arena),
            _ => {}
        }
    }

    fn assert_same(&self) {
        assert_eq!(self.vector[..], self.model[..]);
    }
}

pub(super) struct StringPair<'a> {
    string: collections::String<SharedArena<'a>>,
    model: String,
    arena: SharedArena<'a>,
}

impl<'a> StringPair<'a> {
    pub(super) fn new(arena: SharedArena<'a>) -> Self {
        Self { string: collections::String::new_in(arena), model: String::new(), arena }
    }
}

impl ModelPair for StringPair<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let (arena, Self { string, model, .. }) = (self.arena, self);
        let (text, bytes) = (choices.text(), choices.size());
        let first = text.chars().next().unwrap_or('\0');
        match choices.below(10) {
            0 if unless_refused(arena, 0, || string.try_push_str(&text)).is_some() => {
                *model += &text
            }
            1 if unless_refused(arena, 0, || string.try_push(first)).is_some() => model.push(first),
            2 if unless_refused(arena, 0, || string.write_str(&text)).is_some() => *model += &text,
            3 if unless_refused(arena, bytes, || string.try_reserve(bytes)).is_some() => {
                assert!(string.capacity() - string.len() >= bytes);
            }
            4 => assert_eq!(string.pop(), model.pop()),
            5 => {
                string.truncate(bytes);
                while model.len() > bytes {
                    model.pop();
                }
            }
            6 => {
                string.make_ascii_uppercase();
                model.make_ascii_uppercase();
            }
            7 => {
                string.clear();
                model.clear();
            }
            8 => {
                let make = || collections::String::try_from_str_in(&text, arena);
                if let Some(other) = unless_refused(arena, 0, make) {
                    assert_eq!((*string).cmp(&other), (*model).cmp(&text));
                    (*string, *model) = (other, text);
                }
            }
            9 => {
                let hasher = RandomState::new();
                assert_eq!(hasher.hash_one(&string), hasher.hash_one(&model));
                assert_eq!(format!("{string:>9.20}{string:?}"), format!("{model:>9.20}{model:?}"));
            }
            _ => {}
        }
    }

    fn assert_same(&self) {
        assert_eq!(self.string, self.model);
    }
}

pub(super) struct MapPair<'a> {
    map: collections::HashMap<u8, u32, SharedArena<'a>>,
    set: collections::HashSet<u8, SharedArena<'a>>,
    model: BTreeMap<u8, u32>,
}

impl<'a> MapPair<'a> {
    pub(super) fn new(arena: SharedArena<'a>) -> Self {
        let (map, set) = (collections::HashMap::new_in(arena), collections::HashSet::new_in(arena));
        Self { map, set, model: BTreeMap::new() }
    }
}

impl ModelPair for MapPair<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let Self { map, set, model } = self;
        let (arena, key) = (*map.allocator(), choices.any());
        if choices.any() {
            let old = model.remove(&key);
            assert_eq!((map.remove(&key), set.remove(&key)), (old, old.is_some()));
        } else if unless_refused(arena, 1, || map.try_reserve(1).and(set.try_reserve(1))).is_some()
        {
            let value = model.len() as u32;
            let old = model.insert(key, value);
            assert_eq!((map.insert(key, value), set.insert(key)), (old, old.is_none()));
        }
    }

    fn assert_same(&self) {
        let Self { map, set, model } = self;
        assert_eq!([map.len(), set.len()], [model.len(); 2]);
        assert!(model.iter().all(|(key, value)| map.get(key) == Some(value) && set.contains(key)));
    }
}

pub(super) struct MergeMapPair<'a> {
    map: MergeMap<u8, u64, SharedArena<'a>>,
    model: Vec<(u8, u64)>,
    arena: SharedArena<'a>,
}

impl<'a> MergeMapPair<'a> {
    pub(super) fn new(arena: SharedArena<'a>) -> Self {
        Self { map: MergeMap::new_in(arena), model: Vec::new(), arena }
    }

    fn add(&mut self, key: u8, event: u64, by_sum: bool) {
        let (arena, Self { map, model, .. }) = (self.arena, self);
        let merge = |old: &mut u64, new| *old = if by_sum { *old + new } else { *old / 2 + new };
        let added = unless_refused(arena, 1, || match by_sum {
            true => map.try_add(key, event),
            false => map.try_add_with(key, event, merge),
        });
        match model.iter_mut().find(|entry| entry.0 == key) {
            Some(entry) => {
                added.expect("a merge needs no room");
                merge(&mut entry.1, event);
            }
            None => model.extend(added.map(|()| (key, event))),
        }
    }
}

impl ModelPair for MergeMapPair<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let (arena, count) = (self.arena, choices.size());
        match choices.below(8) {
            0 => {
                let drain = self.map.drain();
                assert_eq!(drain.len(), self.model.len());
                assert!(drain.take(count).eq(self.model.drain(..).take(count)));
            }
            1 => {
                let make = || MergeMap::try_with_capacity_in(count, arena);
                if let Some(map) = unless_refused(arena, count, make) {
                    *self = Self { map, model: Vec::new(), arena };
                }
            }
            way => self.add(count as u8, choices.any::<u8>().into(), way % 2 == 0),
        }
    }

    fn assert_same(&self) {
        let Self { map, model, .. } = self;
        assert_eq!((map.len(), map.is_empty()), (model.len(), model.is_empty()));
        // Only a drain or `Debug` shows its entries, and the second is slow.
        if model.len() < 4 {
            let entries: Vec<_> = model.iter().map(|(key, sum)| format!("{key}: {sum}")).collect();
            assert_eq!(format!("{map:?}"), format!("{{{}}}", entries.join(", ")));
        }
    }
}

impl Drop for MergeMapPair<'_> {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.map.drain().eq(self.model.drain(..)));
    }
}
