//! This project's allocator for games, called as a Rust game calls it.
//!
//! The calls are always inlined, or a request would reach them through memory, at 2 ns a call.

mod malloc;

use std::ops::Range;
use std::ptr::NonNull;

use malloc::ArenaMalloc;
use unheap_arenas::{Heap, ThreadHeap};

use crate::os::FixedHeap;
use crate::setup::{Adapter, Setup, error, heap_option, key_value};
use crate::{Api, Backend, Error, Request, Traits, Visitor};

pub(super) struct ArenaBackend {
    heap: Heap<'static>,
    region: Option<FixedHeap>,
}

// SAFETY: a `Heap`'s blocks are aligned and disjoint, and hold their rounded size.
unsafe impl Backend for ArenaBackend {
    type Local<'a> = ThreadHeap<'a>;

    fn traits(&self) -> Traits {
        let fixed_heap = self.region.as_ref().map(|region| region.memory.len());
        Traits { fixed_heap, ..Traits::new(concat!("unheap-arenas ", env!("CARGO_PKG_VERSION"))) }
    }

    fn region(&self) -> Option<Range<usize>> {
        self.region.as_ref().map(FixedHeap::addresses)
    }

    fn local(&self) -> ThreadHeap<'_> {
        self.heap.thread()
    }

    #[inline(always)]
    unsafe fn alloc(&self, thread: &mut ThreadHeap<'_>, request: Request) -> Option<NonNull<u8>> {
        thread.alloc(request.layout, request.lifetime)
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(
        &self,
        thread: &mut ThreadHeap<'_>,
        request: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the block's declared lifetime cannot end during this call.
        unsafe { thread.alloc_zeroed(request.layout, request.lifetime) }
    }

    #[inline(always)]
    unsafe fn free(&self, thread: &mut ThreadHeap<'_>, block: NonNull<u8>, request: Request) {
        // SAFETY: the block is live, and comes with its last request.
        unsafe { thread.free(block, request.layout, request.lifetime) }
    }

    #[inline(always)]
    unsafe fn realloc(
        &self,
        thread: &mut ThreadHeap<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the block is live, comes with its last request, and keeps its declaration.
        unsafe { thread.realloc(block, (old.layout, old.lifetime), (new.layout, new.lifetime)) }
    }

    unsafe fn usable_size(
        &self,
        thread: &ThreadHeap<'_>,
        _: NonNull<u8>,
        request: Request,
    ) -> Option<usize> {
        Some(thread.rounded_size(request.layout, request.lifetime))
    }

    #[inline(always)]
    unsafe fn end_frame(&self) {
        self.heap.end_frame();
    }

    #[inline(always)]
    fn begin_scope(&self, thread: &mut ThreadHeap<'_>) {
        thread.begin_scope();
    }

    #[inline(always)]
    fn end_scope(&self, thread: &mut ThreadHeap<'_>) {
        thread.end_scope();
    }

    fn purge(&self) -> bool {
        self.heap.purge();
        self.region.is_none()
    }
}

impl Adapter for ArenaBackend {
    const HAS_BOTH_APIS: bool = true;
    const ARGUMENTS: &str = "heap=SIZE for a fixed region, huge_pages=off";

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let mut setup = Setup::default();
        for argument in arguments {
            match key_value(argument)? {
                ("heap", _) => setup.heap_bytes = heap_option(&[argument])?,
                ("huge_pages", "on" | "true" | "1") => setup.small_pages = false,
                ("huge_pages", "off" | "false" | "0") => setup.small_pages = true,
                ("huge_pages", value) => {
                    return Err(error!("huge_pages cannot be {value:?}; use on or off"));
                }
                (key, _) => {
                    return Err(error!("there is no option {key:?}; use heap or huge_pages"));
                }
            }
        }
        // The heap reads it where it replaces a game's `malloc`.
        let variable = ("UNHEAP_HUGE_PAGES".to_owned(), "off".to_owned());
        setup.environment.extend(setup.small_pages.then_some(variable));
        Ok(setup)
    }

    fn open<V: Visitor>(setup: &Setup, heap_bytes: usize, visitor: V) -> Result<V::Output, Error> {
        let region = setup.heap_bytes.map(|_| FixedHeap::new(heap_bytes)).transpose()?;
        let heap = match &region {
            // SAFETY: the region is new, and is dropped after the heap.
            Some(region) => Heap::fixed(unsafe { &mut *(region.memory.as_ptr() as *mut _) }),
            None if setup.small_pages => Heap::new().without_huge_pages(),
            None => Heap::new(),
        };
        if region.is_none() && heap.usage().free == 0 {
            return Err(error!("it has no address space; raise `ulimit -v`"));
        }
        let arena = Self { heap, region };
        Ok(match setup.api {
            Api::Malloc => visitor.visit(&ArenaMalloc::new(arena)),
            Api::Rust => visitor.visit(&arena),
        })
    }
}
