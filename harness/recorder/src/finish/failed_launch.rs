//! Keeps an earlier recording from being replaced by one that went wrong.

use std::path::{Path, PathBuf};

use unheap_trace::Trace;

use crate::program::ProcessInfo;

/// An earlier recording of the same program is worth more if it has this many times the allocations.
const FAR_MORE: u64 = 10;

/// A recording with no frames, of a command that the user neither ended nor picked a process from.
pub(super) struct FramelessLaunch<'a> {
    pub(super) identity: &'a ProcessInfo,
    pub(super) allocations: u64,
    pub(super) status: u8,
    /// Whether nothing ran but a script and its small tools.
    pub(super) is_script: bool,
}

impl FramelessLaunch<'_> {
    /// Whether it looks like a failed try at what the trace at a path holds.
    pub(super) fn has_failed_beside(&self, path: &Path) -> bool {
        if self.status == 0 && !self.is_script {
            return false;
        }
        let Ok(mut earlier) = Trace::open(path) else { return false };
        let program = self.identity.arguments.first().map_or("", String::as_str);
        let rest = earlier.origin().command.as_deref().and_then(|it| it.strip_prefix(program));
        let is_same_program = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
        let far_more = self.allocations.saturating_mul(FAR_MORE);
        while earlier.summary().frames == 0
            && earlier.summary().allocations <= far_more
            && matches!(earlier.next_batch(), Ok(Some(_)))
        {}
        !is_same_program || earlier.summary().frames > 0 || earlier.summary().allocations > far_more
    }
}

/// Where a trace goes that must not replace the one at `output`.
pub(super) fn aside(output: &Path) -> PathBuf {
    output.with_extension("failed.uht")
}
