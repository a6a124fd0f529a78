//! A plug-in whose calls get their thread's state and each block's declared lifetime.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{self, NonNull};

use super::{
    MaybeBlock, Plugin, SCOPE_BEGIN, SCOPE_END, THREAD_ALLOC, THREAD_ALLOC_ZEROED, THREAD_END,
    THREAD_FREE, THREAD_REALLOC, THREAD_START, ThreadState, code_of, required,
};
use crate::backend::{realloc_by_moving, zero_by_writing};
use crate::os::Library;
use crate::{Backend, Error, Request, Traits};

type AllocFn = unsafe extern "C" fn(ThreadState, usize, usize, c_int) -> MaybeBlock;
type ReallocFn =
    unsafe extern "C" fn(ThreadState, NonNull<u8>, usize, usize, c_int, usize, c_int) -> MaybeBlock;
type MarkFn = unsafe extern "C" fn(ThreadState);

pub(super) struct PerThreadPlugin {
    alloc: AllocFn,
    free: unsafe extern "C" fn(ThreadState, NonNull<u8>, usize, usize, c_int),
    alloc_zeroed: Option<AllocFn>,
    realloc: Option<ReallocFn>,
    thread_start: Option<unsafe extern "C" fn() -> ThreadState>,
    thread_end: Option<MarkFn>,
    scope_begin: Option<MarkFn>,
    scope_end: Option<MarkFn>,
    plugin: Plugin,
}

/// Tells the plug-in when it ends.
pub(super) struct PluginThread<'a> {
    state: ThreadState,
    end: &'a Option<MarkFn>,
}

impl PerThreadPlugin {
    pub(super) fn new(library: &Library, plugin: Plugin) -> Result<Self, Error> {
        // SAFETY: the ABI gives each symbol its type.
        unsafe {
            Ok(Self {
                alloc: required(library, THREAD_ALLOC)?,
                free: required(library, THREAD_FREE)?,
                alloc_zeroed: library.function(THREAD_ALLOC_ZEROED),
                realloc: library.function(THREAD_REALLOC),
                thread_start: library.function(THREAD_START),
                thread_end: library.function(THREAD_END),
                scope_begin: library.function(SCOPE_BEGIN),
                scope_end: library.function(SCOPE_END),
                plugin,
            })
        }
    }
}

impl PluginThread<'_> {
    #[inline]
    fn mark(&self, function: Option<MarkFn>) {
        if let Some(function) = function {
            // SAFETY: the state is this thread's, and has not ended.
            unsafe { function(self.state) }
        }
    }
}

impl Drop for PluginThread<'_> {
    fn drop(&mut self) {
        self.mark(*self.end);
    }
}

// SAFETY: `unheap_plugin.h` demands aligned, disjoint blocks, and the user trusts this library.
unsafe impl Backend for PerThreadPlugin {
    type Local<'a> = PluginThread<'a>;

    fn traits(&self) -> Traits {
        self.plugin.traits()
    }

    fn region(&self) -> Option<Range<usize>> {
        self.plugin.region()
    }

    fn local(&self) -> PluginThread<'_> {
        // SAFETY: the plug-in has had its heap, which is all that this call needs.
        let state = self.thread_start.map_or(ptr::null_mut(), |start| unsafe { start() });
        PluginThread { state, end: &self.thread_end }
    }

    /// A plug-in starts up as it is loaded, and sees no call that the trace lacks.
    unsafe fn start_up(&self, _: &mut PluginThread<'_>) {}

    #[inline]
    unsafe fn alloc(&self, thread: &mut PluginThread<'_>, request: Request) -> MaybeBlock {
        let Request { layout, lifetime, .. } = request;
        // SAFETY: the state is this thread's, and the layout is not empty.
        unsafe { (self.alloc)(thread.state, layout.size(), layout.align(), code_of(lifetime)) }
    }

    #[inline]
    unsafe fn free(&self, thread: &mut PluginThread<'_>, block: NonNull<u8>, request: Request) {
        let Request { layout, lifetime, .. } = request;
        // SAFETY: the block is live and the plug-in's, and comes with its last request.
        unsafe {
            (self.free)(thread.state, block, layout.size(), layout.align(), code_of(lifetime));
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, thread: &mut PluginThread<'_>, request: Request) -> MaybeBlock {
        let Request { layout, lifetime, .. } = request;
        // SAFETY: the state is this thread's, and the layout is not empty.
        unsafe {
            match self.alloc_zeroed {
                Some(call) => call(thread.state, layout.size(), layout.align(), code_of(lifetime)),
                None => zero_by_writing(self, thread, request),
            }
        }
    }

    #[inline]
    unsafe fn realloc(
        &self,
        thread: &mut PluginThread<'_>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> MaybeBlock {
        // SAFETY: the block is live and the plug-in's, and keeps its alignment.
        unsafe {
            match self.realloc {
                Some(realloc) => realloc(
                    thread.state,
                    block,
                    old.layout.size(),
                    old.layout.align(),
                    code_of(old.lifetime),
                    new.layout.size(),
                    code_of(new.lifetime),
                ),
                None => realloc_by_moving(self, thread, block, old, new),
            }
        }
    }

    unsafe fn usable_size(
        &self,
        thread: &PluginThread<'_>,
        block: NonNull<u8>,
        request: Request,
    ) -> Option<usize> {
        // SAFETY: it has this method's contract.
        unsafe { self.plugin.usable_size(thread.state, block, request) }
    }

    #[inline]
    unsafe fn end_frame(&self) {
        // SAFETY: it has this method's contract.
        unsafe { self.plugin.end_frame() }
    }

    #[inline]
    fn begin_scope(&self, thread: &mut PluginThread<'_>) {
        thread.mark(self.scope_begin);
    }

    #[inline]
    fn end_scope(&self, thread: &mut PluginThread<'_>) {
        thread.mark(self.scope_end);
    }

    fn purge(&self) -> bool {
        self.plugin.purge()
    }
}
