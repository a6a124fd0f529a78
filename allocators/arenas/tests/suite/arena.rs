use std::cell::RefCell;
use std::fmt;

use proptest::prelude::*;
use unheap_arenas::collections::{HashSet, Vec};
use unheap_arenas::{
    Allocator, Arena, Buffer, FrameRing, Global, ScratchError, guard, scratch,
    set_scratch_capacity, try_set_scratch_capacity,
};

use crate::conformance::{TestStep, any_steps, exercise_scopes};
use crate::{CountingParent, KIB, MIB, block, cases, layout, panic_of};

#[test]
fn a_buffer_is_used_to_its_last_byte_wherever_it_starts() {
    let mut buffer = Buffer::<64>::new();
    for start in 0..16 {
        let arena = Arena::new(&mut buffer[start..start + 21]);
        assert_eq!((0..).take_while(|_| arena.try_alloc(1u8).is_ok()).count(), 21);
        assert!(arena.try_alloc(()).is_ok() && arena.try_alloc([0u128; 0]).is_ok());
        assert_eq!((arena.usage().refusals, arena.usage().used), (1, 21));
    }
}

#[test]
fn the_last_block_grows_and_is_freed_where_it_lies() {
    let arena = Arena::with_capacity(4096);
    let mut path = Vec::with_capacity_in(1, &arena);
    let start = path.as_ptr();
    (0..1024u32).for_each(|step| path.push(step));
    assert_eq!((path.as_ptr(), arena.usage().used), (start, 4096));
    drop(path);
    assert_eq!((arena.usage().used, arena.usage().needed), (0, 4096));
}

#[test]
fn a_scope_rewinds_and_returns_its_spills_even_in_a_panic() {
    let parent = CountingParent::default();
    let arena = Arena::with_capacity(64).spill_to(&parent);
    let kept = arena.alloc(7u64);
    let message = panic_of(|| {
        arena.scope(|outer| {
            outer.alloc([1u8; 5000]);
            outer.scope(|inner| {
                inner.alloc_slice_with(9000, |at| assert!(at < 8000, "too far")).len()
            });
        })
    });
    assert_eq!((message.as_str(), *kept, parent.live.get()), ("too far", 7, 0));
    assert_eq!(arena.alloc_slice_copy(&[0u8; 56]).len(), 56);
    assert_eq!((arena.usage().spills, arena.usage().needed), (1, 5008));
}

#[test]
fn an_outer_vector_grows_inside_a_scope_without_spilling() {
    let arena = Arena::with_capacity(4096);
    let mut found = Vec::new_in(&arena);
    for round in 0..20u8 {
        arena.scope(|scope| {
            let candidates = scope.alloc([round; 100]);
            found.push(u32::from(round));
            assert_eq!(*candidates, [round; 100]);
        });
        arena.scope(|scope| scope.alloc([0xffu8; 1000]).len());
    }
    assert!(found.iter().copied().eq(0..20));
}

#[test]
fn the_articles_hash_set_spills_and_the_arena_says_by_how_much() {
    let fill = |capacity, keys| {
        let arena = Arena::with_capacity(capacity).spill_to(Global);
        HashSet::with_capacity_in(keys, &arena).extend(0..keys as i64);
        arena.usage()
    };
    assert_eq!((fill(8192, 256).spills, fill(8192, 512).spills), (0, 1));
    let needed = fill(8192, 512).needed;
    assert_eq!((fill(needed, 512).spills, fill(needed - 1, 512).spills), (0, 1));
}

#[test]
fn a_frame_that_spills_as_much_as_the_last_takes_one_chunk() {
    let mut arena = Arena::with_capacity(KIB).spill_to(Global);
    let spills = [100, 100, 2, 100].map(|kib| {
        let before = arena.usage().spills;
        (0..kib * 8).for_each(|_| _ = arena.alloc([0u8; 128]));
        arena.reset();
        arena.usage().spills - before
    });
    assert_eq!(spills, [5, 1, 1, 5]);
}

#[test]
fn a_refusal_says_what_was_needed() {
    let arena = Arena::with_capacity(16);
    arena.alloc(1u8);
    let message = panic_of(|| arena.alloc([0u64; 4]));
    let beginning = "out of memory (1 of 16 bytes used, 40 needed; spills: 0, refusals: 1)";
    assert!(message.starts_with(beginning), "{message}");
    assert!((&arena).allocate(layout(64, 64)).is_err());
    assert_eq!(arena.usage().needed, 128 + 48);
    assert!(arena.try_alloc_uninit_slice::<u64>(usize::MAX).is_err());
    assert!(Arena::try_with_capacity(usize::MAX).is_err());
    // Miri stops at a request that it cannot serve.
    assert!(cfg!(miri) || Arena::try_with_capacity(1 << 50).is_err());
}

