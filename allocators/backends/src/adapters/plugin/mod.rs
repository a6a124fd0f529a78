//! A library with the plug-in ABI, which `unheap_plugin.h` declares.
//!
//! It has one of two sets of calls. Each is a back end of its own, so neither pays for the other.

mod basic;
mod per_thread;

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::ptr::NonNull;

use basic::BasicPlugin;
use per_thread::PerThreadPlugin;

use crate::os::{self, FixedHeap, Library};
use crate::setup::{Adapter, Setup, error, heap_option, library, variables};
use crate::{Error, Lifetime, Request, Traits, Visitor};

const ALLOC: &CStr = c"unheap_plugin_alloc";
const FREE: &CStr = c"unheap_plugin_free";
const ALLOC_ZEROED: &CStr = c"unheap_plugin_alloc_zeroed";
const REALLOC: &CStr = c"unheap_plugin_realloc";
const THREAD_ALLOC: &CStr = c"unheap_plugin_thread_alloc";
const THREAD_FREE: &CStr = c"unheap_plugin_thread_free";
const THREAD_ALLOC_ZEROED: &CStr = c"unheap_plugin_thread_alloc_zeroed";
const THREAD_REALLOC: &CStr = c"unheap_plugin_thread_realloc";
const THREAD_START: &CStr = c"unheap_plugin_thread_start";
const THREAD_END: &CStr = c"unheap_plugin_thread_end";
const SCOPE_BEGIN: &CStr = c"unheap_plugin_scope_begin";
const SCOPE_END: &CStr = c"unheap_plugin_scope_end";

/// A plug-in that exports the first of a pair must export the second, or the first would be left
/// uncalled or half used.
const NEEDS: [[&CStr; 2]; 9] = [
    [THREAD_FREE, THREAD_ALLOC],
    [THREAD_ALLOC_ZEROED, THREAD_ALLOC],
    [THREAD_REALLOC, THREAD_ALLOC],
    [THREAD_START, THREAD_ALLOC],
    [SCOPE_BEGIN, THREAD_ALLOC],
    [THREAD_START, THREAD_END],
    [THREAD_END, THREAD_START],
    [SCOPE_BEGIN, SCOPE_END],
    [SCOPE_END, SCOPE_BEGIN],
];
/// The same once it has `THREAD_ALLOC`, when none of the basic set is called.
const PER_THREAD_NEEDS: [[&CStr; 2]; 3] =
    [[THREAD_ALLOC, THREAD_FREE], [ALLOC_ZEROED, THREAD_ALLOC_ZEROED], [REALLOC, THREAD_REALLOC]];

type MaybeBlock = Option<NonNull<u8>>;
/// What `unheap_plugin_thread_start` returned, or null.
type ThreadState = *mut c_void;
type UsableSizeFn = unsafe extern "C" fn(ThreadState, NonNull<u8>, usize, usize, c_int) -> usize;

/// What a plug-in has, whichever its set of calls.
pub(super) struct Plugin {
    frame: Option<unsafe extern "C" fn()>,
    purge: Option<unsafe extern "C" fn() -> c_int>,
    usable_size: Option<UsableSizeFn>,
    thread_safe: bool,
    path: String,
    heap: Option<FixedHeap>,
}

impl Adapter for Plugin {
    const ARGUMENTS: &str = "LIB[,heap=SIZE][,VARIABLE=VALUE,...]";

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let (library, options) = library(arguments)?;
        let (heaps, others): (Vec<_>, Vec<_>) =
            options.iter().partition(|option| option.starts_with("heap="));
        let (heap_bytes, environment) = (heap_option(&heaps)?, variables(&others)?);
        Ok(Setup { library, heap_bytes, environment, ..Setup::default() })
    }

    fn open<V: Visitor>(setup: &Setup, heap_bytes: usize, visitor: V) -> Result<V::Output, Error> {
        let library = Library::load(&setup.library)?;
        check_pairs(&library, &NEEDS)?;
        let start = |alloc| Self::start(&library, alloc, setup, heap_bytes);
        if library.symbol(THREAD_ALLOC).is_none() {
            return Ok(visitor.visit(&BasicPlugin::new(&library, || start(ALLOC))?));
        }
        check_pairs(&library, &PER_THREAD_NEEDS)?;
        Ok(visitor.visit(&PerThreadPlugin::new(&library, start(THREAD_ALLOC)?)?))
    }
}

