//! The passes, a file each: what the parent makes of a worker's readings.

mod census;
mod each_call;
mod exhaustion;
mod fitting;
mod latency;
mod memory;
mod minima;
mod noise;
mod placement;
mod time;
mod verify;

pub use census::Census;
pub use exhaustion::Exhaustion;
pub use fitting::Remains;
pub use latency::{FrameCost, Latency, LatencyRuns, Percentiles, SlowCall};
pub use memory::{MemoryRun, Moment};
pub use placement::Placed;
pub use time::TimeRun;
