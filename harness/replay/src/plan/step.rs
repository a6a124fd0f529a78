//! The planner's input.

use unheap_trace::Block;

/// What a thread does. Threads and blocks have numbers that are the caller's to reuse, of which a
/// new one is the least that has not been used. The steps must be those of a valid trace.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "most are as a trace's actions")]
pub enum Step {
    Alloc(usize, Block),
    Realloc(usize, Block),
    Free(usize),
    Touch(usize, u64),
    /// So many milliseconds of the game's time pass.
    Elapse(u32),
    /// The block stays allocated for good, and its number is free.
    Forget(usize),
    ThreadStart,
    ThreadEnd,
    Frame,
    ScopeBegin,
    ScopeEnd,
}
