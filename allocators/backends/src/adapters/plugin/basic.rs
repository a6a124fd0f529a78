//! A plug-in whose calls get only a size and an alignment.

use std::ops::Range;
use std::ptr::{self, NonNull};

use super::{ALLOC, ALLOC_ZEROED, FREE, MaybeBlock, Plugin, REALLOC, required};
use crate::backend::{realloc_by_moving, zero_by_writing};
use crate::os::Library;
use crate::{Backend, Error, Lifetime, Request, Traits};

type AllocFn = unsafe extern "C" fn(usize, usize) -> MaybeBlock;

pub(super) struct BasicPlugin {
    alloc: AllocFn,
    free: unsafe extern "C" fn(NonNull<u8>, usize, usize),
    alloc_zeroed: Option<AllocFn>,
    realloc: Option<unsafe extern "C" fn(NonNull<u8>, usize, usize, usize) -> MaybeBlock>,
    plugin: Plugin,
}

impl BasicPlugin {
    /// Starts the plug-in only if it is one.
    pub(super) fn new(
        library: &Library,
        start: impl FnOnce() -> Result<Plugin, Error>,
    ) -> Result<Self, Error> {
        // SAFETY: the ABI gives each symbol its type.
        unsafe {
            Ok(Self {
                alloc: required(library, ALLOC)?,
                free: required(library, FREE)?,
                alloc_zeroed: library.function(ALLOC_ZEROED),
                realloc: library.function(REALLOC),
                plugin: start()?,
            })
        }
    }
}

// SAFETY: `unheap_plugin.h` demands aligned, disjoint blocks, and the user trusts this library.
unsafe impl Backend for BasicPlugin {
    type Local<'a> = ();

    fn traits(&self) -> Traits {
        self.plugin.traits()
    }

    fn region(&self) -> Option<Range<usize>> {
        self.plugin.region()
    }

    fn local(&self) {}

    /// A plug-in starts up as it is loaded, and sees no call that the trace lacks.
    unsafe fn start_up(&self, (): &mut ()) {}

    #[inline]
    unsafe fn alloc(&self, (): &mut (), Request { layout, .. }: Request) -> MaybeBlock {
        // SAFETY: a layout that is not empty is all that the ABI asks for.
        unsafe { (self.alloc)(layout.size(), layout.align()) }
    }

    #[inline]
    unsafe fn free(&self, (): &mut (), block: NonNull<u8>, Request { layout, .. }: Request) {
        // SAFETY: the block is live and the plug-in's, with this size and alignment.
        unsafe { (self.free)(block, layout.size(), layout.align()) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, (): &mut (), request: Request) -> MaybeBlock {
        // SAFETY: a layout that is not empty is all that the ABI asks for.
        unsafe {
            match self.alloc_zeroed {
                Some(alloc_zeroed) => alloc_zeroed(request.layout.size(), request.layout.align()),
                None => zero_by_writing(self, &mut (), request),
            }
        }
    }

    #[inline]
    unsafe fn realloc(
        &self,
        (): &mut (),
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> MaybeBlock {
        // SAFETY: the block is live and the plug-in's, and keeps its alignment.
        unsafe {
            match self.realloc {
                Some(realloc) => {
                    realloc(block, old.layout.size(), old.layout.align(), new.layout.size())
                }
                None => realloc_by_moving(self, &mut (), block, old, new),
            }
        }
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, request: Request) -> Option<usize> {
        // SAFETY: it has this method's contract, and this plug-in was told of no lifetime.
        unsafe { self.plugin.usable_size(ptr::null_mut(), block, request.living(Lifetime::Heap)) }
    }

    #[inline]
    unsafe fn end_frame(&self) {
        // SAFETY: it has this method's contract.
        unsafe { self.plugin.end_frame() }
    }

    fn purge(&self) -> bool {
        self.plugin.purge()
    }
}
