//! Frames, phases, scopes and tags.

use std::marker::PhantomData;

use crate::report::{mark, mark_with_name};
use crate::report_kind as kind;

/// Ends a frame. From the first call on, present calls no longer do.
#[inline]
pub fn frame() {
    mark(kind::FRAME);
}

/// Says that loading begins. It lasts until [`play`].
#[inline]
pub fn loading() {
    mark(kind::LOADING);
}

/// Says that play begins. It lasts until [`loading`].
#[inline]
pub fn play() {
    mark(kind::PLAY);
}

/// Says that a level begins, which has its own loading and play.
#[inline]
pub fn level(name: &str) {
    mark_with_name(kind::LEVEL, name, 0);
}

/// Names this thread in a [`Capture`](crate::Capture). `unheap record` takes the system's names.
#[inline]
pub fn thread_name(name: &str) {
    mark_with_name(kind::THREAD_NAME, name, 0);
}

/// Begins a scope on this thread, which lasts until the guard is dropped.
#[inline]
pub fn scope() -> Guard {
    mark(kind::SCOPE_BEGIN);
    Guard { end: kind::SCOPE_END, on_this_thread: PhantomData }
}

/// Gives this thread's new blocks a subsystem's name, until the guard is dropped. Tags nest.
#[inline]
pub fn tag(name: &str) -> Guard {
    mark_with_name(kind::TAG_PUSH, name, 0);
    Guard { end: kind::TAG_POP, on_this_thread: PhantomData }
}

/// Ends a [`scope`] or a [`tag`] when dropped.
#[derive(Debug)]
#[must_use = "it ends at once unless it is bound to a name"]
pub struct Guard {
    end: u32,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        mark(self.end);
    }
}
