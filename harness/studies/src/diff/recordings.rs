//! Compares two builds' traces, by frame and by site.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use unheap_report::diff::{Diff, SiteChange, Smear};
use unheap_report::{Coverage, Holder, Stat, Unit};

use super::gauge::{Changes, Gauge};
use super::{Thresholds, results};
use crate::holders::Holdings;
use crate::load::check_coverage;
use crate::sites::{Hints, Owners, Survey};
use crate::statistics::quantile;
use crate::walk::{made_by, walk};
use crate::{Error, Progress, open, stat};

/// A site that adds less than this share of the allocations shows in no profile.
const SMEARED: f64 = 0.01;

/// What one trace allocates.
struct Profile {
    stat: Stat,
    /// The allocations in each frame, sorted. What follows the last mark is left out.
    frames: Vec<u64>,
    sites: Vec<Holder>,
}

/// The same, before its sites are named.
struct Draft {
    profile: Profile,
    holdings: Holdings,
    owners: Owners,
}

impl Draft {
    fn of(name: &str, allow_partial: bool, progress: &Arc<dyn Progress>) -> Result<Self, Error> {
        let (mut trace, mut frames) = (open(name, progress)?, Vec::new());
        let (mut holdings, mut survey) = (Holdings::default(), Survey::default());
        walk(&mut trace, |event, place, symbols| {
            survey.add(event, symbols);
            frames.resize(place.frame as usize + 1, 0);
            if let Some(block) = made_by(event) {
                holdings.add(&block);
                frames[place.frame as usize] += 1;
            }
            ControlFlow::Continue(())
        })?;
        let stat = stat::sum_up(name, &trace, &**progress);
        check_coverage(name, &stat.coverage, allow_partial)?;
        if stat.allocations == 0 {
            let reason = "it has no allocations to compare; check that the recording ran".into();
            return Err(Error::Unsuitable { name: name.to_owned(), reason });
        }
        frames.truncate(stat.frames as usize);
        frames.sort_unstable();
        let owners = Owners::of(survey, trace.symbols().clone(), &Hints::default());
        Ok(Self { profile: Profile { stat, frames, sites: Vec::new() }, holdings, owners })
    }

    /// A wrapper that only one build shows to be one would seem to move its allocations.
    fn finish(mut self, wrappers: &[String]) -> Profile {
        self.owners.look_through(wrappers);
        Profile { sites: self.holdings.by_site(&self.owners), ..self.profile }
    }
}

impl Profile {
    fn allocated_bytes(&self) -> f64 {
        self.sites.iter().map(|site| site.bytes as f64).sum()
    }
}

