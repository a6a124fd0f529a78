//! The inline containers, which refuse exactly when they are full.

use std::collections::BTreeMap;

use unheap_arenas::collections::{InlineMap, InlineSet, InlineString, InlineVec};

use super::ModelPair;
use crate::choices::Choices;

const ROOM: usize = 8;
const TEXT_ROOM: usize = 61;

/// The values are boxed, so that ASan sees one that is dropped twice or never.
#[derive(Default)]
pub(super) struct InlineVecPair {
    vector: InlineVec<Box<u8>, ROOM>,
    model: Vec<u8>,
}

impl ModelPair for InlineVecPair {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let Self { vector, model } = self;
        let (at, value) = (choices.below(model.len() + 1), choices.any());
        match choices.below(4) {
            0 if at < model.len() => assert_eq!(*vector.remove(at), model.remove(at)),
            1 => {
                vector.retain(|kept| **kept > value);
                model.retain(|kept| *kept > value);
            }
            _ if model.len() == ROOM => {
                assert_eq!(vector.insert(at, Box::new(value)), Err(Box::new(value)));
            }
            _ => {
                vector.insert(at, Box::new(value)).expect("there is room");
                model.insert(at, value);
            }
        }
    }

    fn assert_same(&self) {
        assert!(self.vector.iter().map(|value| &**value).eq(&self.model));
    }
}

#[derive(Default)]
pub(super) struct InlineStringPair {
    string: InlineString<TEXT_ROOM>,
    model: String,
}

impl ModelPair for InlineStringPair {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let (Self { string, model }, text) = (self, choices.text());
        let fits = model.len() + text.len() <= TEXT_ROOM;
        assert_eq!(string.push_str(&text).is_ok(), fits);
        if fits {
            *model += &text;
        }
        (0..choices.below(20)).for_each(|_| assert_eq!(string.pop(), model.pop()));
    }

    fn assert_same(&self) {
        assert_eq!(self.string.as_str(), self.model);
    }
}

#[derive(Default)]
pub(super) struct InlineMapPair {
    map: InlineMap<u8, u8, ROOM>,
    set: InlineSet<u8, ROOM>,
    model: BTreeMap<u8, u8>,
}

impl ModelPair for InlineMapPair {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let Self { map, set, model } = self;
        let (key, value) = (choices.below(32) as u8, choices.any::<u8>());
        if value % 4 == 0 {
            let old = model.remove(&key);
            assert_eq!((map.swap_remove(&key), set.swap_remove(&key)), (old, old.is_some()));
        } else if model.len() == ROOM && !model.contains_key(&key) {
            assert_eq!((map.insert(key, value), set.insert(key)), (Err((key, value)), Err(key)));
        } else {
            let old = model.insert(key, value);
            assert_eq!((map.insert(key, value), set.insert(key)), (Ok(old), Ok(old.is_none())));
        }
    }

    fn assert_same(&self) {
        let Self { map, set, model } = self;
        assert_eq!([map.len(), set.len()], [model.len(); 2]);
        assert!(model.iter().all(|(key, value)| map.get(key) == Some(value) && set.contains(key)));
    }
}
