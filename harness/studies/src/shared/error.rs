//! Why a command cannot give a result.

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

impl Error {
    pub(crate) fn unsuitable(name: impl ToString, reason: impl Into<String>) -> Self {
        Self::Unsuitable { name: name.to_string(), reason: reason.into() }
    }
}
