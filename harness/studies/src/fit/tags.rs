//! Holds each subsystem's live bytes to its budget.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use unheap_replay::Script;
use unheap_report::fit::TagBudget;
use unheap_report::units;
use unheap_trace::Name;

use super::budget_file::{BudgetFile, Size};
use crate::Error;
use crate::walk::{made_by, walk};

#[derive(Clone, Copy, Default)]
struct Account {
    budget: Option<u64>,
    live: u64,
    peak: u64,
    /// The event and the frame.
    first_over: Option<(u64, u64)>,
}

pub(super) fn judge(
    script: &Script,
    file: &BudgetFile,
    notes: &mut Vec<String>,
) -> Result<Vec<TagBudget>, Error> {
    if file.tags.is_empty() {
        return Ok(Vec::new());
    }
    let (mut trace, mut accounts) = (script.open()?, FxHashMap::<Name, Account>::default());
    walk(&mut trace, |event, place, symbols| {
        if let Some((tag, block)) = place.ending(event).and_then(|old| Some((old.tag?, old))) {
            accounts.entry(tag).or_default().live -= block.size;
        }
        if let Some((tag, block)) = made_by(event).and_then(|new| Some((new.tag?, new))) {
            let budget = || file.tags.get(symbols.text(tag)).map(|&Size(bytes)| bytes);
            let account = accounts
                .entry(tag)
                .or_insert_with(|| Account { budget: budget(), ..Account::default() });
            account.live += block.size;
            account.peak = account.peak.max(account.live);
            if account.budget.is_some_and(|budget| account.live > budget) {
                account.first_over.get_or_insert((place.event, place.frame));
            }
        }
        ControlFlow::Continue(())
    })?;
    let by_name: std::collections::BTreeMap<_, _> =
        accounts.into_iter().map(|(tag, account)| (trace.symbols().text(tag), account)).collect();
    let unused: Vec<_> =
        file.tags.keys().filter(|tag| !by_name.contains_key(tag.as_str())).collect();
    let is_miscased = |tag: &&String| by_name.keys().any(|own| own.eq_ignore_ascii_case(tag));
    if !unused.is_empty() {
        // One capture may lack a subsystem, but not all of them.
        let is_mistake = unused.len() == file.tags.len() || unused.iter().any(is_miscased);
        let own =
            if by_name.is_empty() { "none".into() } else { units::list(by_name.keys(), "and") };
        let reason =
            format!("No block has the tag {}. The trace has {own}.", units::list(unused, "or"));
        if is_mistake {
            return Err(Error::Unsuitable { name: file.name.clone(), reason });
        }
        notes.push(reason);
    }
    let row = |(tag, &Size(budget_bytes)): (&String, &Size)| {
        let account = by_name.get(tag.as_str());
        let first_over = account.and_then(|account| account.first_over);
        TagBudget {
            tag: tag.clone(),
            budget_bytes,
            peak_live_bytes: account.map_or(0, |account| account.peak),
            fits: first_over.is_none(),
            event: first_over.map(|(event, _)| event),
            frame: first_over.filter(|_| script.has_frames()).map(|(_, frame)| frame),
        }
    };
    Ok(file.tags.iter().map(row).collect())
}
