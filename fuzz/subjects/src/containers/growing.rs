//! The containers that live in an allocator.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};

use unheap_arenas::collections::{self, MergeMap};

use super::{Pair, Shared, granted};
use crate::choices::Choices;

pub(super) struct Vectors<'a>(collections::Vec<u64, Shared<'a>>, Vec<u64>);

impl<'a> Vectors<'a> {
    pub(super) fn new(arena: Shared<'a>) -> Self {
        Self(collections::Vec::new_in(arena), Vec::new())
    }
}

impl Pair for Vectors<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let Self(vector, model) = self;
        let (arena, count) = (*vector.allocator(), choices.size());
        match choices.below(5) {
            0 if granted(arena, count, || vector.try_reserve(count)).is_some() => {
                let values = (0..count.min(50) as u64).map(|value| !value << 3);
                vector.extend(values.clone());
                model.extend(values);
            }
            1 if granted(arena, 1, || vector.try_reserve_exact(1)).is_some() => {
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
        assert_eq!(self.0[..], self.1[..]);
    }
}

pub(super) struct Strings<'a>(collections::String<Shared<'a>>, String, Shared<'a>);

impl<'a> Strings<'a> {
    pub(super) fn new(arena: Shared<'a>) -> Self {
        Self(collections::String::new_in(arena), String::new(), arena)
    }
}

impl Pair for Strings<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let (arena, Self(string, model, _)) = (self.2, self);
        let (text, bytes) = (choices.text(), choices.size());
        let first = text.chars().next().unwrap_or('\0');
        match choices.below(10) {
            0 if granted(arena, 0, || string.try_push_str(&text)).is_some() => *model += &text,
            1 if granted(arena, 0, || string.try_push(first)).is_some() => model.push(first),
            2 if granted(arena, 0, || string.write_str(&text)).is_some() => *model += &text,
            3 if granted(arena, bytes, || string.try_reserve(bytes)).is_some() => {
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
                if let Some(other) = granted(arena, 0, make) {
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
        assert_eq!(self.0, self.1);
    }
}

pub(super) struct Maps<'a> {
    map: collections::HashMap<u8, u32, Shared<'a>>,
    set: collections::HashSet<u8, Shared<'a>>,
    model: BTreeMap<u8, u32>,
}

impl<'a> Maps<'a> {
    pub(super) fn new(arena: Shared<'a>) -> Self {
        let (map, set) = (collections::HashMap::new_in(arena), collections::HashSet::new_in(arena));
        Self { map, set, model: BTreeMap::new() }
    }
}

impl Pair for Maps<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let Self { map, set, model } = self;
        let (arena, key) = (*map.allocator(), choices.any());
        if choices.any() {
            let old = model.remove(&key);
            assert_eq!((map.remove(&key), set.remove(&key)), (old, old.is_some()));
        } else if granted(arena, 1, || map.try_reserve(1).and(set.try_reserve(1))).is_some() {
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

pub(super) struct Merges<'a>(MergeMap<u8, u64, Shared<'a>>, Vec<(u8, u64)>, Shared<'a>);

impl<'a> Merges<'a> {
    pub(super) fn new(arena: Shared<'a>) -> Self {
        Self(MergeMap::new_in(arena), Vec::new(), arena)
    }

    fn add(&mut self, key: u8, event: u64, by_sum: bool) {
        let (arena, Self(map, model, _)) = (self.2, self);
        let merge = |old: &mut u64, new| *old = if by_sum { *old + new } else { *old / 2 + new };
        let added = granted(arena, 1, || match by_sum {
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

impl Pair for Merges<'_> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let (arena, count) = (self.2, choices.size());
        match choices.below(8) {
            0 => {
                let drain = self.0.drain();
                assert_eq!(drain.len(), self.1.len());
                assert!(drain.take(count).eq(self.1.drain(..).take(count)));
            }
            1 => {
                if let Some(map) =
                    granted(arena, count, || MergeMap::try_with_capacity_in(count, arena))
                {
                    *self = Self(map, Vec::new(), arena);
                }
            }
            way => self.add(count as u8, choices.any::<u8>().into(), way % 2 == 0),
        }
    }

    fn assert_same(&self) {
        let Self(map, model, _) = self;
        assert_eq!((map.len(), map.is_empty()), (model.len(), model.is_empty()));
        // Only a drain or `Debug` shows its entries, and the second is slow.
        if model.len() < 4 {
            let entries: Vec<_> = model.iter().map(|(key, sum)| format!("{key}: {sum}")).collect();
            assert_eq!(format!("{map:?}"), format!("{{{}}}", entries.join(", ")));
        }
    }
}

impl Drop for Merges<'_> {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.0.drain().eq(self.1.drain(..)));
    }
}
