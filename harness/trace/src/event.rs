//! What a trace is made of.

use std::num::NonZeroU16;

use crate::{Name, SiteId};

/// One step of a program's run. A trace's events are in global order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The thread that took the step.
    pub thread: ThreadId,
    /// Milliseconds since the start. It never decreases, and is 0 where the source has no clock.
    pub time_ms: u32,
    /// What the thread did.
    pub action: Action,
}

impl Event {
    /// Whether it counts in the numbering of events. A thread's start does not, as it has no CSV row.
    #[inline]
    pub fn is_numbered(&self) -> bool {
        !matches!(self.action, Action::ThreadStart)
    }
}

/// What happened in an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// A block is allocated in a vacant slot.
    Alloc(Slot, Block),
    /// A block changes size, and is now as described. It keeps its slot, alignment, tag and
    /// allocator. Its lifetime is what remains of the declaration, as this thread would state it now.
    Realloc(Slot, Block),
    /// A block is freed, and its slot is vacant.
    Free(Slot),
    /// A block's touched bytes change to this count: the program wrote more, or gave pages back.
    Touch(Slot, u64),
    /// The first event of every thread.
    ThreadStart,
    /// The thread ends, and its open scopes with it. A thread without one lives to the end.
    ThreadEnd,
    /// One frame ends and the next begins, for all threads.
    Frame,
    /// The thread enters a scope. Scopes nest.
    ScopeBegin,
    /// The thread leaves its innermost scope.
    ScopeEnd,
    /// The program says that a part of its run begins, for all threads.
    Phase(Phase),
}

/// A part of a run, as the program marked it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Loading, until play is marked.
    Loading,
    /// Play, until loading is marked.
    Play,
    /// The level with this name, until the next. It has its own loading and play.
    Level(Name),
}

/// A block as the program asked for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// Requested bytes, which may be 0.
    pub size: u64,
    /// Bytes written at once, at most `size`, and all of them where the source does not know.
    pub touched: u64,
    /// Requested alignment, where the source knows it.
    pub align: Option<Align>,
    /// Whether the block must read as zeros.
    pub zeroed: bool,
    /// How long the program declared that the block may live.
    pub lifetime: Lifetime,
    /// The call stack that asked for it.
    pub site: Option<SiteId>,
    /// The subsystem that owns it.
    pub tag: Option<Name>,
    /// The engine's own allocator that served it, such as a pool, or `None` for the general heap.
    pub allocator: Option<Name>,
}

impl Block {
    #[cfg(any(feature = "files", feature = "workloads"))]
    pub(crate) fn of(size: u64) -> Self {
        Self { size, touched: size, ..Self::default() }
    }

    /// The alignment to replay a new block with. Where it is unknown, this is what `malloc`
    /// promises: 16, or less for a smaller block.
    pub fn align_or_natural(&self) -> Align {
        self.align.unwrap_or(Align(self.size.clamp(1, 16).ilog2() as u8))
    }
}

/// An alignment: a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Align(u8);

impl Align {
    /// `None` unless `bytes` is a power of two.
    pub fn new(bytes: u64) -> Option<Self> {
        bytes.is_power_of_two().then(|| Self(bytes.ilog2() as u8))
    }

    /// The alignment in bytes.
    pub fn bytes(self) -> u64 {
        1 << self.0
    }
}

/// The longest that a block may live, as its program declared. Outliving it is invalid input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lifetime {
    /// No promise.
    #[default]
    Heap,
    /// Freed before the end of the scope that is innermost on its thread.
    Scope,
    /// Freed before this many frame marks have passed: 1 is the current frame alone.
    Frames(NonZeroU16),
}

/// A live block's number. Slots are reused, so they stay below the peak count of live blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub(crate) u32);

impl Slot {
    /// The slot with this index, for a caller that numbers blocks itself. It must fit 32 bits.
    pub fn new(index: usize) -> Self {
        Self(u32::try_from(index).expect("no trace has so many live blocks"))
    }

    /// The slot as an index into a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A thread's number, from 0 in order of starting, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadId(pub(crate) u32);

impl ThreadId {
    /// The thread as an index into a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
