//! An arena for each thread.

use core::cell::RefCell;
use core::fmt;

use crate::{AllocError, Arena, Global};

const DEFAULT_CAPACITY: usize = 256 << 10;

/// The arena that [`scratch`] lends.
pub type Scratch = Arena<'static, Global>;

std::thread_local! {
    static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) };
}

/// Opens a [scope](Arena::scope) in this thread's own arena, for a function's temporaries.
///
/// Calls may nest. The arena has 256 KiB, which its first use allocates, and it spills to the
/// global allocator. For another policy, keep an [`Arena`] in a `thread_local!` of your own.
///
/// ```
/// use unheap_arenas::scratch;
///
/// fn median(samples: &[u32]) -> u32 {
///     scratch(|arena| *arena.alloc_slice_copy(samples).select_nth_unstable(samples.len() / 2).1)
/// }
/// assert_eq!(median(&[16, 33, 17]), 17);
/// ```
#[inline]
pub fn scratch<R>(work: impl FnOnce(&Scratch) -> R) -> R {
    let is_ready = SCRATCH.try_with(|arena| arena.try_borrow().is_ok_and(|arena| arena.is_some()));
    if is_ready != Ok(true) && try_set_scratch_capacity(DEFAULT_CAPACITY).is_err() {
        // The thread is ending, or memory is short.
        return work(&Arena::new(&mut []).spill_to(Global));
    }
    SCRATCH.with_borrow(|arena| arena.as_ref().expect("it has been made").scope(work))
}

/// Gives this thread a new scratch arena. Call it as a thread starts, to keep that allocation out
/// of its frames.
///
/// # Panics
/// If the `try_` form would fail.
#[track_caller]
pub fn set_scratch_capacity(bytes: usize) {
    if let Err(error) = try_set_scratch_capacity(bytes) {
        panic!("{error}");
    }
}

/// As [`set_scratch_capacity`], but returns an error. The old arena then stays.
pub fn try_set_scratch_capacity(bytes: usize) -> Result<(), ScratchError> {
    let new = Arena::try_with_capacity(bytes).map_err(|AllocError| ScratchError::NoMemory)?;
    let old =
        SCRATCH.try_with(|arena| Some(arena.try_borrow_mut().ok()?.replace(new.spill_to(Global))));
    old.ok().flatten().map(drop).ok_or(ScratchError::InUse)
}

/// Why a thread's scratch arena could not be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScratchError {
    /// There is no memory for the new buffer.
    NoMemory,
    /// A call to [`scratch`] is under way, or the thread is ending.
    InUse,
}

impl fmt::Display for ScratchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoMemory => "no memory for the scratch arena; ask for less",
            Self::InUse => "the scratch arena is in use; set its capacity outside `scratch`",
        })
    }
}

impl core::error::Error for ScratchError {}
