use std::rc::Rc;

use unheap_arenas::{Buffer, Pool, SizeClassPool};

use crate::{CountingParent, block, panic_of};

#[test]
fn a_pool_has_exactly_its_slots_whatever_their_alignment() {
    #[derive(Clone, Copy)]
    #[repr(align(256))]
    struct Padded(u8);
    fn slots<T: Copy>(value: T) -> usize {
        let pool = Pool::with_capacity(5);
        std::iter::from_fn(|| pool.try_alloc(value).ok()).collect::<Vec<_>>().len()
    }
    assert_eq!([slots(()), slots(1u8), slots([1u32; 3]), slots(Padded(1))], [5; 4]);
    assert_eq!(Pool::with_capacity(1).alloc(Padded(9)).0, 9);
    assert!(Pool::<u64>::try_with_capacity(usize::MAX).is_err());
}

#[test]
fn a_pooled_value_is_dropped_once_and_its_slot_survives_a_panic() {
    struct PanicsOnDrop(Rc<()>);
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            assert!(Rc::strong_count(&self.0) > 2, "bang");
        }
    }
    let (pool, owners) = (Pool::with_capacity(1), Rc::new(()));
    for _ in 0..2 {
        assert_eq!(panic_of(|| drop(pool.alloc(PanicsOnDrop(owners.clone())))), "bang");
    }
    assert_eq!((Rc::strong_count(&owners), pool.usage().used), (1, 0));
}

#[test]
fn a_pool_that_spills_knows_how_many_slots_it_needed() {
    let (parent, mut buffer) = (CountingParent::default(), Buffer::<64>::new());
    let pool = Pool::new(&mut buffer).spill_to(&parent);
    for _ in 0..3 {
        let wave: Vec<_> = (0..50u128).map(|id| pool.alloc(id)).collect();
        assert!(wave.iter().map(|id| **id).eq(0..50));
    }
    assert_eq!((pool.usage().spills, pool.usage().needed / Pool::<u128>::SLOT_BYTES), (1, 50));
    drop(pool);
    assert_eq!(parent.live.get(), 0);
}

#[test]
fn a_size_class_wastes_at_most_a_quarter_and_is_reused() {
    let near_powers = (12..22).flat_map(|log2| [(1 << log2) - 1, 1 << log2, (1 << log2) + 1]);
    for size in (1..3000).chain(near_powers).take(if cfg!(miri) { 40 } else { usize::MAX }) {
        let pool = SizeClassPool::with_capacity(2 * size + 16);
        let first = block(size, &pool).unwrap().as_ptr();
        let rounded = pool.usage().needed;
        assert!(rounded >= size && rounded <= (size + size / 4).next_multiple_of(16), "{size}");
        assert_eq!(SizeClassPool::slot_bytes(crate::layout(size, 1)), Some(rounded));
        assert_eq!(block(rounded, &pool).unwrap().as_ptr(), first);
    }
}
