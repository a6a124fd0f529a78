//! What a recorded process and the recorder share. The shim and the recorder both compile this.
//!
//! A process connects to the recorder's socket, and is sent a [`Ring`]. Each of its threads takes
//! the ring's next record for each event, which puts all in one order.

use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering};

use crate::hook::DetourPlan;

/// The recorder's sockets lie beside the shim. The first sends rings. The second hears of each
/// `exec`: the working folder, a zero, and the program's path.
pub(crate) const RING_SOCKET: &str = "ring";
pub(crate) const EXEC_SOCKET: &str = "exec";

pub(crate) const RECORDS: u64 = 1 << 20;
pub(crate) const PAGE: usize = 4096;

#[repr(C)]
pub(crate) struct Ring {
    pub(crate) settings: RingSettings,
    /// The count of records taken.
    pub(crate) head: CacheAligned<AtomicU64>,
    pub(crate) recorder: CacheAligned<RecorderState>,
    /// A futex. A thread that waits for the recorder sets it, and the recorder clears it.
    pub(crate) is_awaited: CacheAligned<AtomicU32>,
    /// Rust allocations that were announced, and then not seen.
    pub(crate) unseen_allocations: CacheAligned<AtomicU64>,
    /// Forks that could not reach the recorder. They inherit the ring's first page, which has this.
    pub(crate) lost_forks: AtomicU32,
    pub(crate) plan: DetourPlan,
    pub(crate) records: [RingRecord; RECORDS as usize],
    pub(crate) holes: [Hole; RECORDS as usize],
}

/// A value with its cache lines to itself.
#[repr(C, align(128))]
pub(crate) struct CacheAligned<T>(pub(crate) T);

/// Written before the ring is sent.
#[repr(C)]
pub(crate) struct RingSettings {
    pub(crate) touch: AtomicU8,
    pub(crate) stacks: AtomicU8,
}

/// What the recorder keeps up to date.
#[repr(C)]
pub(crate) struct RecorderState {
    /// The count of records read.
    pub(crate) tail: AtomicU64,
    /// No record from this one on needs to look for a [`Hole`].
    pub(crate) holes_end: AtomicU64,
    /// Spares each event a call to the clock, and shows that the recorder is alive.
    pub(crate) now_ms: AtomicU32,
    /// One of [`stop`], or 0 while the process is recorded.
    pub(crate) stop: AtomicU8,
}

/// Who ended a recording.
pub(crate) mod stop {
    pub(crate) const BY_RECORDER: u8 = 1;
    /// The recorder's clock stood still, so the game went on without it.
    pub(crate) const BY_SHIM: u8 = 2;
}

#[repr(C)]
pub(crate) struct RingRecord {
    /// From the low end: 4 bytes of thread, then kind, alignment, flags and [`lap`]. Written last.
    pub(crate) header: AtomicU64,
    pub(crate) stack: AtomicU32,
    pub(crate) time_ms: AtomicU32,
    pub(crate) values: [AtomicU64; 2],
}

/// Tells a record that is complete from the one that was in its place before.
pub(crate) fn lap(sequence: u64) -> u8 {
    (sequence / RECORDS % 255) as u8 + 1
}

/// A record that a thread took and did not fill in time, as when a garbage collector suspends it.
/// The recorder reads on, and later laps pass over that place until the record is filled.
///
/// Its low half is the lap of the unfilled record. Its high half is the first lap that uses the
/// place again.
pub(crate) type Hole = AtomicU64;

impl Ring {
    /// Whether a record's place is kept for an earlier lap, so that nobody writes or reads it.
    pub(crate) fn is_reserved(&self, sequence: u64) -> bool {
        let bits = self.holes[(sequence % RECORDS) as usize].load(Ordering::Acquire);
        let (own_lap, end_lap) = (bits as u32, (bits >> 32) as u32);
        let lap = (sequence / RECORDS) as u32;
        lap < end_lap && lap != own_lap
    }
}

