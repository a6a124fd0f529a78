//! A back end whose refusals do not end the replay, as in a game that checks for null.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::{Backend, Request, Traits};

use crate::protocol::OomCounters;

/// Stands in for a block that was refused. No real one lies here.
const REFUSED: NonNull<u8> = NonNull::dangling();
/// After this many, the back end is not asked again until the parent resets the count. A refusal
/// can take a thousand times as long as a block.
const MOST_REFUSALS: u64 = 100;

pub(super) struct NullTolerant<'a, B> {
    pub(super) backend: &'a B,
    pub(super) oom_counters: &'a OomCounters,
}

impl<B: Backend> NullTolerant<'_, B> {
    /// # Safety
    /// `call` must return a block of the requested size, if any.
    #[inline]
    unsafe fn ask(
        &self,
        request: Request,
        call: impl FnOnce() -> Option<NonNull<u8>>,
    ) -> Option<NonNull<u8>> {
        // Calls never overlap in this pass.
        let OomCounters { live_bytes, refusals, .. } = self.oom_counters;
        let Some(block) = (refusals.load(Relaxed) < MOST_REFUSALS).then(call).flatten() else {
            refusals.fetch_add(1, Relaxed);
            return None;
        };
        // SAFETY: the block holds its size. One from a failed mapping faults here, as in a game.
        unsafe {
            block.write_volatile(1);
            block.add(request.layout.size() - 1).write_volatile(1);
        }
        live_bytes.store(live_bytes.load(Relaxed) + request.layout.size() as u64, Relaxed);
        Some(block)
    }

    #[inline]
    fn count_out(&self, request: Request) {
        let live_bytes = &self.oom_counters.live_bytes;
        live_bytes.store(live_bytes.load(Relaxed) - request.layout.size() as u64, Relaxed);
    }

    #[inline]
    fn answer(&self, block: Option<NonNull<u8>>) -> Option<NonNull<u8>> {
        let OomCounters { live_bytes, most_bytes, .. } = self.oom_counters;
        most_bytes.store(most_bytes.load(Relaxed).max(live_bytes.load(Relaxed)), Relaxed);
        block.or(Some(REFUSED))
    }
}

// SAFETY: its traits say that its blocks are only addresses.
unsafe impl<'a, B: Backend> Backend for NullTolerant<'a, B> {
    type Local<'b>
        = B::Local<'a>
    where
        Self: 'b;

    fn traits(&self) -> Traits {
        let mut traits = self.backend.traits();
        traits.has_memory = false;
        traits
    }

    fn local(&self) -> Self::Local<'_> {
        self.backend.local()
    }

    unsafe fn alloc(&self, local: &mut B::Local<'a>, request: Request) -> Option<NonNull<u8>> {
        // SAFETY: the back end has the same contract.
        self.answer(unsafe { self.ask(request, || self.backend.alloc(local, request)) })
    }

    unsafe fn alloc_zeroed(
        &self,
        local: &mut B::Local<'a>,
        request: Request,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the back end has the same contract.
        self.answer(unsafe { self.ask(request, || self.backend.alloc_zeroed(local, request)) })
    }

    unsafe fn realloc(
        &self,
        local: &mut B::Local<'a>,
        block: NonNull<u8>,
        old: Request,
        new: Request,
    ) -> Option<NonNull<u8>> {
        if block == REFUSED {
            return Some(REFUSED);
        }
        // SAFETY: the block is the back end's, and lives on if it cannot be resized.
        unsafe {
            let resized = self.ask(new, || self.backend.realloc(local, block, old, new));
            match resized {
                Some(_) => self.count_out(old),
                None => self.free(local, block, old),
            }
            self.answer(resized)
        }
    }

    unsafe fn free(&self, local: &mut B::Local<'a>, block: NonNull<u8>, request: Request) {
        if block != REFUSED {
            self.count_out(request);
            // SAFETY: the block is the back end's, and comes with its last request.
            unsafe { self.backend.free(local, block, request) }
        }
    }
}
