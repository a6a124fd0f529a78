//! Holds each subsystem's live bytes to its budget.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use unheap_replay::StoredTrace;
use unheap_report::units;
use unheap_trace::{Action, Block, Name};

use super::budget_file::{BudgetFile, Size};
use super::result::TagBudget;
use crate::shared::error::Error;
use crate::shared::walk::{made_by, walk};

struct TagUsage {
    live_bytes: u64,
    result: TagBudget,
}

impl TagUsage {
    fn new(tag: &str, file: &BudgetFile) -> Self {
        let budget_bytes = file.tags.get(tag).map_or(u64::MAX, |&Size(bytes)| bytes);
        let result =
            TagBudget { tag: tag.into(), budget_bytes, fits: true, ..TagBudget::default() };
        Self { live_bytes: 0, result }
    }

    fn judge(&mut self, event: u64, frame: Option<u64>) {
        let result = &mut self.result;
        result.peak_live_bytes = result.peak_live_bytes.max(self.live_bytes);
        if result.fits && self.live_bytes > result.budget_bytes {
            (result.fits, result.event, result.frame) = (false, Some(event), frame);
        }
    }
}

pub(super) fn judge(
    stored: &StoredTrace,
    file: &BudgetFile,
    frames: &Range<u64>,
) -> Result<Vec<TagBudget>, Error> {
    if file.tags.is_empty() {
        return Ok(Vec::new());
    }
    let mut usages = FxHashMap::<Name, TagUsage>::default();
    walk(&mut stored.open()?, |event, state, symbols| {
        if let Some(old) = state.ending(event)
            && let Some(usage) = old.tag.and_then(|tag| usages.get_mut(&tag))
        {
            usage.live_bytes -= old.size;
        }
        if let Some(Block { tag: Some(tag), size, .. }) = made_by(event) {
            let usage = usages.entry(tag).or_insert_with(|| TagUsage::new(symbols.text(tag), file));
            usage.live_bytes += size;
            if frames.contains(&state.frame) {
                usage.judge(state.event, stored.has_frames().then_some(state.frame));
            }
        }
        // What the frames inherit counts too.
        if event.action == Action::Frame && state.frame + 1 == frames.start {
            usages.values_mut().for_each(|usage| usage.judge(state.event, Some(frames.start)));
        }
    })?;
    let by_name = BTreeMap::from_iter(usages.values().map(|it| (&it.result.tag, &it.result)));
    let unused: Vec<_> = file.tags.keys().filter(|tag| !by_name.contains_key(tag)).collect();
    if !unused.is_empty() {
        // Its budget could never fail, so a misspelt tag would pass for good.
        let own =
            if by_name.is_empty() { "none".into() } else { units::list(by_name.keys(), "and") };
        let reason = format!(
            "No block has the tag {}. The trace has {own}. Correct the name, or remove its line.",
            units::list(unused, "or")
        );
        return Err(Error::Unsuitable { name: file.name.clone(), reason });
    }
    Ok(file.tags.keys().map(|tag| by_name[&tag].clone()).collect())
}
