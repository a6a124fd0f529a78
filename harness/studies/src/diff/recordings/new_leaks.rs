//! Finds the leaks of the new build at sites that hardly grew in the old.

use unheap_report::Unit;

use super::align::ComparedPart;
use super::noise::STANDARD_ERRORS;
use super::recording::Recording;
use super::sites::Sites;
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
    let is_unnamed = |name: &str| name.contains("+0x");
    let unnamed_gain: f64 = (sites.all().filter(|(name, _)| is_unnamed(name)))
        .map(|(_, site)| site.new.grown_bytes - site.old.grown_bytes)
        .sum();
    let mut causes = Vec::new();
    for leak in found.saved().into_iter().filter(|leak| !leak.is_accepted) {
        let Holder { kind, name, .. } = leak.holder;
        let site = sites.get(&SiteName { kind, name: name.clone() });
        let [old, new] = [site.old, site.new].map(|usage| usage.grown_bytes.max(0.0));
        // Stripped code moves between builds, and takes its old leaks to new names.
        let has_moved = is_unnamed(&name) && unnamed_gain < new / 2.0;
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
