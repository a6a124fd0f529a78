//! What the shared memory carries in a replay: a window of calls, and their readings.

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::num::NonZeroU16;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64};

use serde::{Deserialize, Serialize};
use unheap_backends::{Lifetime, Request};

use crate::os::procfs::Usage;
use crate::shared::{Payload, status};

/// The most ops, and the most runs, in a window.
pub(crate) const WINDOW: usize = 1 << 16;
/// A lane is a thread of the worker. One more than a trace may have, since lane 0 never ends.
pub(crate) const MAX_LANES: usize = 4097;

#[repr(C)]
pub(crate) struct ReplayState {
    /// What a fixed heap still serves after a refusal.
    pub(crate) remaining_bytes: AtomicU64,
    pub(crate) largest_remaining_bytes: AtomicU64,
    pub(crate) oom_counters: OomCounters,
    pub(crate) lanes: [LaneProgress; MAX_LANES],
    pub(crate) run_count: AtomicU32,
    pub(crate) runs: UnsafeCell<[Run; WINDOW]>,
    pub(crate) packed: UnsafeCell<[PackedOp; WINDOW]>,
    pub(crate) shapes: UnsafeCell<[OpShape; WINDOW]>,
    /// The worker's own: the ops of the runs under way.
    pub(crate) unpacked: UnsafeCell<[OpShape; WINDOW]>,
    /// For each op of a probed run, the nanoseconds of the game's own work before it.
    pub(crate) pauses: UnsafeCell<[u32; WINDOW]>,
    pub(crate) readings: UnsafeCell<[Reading; WINDOW]>,
    /// For each run, the nanoseconds in its calls.
    pub(crate) run_ns: [AtomicU64; WINDOW],
    /// For each run, the ops that it had left when all others of its step were done.
    pub(crate) ops_left_alone: [AtomicU32; WINDOW],
}

/// What a back end under a cap has given. It is kept current, in case of a crash.
#[repr(C)]
pub(crate) struct OomCounters {
    pub(crate) live_bytes: AtomicU64,
    pub(crate) most_bytes: AtomicU64,
    pub(crate) refusals: AtomicU64,
}

// SAFETY: zeros are valid for every field, and the reply's body has only integers.
unsafe impl Payload for ReplayState {
    const FLAG: &str = "--internal-worker";
    const IS_PREFAULTED: bool = true;
    const STATUSES: &[u64] = &[status::REFUSED, status::VIOLATED];

    type Job = ReplayJob;
    type ReplyBody = ReplayReply;
}

/// On a cache line of its own, since it is written at every op.
#[repr(C, align(64))]
pub(crate) struct LaneProgress {
    /// One more than the index of the op under way, or 0 between runs.
    pub(crate) at: AtomicU32,
    pub(crate) runs_done: AtomicU32,
}

/// What the worker is for. Written before it starts.
#[derive(Clone, Copy)]
pub(crate) struct ReplayJob {
    pub(crate) task: Task,
    /// The length of the table of live blocks.
    pub(crate) cells: usize,
    pub(crate) lanes: usize,
    /// How many lanes may run at once.
    pub(crate) cores: usize,
    /// Whether blocks that are pooled or declare a lifetime go to the project's arenas, whatever the back end.
    pub(crate) is_beside_arena: bool,
    /// The heap's starting state. From 1 on, each number puts other small blocks in it first.
    pub(crate) start: u64,
}

/// Each run is timed as a whole, whatever the task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Task {
    /// No readings. A probed run has pauses.
    Time { touch: bool },
    /// Blocks are touched. A probed run has pauses, and reads each call's time.
    Latency,
    /// Reads the memory after about every `sample_bytes` bytes allocated. If blocks are checked, it also
    /// reads where they lie.
    Memory { sample_bytes: u64, checks_blocks: bool },
    /// Reads where each block lies.
    Placement,
    /// No readings. After a refusal, what the heap still has may be left in `remaining_bytes`.
    Fit { measures_remains: bool },
    /// Reads each call's time. Blocks are touched, and cheaply checked.
    Soak,
    /// No readings. A refusal is counted in `oom_counters`, and the replay goes on.
    Exhaust,
}

/// What a probe leaves beside an op. The task says which kind.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) union Reading {
    pub(crate) time: TimeReading,
    pub(crate) block: BlockReading,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct TimeReading {
    pub(crate) call_ns: u64,
    pub(crate) touch_ns: u64,
    /// Of a timer around nothing.
    pub(crate) empty_ns: u64,
}

/// Whatever was not read is 0.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct BlockReading {
    pub(crate) address: u64,
    pub(crate) usable_bytes: u64,
    pub(crate) resident_pages: u32,
    pub(crate) committed_pages: u32,
}

impl Reading {
    pub(crate) fn time(&self) -> TimeReading {
        // SAFETY: both kinds have this length and no padding, and any bits are a reading.
        unsafe { self.time }
    }

