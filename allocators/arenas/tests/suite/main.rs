//! All the tests, in one program, which itself runs on the guarded heap.
#![cfg(test)]

mod arena;
#[cfg(asan)]
mod asan;
mod budgets;
mod collections;
mod conformance;
mod guards;
mod heap;
mod lifetimes;
mod pages;
mod pools;
mod provenance;
mod shards;
mod shared_pool;

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

use proptest::test_runner::{Config, RngSeed};
use unheap_arenas::collections::Vec as VecIn;
use unheap_arenas::guard::Guarded;
use unheap_arenas::{AllocError, Allocator, Global, GlobalHeap, Heap};

static HEAP: Heap = Heap::new();
#[global_allocator]
static GLOBAL: Guarded<GlobalHeap> = Guarded::new(GlobalHeap::new(&HEAP)).on_breach(guards::note);

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

fn cases(cases: u32) -> Config {
    let cases = if cfg!(miri) { 2 } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// Memory that is not zeros, as a reused region would not be.
fn region(length: usize) -> Vec<MaybeUninit<u8>> {
    vec![MaybeUninit::new(0xa5); length]
}

/// The message of the panic that some work must end in.
#[track_caller]
fn panic_of<T>(work: impl FnOnce() -> T) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(work)) else { panic!("it did not panic") };
    let literal = payload.downcast_ref::<&str>().map(|&text| text.to_owned());
    literal.unwrap_or_else(|| *payload.downcast::<String>().unwrap())
}

/// A parent that counts its live bytes.
#[derive(Default)]
struct CountingParent {
    live: Cell<usize>,
}

// SAFETY: every block is the global allocator's.
unsafe impl Allocator for CountingParent {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Global.allocate(layout).inspect(|_| self.live.set(self.live.get() + layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        self.live.set(self.live.get() - layout.size());
        // SAFETY: the block is live, and `allocate` got it from `Global` with this layout.
        unsafe { Global.deallocate(block, layout) }
    }
}

/// A block that is freed when dropped, and that has been written to its last byte.
fn block<A: Allocator>(size: usize, allocator: A) -> Option<VecIn<u8, A>> {
    let mut block = VecIn::new_in(allocator);
    block.try_reserve_exact(size).ok()?;
    block.spare_capacity_mut().fill(MaybeUninit::new(1));
    Some(block)
}
