//! A library with the plug-in ABI, which `docs/reference/backends.md` gives.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::ptr::NonNull;

use crate::backend::{realloc_by_moving, zero_by_writing};
use crate::os::{self, FixedHeap, Library};
use crate::setup::{Adapter, Setup, error, heap_option, library};
use crate::{Backend, Error, Request, Traits};

type MaybeBlock = Option<NonNull<u8>>;
type AllocFn = unsafe extern "C" fn(usize, usize) -> MaybeBlock;

pub(super) struct PluginBackend {
    alloc: AllocFn,
    free: unsafe extern "C" fn(NonNull<u8>, usize, usize),
    alloc_zeroed: Option<AllocFn>,
    realloc: Option<unsafe extern "C" fn(NonNull<u8>, usize, usize, usize) -> MaybeBlock>,
    frame: Option<unsafe extern "C" fn()>,
    thread_safe: bool,
    path: String,
    heap: Option<FixedHeap>,
}

// SAFETY: `unheap_plugin.h` demands aligned, disjoint blocks, and the user trusts this library.
unsafe impl Backend for PluginBackend {
    type Local<'a> = ();

    fn traits(&self) -> Traits {
        let fixed_heap = self.heap.as_ref().map(|heap| heap.memory.len());
        Traits { thread_safe: self.thread_safe, fixed_heap, ..Traits::new(&self.path) }
    }

    fn region(&self) -> Option<Range<usize>> {
        self.heap.as_ref().map(FixedHeap::addresses)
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

    #[inline]
    unsafe fn end_frame(&self) {
        if let Some(frame) = self.frame {
            // SAFETY: calls overlap only if the plug-in says that it is thread-safe.
            unsafe { frame() }
        }
    }
}

impl Adapter for PluginBackend {
    const ARGUMENTS: &str = "LIB[,heap=SIZE]";

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let (library, options) = library(arguments)?;
        Ok(Setup { library, heap_bytes: heap_option(options)?, ..Setup::default() })
    }

    fn open(setup: &Setup, heap_bytes: usize) -> Result<Self, Error> {
        const ALLOC: &CStr = c"unheap_plugin_alloc";
        const FREE: &CStr = c"unheap_plugin_free";
        let library = Library::load(&setup.library)?;
        let lacks = |name: &CStr| {
            let name = name.to_string_lossy();
            error!("it has no {name}; export that with C linkage, or load a malloc with preload:")
        };
        // SAFETY: the ABI gives each symbol its type.
        unsafe {
            Ok(Self {
                alloc: library.function(ALLOC).ok_or_else(|| lacks(ALLOC))?,
                free: library.function(FREE).ok_or_else(|| lacks(FREE))?,
                alloc_zeroed: library.function(c"unheap_plugin_alloc_zeroed"),
                realloc: library.function(c"unheap_plugin_realloc"),
                frame: library.function(c"unheap_plugin_frame"),
                thread_safe: library
                    .symbol(c"unheap_plugin_thread_safe")
                    .is_some_and(|flag| flag.cast::<c_int>().read() != 0),
                path: library.symbol(ALLOC).and_then(os::path_of).unwrap_or_default(),
                heap: init(&library, setup, heap_bytes)?,
            })
        }
    }
}

fn init(library: &Library, setup: &Setup, heap_bytes: usize) -> Result<Option<FixedHeap>, Error> {
    type InitFn = unsafe extern "C" fn(NonNull<u8>, usize) -> c_int;
    // SAFETY: the ABI gives the symbol this type.
    let Some(init) = (unsafe { library.function::<InitFn>(c"unheap_plugin_init") }) else {
        return match setup.heap_bytes {
            Some(_) => Err(error!("it has no unheap_plugin_init to take a heap; remove heap=")),
            None => Ok(None),
        };
    };
    let heap = FixedHeap::new(heap_bytes)?;
    // SAFETY: the heap is the plug-in's alone, for as long as it is called.
    match unsafe { init(heap.memory.cast(), heap_bytes) } {
        0 => Ok(Some(heap)),
        status => Err(error!(
            "unheap_plugin_init returned {status} for a heap of {heap_bytes} bytes; try another \
             heap=SIZE"
        )),
    }
}