#[test]
#[cfg_attr(miri, ignore = "too long")]
fn a_spill_asks_for_less_when_the_parent_is_nearly_full() {
    let parent = Arena::with_capacity(200);
    let arena = Arena::with_capacity(MIB).spill_to(&parent);
    let blocks = [block(MIB, &arena), block(100, &arena), block(100, &arena)];
    assert_eq!(blocks.each_ref().map(Option::is_some), [true, true, false]);
}

#[test]
fn formatting_survives_a_value_that_uses_the_same_arena() {
    struct Reentrant<'a>(&'a Arena<'a>, RefCell<&'a str>);
    impl fmt::Display for Reentrant<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a")?;
            self.1.replace(self.0.alloc_str("kept"));
            self.0.scope(|scope| f.write_str(scope.alloc_str("é")))
        }
    }
    let arena = Arena::with_capacity(64);
    let reentrant = Reentrant(&arena, RefCell::new(""));
    assert_eq!(arena.alloc_fmt(format_args!("<{reentrant}>")), "<aé>");
    assert_eq!(*reentrant.1.borrow(), "kept");
    let used = arena.usage().used;
    assert!(arena.try_alloc_fmt(format_args!("{:99}", 1)).is_err());
    assert_eq!(arena.usage().used, used);
}

#[test]
fn scratch_nests_and_allocates_only_once() {
    set_scratch_capacity(KIB);
    guard::no_alloc(|| {
        scratch(|outer| {
            let mut sums = Vec::new_in(outer);
            for size in 1..5 {
                scratch(|inner| {
                    sums.push(inner.alloc_slice_with(size, |at| at).iter().sum::<usize>())
                });
            }
            assert_eq!(sums[..], [0, 1, 3, 6]);
        });
    });
    scratch(|arena| {
        assert_eq!((arena.usage().used, arena.usage().capacity), (0, KIB));
        assert_eq!(try_set_scratch_capacity(1), Err(ScratchError::InUse));
    });
    assert_eq!(try_set_scratch_capacity(usize::MAX), Err(ScratchError::NoMemory));
}

#[test]
fn scratch_works_while_its_thread_ends() {
    struct UsesScratchOnDrop(std::sync::mpsc::Sender<u32>);
    impl Drop for UsesScratchOnDrop {
        fn drop(&mut self) {
            self.0.send(scratch(|arena| *arena.alloc(5))).unwrap();
        }
    }
    thread_local!(static ON_EXIT: RefCell<Option<UsesScratchOnDrop>> = const { RefCell::new(None) });
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(|| {
        ON_EXIT.set(Some(UsesScratchOnDrop(sender)));
        scratch(|arena| *arena.alloc(1));
    });
    assert_eq!(receiver.recv(), Ok(5));
}

#[test]
fn a_ring_keeps_each_value_for_its_frames_and_no_longer() {
    let mut buffer = Buffer::<96>::new();
    let mut ring = FrameRing::<3>::new(&mut buffer);
    let mut tickets = std::vec::Vec::new();
    for frame in 0..10u64 {
        tickets.push(ring.keep([frame; 4]));
        ring.get_mut(tickets[frame as usize]).unwrap()[0] += 100;
        let alive = tickets.iter().filter_map(|&ticket| ring.get(ticket)).map(|value| value[0]);
        assert!(alive.eq(100 + frame.saturating_sub(2)..=100 + frame));
        assert!(ring.try_keep_str("!").is_err());
        ring.end_frame();
    }
    assert_eq!((ring.usage().capacity, ring.usage().needed, ring.usage().refusals), (32, 48, 10));
    assert_eq!(FrameRing::<3>::with_capacity(32).get(tickets[0]), None);
    assert_eq!(ring.spill_to(Global).get(tickets[9]), None);
}

proptest! {
    #![proptest_config(cases(96))]

    #[test]
    fn a_buffer_of_the_needed_length_never_spills(
        mut steps in any_steps(),
        length in 0..32 * KIB,
        most_align in prop_oneof![Just(16), Just(4096)],
    ) {
        steps.retain(|step| match step {
            TestStep::Alloc { layout, .. } | TestStep::Resize { layout, .. } => {
                layout.align() <= most_align && layout.size() < MIB
            }
            TestStep::Free { .. } => true,
        });
        let run = |length| {
            let arena = Arena::with_capacity(length).spill_to(Global);
            exercise_scopes(&arena, &mut |_| {}, &steps);
            arena.usage()
        };
        let needed = run(length).needed;
        let least = run(needed).needed;
        assert_eq!(run(needed).spills, 0);
        // An empty block is padded only where there is room, so the last few bytes may be spare.
        if most_align == 16 && least > 16 {
            assert!(run(least).spills == 0 && run(least - 16).spills > 0);
        }
    }
}
