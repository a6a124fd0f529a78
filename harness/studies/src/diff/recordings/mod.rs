//! Compares two builds' traces: play with play, and site by site.

mod align;
mod bursts;
mod call_paths;
mod hitches;
mod new_leaks;
mod new_sites;
mod noise;
mod recording;
mod sites;
mod trees;

use std::sync::Arc;

use align::ComparedPart;
use hitches::Hitch;
use recording::{FrameStats, Recording};
use sites::{HitchFrames, SiteUsage, Sites};
use unheap_report::Unit;
use unheap_report::units::{bytes, count, counted};

use super::result::{Diff, Judgement, SmallRises};
use super::tolerance::{ChangeList, Tolerance};
use super::{Options, Thresholds, identity};
use crate::shared::error::Error;
use crate::shared::filter::Miss;
use crate::shared::progress::{Progress, open};
use crate::shared::result::Coverage;
use crate::shared::sites::{Hints, Owners};
use crate::shared::statistics::quantile;

/// A site that adds less than this share of the allocations shows in no profile.
const SMALL_RISE: f64 = 0.01;
/// Two runs are as long if they differ by at most one part in so many.
const SAME_LENGTH_PARTS: u64 = 20;

/// Adds the changes to `diff`, and returns what each trace covers.
pub(super) fn compare(
    names: [&str; 2],
    options: &Options,
    progress: &Arc<dyn Progress>,
    diff: &mut Diff,
) -> Result<[Coverage; 2], Error> {
    // Both must be filtered by the same wrappers.
    let mut hints = Hints::default();
    for name in names.into_iter().filter(|_| options.filter.flags().is_some()) {
        let wrappers = Owners::learn(open(name, progress)?, &Hints::default())?.wrappers();
        hints.wrappers.extend(wrappers.into_iter().map(|wrapper| wrapper.function));
    }
    let filter = &options.filter.with_hints(hints).for_pair();
    let read = |name| Recording::read(name, options.judged, filter, progress);
    let mut pair = [read(names[0])?, read(names[1])?];
    Miss::check_pair(pair.each_ref().map(|recording| &*recording.misses))?;
    // A wrapper that only one build shows to be one would seem to move its allocations.
    let wrappers = pair.iter().flat_map(|recording| recording.owners.wrappers());
    let wrappers: Vec<_> = wrappers.map(|wrapper| wrapper.function).collect();
    pair.iter_mut().for_each(|recording| recording.owners.look_through(&wrappers));
    let [old, new] = &mut pair;
    old.owners.agree_on_system_libraries(&new.owners);
    new.owners.agree_on_system_libraries(&old.owners);
    let [old, new] = &pair;
    let stats = [&old.stat, &new.stat];
    let in_play = [&old.judged_sizes, &new.judged_sizes];
    identity::of_traces(stats, [&old.all_sizes, &new.all_sizes], in_play)?;

    if options.forbids_early_end {
        align::check_length([old, new])?;
    }
    let parts = align::align([old, new])?;
    let loads = [hitches::ALLOCATIONS, hitches::BYTES];
    let by_rank = loads.map(|load| hitches::find(&old.frames, &parts[1].frames, load));
    let mut sites = Sites::of(&parts, HitchFrames::of(by_rank))?;
    let by_site = |load| {
        hitches::find_by_site(&sites, &new.frames, load).filter(|_| old.has_sites == new.has_sites)
    };
    let found @ [busiest, largest] = [0, 1].map(|it| by_rank[it].or_else(|| by_site(loads[it])));
    if HitchFrames::of(found) != HitchFrames::of(by_rank) {
        sites = Sites::of(&parts, HitchFrames::of(found))?;
    }

    let mut changes = ChangeList { diff, trace: None, backend: None };
    if options.forbids_new_sites && old.has_sites && new.has_sites {
        new_sites::add(&parts, &mut changes)?;
    }
    allocations(&parts, &sites, options.thresholds, &mut changes);
    let peaks = parts.each_ref().map(|part| Some(part.peak.bytes as f64));
    let doubt = parts[0].peak_doubt_bytes.max(parts[1].peak_doubt_bytes) as f64;
    changes
        .number(Tolerance::memory("peak live bytes", options.thresholds).with_noise(doubt), peaks);
    changes.name_causes(|| sites.causes(|it| it.peak_bytes, |it| it.peak_bytes));
    reserved_bytes([old, new], options.thresholds, &mut changes);
    if let Some(Hitch { frame, old_load }) = busiest {
        let (old, new) = (old_load as f64, frame.allocations as f64);
        changes.finding("allocations in a new hitch", Unit::Count, old, new).frame =
            Some(frame.number);
        changes.name_causes(|| sites.causes(|it| it.allocations, |it| it.hitch_allocations));
    }
    if let Some(Hitch { frame, old_load }) = largest {
        let (old, new) = (old_load as f64, frame.bytes as f64);
        changes.finding("bytes allocated in a new hitch", Unit::Bytes, old, new).frame =
            Some(frame.number);
        changes.name_causes(|| sites.causes(|it| it.bytes, |it| it.hitch_bytes));
    }
    new_leaks::add(&parts[1], &sites, options, &mut changes)?;

    diff.compared = Some(describe(&parts));
    diff.frames = Some(parts[1].frames.len() as u64).filter(|&count| count > 0);
    diff.old_play = Some(old.play.clone());
    diff.new_play = Some(new.play.clone());
    diff.filter = options.filter.flags();
    diff.call_trees = trees::of_difference([old, new], &sites.blocks);
    list_sites(&sites, diff);
    diff.warnings.extend(warnings(&parts, &sites));
    let is_blind = options.forbids_new_sites && !old.has_sites && !new.has_sites;
    diff.warnings
        .extend(is_blind.then(|| "Neither has call sites, so a new one cannot be seen.".into()));
    Ok(stats.map(|stat| stat.coverage.clone()))
}

