//! What holds the most live bytes that a trace has.

use unheap_replay::StoredTrace;

use super::result::PeakHolders;
use crate::shared::error::Error;
use crate::shared::holders::BlocksByClass;
use crate::shared::sites::Owners;
use crate::shared::walk::{TraceState, walk_until};

/// The first moment, from `first_frame` on, at which the trace's peak is live.
pub(super) fn find(
    stored: &StoredTrace,
    owners: &Owners,
    first_frame: u64,
) -> Result<PeakHolders, Error> {
    let peak_bytes = stored.measured().peak_live_bytes;
    let mut peak = PeakHolders::default();
    let is_peak = |state: &TraceState| {
        state.live.bytes == peak_bytes && state.frame >= first_frame && state.event > 1
    };
    let state = walk_until(&mut stored.open()?, is_peak, |_, state, _| {
        peak.event = state.event;
        peak.frame = stored.has_frames().then_some(state.frame.max(first_frame));
    })?;
    Ok(PeakHolders { holders: BlocksByClass::live_at(&state).largest(owners), ..peak })
}
