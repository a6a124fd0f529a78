//! Which back ends and settings there are to search, and whether there is time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replay, Replayer, StoredTrace};

use super::family::{Family, Setting, Settings};
use super::options::{Choices, Options};
use crate::shared::error::Error;

/// The shortest tuning takes about as long as this many replays.
const LEAST_REPLAYS: u32 = 60;
/// However short the time that was asked for, so much may be taken.
pub(super) const GRACE: Duration = Duration::from_secs(20);

/// The first of each that is typed alike.
pub(super) fn distinct(specs: impl IntoIterator<Item = Spec>) -> Vec<Spec> {
    let mut seen = BTreeSet::new();
    specs.into_iter().filter(|spec| seen.insert(spec.to_string())).collect()
}

/// One for each `-b`, with only the changes that its back end accepts.
pub(super) fn families(
    options: &Options,
    replayer: &Replayer,
    stored: &StoredTrace,
) -> Result<Vec<Family>> {
    let mut families = Vec::new();
    for spec in &distinct(options.backends.iter().cloned()) {
        let Some(replay) = start(replayer, stored, spec)? else {
            families.push(Family::bare(spec));
            continue;
        };
        if !replay.traits().has_memory {
            return Err(Error::unsuitable(spec, "it has nothing to tune; choose another").into());
        }
        let mut family = Family::new(spec, replay.traits(), stored.measured().peak_live_bytes);
        let heap_bytes = replay.traits().fixed_heap.map(|bytes| bytes as u64);
        family.is_shippable = replay.traits().thread_safe || stored.peak_threads() == 1;
        if let Some(budget) = options.budget_bytes.filter(|&budget| heap_bytes > Some(budget)) {
            family.changes.insert(0, Settings::from_iter([Setting::heap(budget.max(1 << 10))]));
        }
        let known = std::mem::take(&mut family.changes).into_iter();
        family.changes =
            known.filter(|it| refusal(&family, it, replayer, stored).is_none()).collect();
        families.push(family);
    }
    // The user's own go first, in their order.
    for setting in options.choices.iter().flat_map(|Choices(all)| all).rev() {
        let (change, mut refusals) = (Settings::from_iter([setting.clone()]), Vec::new());
        for family in &mut families {
            match refusal(family, &change, replayer, stored) {
                Some(why) => refusals.push(format!("{}: {why}", family.base)),
                None => family.changes.insert(0, change.clone()),
            }
        }
        ensure!(
            refusals.len() < families.len(),
            "--setting {setting}: no back end takes it; {}",
            refusals[0]
        );
    }
    Ok(families)
}

/// `None` if it fails as it starts, which the last comparison will show.
fn start<'a>(
    replayer: &'a Replayer,
    stored: &'a StoredTrace,
    spec: &Spec,
) -> Result<Option<Replay<'a>>, Error> {
    match replayer.prepare(stored, spec) {
        Err(Interrupted::Error(error)) => Err(error.into()),
        started => Ok(started.ok()),
    }
}

fn refusal(
    family: &Family,
    change: &Settings,
    replayer: &Replayer,
    stored: &StoredTrace,
) -> Option<String> {
    match family.spec(change).map(|spec| start(replayer, stored, &spec)) {
        Ok(Ok(_)) => None,
        Ok(Err(Error::Replay(unheap_replay::Error::Rejected { reason, .. }))) => Some(reason),
        Ok(Err(error)) => Some(error.to_string()),
        Err(error) => Some(error.to_string()),
    }
}

/// Refuses a trace that is far too long for the time, after at most one replay of it.
pub(super) fn check_length(
    options: &Options,
    replayer: &Replayer,
    stored: &StoredTrace,
    time: Duration,
) -> Result<()> {
    let Some(mut replay) = start(replayer, stored, &options.backends[0])? else { return Ok(()) };
    if replay.plan_ahead().is_err() {
        return Ok(());
    }
    let (most, began) = ((time + GRACE) / LEAST_REPLAYS, Instant::now());
    replay.set_deadline(began + most * 4);
    let is_cut_short =
        matches!(replay.time(true), Err(Interrupted::Error(unheap_replay::Error::Overdue)));
    if began.elapsed() > most && stored.is_long() {
        let minutes = (began.elapsed() * 2 * LEAST_REPLAYS).as_secs().div_ceil(60);
        let more = if is_cut_short { " or more" } else { "" };
        bail!(
            "{}: it is too long to tune in {}; give --time {minutes}m{more}, or its first frames with --frames ..N",
            options.trace,
            humantime::format_duration(options.time)
        );
    }
    Ok(())
}
