//! Holds each subsystem's live bytes to its budget.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unheap_replay::StoredTrace;
use unheap_report::units;
use unheap_trace::{Action, Name};

use super::budget_file::{BudgetFile, Size};
use super::result::TagBudget;
use crate::shared::error::Error;
use crate::shared::walk::{made_by, walk};

#[derive(Clone, Copy, Default)]
struct TagUsage {
    budget: Option<u64>,
    live: u64,
    peak: u64,
    first_over: Option<EventPosition>,
}

#[derive(Clone, Copy)]
struct EventPosition {
    event: u64,
    frame: u64,
}

impl TagUsage {
    fn judge(&mut self, event: u64, frame: u64) {
        self.peak = self.peak.max(self.live);
        if self.budget.is_some_and(|budget| self.live > budget) {
            self.first_over.get_or_insert(EventPosition { event, frame });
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
    let (mut trace, mut usages) = (stored.open()?, FxHashMap::<Name, TagUsage>::default());
    walk(&mut trace, |event, state, symbols| {
        if let Some((tag, block)) = state.ending(event).and_then(|old| Some((old.tag?, old))) {
            usages.entry(tag).or_default().live -= block.size;
        }
        if let Some((tag, block)) = made_by(event).and_then(|new| Some((new.tag?, new))) {
            let budget = || file.tags.get(symbols.text(tag)).map(|&Size(bytes)| bytes);
            let usage = usages
                .entry(tag)
                .or_insert_with(|| TagUsage { budget: budget(), ..TagUsage::default() });
            usage.live += block.size;
            if frames.contains(&state.frame) {
                usage.judge(state.event, state.frame);
            }
        }
        // What the frames inherit counts too.
        if event.action == Action::Frame && state.frame + 1 == frames.start {
            usages.values_mut().for_each(|usage| usage.judge(state.event, frames.start));
        }
    })?;
    let by_name: std::collections::BTreeMap<_, _> =
        usages.into_iter().map(|(tag, usage)| (trace.symbols().text(tag), usage)).collect();
    let unused: Vec<_> =
        file.tags.keys().filter(|tag| !by_name.contains_key(tag.as_str())).collect();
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
    let row = |(tag, &Size(budget_bytes)): (&String, &Size)| {
        let usage = by_name.get(tag.as_str());
        let first_over = usage.and_then(|usage| usage.first_over);
        TagBudget {
            tag: tag.clone(),
            budget_bytes,
            peak_live_bytes: usage.map_or(0, |usage| usage.peak),
            fits: first_over.is_none(),
            event: first_over.map(|over| over.event),
            frame: first_over.filter(|_| stored.has_frames()).map(|over| over.frame),
        }
    };
    Ok(file.tags.iter().map(row).collect())
}
