//! Keeps an earlier recording from being replaced by one that went wrong.

use std::path::{Path, PathBuf};

use unheap_trace::{Summary, Trace};

use crate::program::ProcessInfo;

/// An earlier recording of the same program is worth more if it has this many times the allocations.
const FAR_MORE: u64 = 10;

/// Whether a recording with no frames looks like a failed try at what the trace at a path holds.
pub(super) fn is_failed_try_at(path: &Path, identity: &ProcessInfo, allocations: u64) -> bool {
    let Ok(mut earlier) = Trace::open(path) else { return false };
    let program = identity.arguments.first().map_or("", String::as_str);
    let rest = earlier.origin().command.as_deref().and_then(|it| it.strip_prefix(program));
    let is_same_program = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
    let far_more = allocations.saturating_mul(FAR_MORE);
    let is_worth_more = |summary: &Summary| summary.frames > 0 || summary.allocations > far_more;
    while !is_worth_more(earlier.summary()) && matches!(earlier.next_batch(), Ok(Some(_))) {}
    !is_same_program || is_worth_more(earlier.summary())
}

/// Where a trace goes that must not replace the one at `output`.
pub(super) fn aside(output: &Path) -> PathBuf {
    output.with_extension("failed.uht")
}