impl Plugin {
    fn start(
        library: &Library,
        alloc: &CStr,
        setup: &Setup,
        heap_bytes: usize,
    ) -> Result<Self, Error> {
        // SAFETY: the ABI gives each symbol its type.
        unsafe {
            Ok(Self {
                frame: library.function(c"unheap_plugin_frame"),
                purge: library.function(c"unheap_plugin_purge"),
                usable_size: library.function(c"unheap_plugin_usable_size"),
                thread_safe: library
                    .symbol(c"unheap_plugin_thread_safe")
                    .is_some_and(|flag| flag.cast::<c_int>().read() != 0),
                path: library.symbol(alloc).and_then(os::path_of).unwrap_or_default(),
                heap: init(library, setup, heap_bytes)?,
            })
        }
    }

    fn traits(&self) -> Traits {
        let fixed_heap = self.heap.as_ref().map(|heap| heap.memory.len());
        Traits { thread_safe: self.thread_safe, fixed_heap, ..Traits::new(&self.path) }
    }

    fn region(&self) -> Option<Range<usize>> {
        self.heap.as_ref().map(FixedHeap::addresses)
    }

    /// # Safety
    /// As for [`Backend::usable_size`](crate::Backend::usable_size).
    unsafe fn usable_size(
        &self,
        thread: ThreadState,
        block: NonNull<u8>,
        Request { layout, lifetime, .. }: Request,
    ) -> Option<usize> {
        let lifetime = code_of(lifetime);
        // SAFETY: the block is live and the plug-in's, and comes with its last request.
        let bytes =
            unsafe { self.usable_size?(thread, block, layout.size(), layout.align(), lifetime) };
        (bytes > 0).then_some(bytes)
    }

    /// # Safety
    /// As for [`Backend::end_frame`](crate::Backend::end_frame).
    #[inline]
    unsafe fn end_frame(&self) {
        if let Some(frame) = self.frame {
            // SAFETY: calls overlap only if the plug-in says that it is thread-safe.
            unsafe { frame() }
        }
    }

    fn purge(&self) -> bool {
        // SAFETY: a purge touches only free memory. One thread makes all of a replay's calls to a
        // plug-in that is not thread-safe.
        self.purge.is_some_and(|purge| unsafe { purge() } == 0)
    }
}

/// A lifetime as the ABI has it.
#[inline]
fn code_of(lifetime: Lifetime) -> c_int {
    match lifetime {
        Lifetime::Frames(frames) => frames.get().into(),
        Lifetime::Scope => -1,
        _ => 0,
    }
}

fn check_pairs(library: &Library, needs: &[[&CStr; 2]]) -> Result<(), Error> {
    let has = |name| library.symbol(name).is_some();
    let Some(pair) = needs.iter().find(|[first, second]| has(first) && !has(second)) else {
        return Ok(());
    };
    let [first, second] = pair.map(CStr::to_string_lossy);
    Err(error!("it has {first} but no {second}; export that too, with C linkage"))
}

/// # Safety
/// `F` must be the function's type.
unsafe fn required<F>(library: &Library, name: &CStr) -> Result<F, Error> {
    // SAFETY: `F` is the function's type.
    unsafe { library.function(name) }.ok_or_else(|| {
        let name = name.to_string_lossy();
        error!("it has no {name}; export that with C linkage, or load a malloc with preload:")
    })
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
