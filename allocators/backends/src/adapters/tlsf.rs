//! TLSF from `rlsf`, alone over a fixed heap: no lock, no pools.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::ptr::NonNull;

use crate::os::FixedHeap;
use crate::setup::{Adapter, Setup, heap_option};
use crate::{Backend, Error, Request, Traits, Visitor};

/// Blocks of up to 128 TiB, in 32 lists to each doubling.
type FreeLists = rlsf::Tlsf<'static, u64, u32, 42, 32>;

pub(super) struct Tlsf {
    lists: UnsafeCell<FreeLists>,
    heap: FixedHeap,
}

// SAFETY: only `unsafe` methods touch the lists, and their calls never overlap, as the traits
// demand.
unsafe impl Sync for Tlsf {}

// SAFETY: `rlsf`'s blocks are aligned and disjoint, and lie in a heap that is its alone.
unsafe impl Backend for Tlsf {
    type Local<'a> = ();

    fn traits(&self) -> Traits {
        let fixed_heap = Some(self.heap.memory.len());
        Traits { thread_safe: false, fixed_heap, ..Traits::new("rlsf 0.2.3") }
    }

    fn region(&self) -> Option<Range<usize>> {
        Some(self.heap.addresses())
    }

    fn local(&self) {}

    #[inline]
    unsafe fn alloc(&self, (): &mut (), request: Request) -> Option<NonNull<u8>> {
        // SAFETY: no other call is under way.
        unsafe { (*self.lists.get()).allocate(request.layout) }
    }

    #[inline]
    unsafe fn free(&self, (): &mut (), block: NonNull<u8>, request: Request) {
        // SAFETY: no other call is under way, and the block is live and has this alignment.
        unsafe { (*self.lists.get()).deallocate(block, request.layout.align()) }
    }

    #[inline]
    unsafe fn realloc(
        &self,
        (): &mut (),
        block: NonNull<u8>,
        _: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: no other call is under way, and the block is live and has this alignment.
        unsafe { (*self.lists.get()).reallocate(block, new.layout) }
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live and from these lists.
        Some(unsafe { FreeLists::allocation_usable_size(block) })
    }
}

impl Adapter for Tlsf {
    const ARGUMENTS: &str = "heap=SIZE (by default twice the trace's peak, and at least 64MiB)";

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        Ok(Setup { heap_bytes: heap_option(arguments)?, ..Setup::default() })
    }

    fn open<V: Visitor>(_: &Setup, heap_bytes: usize, visitor: V) -> Result<V::Output, Error> {
        let (mut lists, heap) = (FreeLists::new(), FixedHeap::new(heap_bytes)?);
        // SAFETY: the heap is new, and lives as long as the lists.
        unsafe { lists.insert_free_block_ptr(heap.memory) };
        Ok(visitor.visit(&Self { lists: UnsafeCell::new(lists), heap }))
    }
}
