use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Barrier};
use std::{iter, thread};

use unheap_arenas::{SharedPool, SharedPooled};

use crate::panic_of;

const ROUNDS: usize = if cfg!(miri) { 20 } else { 20_000 };

#[test]
fn the_pool_and_its_values_meet_the_bounds_of_an_ecs() {
    fn stored<T: Send + Sync + 'static>(value: T) -> T {
        value
    }
    let pool = stored(SharedPool::with_capacity(1));
    let mut name: SharedPooled<String> = stored(pool.alloc("imp".to_owned()));
    name.push('s');
    assert_eq!(format!("{name:?} {pool:?}"), r#""imps" SharedPool { capacity: 1, available: 0 }"#);
}

#[test]
fn one_thread_can_have_every_slot_whatever_their_alignment() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Padded;
    fn slots<T: Copy>(capacity: usize, value: T) -> usize {
        let pool = SharedPool::with_capacity(capacity);
        let all = Vec::from_iter(iter::from_fn(|| pool.try_alloc(value).ok()));
        assert!(all.iter().all(|value| std::ptr::from_ref::<T>(value).is_aligned()));
        all.len()
    }
    for capacity in [0, 1, 17, 100] {
        let counts = [slots(capacity, ()), slots(capacity, [1u32; 3]), slots(capacity, Padded)];
        assert_eq!(counts, [capacity; 3]);
    }
    assert!(SharedPool::<u64>::try_with_capacity(usize::MAX).is_err());
    assert!(panic_of(|| SharedPool::with_capacity(0).alloc(1)).contains("the pool is full"));
}

#[test]
fn threads_never_share_a_slot_and_are_refused_none_that_is_free() {
    const THREADS: usize = 4;
    const HELD: usize = 3;
    // Each thread may hold a wave, and have one more in its channel and one in its consumer's hands.
    let pool = &SharedPool::with_capacity(THREADS * HELD * 3);
    thread::scope(|threads| {
        for id in 0..THREADS {
            let (sender, waves) = sync_channel::<[SharedPooled<_>; HELD]>(1);
            let values = move |round| [0, 1, 2].map(|index| (id, round, index));
            threads.spawn(move || {
                let wave = |round| values(round).map(|value| pool.alloc(value));
                (0..ROUNDS).for_each(|round| sender.send(wave(round)).unwrap());
            });
            threads.spawn(move || {
                for (round, wave) in waves.into_iter().enumerate() {
                    assert_eq!(wave.map(|value| *value), values(round));
                }
            });
        }
    });
    assert_eq!(pool.available(), pool.capacity());
}

#[test]
fn values_may_be_dropped_while_their_pool_is() {
    let (owners, start) = (Arc::new(()), &Barrier::new(3));
    for _ in 0..ROUNDS / 10 {
        let pool = SharedPool::with_capacity(8);
        let halves = [(); 2].map(|()| [(); 3].map(|()| pool.alloc(Arc::clone(&owners))));
        thread::scope(|threads| {
            for half in halves {
                threads.spawn(move || (start.wait(), drop(half)));
            }
            start.wait();
            drop(pool);
        });
    }
    assert_eq!(Arc::strong_count(&owners), 1);
}

#[test]
fn a_value_may_hold_another_of_its_pool_and_may_panic_as_it_is_dropped() {
    struct Link(Option<SharedPooled<Link>>);
    impl Drop for Link {
        fn drop(&mut self) {
            assert!(self.0.is_some(), "bang");
        }
    }
    let pool = SharedPool::with_capacity(2);
    assert_eq!(panic_of(|| drop(pool.alloc(Link(Some(pool.alloc(Link(None))))))), "bang");
    assert_eq!(pool.available(), 2);
}