    pub(crate) fn block(&self) -> BlockReading {
        // SAFETY: both kinds have this length and no padding, and any bits are a reading.
        unsafe { self.block }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct ReplayReply {
    /// The op that was answered with null, or broke a rule.
    pub(crate) failed_op: u64,
    /// When ready, then at `Begin`, then at `Finish`.
    pub(crate) usage: Usage,
    /// After a purge, or 0 if the back end has none.
    pub(crate) purged_resident_bytes: u64,
}

/// Work for one lane. The runs of a *step* are independent, and begin together, when the step before
/// has ended. A step has no more runs than there are cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub(crate) lane: u16,
    /// Whether it gets the task's costlier probe.
    pub(crate) is_probed: bool,
    pub(crate) work: Work,
    /// The index of the next step's first run.
    pub(crate) step_end: u32,
}

impl Run {
    /// The places of its ops in the window.
    pub(crate) fn ops(&self) -> Range<usize> {
        if let Work::Ops { start, end } = self.work { start as usize..end as usize } else { 0..0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    Ops {
        start: u32,
        end: u32,
    },
    StartThread {
        lane: u16,
    },
    EndThread {
        lane: u16,
    },
    /// Sleep until this long after the first window began.
    WaitUntil {
        ms: u32,
    },
    Sleep {
        ms: u32,
    },
    /// Run the back end out of memory, and free what that took.
    ForcedOom,
    /// The measured frames begin: take the opening readings again.
    Begin,
    /// They are over: take the closing readings.
    Finish,
}

/// What the harness asks of a back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Call {
    Alloc,
    Calloc,
    Realloc,
    Free,
    Frame,
    ScopeBegin,
    ScopeEnd,
    /// The game writes to more of a block, or gives pages back. The back end is not called.
    Touch,
    /// The game's clock moves on to the op's `size`, in milliseconds. The back end is not called.
    Tick,
}

impl Call {
    /// Those that a back end gets.
    pub(crate) const ALL: [Self; 7] = [
        Self::Alloc,
        Self::Calloc,
        Self::Realloc,
        Self::Free,
        Self::Frame,
        Self::ScopeBegin,
        Self::ScopeEnd,
    ];

    /// Its name, as in a CSV trace.
    pub fn name(self) -> &'static str {
        ["alloc", "calloc", "realloc", "free", "frame", "scope_begin", "scope_end", "touch", "tick"]
            [self as usize]
    }

    /// Whether it makes or frees a block. Most back ends do nothing at the others.
    pub(crate) fn is_counted(self) -> bool {
        self <= Self::Free
    }

    /// Whether its op has the block's touched bytes from now on.
    pub(crate) fn writes(self) -> bool {
        self.makes_block() || self == Self::Touch
    }

    pub(crate) fn makes_block(self) -> bool {
        self <= Self::Realloc
    }
}

/// An op, as part of one window. A game asks for the same few blocks again and again, so all of an
/// op but its cell is kept once, as a *shape*.
#[derive(Clone, Copy)]
pub(crate) struct PackedOp {
    pub(crate) cell: u32,
    pub(crate) shape: u16,
    /// Counted from the window's first.
    pub(crate) event: u16,
}

const _: () = assert!(WINDOW <= 1 << u16::BITS);

/// An op, and the bytes of its block that are written. In a table of shapes, the cell is 0.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct OpShape {
    pub(crate) op: Op,
    pub(crate) touched: u64,
}

impl PackedOp {
    #[inline(always)]
    pub(crate) fn unpack(self, shapes: &[OpShape]) -> OpShape {
        let OpShape { op, touched } = shapes[usize::from(self.shape)];
        OpShape { op: Op { cell: self.cell, ..op }, touched }
    }
}

/// One call, in 16 bytes. A realloc or a touch takes two ops: first one with no call, for the block
/// as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Op {
    pub(crate) size: u64,
    /// Where the block's address is kept.
    pub(crate) cell: u32,
    /// 0 for the heap, [`Op::SCOPE`], [`Op::POOL`], or a smaller number of frames.
    pub(crate) lifetime: u16,
    pub(crate) align_log2: u8,
    pub(crate) call: Option<Call>,
}

const _: () = assert!(size_of::<Op>() == 16);

impl Op {
    pub(crate) const SCOPE: u16 = u16::MAX;
    pub(crate) const POOL: u16 = u16::MAX - 1;

    pub(crate) fn mark(call: Call) -> Self {
        Self { size: 0, cell: 0, lifetime: 0, align_log2: 0, call: Some(call) }
    }

    /// Its call, unless it is no event of the trace.
    #[inline]
    pub(crate) fn event_call(&self) -> Option<Call> {
        self.call.filter(|&call| call != Call::Tick)
    }

    #[inline]
    pub(crate) fn has_block(&self) -> bool {
        self.call.is_none_or(|call| call.is_counted() || call == Call::Touch)
    }

    /// # Safety
    /// The op must describe a block of a trace, whose size and alignment make a valid layout.
    #[inline]
    pub(crate) unsafe fn request(&self) -> Request {
        // SAFETY: a trace's builder refuses any block that is too large for its alignment.
        let layout =
            unsafe { Layout::from_size_align_unchecked(self.size as usize, 1 << self.align_log2) };
        let mut request = Request::new(layout);
        match self.lifetime {
            Self::SCOPE => request.lifetime = Lifetime::Scope,
            Self::POOL => request.is_pooled = true,
            frames => {
                request.lifetime = NonZeroU16::new(frames).map_or(Lifetime::Heap, Lifetime::Frames)
            }
        }
        request
    }
}
