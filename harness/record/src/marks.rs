//! Frames, scopes and tags.

use std::marker::PhantomData;

use crate::report::{mark, report};
use crate::report_kind as kind;

/// Ends a frame. From the first call on, present calls no longer do.
#[inline]
pub fn frame() {
    mark(kind::FRAME);
}

/// Begins a scope on this thread, which lasts until the guard is dropped.
#[inline]
pub fn scope() -> Guard {
    Guard::between(kind::SCOPE_BEGIN, kind::SCOPE_END)
}

/// Gives this thread's new blocks a subsystem's name, until the guard is dropped. Tags nest.
#[inline]
pub fn tag(name: &str) -> Guard {
    // SAFETY: these are a name's bytes.
    unsafe { report(kind::TAG_PUSH, name.as_ptr(), name.len(), 0) };
    Guard { end: kind::TAG_POP, on_this_thread: PhantomData }
}

/// Ends a [`scope`] or a [`tag`] when dropped.
#[derive(Debug)]
#[must_use = "it ends at once unless it is bound to a name"]
pub struct Guard {
    end: u32,
    on_this_thread: PhantomData<*const ()>,
}

impl Guard {
    #[inline]
    pub(crate) fn between(begin: u32, end: u32) -> Self {
        mark(begin);
        Self { end, on_this_thread: PhantomData }
    }
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        mark(self.end);
    }
}
