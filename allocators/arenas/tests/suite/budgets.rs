use std::sync::Mutex;

use proptest::prelude::*;
use unheap_arenas::collections::Vec as VecIn;
use unheap_arenas::{Arena, Budgeted, Budgets, Global, Heap, Pressure, Quota};

use crate::{KIB, block, cases, panic_of, region};

type Cache<P = Global> = Mutex<Vec<VecIn<u8, Budgeted<'static, P>>>>;

fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

/// A hook that frees one block.
fn evicting<P: unheap_arenas::Allocator + Send>(
    cache: &'static Cache<P>,
) -> &'static (dyn Fn(Pressure) + Sync) {
    leak(|_| drop(cache.lock().unwrap().pop()))
}

#[test]
fn a_borrower_is_evicted_before_the_requester_and_never_below_its_soft_limit() {
    let (sparks, sounds): (&Cache, &Cache) = (leak(Cache::default()), leak(Cache::default()));
    let budgets = leak(Budgets::new([
        Quota::new("game", 1000),
        Quota::new("graphics", 1000).soft(200).within("game"),
        Quota::new("particles", 1000).soft(200).within("graphics").on_pressure(evicting(sparks)),
        Quota::new("sound", 1000).soft(100).within("game").on_pressure(evicting(sounds)),
    ]));
    let add = |name, cache: &Cache| {
        let new = block(100, budgets.get(name).unwrap().over(Global)).unwrap();
        cache.lock().unwrap().push(new);
    };
    (0..9).for_each(|_| add("particles", sparks));
    (0..20).for_each(|_| add("sound", sounds));
    assert_eq!(
        budgets.to_string(),
        "game: 1000 bytes, peak 1000, soft 1000, hard 1000, refusals 0, evictions 0\n  \
         graphics: 200 bytes, peak 900, soft 200, hard 1000, refusals 0, evictions 0\n    \
         particles: 200 bytes, peak 900, soft 200, hard 1000, refusals 0, evictions 7\n  \
         sound: 800 bytes, peak 800, soft 100, hard 1000, refusals 0, evictions 12\n"
    );
    budgets.trim();
    assert_eq!((sparks.lock().unwrap().len(), sounds.lock().unwrap().len()), (2, 7));
}

#[test]
fn nothing_is_evicted_for_a_request_that_could_never_fit() {
    let cache: &Cache = leak(Cache::default());
    let budgets = leak(Budgets::new([
        Quota::new("game", 1000),
        Quota::new("physics", 400).within("game"),
        Quota::new("sound", 1000).soft(0).within("game").on_pressure(evicting(cache)),
    ]));
    let sound = budgets.get("sound").unwrap();
    let music = block(500, sound.over(Global));
    cache.lock().unwrap().extend(music);
    assert!(block(1001, sound.over(Global)).is_none() && block(601, sound.over(Global)).is_none());
    assert_eq!((sound.usage().used, sound.usage().evictions, sound.usage().refusals), (500, 0, 2));
}

#[test]
fn what_is_set_aside_is_not_borrowed() {
    let budgets = Budgets::new([
        Quota::new("graphics", 1000).soft(100).on_pressure(&|_| panic!("nothing is live")),
        Quota::new("meshes", 400).within("graphics"),
    ]);
    budgets.trim();
    assert_eq!(budgets.get("graphics").unwrap().usage().evictions, 0);
}

#[test]
#[cfg_attr(miri, ignore = "too long")]
fn a_small_spill_asks_little_of_a_budget() {
    let budgets = Budgets::new([Quota::new("ai", 64 * KIB)]);
    let ai = budgets.get("ai").unwrap();
    let arena = Arena::with_capacity(1024 * KIB).spill_to(ai.over(Global));
    let _blocks = [block(1024 * KIB, &arena), block(16, &arena)];
    assert_eq!((ai.usage().used, ai.usage().refusals), (4 * KIB, 0));
}

#[test]
fn a_hook_also_answers_when_the_heap_beneath_is_full() {
    let heap = &*leak(Heap::fixed(leak(region(64 * KIB))));
    let cache: &Cache<&Heap> = leak(Cache::default());
    let budgets = leak(Budgets::new([Quota::new("ai", usize::MAX).on_pressure(evicting(cache))]));
    let ai = budgets.get("ai").unwrap();
    for _ in 0..10 {
        let new = block(20 * KIB, ai.over(heap)).unwrap();
        cache.lock().unwrap().push(new);
    }
    assert_eq!((ai.usage().peak, ai.usage().evictions), (60 * KIB, 7));
}

