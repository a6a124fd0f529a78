//! The containers, each beside a model made of std's.

mod format;
mod growing;
mod inline;
mod path;

use std::mem::MaybeUninit;

use unheap_arenas::Arena;

use crate::choices::Choices;
use crate::failing_parent::FailingParent;

/// A container and its model.
trait ModelPair {
    /// Does one thing to both.
    fn step(&mut self, choices: &mut Choices<'_>);

    fn assert_same(&self);
}

/// Each holds what its model does after every call, and a call that fails changes nothing. Those that
/// grow share one arena, which spills and refuses.
pub fn run(data: &[u8]) {
    let (choices, parent) = (&mut Choices::new(data), FailingParent::default());
    let mut buffer = vec![MaybeUninit::uninit(); choices.below(2048) + 16];
    let arena = Arena::new(&mut buffer[choices.below(17)..]).spill_to(&parent);
    let mut pairs: [Box<dyn ModelPair>; 10] = [
        Box::new(growing::VecPair::new(&arena)),
        Box::new(growing::StringPair::new(&arena)),
        Box::new(growing::MapPair::new(&arena)),
        Box::new(growing::MergeMapPair::new(&arena)),
        Box::new(inline::InlineVecPair::default()),
        Box::new(inline::InlineStringPair::default()),
        Box::new(inline::InlineMapPair::default()),
        Box::new(path::PathPair::<2>::default()),
        Box::new(path::PathPair::<5>::default()),
        Box::new(path::PathPair::<16>::default()),
    ];
    while choices.remain() {
        let choice = choices.below(pairs.len() + 2);
        match pairs.get_mut(choice) {
            Some(pair) => {
                pair.step(choices);
                pair.assert_same();
            }
            None if choice % 2 == 0 => parent.fail_at(choices.any()),
            None => format::check(&arena, choices),
        }
    }
    // One may have written over another.
    pairs.iter().for_each(|pair| pair.assert_same());
}

type SharedArena<'a> = &'a Arena<'a, &'a FailingParent>;

/// Makes a call that may need so many more items, and may fail only for want of room for them.
#[track_caller]
fn unless_refused<T, E>(
    arena: SharedArena<'_>,
    items: usize,
    call: impl FnOnce() -> Result<T, E>,
) -> Option<T> {
    let refusals = arena.usage().refusals;
    let result = call().ok();
    let has_cause = arena.usage().refusals > refusals || items > isize::MAX as usize / 2;
    assert!(result.is_some() || has_cause, "a call failed, and the arena refused nothing");
    result
}
