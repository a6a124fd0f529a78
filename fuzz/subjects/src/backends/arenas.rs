//! The allocators of `unheap-arenas`, as a game's containers call them.

use std::mem::MaybeUninit;

use unheap_arenas::{Arena, GlobalHeap, Heap, Pool, SizeClassPool, Usage};
use unheap_check::{Case, Rule, Subject};

use super::assert_sound;

/// `Heap`: fixed, spilling, growing and global.
pub fn heap(input: &[u8]) {
    static SHARED: Heap<'static> = Heap::new();
    with_memory(input, |case, memory| {
        let region = memory.as_ptr_range();
        let fixed = Heap::fixed(memory);
        assert_sound("a fixed Heap", &Subject::shared_allocator(&&fixed).within(region), case);
        assert_eq!(fixed.usage().used, 0);
        drop(fixed);

        let growing = Heap::new().without_huge_pages();
        assert_sound("a growing Heap", &Subject::shared_allocator(&&growing), case);
        let quarter = memory.len() / 4;
        let spilling = Heap::fixed(&mut memory[..quarter]).spill_to(&growing);
        assert_sound("a SpillingHeap", &Subject::shared_allocator(&&spilling), case);
        assert_eq!((spilling.usage().used, growing.usage().used), (0, 0));

        assert_sound("a GlobalHeap", &Subject::global(&GlobalHeap::new(&SHARED)), case);
    });
}

/// `Arena`, `SizeClassPool` and `Pool`, each spilling from a small buffer to a fixed heap.
pub fn pools(input: &[u8]) {
    #[repr(align(32))]
    struct PoolItem {
        _bytes: [u8; 160],
    }

    with_memory(input, |case, memory| {
        let region = memory.as_ptr_range();
        let (buffer, rest) = memory.split_at_mut(memory.len() / 16);
        let parent = &Heap::fixed(rest);
        // What they have served for one size does not come back for another.
        let check = |name, subject: Subject<'_>| {
            assert_sound(name, &subject.within(region.clone()).without(Rule::Capacity), case);
        };
        check("an Arena", Subject::allocator(&&Arena::new(buffer).spill_to(parent)));

        let classes = SizeClassPool::new(buffer).spill_to(parent);
        check("a SizeClassPool", Subject::allocator(&&classes));
        assert_only_padding_is_used(classes.usage());
        drop(classes);

        let pool = Pool::<PoolItem>::new(buffer).spill_to(parent);
        check("a Pool", Subject::allocator(&&pool));
        assert_only_padding_is_used(pool.usage());
        drop(pool);
        assert_eq!(parent.usage().used, 0, "a chunk was not given back");
    });
}

#[track_caller]
fn assert_only_padding_is_used(usage: Usage) {
    assert!(usage.used < 32 * (1 + usage.spills as usize), "a slot was not taken back: {usage:?}");
}

/// The memory begins at an odd address if its length is odd.
fn with_memory(input: &[u8], work: impl FnOnce(&Case, &mut [MaybeUninit<u8>])) {
    let Some(case) = Case::from_fuzzer(input) else { return };
    let skew = case.heap_bytes() % 16;
    work(&case, &mut Box::new_uninit_slice(skew + case.heap_bytes())[skew..]);
}
