//! What a program says of its own allocators, through Tracy or through `unheap.h`.

use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{Block, Name, Phase, Symbols};

#[derive(Clone, Copy)]
pub(crate) struct Report {
    /// The source's own number for the thread.
    pub(crate) thread: u64,
    pub(crate) time_ms: u64,
    pub(crate) kind: ReportKind,
}

#[derive(Clone, Copy)]
pub(crate) enum ReportKind {
    Alloc(Address, Block),
    /// A block that the program asked to leave out.
    IgnoredAlloc(Address),
    Free(Address),
    /// The address 0 is a null pointer.
    ReallocBegin(Address),
    /// With the address 0, the realloc failed, or freed the block if the size is 0 too.
    ReallocEnd(Address, Block),
    /// Frees every block of the named allocator.
    Reset(Name),
    Frame,
    Phase(Phase),
    ScopeBegin,
    ScopeEnd,
    /// The thread was seen to be alive.
    Alive,
}

/// No two live blocks have the same one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// Numbers the allocators whose blocks are reported apart from one another.
    pub(crate) space: u32,
    pub(crate) start: u64,
}

/// A file of reports, which is read twice.
pub(crate) trait Reports: 'static {
    /// The second reading must give the same names and sites as the first.
    fn next(&mut self, symbols: &mut Symbols) -> Result<Option<Report>>;

    fn rewind(&mut self) -> Result<()>;

    /// How far along this reading is, from 0 to 1.
    fn progress(&self) -> f64;

    /// Asked only in the second reading.
    fn thread_name(&self, thread: u64) -> Option<&str>;

    /// Adds its own warnings, and its reasons why the trace is partial.
    fn finish(&mut self, builder: &mut TraceBuilder);
}
