//! The questions that `unheap` answers, a module each. Each takes traces and gives a saved result.
//!
//! This crate is internal to `unheap`, and may change in any release.
#![forbid(unsafe_code)]

pub mod advise;
mod artifact;
pub mod check;
pub mod compare;
pub mod diff;
mod excerpt;
pub mod fit;
mod holders;
pub mod hunt;
mod leaks;
mod load;
mod phases;
mod progress;
mod saved;
mod sites;
pub mod soak;
mod stat;
mod statistics;
mod text;
mod walk;

pub use excerpt::excerpt;
pub use phases::FrameChoice;
pub use progress::{Progress, open};
pub use saved::read_result;
pub use stat::{describe_memory, stat};
pub use text::{parse_duration, parse_frames};

/// Bad input, or a failure of the harness. A back end's failure is a result, and not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A trace cannot be read.
    #[error(transparent)]
    Trace(#[from] unheap_trace::Error),
    /// A replay cannot be run.
    #[error(transparent)]
    Replay(#[from] unheap_replay::Error),
    /// A trace or a back end does not suit the study.
    #[error("{name}: {reason}")]
    Unsuitable {
        /// The trace or back end, as typed.
        name: String,
        /// The cause and the remedy.
        reason: String,
    },
}
