//! One suite for every allocator: blocks are aligned and apart, and keep their content through
//! resizing, exhaustion and absurd requests.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ptr::NonNull;

use proptest::prelude::*;
use unheap_arenas::{
    Allocator, Arena, Budgets, FrameRing, Global, GlobalHeap, Heap, Pool, Quota, SizeClassPool,
    scratch,
};

use crate::{CountingParent, HEAP, KIB, MIB, cases, layout, region};

#[derive(Clone, Copy, Debug)]
pub(crate) enum TestStep {
    Alloc { layout: Layout, zeroed: bool },
    Resize { nth_newest: usize, layout: Layout, keeps_align: bool, zeroed: bool },
    Free { nth_newest: usize },
}

/// No allocator can serve this much, and none may be harmed by trying.
const ABSURD: usize = 1 << 46;

fn any_layout() -> impl Strategy<Value = Layout> {
    let near_power =
        (3..20u32, -1..=1isize).prop_map(|(log2, off)| (1usize << log2).saturating_add_signed(off));
    let size = prop_oneof![
        1 => Just(0),
        20 => 1..130usize,
        6 => 1..5000usize,
        2 => 1..70_000usize,
        2 => near_power,
    ];
    let align =
        prop_oneof![12 => 0..5u32, 3 => 5..13u32, 1 => 13..18u32].prop_map(|log2| 1 << log2);
    let absurd = prop::sample::select(vec![
        layout(ABSURD, 8),
        layout(isize::MAX as usize, 1),
        layout(isize::MAX as usize - 4095, 4096),
        layout(1, 1 << 62),
        layout(1 << 62, 1 << 62),
        layout(0, 1 << 63),
    ]);
    // Miri stops at a request that it cannot serve.
    prop_oneof![60 => (size, align).prop_map(|(size, align)| layout(size, align)), u32::from(!cfg!(miri)) => absurd]
}

pub(crate) fn any_steps() -> impl Strategy<Value = Vec<TestStep>> {
    let nth_newest = || prop_oneof![0..2usize, 0..1000usize];
    let count = || prop_oneof![30 => Just(1), 1 => 1..200usize];
    let allocs = (any_layout(), any::<bool>(), count()).prop_map(|(layout, zeroed, count)| {
        vec![TestStep::Alloc { layout, zeroed }; if layout.size() < 600 { count } else { 1 }]
    });
    let resize = (nth_newest(), any_layout(), prop::bool::weighted(0.8), any::<bool>());
    let resize = resize.prop_map(|(nth_newest, layout, keeps_align, zeroed)| {
        vec![TestStep::Resize { nth_newest, layout, keeps_align, zeroed }]
    });
    let frees = (nth_newest(), count())
        .prop_map(|(nth_newest, count)| vec![TestStep::Free { nth_newest }; count]);
    let step = prop_oneof![5 => allocs, 2 => resize, 4 => frees];
    prop::collection::vec(step, 0..if cfg!(miri) { 40 } else { 400 }).prop_map(|runs| runs.concat())
}

struct FilledBlock {
    block: NonNull<u8>,
    layout: Layout,
    fill: u8,
}

impl FilledBlock {
    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the block is live, and is ours if the allocator is right.
        unsafe { std::slice::from_raw_parts_mut(self.block.as_ptr(), self.layout.size()) }
    }

    #[track_caller]
    fn assert_holds(&mut self, range: std::ops::Range<usize>, value: u8) {
        let bytes = &self.bytes()[range];
        let is_uniform = || bytes[1..] == bytes[..bytes.len() - 1];
        assert!(bytes.first().is_none_or(|&first| first == value && is_uniform()));
    }
}

/// Takes steps with an allocator, and frees what is left when dropped.
pub(crate) struct Tester<A: Allocator> {
    allocator: A,
    live: Vec<FilledBlock>,
    ends: BTreeMap<usize, usize>,
    fill: u8,
    /// Requests that failed, though they were not absurd.
    pub(crate) refusals: usize,
}

impl<A: Allocator> Tester<A> {
    pub(crate) fn new(allocator: A) -> Self {
        Self { allocator, live: Vec::new(), ends: BTreeMap::new(), fill: 0, refusals: 0 }
    }

    pub(crate) fn take(&mut self, step: TestStep) {
        match step {
            TestStep::Alloc { layout, zeroed } => {
                let allocate = if zeroed { A::allocate_zeroed } else { A::allocate };
                let Ok(block) = allocate(&self.allocator, layout) else {
                    return self.refused(layout);
                };
                assert!(block.len() >= layout.size());
                let mut new = FilledBlock { block: block.cast(), layout, fill: 0 };
                new.assert_holds(0..if zeroed { layout.size() } else { 0 }, 0);
                self.track(new);
            }
            TestStep::Resize { nth_newest, layout, keeps_align, zeroed } => {
                let Some(mut old) = self.untrack(nth_newest) else { return };
                let aligned = Layout::from_size_align(layout.size(), old.layout.align());
                let layout = aligned.ok().filter(|_| keeps_align).unwrap_or(layout);
                let kept = old.layout.size().min(layout.size());
                let resize = match zeroed {
                    _ if layout.size() < old.layout.size() => A::shrink,
                    true => A::grow_zeroed,
                    false => A::grow,
                };
                // SAFETY: the block is live, and the method suits the sizes.
                let Ok(block) = (unsafe { resize(&self.allocator, old.block, old.layout, layout) })
                else {
                    old.assert_holds(0..old.layout.size(), old.fill);
                    self.track(old);
                    return self.refused(layout);
                };
                let mut new = FilledBlock { block: block.cast(), layout, fill: 0 };
                new.assert_holds(0..kept, old.fill);
                new.assert_holds(kept..if zeroed { layout.size() } else { kept }, 0);
                self.track(new);
            }
            TestStep::Free { nth_newest } => {
                let Some(old) = self.untrack(nth_newest) else { return };
                // SAFETY: the block is live.
                unsafe { self.allocator.deallocate(old.block, old.layout) };
            }
        }
    }

