//! Finds a line of code that allocates in every frame of the new build and did not before, however
//! small its share. Lines move between builds, so they are counted, function by function.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use unheap_report::Unit;

use super::align::ComparedPart;
use super::sites::Sites;
use crate::diff::result::SiteShare;
use crate::diff::tolerance::ChangeList;
use crate::shared::error::Error;
use crate::shared::holders::{BlockClass, SiteName};
use crate::shared::result::HolderKind;
use crate::shared::walk::{made_by, walk};

/// The share of frames in which an old line, and a new one, must allocate to count. The gap keeps a
/// line that is near one bound from seeming new by chance.
const LEAST_SHARES_OF_FRAMES: [f64; 2] = [0.45, 0.9];
/// The same in allocations, where there are no frames.
const LEAST_ALLOCATIONS: [f64; 2] = [1.0, 30.0];

#[derive(Clone, Copy)]
struct Activity {
    class: BlockClass,
    /// The frames in which it allocated, or else its allocations.
    count: u64,
    last_frame: Option<u64>,
}

pub(super) fn add(
    parts: &[ComparedPart<'_>; 2],
    sites: &Sites,
    changes: &mut ChangeList<'_>,
) -> Result<(), Error> {
    let has_frames = !parts[1].frames.is_empty();
    let least = match has_frames {
        true => LEAST_SHARES_OF_FRAMES.map(|share| share * parts[1].length()),
        false => LEAST_ALLOCATIONS,
    };
    let (old, new) = (steady_lines(&parts[0], least[0])?, steady_lines(&parts[1], least[1])?);
    let least_rise =
        if has_frames { LEAST_SHARES_OF_FRAMES[0] } else { LEAST_ALLOCATIONS[1] / 2.0 };
    let lines =
        |all: &BTreeMap<SiteName, u64>, name: &SiteName| all.get(name).copied().unwrap_or(0) as i64;
    let rise = |name| sites.get(name).new.allocations - sites.get(name).old.allocations;
    let gained = |name| (lines(&new, name) - lines(&old, name)).max(0);
    let gainers =
        Vec::from_iter(new.keys().filter(|name| gained(name) > 0 && rise(name) >= least_rise));
    // A function that was renamed, split or inlined loses the lines that another gains.
    let lost = |name| (lines(&old, name) - lines(&new, name)).max(0);
    let losers = old.keys().filter(|name| -rise(name) >= least_rise);
    let added =
        gainers.iter().map(|name| gained(name)).sum::<i64>() - losers.map(lost).sum::<i64>();
    if added <= 0 {
        return Ok(());
    }
    let figure = if has_frames {
        "lines that allocate in every frame"
    } else {
        "lines that allocate in play"
    };
    let before = old.values().sum::<u64>() as f64;
    changes.finding(figure, Unit::Count, before, before + added as f64);
    changes.name_causes(|| {
        let share = |site: &&SiteName| {
            let (old, new) = (lines(&old, site) as f64, lines(&new, site) as f64);
            SiteShare { kind: site.kind, name: site.name.clone(), old, new }
        };
        gainers.iter().map(share).collect()
    });
    Ok(())
}

/// By function of the game's own, the count of its lines that are at least so active.
fn steady_lines(part: &ComparedPart<'_>, least: f64) -> Result<BTreeMap<SiteName, u64>, Error> {
    let (recording, mut lines, mut judged) = (part.recording, FxHashMap::default(), 0);
    walk(&mut recording.stored.open()?, |event, state, _| {
        let Some(block) = made_by(event).filter(|_| recording.play.has_event(state.event)) else {
            return;
        };
        let (class, is_compared) = (BlockClass::of(&block), part.has(state.frame, judged));
        judged += 1;
        let Some(line) = class.line(&recording.owners).filter(|_| is_compared) else { return };
        let activity = lines.entry(line).or_insert(Activity { class, count: 0, last_frame: None });
        let is_repeat = activity.last_frame.replace(state.frame) == Some(state.frame);
        activity.count += u64::from(!is_repeat || part.frames.is_empty());
    })?;
    let mut functions = BTreeMap::new();
    let steady = lines.into_values().filter(|line| line.count as f64 >= least);
    for name in steady.map(|line| line.class.site_name(&recording.owners)) {
        if name.kind == HolderKind::Site {
            *functions.entry(name).or_default() += 1;
        }
    }
    Ok(functions)
}
