//! The passes, a file each: what the parent makes of a worker's readings.

mod contention;
mod distribution;
mod each_call;
mod fit;
mod latency;
mod memory;
mod minima;
mod noise;
mod oom;
mod overlap;
mod page_usage;
mod placement;
mod play_sample;
mod run_times;
mod time;

pub use distribution::Percentiles;
pub use fit::FreeSpace;
pub use latency::{Latency, LatencyRuns, SlowCall};
pub use memory::{MemoryRun, Moment};
pub use oom::OomResult;
pub use page_usage::{BlockWaste, PageUsage};
pub use placement::PlacedBlock;
pub use play_sample::PlaySample;
pub use run_times::{FrameCost, TotalTimes};
pub use time::TimeRun;
