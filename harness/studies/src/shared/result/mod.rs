//! The parts that several commands' results share. See `docs/reference/results.md`.

mod call_tree;
mod failure;
mod holder;
mod leak;
mod location;
mod overrun;
mod partial_trace;
mod play;
mod process;
mod shard;
mod stat;

pub(crate) use call_tree::{CallNode, CallTree};
pub(crate) use failure::{Failure, Pass, Status, failure_of};
pub(crate) use holder::{Holder, HolderKind};
pub(crate) use leak::Leak;
pub(crate) use location::{Location, Wrapper};
pub(crate) use overrun::{Overrun, OverrunCause, on_thread, pass_or_fail, place};
pub use partial_trace::Coverage;
pub(crate) use play::{Basis, Phase, Play, Stretch};
pub(crate) use process::{MemoryParts, RecordedProcess};
pub(crate) use shard::Shard;
pub(crate) use stat::{Gap, NamedBlocks, PhaseMark, Stat};
pub(crate) use unheap_replay::Machine;

/// Says why a back end's memory was measured at the recorded speed.
pub(crate) fn background_thread_note(backend: &str) -> String {
    format!(
        "{backend} has a thread of its own, which keeps real time, so its memory was measured at the recorded speed."
    )
}