    fn refused(&mut self, layout: Layout) {
        self.refusals += usize::from(layout.size().max(layout.align()) < ABSURD);
    }

    fn track(&mut self, mut new: FilledBlock) {
        let (start, size) = (new.block.addr().get(), new.layout.size());
        assert_eq!(start % new.layout.align(), 0);
        if size > 0 {
            let below = self.ends.range(..start + size).next_back();
            assert!(below.is_none_or(|(_, &end)| end <= start));
            self.ends.insert(start, start + size);
        }
        self.fill = self.fill % 255 + 1;
        new.fill = self.fill;
        new.bytes().fill(self.fill);
        self.live.push(new);
    }

    fn untrack(&mut self, nth_newest: usize) -> Option<FilledBlock> {
        let index = self.live.len().checked_sub(1)? - nth_newest % self.live.len();
        let mut old = self.live.remove(index);
        old.assert_holds(0..old.layout.size(), old.fill);
        if old.layout.size() > 0 {
            self.ends.remove(&old.block.addr().get());
        }
        Some(old)
    }
}

impl<A: Allocator> Drop for Tester<A> {
    fn drop(&mut self) {
        while !self.live.is_empty() && !std::thread::panicking() {
            self.take(TestStep::Free { nth_newest: 7 });
        }
    }
}

/// Returns how many sensible requests were refused.
pub(crate) fn exercise(allocator: impl Allocator, steps: &[TestStep]) -> usize {
    let mut tester = Tester::new(allocator);
    steps.iter().for_each(|&step| tester.take(step));
    tester.refusals
}

/// Opens scopes one inside another, and spreads the steps over all that are open.
pub(crate) fn exercise_scopes<P: Allocator>(
    arena: &Arena<'_, P>,
    outer: &mut dyn FnMut(TestStep),
    steps: &[TestStep],
) {
    let mut tester = Tester::new(arena);
    let mut count = 0;
    let mut take = |step| {
        count += 1;
        if count % 7 == 0 { outer(step) } else { tester.take(step) }
    };
    for (index, part) in steps.chunks(steps.len() / 5 + 1).enumerate() {
        if index % 2 == 1 && part.len() > 4 {
            arena.scope(|scope| exercise_scopes(scope, &mut take, part));
        } else {
            part.iter().copied().for_each(&mut take);
        }
    }
}

proptest! {
    #![proptest_config(cases(48))]

    #[test]
    fn those_that_can_grow_serve_every_sensible_request(steps in any_steps(), skew in 0..16usize) {
        let (parent, buffer) = (CountingParent::default(), &mut region(8 * KIB)[skew..]);
        assert_eq!(exercise(&Arena::new(buffer).spill_to(&parent), &steps), 0);
        let outer = Arena::new(buffer).spill_to(&parent);
        assert_eq!(exercise(&Arena::new(&mut []).spill_to(&outer), &steps), 0);
        drop(outer);
        assert_eq!(exercise(FrameRing::<3>::new(buffer).spill_to(&parent).arena(), &steps), 0);
        assert_eq!(exercise(&SizeClassPool::new(buffer).spill_to(&parent), &steps), 0);
        assert_eq!(exercise(&Heap::fixed(buffer).spill_to(&parent), &steps), 0);
        assert_eq!(parent.live.get(), 0);

        assert_eq!(scratch(|arena| exercise(arena, &steps)), 0);
        assert_eq!(exercise(GlobalHeap::new(&HEAP), &steps), 0);
        let heap = Heap::new();
        assert_eq!(exercise(&heap, &steps) + exercise(heap.thread(), &steps), 0);
        assert_eq!(heap.usage().used, 0);
    }

    #[test]
    fn those_that_run_out_stay_sound_and_recover(
        steps in any_steps(),
        length in prop_oneof![0..2 * KIB, 0..MIB],
    ) {
        let buffer = &mut region(length + length % 16)[length % 16..];
        exercise(&Arena::new(buffer), &steps);
        exercise(&SizeClassPool::new(buffer), &steps);
        exercise(&Pool::<[u128; 8]>::new(buffer), &steps);
        exercise(&Pool::<u8>::new(buffer).spill_to(Global), &steps);

        let heap = Heap::fixed(buffer);
        let empty = heap.usage();
        exercise(&heap, &steps);
        exercise(heap.thread(), &steps);
        assert_eq!((heap.usage().used, heap.usage().largest_hole), (0, empty.free));

        let budgets = Budgets::new([Quota::new("all", length)]);
        let budget = budgets.get("all").unwrap();
        exercise(budget.over(Global), &steps);
        exercise(budget.over(&heap), &steps);
        assert!(budget.usage().used == 0 && budget.usage().peak <= length);
    }

    #[test]
    fn scopes_and_their_outer_arenas_never_overlap(steps in any_steps(), length in 0..64 * KIB) {
        let (parent, buffer) = (CountingParent::default(), &mut region(length));
        exercise_scopes(&Arena::new(buffer), &mut |_| {}, &steps);
        exercise_scopes(&Arena::new(buffer).spill_to(&parent), &mut |_| {}, &steps);
        assert_eq!(parent.live.get(), 0);
    }
}