#[test]
fn a_hook_may_allocate_or_panic() {
    static BUDGETS: Budgets<1> =
        Budgets::new([Quota::new("ai", 100).on_pressure(&allocate_and_panic)]);
    fn allocate_and_panic(pressure: Pressure) {
        let again = block(100, BUDGETS.get(pressure.budget).unwrap().over(Global));
        panic!("{} short, and {}", pressure.bytes, again.is_some());
    }
    let ai = BUDGETS.get("ai").unwrap();
    let _plan = block(60, ai.over(Global));
    for _ in 0..2 {
        assert_eq!(panic_of(|| block(70, ai.over(Global))), "30 short, and false");
    }
    assert_eq!((ai.usage().used, ai.usage().peak, ai.usage().evictions), (60, 60, 2));
}

#[test]
fn a_hook_that_frees_only_its_own_temporaries_is_given_up_on() {
    static BUDGETS: Budgets<1> =
        Budgets::new([Quota::new("ai", 100).on_pressure(&allocate_and_free)]);
    fn allocate_and_free(pressure: Pressure) {
        block(1, BUDGETS.get(pressure.budget).unwrap().over(Global));
    }
    let ai = BUDGETS.get("ai").unwrap().over(Global);
    assert_eq!([block(60, ai), block(60, ai)].map(|block| block.is_some()), [true, false]);
}

#[test]
fn a_list_that_makes_no_sense_is_refused_by_name() {
    let error = |second: Quota<'_>| {
        Budgets::try_new([Quota::new("game", 10), second]).unwrap_err().to_string()
    };
    assert_eq!(error(Quota::new("game", 1)), "game: two budgets have the same name");
    assert!(error(Quota::new("ai", 1).within("gam")).starts_with("ai: a budget's parent"));
    assert!(error(Quota::new("ai", 1).within("ai")).starts_with("ai: a budget's parent"));
    assert!(error(Quota::new("ai", 1).soft(2)).starts_with("ai: a budget's soft"));
    assert!(error(Quota::new("ai", 11).within("game")).starts_with("game: the soft limits"));
}

#[test]
fn a_burst_on_other_threads_cannot_starve_physics() {
    const ROUNDS: usize = if cfg!(miri) { 10 } else { 2000 };
    let budgets = Budgets::new([
        Quota::new("game", 1000),
        Quota::new("physics", 400).within("game"),
        Quota::new("particles", 1000).soft(0).within("game"),
    ]);
    let [physics, particles] = ["physics", "particles"].map(|name| budgets.get(name).unwrap());
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                (0..ROUNDS).for_each(|_| drop([(); 8].map(|()| block(100, particles.over(Global)))))
            });
        }
        assert!((0..10 * ROUNDS).all(|_| block(400, physics.over(Global)).is_some()));
    });
    assert!(particles.usage().peak == 600 && particles.usage().refusals > 0);
    assert_eq!(budgets.get("game").unwrap().usage().used, 0);
}

proptest! {
    #![proptest_config(cases(128))]

    #[test]
    fn a_request_succeeds_exactly_when_the_limits_allow(
        steps in prop::collection::vec((0..5usize, 0..300usize), 0..200),
    ) {
        const TREE: [(&str, Option<usize>, usize, usize); 5] = [
            ("game", None, 1000, 1000),
            ("graphics", Some(0), 250, 700),
            ("physics", Some(0), 300, 500),
            ("particles", Some(1), 100, 600),
            ("meshes", Some(1), 200, 300),
        ];
        fn held(own: &[usize], index: usize) -> usize {
            let children = (0..5).filter(|&child| TREE[child].1 == Some(index));
            own[index] + children.map(|child| held(own, child).max(TREE[child].2)).sum::<usize>()
        }
        let budgets = Budgets::new(TREE.map(|(name, parent, soft, hard)| {
            let quota = Quota::new(name, hard).soft(soft);
            parent.map_or(quota, |parent| quota.within(TREE[parent].0))
        }));
        let mut blocks: Vec<_> =
            budgets.iter().map(|budget| VecIn::<u8, _>::new_in(budget.over(Global))).collect();
        for (index, size) in steps {
            let mut own: Vec<_> = blocks.iter().map(VecIn::capacity).collect();
            own[index] = size;
            blocks[index].shrink_to(size);
            let is_allowed = (0..5).all(|at| held(&own, at) <= TREE[at].3);
            assert_eq!(blocks[index].try_reserve_exact(size).is_ok(), is_allowed);
            let live: usize = blocks.iter().map(VecIn::capacity).sum();
            assert_eq!(budgets.get("game").unwrap().usage().used, live);
        }
    }
}
