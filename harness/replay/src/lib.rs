//! Replays a trace against a back end, in a fresh worker process for every run.
//!
//! This crate is internal to `unheap`, and may change in any release. Linking it makes a program
//! its own worker, and sets its global allocator.
//!
//! The parent plans and analyses, and the worker only calls the allocator. They take turns, so
//! neither disturbs the other: the parent fills a window of shared memory with calls, the worker
//! makes them and leaves its readings, and the parent reads those and fills the window again.

mod error;
mod interleave;
mod os;
mod passes;
mod plan;
mod protocol;
mod replay_worker;
mod replayer;
mod selection;
mod shared;
mod soak;
mod stored_trace;
mod supervisor;
mod trial;
mod worker;

pub use error::{Error, FailureKind, Interrupted, RunFailure};
pub use os::available::available_memory;
pub use os::machine::{Machine, cores};
pub use passes::{
    BlockWaste, FrameCost, FreeSpace, Latency, LatencyRuns, MemoryRun, Moment, OomResult,
    PageUsage, Percentiles, PlacedBlock, PlaySample, SlowCall, TimeRun, TotalTimes,
};
pub use protocol::Call;
pub use replayer::{Replay, Replayer, Settings};
pub use selection::Selection;
pub use soak::{SoakReading, SoakStep, SoakWorker};
pub use stored_trace::{MeasuredTotals, StoredTrace, api_of};
pub use trial::{Calls, TrialConfig, TrialResult, Verdict};
