//! What a recorded process and the recorder share. The shim and the recorder both compile this.
//!
//! A process connects to the recorder's socket, and is sent a [`Ring`] if it is to be recorded.
//! Each of its threads takes the ring's next record for each event, which puts all in one order.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// Holds the path of the recorder's socket.
pub(crate) const SOCKET_VARIABLE: &CStr = c"UNHEAP_RECORD_SOCKET";

pub(crate) const RECORDS: u64 = 1 << 20;
pub(crate) const PAGE: usize = 4096;

#[repr(C)]
pub(crate) struct Ring {
    pub(crate) orders: Orders,
    /// The count of records taken.
    pub(crate) head: Line<AtomicU64>,
    pub(crate) recorder: Line<Recorder>,
    pub(crate) records: [Record; RECORDS as usize],
}

/// A value with its cache lines to itself.
#[repr(C, align(128))]
pub(crate) struct Line<T>(pub(crate) T);

/// Written before the ring is sent.
#[repr(C)]
pub(crate) struct Orders {
    pub(crate) touch: AtomicU8,
    pub(crate) stacks: AtomicU8,
    pub(crate) detour: Detour,
}

/// How to make a function mark a frame: put `code` at `page`, then `jump` at `function`.
#[repr(C)]
pub(crate) struct Detour {
    /// Or 0, for no detour.
    pub(crate) function: AtomicU64,
    pub(crate) page: AtomicU64,
    /// Its first 8 bytes are for the address of the shim's marking function.
    pub(crate) code: [AtomicU8; 128],
    pub(crate) jump: [AtomicU8; 5],
}

/// What the recorder keeps up to date.
#[repr(C)]
pub(crate) struct Recorder {
    /// The count of records read.
    pub(crate) tail: AtomicU64,
    /// Spares each event a call to the clock, and shows that the recorder is alive.
    pub(crate) now_ms: AtomicU32,
    pub(crate) has_stopped: AtomicU8,
}

#[repr(C)]
pub(crate) struct Record {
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

/// The kinds of record, with their two values. Touched bytes are [`UNKNOWN`] if not measured.
pub(crate) mod kind {
    /// Address, size.
    pub(crate) const ALLOC: u8 = 1;
    /// Address, touched bytes. Taken before the call, after which another thread may get the block.
    pub(crate) const FREE: u8 = 2;
    /// As a free. The thread's next record ends the realloc.
    pub(crate) const REALLOC_BEGIN: u8 = 3;
    /// Address or 0 for a failure, size.
    pub(crate) const REALLOC_END: u8 = 4;
    /// Its [`marker`](crate::marker).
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
    /// Load bias, end address. Follows its path, which is empty for the executable.
    pub(crate) const MODULE: u8 = 12;
    pub(crate) const MODULE_UNLOADED: u8 = 13;
    pub(crate) const THREAD_EXIT: u8 = 14;
    /// The process waits until this has been read, so that its pages can be looked at.
    pub(crate) const PROCESS_EXIT: u8 = 15;
    /// A [`trouble`](crate::trouble).
    pub(crate) const TROUBLE: u8 = 16;
}

pub(crate) const UNKNOWN: u64 = u64::MAX;

pub(crate) mod flag {
    pub(crate) const ZEROED: u8 = 1;
    /// The block's pages are resident only if it has been written.
    pub(crate) const TRACKED: u8 = 2;
    /// The block is from an engine's allocator, so its address may also be a `malloc` block's.
    pub(crate) const ENGINE: u8 = 4;
    /// The thread has sent its `THREAD_EXIT`.
    pub(crate) const EXITING: u8 = 8;
}

/// What marked a frame. Once one has, those before it in this list are ignored.
pub(crate) mod marker {
    pub(crate) const PRESENT: u64 = 0;
    pub(crate) const ENGINE: u64 = PRESENT + 1;
    pub(crate) const SYMBOL: u64 = ENGINE + 1;
}

pub(crate) mod trouble {
    pub(crate) const OWN_MALLOC: u64 = 0;
    pub(crate) const OWN_OPERATOR_NEW: u64 = 1;
    pub(crate) const NO_DETOUR: u64 = 2;
    pub(crate) const FORKED: u64 = 3;
}
