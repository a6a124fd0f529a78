//! The passes, a file each: what the parent makes of a worker's readings.

mod census;
mod contention;
mod distribution;
mod each_call;
mod exhaustion;
mod fitting;
mod latency;
mod memory;
mod minima;
mod noise;
mod overlap;
mod placement;
mod play_sample;
mod run_times;
mod time;

pub use census::Census;
pub use distribution::Percentiles;
pub use exhaustion::Exhaustion;
pub use fitting::Remains;
pub use latency::{Latency, LatencyRuns, SlowCall};
pub use memory::{MemoryRun, Moment};
pub use placement::Placed;
pub use play_sample::PlaySample;
pub use run_times::FrameCost;
pub use time::TimeRun;
