//! What an engine passes to the shim's `unheap_record_report(kind, pointer, size, align)`.
//! `include/unheap.h` has the same numbers. Games are built against them, so they never change.

pub(crate) const FRAME: u32 = 1;
pub(crate) const SCOPE_BEGIN: u32 = 2;
pub(crate) const SCOPE_END: u32 = 3;
/// The pointer and size are a name's.
pub(crate) const TAG_PUSH: u32 = 4;
pub(crate) const TAG_POP: u32 = 5;
pub(crate) const IGNORE_BEGIN: u32 = 6;
pub(crate) const IGNORE_END: u32 = 7;
pub(crate) const ALLOC: u32 = 8;
pub(crate) const ALLOC_ZEROED: u32 = 9;
pub(crate) const FREE: u32 = 10;
pub(crate) const REALLOC_BEGIN: u32 = 11;
pub(crate) const REALLOC_END: u32 = 12;
/// Names the allocator that served the thread's next block. The alignment is that block's lifetime:
/// 0 for no promise, a count of frames, or `u32::MAX` for its scope.
pub(crate) const ALLOCATOR: u32 = 13;
/// Frees every block of the named allocator.
pub(crate) const RESET: u32 = 14;
pub(crate) const LOADING: u32 = 15;
pub(crate) const PLAY: u32 = 16;
/// The pointer and size are a name's.
pub(crate) const LEVEL: u32 = 17;
/// The same. Only a capture takes it.
#[allow(dead_code, reason = "the shim shares this file")]
pub(crate) const THREAD_NAME: u32 = 18;

/// Added to a block's kinds if the allocator keeps nothing in a new block, so that its pages may
/// be dropped in order to see which come back. A free must then give the block's size.
pub(crate) const TRACK_PAGES: u32 = 0x100;

/// The size for the two `IGNORE` kinds if they enclose one call of an allocator, not the making of a
/// pool. Memory that is mapped meanwhile is then explained only by the blocks that lie in it.
pub(crate) const ONE_CALL: usize = 1;
