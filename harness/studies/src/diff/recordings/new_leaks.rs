//! Finds the leaks of the new build at sites that hardly grew in the old.

use unheap_report::Unit;

use super::align::ComparedPart;
use super::new_sites::SAME_SIZE;
use super::noise::STANDARD_ERRORS;
use super::recording::Recording;
use super::sites::{OldAndNew, SiteUsage, Sites};
use crate::diff::Options;
use crate::diff::result::SiteShare;
use crate::diff::tolerance::ChangeList;
use crate::shared::error::Error;
use crate::shared::holders::SiteName;
use crate::shared::leaks;
use crate::shared::result::Holder;

/// A leak is new if its site grows this many times as much as it did.
const NEW_LEAK_RATIO: f64 = 3.0;
/// A site that grew before may gain this much more by chance.
const LEAST_FASTER_LEAK_BYTES: f64 = 65_536.0;

pub(super) fn add(
    part: &ComparedPart<'_>,
    sites: &Sites,
    options: &Options,
    changes: &mut ChangeList<'_>,
) -> Result<(), Error> {
    let Recording { stored, play, owners, .. } = part.recording;
    let found = leaks::find(stored.open()?, play, owners, &options.accepted_leaks.patterns)?;
    leaks::check_accepted(&options.accepted_leaks.patterns, [&found])?;
    let mut moves = Moves::of(sites);
    let mut causes = Vec::new();
    for leak in found.saved().into_iter().filter(|leak| !leak.is_accepted) {
        let Holder { kind, name, .. } = leak.holder;
        let mut site = sites.get(&SiteName { kind, name: name.clone() });
        let has_moved = moves.is_explained_by_stripping(&name, &site);
        moves.take_over(&mut site);
        let [old, new] = [site.old, site.new].map(|usage| usage.grown_bytes.max(0.0));
        // A rare leak's count of blocks varies by its square root from run to run.
        let block_bytes =
            if site.old.grown_blocks > 0.0 { old / site.old.grown_blocks } else { 0.0 };
        let chance = STANDARD_ERRORS * ((old + new) * block_bytes).sqrt();
        let least = if old > 0.0 { old + chance.max(LEAST_FASTER_LEAK_BYTES) } else { 0.0 };
        if new > least.max(NEW_LEAK_RATIO * old) && !has_moved {
            let [old, new] = [old, new].map(|bytes| bytes / part.length());
            causes.push(SiteShare { kind, name, old, new });
        }
    }
    if !causes.is_empty() {
        let figure = match part.frames.is_empty() {
            true => "bytes newly leaked",
            false => "bytes newly leaked in a frame",
        };
        let sum = |of: fn(&SiteShare) -> f64| causes.iter().map(of).sum();
        changes.finding(figure, Unit::Bytes, sum(|it| it.old), sum(|it| it.new));
        changes.name_causes(|| causes);
    }
    Ok(())
}

/// Code takes its old leak along when it is renamed, inlined, stripped or given its name.
struct Moves {
    /// Of each site that grows much less than it did.
    losses: Vec<Growth>,
    /// How much more the sites with no name grow than they did.
    unnamed_gain: f64,
    /// The same, together with the sites that only one build has.
    unmatched_gain: f64,
}

#[derive(Clone, Copy)]
struct Growth {
    bytes: f64,
    block_bytes: f64,
}

impl Growth {
    fn between(less: &SiteUsage, more: &SiteUsage) -> Self {
        let bytes = more.grown_bytes - less.grown_bytes.max(0.0);
        Self { bytes, block_bytes: bytes / (more.grown_blocks - less.grown_blocks.max(0.0)) }
    }

    fn is_like(self, block_bytes: f64) -> bool {
        (1.0 / SAME_SIZE..SAME_SIZE).contains(&(self.block_bytes / block_bytes))
    }
}

impl Moves {
    fn of(sites: &Sites) -> Self {
        let gain = |counts: fn(&str, &OldAndNew) -> bool| {
            let counted = sites.all().filter(|(name, site)| counts(name, site));
            counted.map(|(_, site)| site.new.grown_bytes - site.old.grown_bytes).sum()
        };
        let has_lost = |site: &&OldAndNew| {
            site.old.grown_bytes > NEW_LEAK_RATIO * site.new.grown_bytes.max(0.0)
        };
        let losers = sites.all().map(|(_, site)| site).filter(has_lost);
        Self {
            losses: losers.map(|site| Growth::between(&site.new, &site.old)).collect(),
            unnamed_gain: gain(|name, _| is_unnamed(name)),
            unmatched_gain: gain(|name, site| is_unnamed(name) || !site.is_in_both()),
        }
    }

    /// Offsets cannot be paired with each other or with names, so only their sum can tell.
    fn is_explained_by_stripping(&self, name: &str, site: &OldAndNew) -> bool {
        let half = site.new.grown_bytes / 2.0;
        match is_unnamed(name) {
            true => self.unnamed_gain.min(self.unmatched_gain) < half,
            false => !site.is_in_both() && -self.unnamed_gain > half && self.unmatched_gain < half,
        }
    }

    /// Adds to a site's old growth what others lost in blocks like its new ones, alone or all together.
    fn take_over(&mut self, OldAndNew { old, new }: &mut OldAndNew) {
        let mut wanted = Growth::between(old, new);
        let sum = |of: fn(&Growth) -> f64| self.losses.iter().map(of).sum::<f64>();
        let are_merged = wanted.is_like(sum(|it| it.bytes) / sum(|it| it.bytes / it.block_bytes));
        for loss in &mut self.losses {
            if are_merged || wanted.is_like(loss.block_bytes) {
                let taken = loss.bytes.min(wanted.bytes).max(0.0);
                (loss.bytes, wanted.bytes) = (loss.bytes - taken, wanted.bytes - taken);
                old.grown_bytes = old.grown_bytes.max(0.0) + taken;
                old.grown_blocks = old.grown_blocks.max(0.0) + taken / loss.block_bytes;
            }
        }
    }
}

fn is_unnamed(name: &str) -> bool {
    name.contains("+0x")
}
