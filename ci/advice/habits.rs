//! A game in which each function has one habit, and is named for its cure.

use std::collections::{BTreeMap, VecDeque};
use std::hint::black_box;

#[inline(never)]
fn reserve_path() {
    let mut path = Vec::new();
    for step in 0..black_box(500_u32) {
        path.push(step);
    }
    black_box(path);
}

#[inline(never)]
fn inline_label(unit: usize) {
    black_box(black_box("the quick imp and the lazy baron")[unit % 20..].to_owned());
}

#[inline(never)]
fn frame_arena_visible(frame: u64) {
    let mut visible = BTreeMap::new();
    for unit in 0..1000 {
        visible.insert(unit, frame);
    }
    black_box(visible);
}

#[inline(never)]
fn pool_spark() -> Box<[u64; 7]> {
    black_box(Box::new([0; 7]))
}

#[inline(never)]
fn leak_history(frame: u64) {
    black_box(Box::leak(Box::new([frame; 25])));
}

#[inline(never)]
fn leak_by_growing(scores: &mut Vec<[u64; 8]>) {
    scores.push(black_box([0; 8]));
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn end_frame() {
    black_box([0_u64; 4]);
}

fn main() {
    let (mut sparks, mut scores) = (VecDeque::with_capacity(400), Vec::new());
    for frame in 0..200 {
        for unit in 0..20 {
            reserve_path();
            inline_label(unit);
            sparks.truncate(299);
            sparks.push_front(pool_spark());
        }
        frame_arena_visible(frame);
        leak_history(frame);
        leak_by_growing(&mut scores);
        end_frame();
    }
}
