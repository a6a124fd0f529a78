//! The flags of `unheap confirm`.

use std::path::PathBuf;
use std::time::Duration;

use unheap_backends::Spec;

use crate::compare::Priority;
use crate::shared::live::GameCommand;
use crate::shared::text::parse_duration;

/// Run the live game on each back end, and say which to ship; the first is the one that it has now
#[derive(clap::Parser)]
#[command(name = "confirm")]
pub(super) struct Options {
    /// A back end that can replace malloc; give it once for each [default: system, mimalloc, jemalloc, arena]
    #[arg(short = 'b', long = "backend", value_name = "BACKEND")]
    pub(super) backends: Vec<Spec>,
    /// Take the back ends, the goal and the predicted figures from the JSON of tune or compare
    #[arg(long, value_name = "FILE")]
    pub(super) from: Option<PathBuf>,
    /// What matters most [default: stalls, then speed, then memory]
    #[arg(long = "for", value_name = "GOAL")]
    pub(super) priority: Option<Priority>,
    /// The most runs of each back end. It stops sooner once the difference is clear
    #[arg(long, value_name = "N", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=10_000))]
    pub(super) runs: u64,
    /// Mark a frame at each call of this function, and not at present calls
    #[arg(long, value_name = "FUNCTION")]
    pub(super) frame_symbol: Option<String>,
    /// A shell command to run before each run, as to delete the last run's saves. It is not timed
    #[arg(long, value_name = "COMMAND")]
    pub(super) prepare: Option<String>,
    /// The command's exit status when all is well
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) exit_status: u8,
    /// How long a run may take before it counts as hung [default: 10s plus 10 times the longest so far]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub(super) timeout: Option<Duration>,
    #[command(flatten)]
    pub(super) game: GameCommand,
}
