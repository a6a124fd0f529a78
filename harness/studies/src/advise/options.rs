//! The flags of `unheap advise`.

use unheap_backends::Spec;

use crate::shared::filter::Filter;
use crate::shared::options::{AcceptedLeaks, Judged, Workers};
use crate::shared::sites::Hints;

/// Rank call sites by cost, name the cure for each, and try it
#[derive(clap::Parser)]
#[command(name = "advise")]
pub(super) struct Options {
    /// A trace file, best recorded with --stacks, or a workload
    pub(super) trace: String,
    /// The allocator that the game has now
    #[arg(short, long, default_value = "system")]
    pub(super) backend: Spec,
    #[command(flatten)]
    pub(super) judged: Judged,
    #[command(flatten)]
    pub(super) filter: Filter,
    /// How many sites to show, and to move in the what-if replay
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub(super) top: u16,
    #[command(flatten)]
    pub(super) hints: Hints,
    #[command(flatten)]
    pub(super) accepted_leaks: AcceptedLeaks,
    /// Advise on the blocks of this allocator of the engine's too, since it is a general heap
    #[arg(long, value_name = "ALLOCATOR")]
    pub(super) as_heap: Vec<String>,
    #[command(flatten)]
    pub(super) workers: Workers,
}