/// The kinds of record, with their two values. Touched bytes are [`UNKNOWN`] if not measured.
pub(crate) mod kind {
    /// Address, size.
    pub(crate) const ALLOC: u8 = 1;
    /// Address, touched bytes. Taken before the call, after which another thread may get the block.
    pub(crate) const FREE: u8 = 2;
    /// As a free. The thread's next allocation record ends the realloc.
    pub(crate) const REALLOC_BEGIN: u8 = 3;
    /// Address or 0 for a failure, size.
    pub(crate) const REALLOC_END: u8 = 4;
    /// Its [`marker`](super::marker), and in a live run its time in nanoseconds.
    pub(crate) const FRAME: u8 = 5;
    pub(crate) const SCOPE_BEGIN: u8 = 6;
    pub(crate) const SCOPE_END: u8 = 7;
    /// Follows its name.
    pub(crate) const TAG_PUSH: u8 = 8;
    pub(crate) const TAG_POP: u8 = 9;
    /// 16 bytes, padded with zeros, for a later record of the same thread.
    pub(crate) const DATA: u8 = 10;
    /// Follows the return addresses, innermost first, of the stack with this record's id.
    pub(crate) const STACK: u8 = 11;
    pub(crate) const THREAD_EXIT: u8 = 12;
    /// The address that `malloc` gave, and the one that its wrapper gave after adding a header.
    pub(crate) const ALIAS: u8 = 13;
    /// The declared lifetime of the thread's next engine block. Follows its allocator's name.
    pub(crate) const ALLOCATOR: u8 = 14;
    /// Follows an allocator's name.
    pub(crate) const RESET: u8 = 15;
    pub(crate) const LOADING: u8 = 16;
    pub(crate) const PLAY: u8 = 17;
    /// Follows its name.
    pub(crate) const LEVEL: u8 = 18;

    /// The kinds from here on are about the whole process.
    pub(crate) const FIRST_OF_PROCESS: u8 = 32;
    /// The loader is changing its modules, and waits for a new plan.
    pub(crate) const MODULES_CHANGED: u8 = FIRST_OF_PROCESS;
    /// Address, and a [`mapper`](super::mapper). The stack's field has the count of pages.
    pub(crate) const MAPPED: u8 = 33;
    /// The process waits until this has been read, so that its pages can be looked at.
    pub(crate) const PROCESS_EXIT: u8 = 34;
    /// A [`problem`](super::problem), and what that says of the second value.
    pub(crate) const PROBLEM: u8 = 35;
    /// Much is about to be freed. The thread waits while the other blocks' pages are looked at.
    pub(crate) const LARGE_FREE: u8 = 36;
    /// The game has given pages back: their address, and the bytes among them that were written.
    pub(crate) const DISCARDED: u8 = 37;
    /// The addresses of the first `malloc` and `operator new` in any library, or 0. In a live run,
    /// the process waits until this has been read.
    pub(crate) const SERVED_BY: u8 = 38;
    /// A name, padded with zeros. The stack's field has the number of the thread that it is for.
    pub(crate) const THREAD_NAME: u8 = 39;
    /// In a live run, the process waits until its memory has been sampled.
    pub(crate) const SAMPLE_MEMORY: u8 = 40;
}

pub(crate) const UNKNOWN: u64 = u64::MAX;

pub(crate) mod flag {
    pub(crate) const ZEROED: u8 = 1;
    /// The block's pages are resident only if it has been written.
    pub(crate) const TRACKED: u8 = 2;
    /// The thread has sent its `THREAD_EXIT`.
    pub(crate) const EXITING: u8 = 4;
    /// An allocator made this free itself, so the block may well be one that was never recorded.
    pub(crate) const NESTED: u8 = 8;
    /// On a new block, which is never `NESTED`: the engine reported it from an allocator of its own,
    /// and not from the language's global one.
    pub(crate) const OWN_ALLOCATOR: u8 = NESTED;
    /// These bits number the allocator that served a block. They are 0 for any `malloc`.
    pub(crate) const SOURCE: u8 = 0x70;
    /// The program's own `operator new` or Rust allocator.
    pub(crate) const LANGUAGE: u8 = 0x10;
    /// Reported by the engine.
    pub(crate) const ENGINE: u8 = 0x80;

    /// The source for one of the functions that the user named.
    pub(crate) fn named(index: usize) -> u8 {
        (2 + index % 6) as u8 * LANGUAGE
    }

    pub(crate) fn is_named(flags: u8) -> bool {
        flags & SOURCE > LANGUAGE
    }
}

/// What marked a frame. Once one has, those before it in this list are ignored.
pub(crate) mod marker {
    pub(crate) const PRESENT: u64 = 0;
    pub(crate) const ENGINE: u64 = PRESENT + 1;
    pub(crate) const SYMBOL: u64 = ENGINE + 1;
}

/// What some memory was taken for. Any other value is the address of the code that mapped it.
pub(crate) mod mapper {
    pub(crate) const STACK: u64 = 0;
    /// It backs an allocator whose blocks the engine reports.
    pub(crate) const POOL: u64 = 1;
    /// It has been made executable.
    pub(crate) const JIT: u64 = 2;
}

pub(crate) mod problem {
    pub(crate) const FORKED: u64 = 0;
    /// With the address that could not be patched.
    pub(crate) const NO_DETOUR: u64 = 1;
    pub(crate) const MLOCKALL_FAILED: u64 = 2;
    /// A Rust allocator served a block without calling any function that is recorded.
    pub(crate) const SELF_CONTAINED_RUST_ALLOCATOR: u64 = 3;
}
