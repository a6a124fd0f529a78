//! Finds code that allocates all through the new build's play and did not before, however small its
//! share. Lines move between builds, so call paths are paired by their functions, sizes and counts.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use unheap_report::Unit;

use super::align::ComparedPart;
use super::call_paths::{self, CallPath};
use crate::diff::result::SiteShare;
use crate::diff::tolerance::ChangeList;
use crate::shared::error::Error;
use crate::shared::result::HolderKind;

/// A path is steady if it allocates in this share of frames, and rare in under that one. The gap
/// keeps a path that is near one bound from seeming new by chance.
const STEADY: f64 = 0.75;
const RARE: f64 = 0.3;
/// Mean sizes within this factor may be those of the same blocks.
pub(super) const SAME_SIZE: f64 = 1.25;
/// A path that loses less than this share of its allocations has not moved them elsewhere.
const LEAST_LOSS: f64 = 0.2;

pub(super) fn add(
    parts: &[ComparedPart<'_>; 2],
    changes: &mut ChangeList<'_>,
) -> Result<(), Error> {
    let (old, new) = (call_paths::of(&parts[0])?, call_paths::of(&parts[1])?);
    let partners = pair(&old, &new);
    let mut losses = Vec::from_iter(old.iter().map(|path| path.allocations));
    for (path, &partner) in new.iter().zip(&partners) {
        partner.into_iter().for_each(|index| losses[index] -= path.allocations);
    }
    old.iter()
        .zip(&mut losses)
        .filter(|(path, loss)| **loss < LEAST_LOSS * path.allocations)
        .for_each(|it| *it.1 = 0.0);
    let (added, kept): (Vec<_>, Vec<_>) = new.iter().zip(partners).partition(|&(path, partner)| {
        is_newly_steady(path, partner.map(|index| &old[index]))
            && !has_moved(path, &old, &mut losses)
    });
    if added.is_empty() {
        return Ok(());
    }
    let figure = match call_paths::are_by_frame(&parts[1]) {
        true => "call paths that allocate in most frames",
        false => "call paths that allocate all through play",
    };
    let before = old.iter().filter(|path| path.presence >= STEADY).count() as f64;
    changes.finding(figure, Unit::Count, before, before + added.len() as f64);
    changes.name_causes(|| {
        let starts =
            kept.iter().flat_map(|(path, _)| (1..=path.lines.len()).map(|end| &path.lines[..end]));
        let (known, mut counts) = (FxHashSet::from_iter(starts), BTreeMap::<&String, f64>::new());
        for (path, _) in added {
            // The first line that no other path goes through is the one that was added.
            let place = (0..path.lines.len()).find(|&place| !known.contains(&path.lines[..=place]));
            *counts.entry(&path.functions[place.unwrap_or(0)]).or_default() += 1.0;
        }
        let share = |(name, new): (&String, f64)| SiteShare {
            kind: HolderKind::Site,
            name: name.clone(),
            old: 0.0,
            new,
        };
        counts.into_iter().map(share).collect()
    });
    Ok(())
}

/// For each new path, the old one through the same functions that is most like it.
fn pair(old: &[CallPath], new: &[CallPath]) -> Vec<Option<usize>> {
    let mut by_functions = BTreeMap::<_, Vec<usize>>::new();
    old.iter()
        .enumerate()
        .for_each(|(index, path)| by_functions.entry(&path.functions).or_default().push(index));
    let mut pairs = Vec::new();
    for (new_index, path) in new.iter().enumerate() {
        let distance = |other: &CallPath| {
            (path.mean_bytes / other.mean_bytes).ln().abs()
                + (path.allocations / other.allocations).ln().abs()
        };
        let namesakes = by_functions.get(&path.functions).into_iter().flatten();
        pairs.extend(namesakes.map(|&index| (distance(&old[index]), new_index, index)));
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut partners, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    for (_, new_index, index) in pairs {
        if partners[new_index].is_none() && !std::mem::replace(&mut is_taken[index], true) {
            partners[new_index] = Some(index);
        }
    }
    partners
}

/// A thread with its own timer is in more of a slower machine's frames, and no more of its seconds.
fn is_newly_steady(path: &CallPath, before: Option<&CallPath>) -> bool {
    let is_faster = |old: &CallPath| {
        old.per_second.zip(path.per_second).is_none_or(|(old, new)| new > 2.0 * old)
    };
    path.presence >= STEADY && before.is_none_or(|old| old.presence < RARE && is_faster(old))
}

/// Whether old paths lost blocks like its own, as when a function is renamed, split or inlined.
/// It then uses those losses up.
fn has_moved(path: &CallPath, old: &[CallPath], losses: &mut [f64]) -> bool {
    let mut wanted = path.allocations;
    for (other, loss) in old.iter().zip(losses) {
        if (1.0 / SAME_SIZE..SAME_SIZE).contains(&(path.mean_bytes / other.mean_bytes)) {
            let taken = loss.min(wanted);
            (*loss, wanted) = (*loss - taken, wanted - taken);
        }
    }
    wanted < path.allocations / 2.0
}
