//! What holds the most live bytes that a trace has.

use std::ops::ControlFlow;

use unheap_replay::StoredTrace;

use super::result::PeakHolders;
use crate::shared::error::Error;
use crate::shared::holders::BlocksByClass;
use crate::shared::sites::Owners;
use crate::shared::walk::walk;

/// The first moment, from `first_frame` on, at which the trace's peak is live.
pub(super) fn find(
    stored: &StoredTrace,
    owners: &Owners,
    first_frame: u64,
) -> Result<PeakHolders, Error> {
    let peak_bytes = stored.measured().peak_live_bytes;
    let mut peak = PeakHolders::default();
    let place = walk(&mut stored.open()?, |_, place, _| {
        if place.live().bytes == peak_bytes && place.frame >= first_frame && place.event > 1 {
            return ControlFlow::Break(());
        }
        peak.event = place.event;
        peak.frame = stored.has_frames().then_some(place.frame.max(first_frame));

        ControlFlow::Continue(())
    })?;
    Ok(PeakHolders { holders: BlocksByClass::live_at(&place).largest(owners), ..peak })
}
