//! Fills a vector, a map and a string: on the heap, in an arena on the stack, and inline. Each
//! approach that can reserve room reserves the same.

use std::collections::{BTreeMap, HashMap as StdHashMap};
use std::hint::black_box;

use unheap_arenas::collections::{
    HashMap, InlineMap, InlineString, InlineVec, String as StringIn, Vec as VecIn,
};
use unheap_arenas::{Arena, Buffer, Global};

use super::{Approach, Scenario};

const MOST: usize = 1024;

pub(super) fn cases() -> Vec<Scenario> {
    let lengths = [2, 8, 32, 128, 512, MOST];
    // An inline map is made for its length, at half load.
    let maps = [map::<4>(), map::<16>(), map::<64>(), map::<256>(), map::<1024>(), map::<2048>()];
    lengths.map(vector).into_iter().chain(maps).chain(lengths.map(string)).collect()
}

/// Runs an approach in an arena that refuses, so that no spill can go unnoticed.
fn on_the_stack<const BYTES: usize>(job: impl FnOnce(&Arena<'_>) -> u64) -> u64 {
    let mut buffer = Buffer::<BYTES>::new();
    job(&Arena::new(&mut buffer))
}

/// Does the same to containers that have no trait in common, and digests one element.
macro_rules! fill {
    ($container:expr, $length:expr, |$name:ident, $index:ident| $add:expr, $last:expr) => {{
        let mut $name = $container;
        for $index in 0..black_box($length) as u64 {
            _ = $add;
        }
        let ($name, $index) = (black_box(&$name), $length as u64 - 1);
        $name.len() as u64 + $last
    }};
}

fn vector(length: usize) -> Scenario {
    macro_rules! push {
        ($vector:expr) => {
            fill!($vector, length, |vector, value| vector.push(value), vector[value as usize])
        };
    }
    let in_arena = move |arena: &Arena<'_>| push!(VecIn::with_capacity_in(length, arena));
    let approaches = [
        Approach::new("heap", move || push!(Vec::with_capacity(length))),
        Approach::new("stack arena", move || on_the_stack::<{ 8 * MOST }>(in_arena)),
        Approach::new("inline", move || push!(InlineVec::<u64, MOST>::new())),
    ];
    Scenario::new(format!("vector of {length}"), approaches)
}

fn map<const SLOTS: usize>() -> Scenario {
    let length = SLOTS / 2;
    macro_rules! insert {
        ($map:expr) => {
            fill!($map, length, |map, key| map.insert(key, key), map[&key])
        };
    }
    let in_arena = move |arena: &Arena<'_>| insert!(HashMap::with_capacity_in(length, arena));
    let approaches = [
        Approach::new("tree", move || insert!(BTreeMap::new())),
        Approach::new("std's hash map", move || insert!(StdHashMap::with_capacity(length))),
        Approach::new("hashbrown on the heap", move || {
            insert!(HashMap::with_capacity_in(length, Global))
        }),
        Approach::new("hashbrown in a stack arena", move || {
            on_the_stack::<{ 35 * MOST }>(in_arena)
        }),
        Approach::new("inline", move || insert!(InlineMap::<u64, u64, SLOTS>::new())),
    ];
    Scenario::new(format!("map of {length}"), approaches)
}

fn string(length: usize) -> Scenario {
    let text: &str = "Player X has entered the level! ".repeat(MOST / 32).leak();
    macro_rules! copy {
        ($string:expr) => {{
            let mut string = $string;
            _ = string.push_str(black_box(&text[..length]));
            u64::from(black_box(&string).as_bytes()[length - 1])
        }};
    }
    let in_arena = move |arena: &Arena<'_>| copy!(StringIn::with_capacity_in(length, arena));
    let approaches = [
        Approach::new("heap", move || copy!(String::with_capacity(length))),
        Approach::new("stack arena", move || on_the_stack::<MOST>(in_arena)),
        Approach::new("inline", move || copy!(InlineString::<MOST>::new())),
    ];
    Scenario::new(format!("string of {length}"), approaches)
}
