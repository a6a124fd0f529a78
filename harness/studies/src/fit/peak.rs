//! What holds the most live bytes that a trace has.

use std::ops::{ControlFlow};

use unheap_replay::{StoredTrace};

use super::result::{Peak};
use crate::shared::walk::{made_by, walk};
use crate::shared::holders::{Holdings};
use crate::shared::sites::{Owners};
use crate::shared::error::{Error};

/// The first moment, from `first_frame` on, at which the script's peak is live.
pub(super) fn find(script: &StoredTrace, owners: &Owners, first_frame: u64) -> Result<Peak, Error> {
    let (peak_bytes, mut live_bytes) = (script.measured().peak_live_bytes, 0);
    let mut peak = Peak::default();
    let place = walk(&mut script.open()?, |event, place, _| {
        if live_bytes == peak_bytes && place.frame >= first_frame && place.event > 1 {
            return ControlFlow::Break(());
        }
        peak.event = place.event;
        peak.frame = script.has_frames().then_some(place.frame.max(first_frame));
        live_bytes -= place.ending(event).map_or(0, |old| old.size);
        live_bytes += made_by(event).map_or(0, |new| new.size);
        ControlFlow::Continue(())
    })?;
    let mut holdings = Holdings::default();
    place.blocks.iter().flatten().for_each(|block| holdings.add(block));
    Ok(Peak { holders: holdings.largest(owners), ..peak })
}
