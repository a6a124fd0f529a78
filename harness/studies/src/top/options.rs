//! The flags of `unheap top`.

use super::result::{Direction, Measure};
use crate::shared::filter::Filter;
use crate::shared::options::Partial;
use crate::shared::phases::FrameChoice;
use crate::shared::sites::Hints;

/// Show who holds the memory, and who allocates most
#[derive(clap::Parser)]
#[command(name = "top")]
pub(super) struct Options {
    /// A trace file, best recorded with --stacks, or a workload
    pub(super) trace: String,
    /// What to rank by
    #[arg(long, value_name = "MEASURE", default_value = "peak")]
    pub(super) by: Measure,
    /// The frames to count: all, play, or a range such as 600..4200, ..100 or 100..
    #[arg(long, value_name = "FIRST..END", default_value = "all")]
    pub(super) frames: FrameChoice,
    /// How many rows to show in each table
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(super) top: u16,
    /// Print the call tree too
    #[arg(long, value_name = "DIRECTION")]
    pub(super) tree: Option<Direction>,
    /// Take the direct caller of malloc or new for the site, as heaptrack does
    #[arg(long, conflicts_with_all = ["wrappers", "not_wrappers"])]
    pub(super) direct: bool,
    #[command(flatten)]
    pub(super) hints: Hints,
    #[command(flatten)]
    pub(super) partial: Partial,
    #[command(flatten)]
    pub(super) filter: Filter,
}
