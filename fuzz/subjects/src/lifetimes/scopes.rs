//! Nested scopes and `scratch`, with the outer arenas still in use, and with panics.

use std::mem::MaybeUninit;

use unheap_arenas::collections::{self, Box};
use unheap_arenas::{Allocator, Arena, ScratchError, scratch};
use unheap_arenas::{set_scratch_capacity, try_set_scratch_capacity};

use super::{Align64, CountedValue, ValueCounter};
use crate::choices::Choices;
use crate::failing_parent::FailingParent;
use crate::unwinding::{caught, unwind};

const DEEPEST: usize = 8;

pub(super) fn run(
    buffer: &mut [MaybeUninit<u8>],
    parent: &FailingParent,
    counter: &ValueCounter,
    choices: &mut Choices<'_>,
) {
    set_scratch_capacity(choices.below(2048));
    let mut arena = Arena::new(buffer).spill_to(parent);
    while choices.remain() {
        caught(|| {
            work_in(&arena, 0, counter, choices, &mut |choices| parent.fail_at(choices.any()))
        });
        arena.reset();
        assert_eq!((arena.usage().used, parent.live_blocks(), counter.alive()), (0, 0, 0));
        assert_eq!(scratch(Arena::usage).used, 0);
    }
}

/// Takes a step in one of the scopes further out.
type OuterStep<'a> = &'a mut dyn FnMut(&mut Choices<'_>);

fn work_in<P: Allocator>(
    arena: &Arena<'_, P>,
    depth: usize,
    counter: &ValueCounter,
    choices: &mut Choices<'_>,
    outer_step: OuterStep<'_>,
) {
    let mut held = ScopeValues::new(arena);
    loop {
        match choices.below(16) {
            0 => break,
            1 => unwind(),
            2..=5 => outer_step(choices),
            way @ 6..=8 if depth < DEEPEST => {
                let (used, mut has_reached_out) = (arena.usage().used, false);
                let outer_step = &mut |choices: &mut Choices<'_>| {
                    has_reached_out = true;
                    if choices.any() { outer_step(choices) } else { held.step(counter, choices) }
                };
                caught(|| match way {
                    6 => scratch(|scope| {
                        assert_eq!(try_set_scratch_capacity(0), Err(ScratchError::InUse));
                        work_in(scope, depth + 1, counter, choices, outer_step);
                    }),
                    _ => {
                        arena.scope(|scope| work_in(scope, depth + 1, counter, choices, outer_step))
                    }
                });
                assert!(has_reached_out || arena.usage().used == used, "the scope did not rewind");
                held.assert_intact();
            }
            _ => held.step(counter, choices),
        }
    }
    held.assert_intact();
}

type Boxed<A> = Box<CountedValue<Align64>, A>;

/// What one scope has made, each with its mark.
struct ScopeValues<'a, 'buf, P: Allocator> {
    arena: &'a Arena<'buf, P>,
    boxes: Vec<(Boxed<&'a Arena<'buf, P>>, u8)>,
    slices: Vec<(&'a [u8], u8)>,
    /// It grows and shrinks, often while it is not the last block.
    log: collections::Vec<u8, &'a Arena<'buf, P>>,
    log_model: Vec<u8>,
}

impl<'a, 'buf, P: Allocator> ScopeValues<'a, 'buf, P> {
    fn new(arena: &'a Arena<'buf, P>) -> Self {
        let log = collections::Vec::new_in(arena);
        Self { arena, boxes: Vec::new(), slices: Vec::new(), log, log_model: Vec::new() }
    }

    fn step(&mut self, counter: &ValueCounter, choices: &mut Choices<'_>) {
        let Self { arena, boxes, slices, log, log_model } = self;
        // `scratch` spills to the global allocator, which would try to serve any size.
        let (mark, length) = (choices.any::<u8>(), choices.size() % 6001);
        let bytes = vec![mark; length];
        match choices.below(6) {
            0 => boxes
                .extend(Box::try_new_in(counter.new_value(mark), *arena).map(|new| (new, mark))),
            1 => choices.take(boxes).iter().for_each(|(value, mark)| value.assert_is(*mark)),
            2 => slices.extend(arena.try_alloc_slice_copy(&bytes).map(|new| (&*new, mark))),
            3 => arena.scope(|scope| drop(scope.try_alloc_slice_copy(&bytes))),
            4 if log.len() < 1000 && log.try_reserve_exact(length).is_ok() => {
                log.extend_from_slice(&bytes);
                log_model.extend(bytes);
            }
            _ => {
                log.truncate(length);
                log.shrink_to_fit();
                log_model.truncate(length);
            }
        }
    }

    fn assert_intact(&self) {
        self.boxes.iter().for_each(|(value, mark)| value.assert_is(*mark));
        assert!(self.slices.iter().all(|&(bytes, mark)| bytes == vec![mark; bytes.len()]));
        assert_eq!(self.log[..], self.log_model[..]);
    }
}