fn allocations(
    parts: &[ComparedPart<'_>; 2],
    sites: &Sites,
    thresholds: Thresholds,
    changes: &mut ChangeList<'_>,
) {
    let [old, new] = parts.each_ref().map(|part| &part.frames[..]);
    let by_frame = !old.is_empty();
    let tolerance = |figure, unit, least_step, of| {
        Tolerance::new(figure, unit, thresholds.allocations, least_step)
            .with_noise(noise::between(old, new, of))
    };
    let totals = |of: fn(&SiteUsage) -> f64| {
        let sums = sites.all().map(|(_, site)| [of(&site.old), of(&site.new)]);
        sums.fold([0.0; 2], |sum, site| [sum[0] + site[0], sum[1] + site[1]]).map(Some)
    };
    let [count, bytes] = match by_frame {
        true => ["allocations in the mean frame", "bytes allocated in the mean frame"],
        false => ["allocations", "bytes allocated"],
    };
    let by_count = || sites.causes(|it| it.allocations, |it| it.allocations);
    let mean_count = |frames: &[FrameStats]| mean(frames, |it| it.allocations);
    changes.number(tolerance(count, Unit::Count, 0.05, mean_count), totals(|it| it.allocations));
    changes.name_causes(by_count);
    let mean_bytes = |frames: &[FrameStats]| mean(frames, |it| it.bytes);
    changes.number(tolerance(bytes, Unit::Bytes, 16.0, mean_bytes), totals(|it| it.bytes));
    changes.name_causes(|| sites.causes(|it| it.bytes, |it| it.bytes));
    if by_frame {
        let median = |frames: &[FrameStats]| count_at(frames, 0.5);
        // In a game that alternates between two kinds of frame, the median jumps from one to the other.
        let spread = count_at(old, 0.6) - count_at(old, 0.4);
        let figure =
            tolerance("allocations in the median frame", Unit::Count, 0.5 + spread, median);
        changes.number(figure, [old, new].map(|frames| Some(median(frames))));
        changes.name_causes(by_count);
        let figure =
            Tolerance::new("allocations in the p99 frame", Unit::Count, thresholds.tails, 16.0);
        changes.number(figure, [old, new].map(|frames| Some(count_at(frames, 0.99))));
        changes.name_causes(by_count);
    }
}

/// This peak has no frame, so it cannot be cut to the shorter run.
fn reserved_bytes(
    [old, new]: [&Recording; 2],
    thresholds: Thresholds,
    changes: &mut ChangeList<'_>,
) {
    let Some((before, after)) = old.pool_bytes.zip(new.pool_bytes).filter(|&it| it != (0, 0))
    else {
        return;
    };
    let (more, less) = if after > before { (new, old) } else { (old, new) };
    if before == after
        || more.stat.frames <= less.stat.frames + less.stat.frames / SAME_LENGTH_PARTS
    {
        // An arena whose blocks were not yet reported was an ordinary block.
        let doubt = if before == 0 { old.peak.bytes } else { 0 };
        let figure = Tolerance::memory("bytes that the engine's allocators reserve", thresholds);
        changes.number(figure.with_noise(doubt as f64), [before, after].map(|it| Some(it as f64)));
    } else if after > before {
        let [before, after] = [before, after].map(bytes);
        changes.diff.warnings.push(format!(
            "The engine's allocators reserve {after}, up from {before}, but the old one did not play that long."
        ));
    }
}

fn mean(frames: &[FrameStats], of: fn(&FrameStats) -> u64) -> f64 {
    frames.iter().map(|frame| of(frame) as f64).sum::<f64>() / frames.len() as f64
}

fn count_at(frames: &[FrameStats], share: f64) -> f64 {
    let mut counts = Vec::from_iter(frames.iter().map(|frame| frame.allocations));
    counts.sort_unstable();
    quantile(&counts, share) as f64
}

/// The causes of regressions come first, since a peak's may have added no allocation.
fn list_sites(sites: &Sites, diff: &mut Diff) {
    diff.sites = sites.changed();
    let old_total: f64 = sites.all().map(|(_, site)| site.old.allocations).sum();
    let shares = diff.sites.iter().map(|site| site.added_allocations() / old_total);
    let (count, share) = shares
        .filter(|share| share.abs() < SMALL_RISE)
        .fold((0, 0.0), |(count, sum), share| (count + u64::from(share > 0.0), sum + share));
    diff.smear = (share > 0.0).then_some(SmallRises { sites: count, share });
    let worse = diff.changes.iter().filter(|change| change.outcome == Judgement::Regression);
    let causes: Vec<_> = worse.flat_map(|change| &change.sites).collect();
    diff.sites.sort_by_key(|site| {
        causes.iter().position(|it| it.name == site.name).unwrap_or(usize::MAX)
    });
}

fn describe([old, new]: &[ComparedPart<'_>; 2]) -> String {
    let bounds = |part: &ComparedPart<'_>| {
        let (first, last) = (part.frames.first()?, part.frames.last()?);
        Some(format!("{} to {}", count(first.number), count(last.number)))
    };
    let judged = counted(old.frames.len() as u64, "frame");
    match (bounds(old), bounds(new)) {
        (Some(old), Some(new)) if old == new => format!("Compared: frames {old} of each."),
        (Some(old), Some(new)) => {
            format!("Compared: {judged} of each, {old} of the old and {new} of the new.")
        }
        _ if [old, new].iter().all(|it| !it.recording.frames.is_empty()) => {
            "Compared: the totals of play, since the frames were marked by the clock.".into()
        }
        _ => "Compared: the totals of play, since there are no frames to go by.".into(),
    }
}

fn warnings([old, new]: &[ComparedPart<'_>; 2], sites: &Sites) -> Vec<String> {
    let mut warnings = Vec::new();
    if old.recording.frames.is_empty() != new.recording.frames.is_empty() {
        warnings.push("Only one has frames, so their totals are compared.".to_owned());
    }
    let later = new.frames.last().map_or(&[][..], |last| {
        let all = &new.recording.frames;
        &all[all.partition_point(|frame| frame.number <= last.number)..]
    });
    let loads = [hitches::ALLOCATIONS, hitches::BYTES];
    if let Some(hitch) =
        loads.into_iter().find_map(|it| hitches::find(&old.recording.frames, later, it))
    {
        warnings.push(format!(
            "Frame {} of the new one is a hitch, but the old one did not play that long.",
            hitch.frame.number
        ));
    }
    if old.recording.has_sites != new.recording.has_sites {
        warnings.push("Only one has call sites; record both with --stacks.".to_owned());
    }
    let unnamed =
        sites.all().filter(|(name, site)| name.contains("+0x") && site.old.allocations > 0.0);
    if 2 * unnamed.clone().filter(|(_, site)| site.new.allocations > 0.0).count() < unnamed.count()
    {
        warnings.push("Sites with no name move between builds; record builds with symbols.".into());
    }
    warnings
}
