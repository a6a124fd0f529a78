use std::fmt::Write;

use proptest::prelude::*;
use unheap_arenas::collections::{
    BinaryHeap, BoundedPath, MergeMap, String as StringIn, format_inline, format_into,
};
use unheap_arenas::{Arena, Global};

use crate::cases;

/// Returns the steps between its points.
fn check_path<const N: usize>(path: &BoundedPath<usize, N>, length: usize) -> Vec<usize> {
    assert_eq!((path.full_len(), path.is_resampled()), (length, length > N));
    assert_eq!(path.first().copied(), (0..length).next());
    assert_eq!(path.last().copied(), length.checked_sub(1));
    assert!(path.is_sorted_by(|a, b| a < b) && path.len() >= length.min(N.div_ceil(2)));
    path.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

fn check_paths<const N: usize>() {
    let mut pushed = BoundedPath::<usize, N>::new();
    for length in 0..if cfg!(miri) { 12 } else { 600 } {
        let steps = check_path(&pushed, length);
        if let [even @ .., last] = &steps[..] {
            assert!(even.iter().all(|step| *step == steps[0] && step >= last), "{pushed:?}");
        }
        pushed.push(length);

        let mut collected: BoundedPath<usize, N> = (0..length).collect();
        let steps = check_path(&collected, length);
        assert_eq!(collected.len(), length.min(N));
        assert!(steps.iter().all(|step| step.abs_diff(steps[0]) <= 1), "{collected:?}");
        collected.extend(length..length + 9);
        check_path(&collected, length + 9);
        collected.clear();
        collected.extend(0..N);
        assert!(collected.iter().copied().eq(0..N));
    }
}

#[test]
fn a_bounded_path_keeps_its_ends_and_spreads_the_rest_evenly() {
    check_paths::<2>();
    check_paths::<3>();
    check_paths::<4>();
    check_paths::<7>();
    check_paths::<128>();
}

#[test]
fn a_full_merge_map_still_merges_and_loses_nothing() {
    let arena = Arena::with_capacity(300);
    let mut events = MergeMap::new_in(&arena);
    let keys = (0u64..).take_while(|&key| events.try_add(key, 1u64).is_ok()).count() as u64;
    events.add_with(0, 5, |old, new| *old = new.max(*old));
    let expected = (0..keys).map(|key| (key, if key == 0 { 5 } else { 1 }));
    assert!(keys > 0 && events.drain().eq(expected));
    assert!(events.is_empty());
    assert!(MergeMap::<u8, u8, _>::try_with_capacity_in(usize::MAX, Global).is_err());
}

#[test]
fn a_full_binary_heap_refuses_and_loses_nothing() {
    let arena = Arena::with_capacity(100);
    let mut queue = BinaryHeap::new_in(&arena);
    let count = (0u32..).take_while(|&value| queue.try_push(value).is_ok()).count() as u32;
    assert!(count > 0 && std::iter::from_fn(|| queue.pop()).eq((0..count).rev()));
    assert!(BinaryHeap::<u8, _>::try_with_capacity_in(usize::MAX, Global).is_err());
}

proptest! {
    #![proptest_config(cases(256))]

    #[test]
    fn cut_text_is_the_longest_start_that_fits(
        pieces in prop::array::uniform3("[aé€😀]{0,5}"),
        room in 0..40usize,
    ) {
        let ([a, b, c], whole) = (&pieces, pieces.concat());
        let start = |room| (0..=room).rev().find_map(|end| whole.get(..end)).unwrap();
        let mut buffer = vec![0xff; room];
        let line = format_into(&mut buffer, format_args!("{a}{b}{c}"));
        assert_eq!((line.text, line.needed), (start(room), whole.len()));
        assert_eq!(line.is_cut(), whole.len() > room);
        assert_eq!(&*format_inline::<13>(format_args!("{a}{b}{c}")), start(13));
    }

    #[test]
    fn a_string_in_a_small_arena_matches_stds(
        steps in prop::collection::vec((0..4, "[aé€😀]{0,9}", 0..60usize), 0..40),
    ) {
        let arena = Arena::with_capacity(64);
        let (mut ours, mut model) = (StringIn::new_in(&arena), String::new());
        for (kind, text, length) in steps {
            match kind {
                0 => assert_eq!(ours.pop(), model.pop()),
                1 => {
                    ours.truncate(length);
                    while model.len() > length {
                        model.pop();
                    }
                }
                _ if ours.write_str(&text).is_ok() => model += &text,
                _ => assert!(model.len() + text.len() > 32),
            }
            assert_eq!(ours, model);
        }
    }

    #[test]
    fn a_binary_heap_matches_stds(
        steps in prop::collection::vec(prop::option::weighted(0.6, 0..50u8), 0..300),
    ) {
        let (mut ours, mut model) = (BinaryHeap::new_in(Global), std::collections::BinaryHeap::new());
        for pushed in steps {
            ours.extend(pushed);
            model.extend(pushed);
            if pushed.is_none() {
                assert_eq!(ours.pop(), model.pop());
            }
            assert_eq!((ours.peek(), ours.len()), (model.peek(), model.len()));
        }
    }

    #[test]
    fn a_merge_map_sums_by_key_in_order_of_arrival(
        frames in prop::collection::vec(prop::collection::vec((0..40u8, 0..9u32), 0..150), 2),
    ) {
        let mut events = MergeMap::new_in(Global);
        for frame in frames {
            let mut model: Vec<(u8, u32)> = Vec::new();
            for (key, amount) in frame {
                events.add(key, amount);
                match model.iter_mut().find(|entry| entry.0 == key) {
                    Some(entry) => entry.1 += amount,
                    None => model.push((key, amount)),
                }
            }
            assert_eq!((events.len(), events.drain().collect::<Vec<_>>()), (model.len(), model));
        }
    }
}