/// Adds the changes to `diff`, and returns what each trace covers.
pub(super) fn compare(
    names: [&str; 2],
    thresholds: Thresholds,
    allow_partial: bool,
    progress: &Arc<dyn Progress>,
    diff: &mut Diff,
) -> Result<[Coverage; 2], Error> {
    let draft = |name| Draft::of(name, allow_partial, progress);
    let drafts = [draft(names[0])?, draft(names[1])?];
    let wrappers = drafts.iter().flat_map(|draft| draft.owners.wrappers());
    let wrappers: Vec<_> = wrappers.map(|wrapper| wrapper.function).collect();
    let profiles = drafts.map(|draft| draft.finish(&wrappers));
    let pair = profiles.each_ref();
    let by_frame = pair.iter().all(|profile| !profile.frames.is_empty());
    let length = |profile: &Profile| if by_frame { profile.frames.len() as f64 } else { 1.0 };
    let gauge = |figure, unit, least_step| Gauge {
        figure,
        unit,
        threshold: thresholds.allocations,
        least_step,
    };
    let [count, bytes] = match by_frame {
        true => ["allocations in the mean frame", "bytes allocated in the mean frame"],
        false => ["allocations", "bytes allocated"],
    };
    let mut changes = Changes { diff, trace: None, backend: None };
    changes.number(
        gauge(count, Unit::Count, 0.0),
        pair.map(|p| Some(p.stat.allocations as f64 / length(p))),
    );
    changes.number(
        gauge(bytes, Unit::Bytes, 0.0),
        pair.map(|p| Some(p.allocated_bytes() / length(p))),
    );
    for (figure, share) in
        [("allocations in the median frame", 0.5), ("allocations in the p99 frame", 0.99)]
    {
        // A frame's mark may fall anywhere in a burst, so only a tail's threshold suits it.
        let threshold = if share > 0.5 { thresholds.tails } else { thresholds.allocations };
        let allocations = pair.map(|p| by_frame.then(|| quantile(&p.frames, share) as f64));
        changes.number(Gauge { threshold, ..gauge(figure, Unit::Count, 0.5) }, allocations);
    }
    let peaks = pair.map(|profile| Some(profile.stat.peak_live_bytes as f64));
    changes.number(results::memory("peak live bytes", thresholds), peaks);

    diff.sites = sites(pair, length);
    let old_total = pair[0].stat.allocations as f64 / length(pair[0]);
    let shares =
        diff.sites.iter().map(|site| (site.new_allocations - site.old_allocations) / old_total);
    let (sites, share) = shares
        .filter(|share| share.abs() < SMEARED)
        .fold((0, 0.0), |(sites, sum), share| (sites + u64::from(share > 0.0), sum + share));
    diff.smear = (share > 0.0).then_some(Smear { sites, share });
    diff.warnings.extend(warnings(pair));
    Ok(profiles.map(|profile| profile.stat.coverage))
}

/// Those that changed, from the one that added the most allocations.
fn sites(pair: [&Profile; 2], length: impl Fn(&Profile) -> f64) -> Vec<SiteChange> {
    let mut by_name = BTreeMap::<_, [[f64; 2]; 2]>::new();
    for (side, profile) in pair.into_iter().enumerate() {
        for Holder { kind, name, blocks, bytes } in &profile.sites {
            by_name.entry((kind, name)).or_default()[side] =
                [blocks, bytes].map(|&n| n as f64 / length(profile));
        }
    }
    let changed = by_name.into_iter().filter(|(_, [old, new])| old != new);
    let mut sites: Vec<_> = changed
        .map(|((kind, name), [[old_allocations, old_bytes], [new_allocations, new_bytes]])| {
            SiteChange {
                kind: kind.clone(),
                name: name.clone(),
                old_allocations,
                new_allocations,
                old_bytes,
                new_bytes,
            }
        })
        .collect();
    let added = |site: &SiteChange| site.new_allocations - site.old_allocations;
    sites.sort_by(|a, b| added(b).total_cmp(&added(a)));
    sites
}

fn warnings(pair: [&Profile; 2]) -> Vec<String> {
    let [old, new] = pair.map(|profile| profile.stat.frames);
    let has_sites = pair.map(|profile| profile.sites.iter().any(|site| site.kind == "site"));
    let [old_unnamed, new_unnamed] = pair.map(|profile| {
        let unnamed =
            profile.sites.iter().map(|site| &site.name).filter(|name| name.contains("+0x"));
        unnamed.collect::<std::collections::BTreeSet<_>>()
    });
    let has_moved = 2 * old_unnamed.intersection(&new_unnamed).count() < old_unnamed.len();
    let warnings = [
        (
            old.min(new) == 0 && old != new,
            "Only one has frames, so their totals are compared.".to_owned(),
        ),
        (
            old.min(new) > 0 && old.abs_diff(new) > old / 5,
            format!(
                "They have {old} and {new} frames, so loading weighs differently in their means."
            ),
        ),
        (
            has_sites[0] != has_sites[1],
            "Only one has call sites; record both with --stacks.".to_owned(),
        ),
        (
            has_moved,
            "Sites with no name move between builds; record builds with symbols.".to_owned(),
        ),
    ];
    warnings.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
}
