//! Which lines should change, and how?

mod buffers;
mod code;
mod copiers;
mod cost;
mod cures;
mod group;
mod histogram;
mod nesting;
mod options;
mod pins;
mod result;
mod served;
mod span;
mod split;
mod stats;
mod trees;
mod view;
mod what_if;
mod wording;

use anyhow::bail;
use group::{Group, Grouping};
use options::Options;
pub(crate) use result::AdviceResult;
use result::{Advice, Cures, LeakGrowth, SiteAdvice};
use rustc_hash::FxHashMap;
use served::{HeapFilter, LeftAlone};
use span::JudgedSpan;
use stats::SiteStats;
use unheap_backends::{Api, Spec};
use unheap_replay::{Interrupted, Replayer, StoredTrace};

use crate::shared::command::{Command, Host, Study};
use crate::shared::leaks;
use crate::shared::leaks::Leaks;
use crate::shared::load::{Loaded, load};
use crate::shared::options::with_libraries;
use crate::shared::progress::Progress;
use crate::shared::result::{Machine, failure_of};
use crate::shared::sites::{Language, Owners};

/// The steps in studying the sites, for the progress bar.
const STEPS: usize = 4;

/// What every step of the study starts from.
struct Analysis<'a> {
    stored: &'a StoredTrace,
    span: JudgedSpan<'a>,
    grouping: Grouping,
    leaks: FxHashMap<Group, LeakGrowth>,
    replayer: &'a Replayer,
    backend: &'a Spec,
    progress: &'a dyn Progress,
}

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = AdviceResult;

    fn inputs(&self) -> Vec<String> {
        with_libraries([&self.trace], [&self.backend])
    }

    /// Ranks a trace's sites by what they cost, names their cures, and tries the first few.
    fn run(&self, host: &mut dyn Host) -> anyhow::Result<AdviceResult> {
        let progress = &host.progress();
        let filter = &self.filter.with_hints(self.hints.clone());
        let Loaded { stored, stat, play, unfiltered, .. } =
            load(&self.trace, self.judged, filter, false, self.workers.api, progress)?;
        let (backend, replayer) = (&self.backend, self.workers.replayer(false, progress)?);
        let replay = match replayer.prepare(&stored, backend) {
            Err(Interrupted::Error(error)) => return Err(error.into()),
            Ok(replay) if !replay.traits().has_memory => {
                bail!("{backend}: it has no cost to save; choose another");
            }
            replay => replay,
        };

        progress.step("studying the sites", 0, STEPS);
        let owners =
            filter.owners(unfiltered, |hints| Ok(Owners::learn(stored.open()?, hints)?))?;
        owners.check_hints(&self.hints)?;
        progress.step("studying the sites", 1, STEPS);
        let leaks = leaks::find(stored.open()?, &play, &owners, &self.accepted_leaks.patterns)?;
        leaks::check_accepted(&self.accepted_leaks.patterns, [&leaks])?;
        let (heap, LeftAlone { served, libraries }) =
            HeapFilter::find(stored.open()?, &play, &self.as_heap, &owners)?;
        let span = JudgedSpan::new(&play);
        let (paths, copiers) = Default::default();
        let mut grouping = Grouping { owners, heap, paths, copiers };
        progress.step("studying the sites", 2, STEPS);
        grouping.copiers = copiers::find(stored.open()?, &grouping)?;
        progress.step("studying the sites", 3, STEPS);
        let mut observed = stats::collect(stored.open()?, &grouping, span.clone())?;
        grouping.paths = split::find(&observed, &grouping.owners, &span);
        if !grouping.paths.is_empty() {
            observed = stats::collect(stored.open()?, &grouping, span.clone())?;
        }
        let stats = observed.by_group;

        let mut result = AdviceResult {
            trace: self.trace.clone(),
            backend: backend.to_string(),
            api: stat.api,
            frames: span.frames(),
            play: Some(play.clone()),
            leaks: leaks.saved(),
            served,
            libraries,
            filter: self.filter.flags(),
            call_trees: trees::of_play(stored.open()?, &play, &grouping)?,
            top: self.top.into(),
            wrappers: grouping.owners.wrappers(),
            gaps: stat.gaps,
            platform: stat.platform,
            coverage: stat.coverage,
            machine: Machine::detect(),
            ..AdviceResult::default()
        };
        let (stored, replayer, progress) = (&stored, &replayer, &**progress);
        let leaks = by_group(&leaks, &grouping, &span);
        let analysis = Analysis { stored, span, grouping, leaks, replayer, backend, progress };
        let mut groups = analysis.rank(&stats, None, &mut result);
        let measured = replay.and_then(|replay| {
            if groups.is_empty() {
                return Ok(());
            }
            groups = analysis.rank(&stats, Some(&cost::measure(&analysis, &replay)?), &mut result);
            result.pins = pins::find(&analysis, &replay, result.machine.page_bytes)?;
            analysis.try_the_first(&groups, &mut result)
        });
        if let Err(interrupted) = measured {
            result.failure = failure_of(None, interrupted.into_failure()?).1;
        }
        Ok(result)
    }
}

/// A leak is found for a whole function, and advice is given for each of its lines.
fn by_group(
    leaks: &Leaks,
    grouping: &Grouping,
    span: &JudgedSpan<'_>,
) -> FxHashMap<Group, LeakGrowth> {
    let mut groups = FxHashMap::<Group, LeakGrowth>::default();
    for site in &leaks.sites {
        for loss in site.losses.iter().filter(|loss| grouping.heap.has(&loss.block)) {
            let leak = groups.entry(grouping.group(&loss.block)).or_default();
            leak.grown_bytes = leak.grown_bytes.saturating_add(loss.bytes);
            leak.bytes_per_frame =
                span.has_frames.then(|| leak.grown_bytes as f64 / span.length() as f64);
            leak.is_accepted = site.leak.is_accepted;
        }
    }
    groups
}

impl Analysis<'_> {
    /// By time, or else by calls. Returns their groups.
    fn rank(
        &self,
        stats: &FxHashMap<Group, SiteStats>,
        times: Option<&FxHashMap<Group, f64>>,
        result: &mut AdviceResult,
    ) -> Vec<Group> {
        let advised = |(&group, stats): (&Group, &SiteStats)| {
            let ns = times.map(|times| times.get(&group).copied().unwrap_or(0.0));
            (group, self.advised(group, stats, ns))
        };
        let mut ranked: Vec<_> = stats.iter().map(advised).collect();
        ranked.sort_by_cached_key(|(_, site)| {
            let cost = std::cmp::Reverse((site.ns.map(|ns| ns as u64), site.calls));
            (cost, site.subject.location.clone(), site.subject.callers.clone())
        });
        let groups;
        (groups, result.sites) = ranked.into_iter().unzip();
        groups
    }

    fn advised(&self, group: Group, stats: &SiteStats, ns: Option<f64>) -> SiteAdvice {
        let cures =
            Cures { leak: self.leaks.get(&group).copied(), ..cures::cures(stats, &self.span) };
        let is_other_site =
            |by: &Group| *by != group && matches!(by, Group::Site(_) | Group::Path { .. });
        let grown_at = stats.grown_by.filter(is_other_site);
        let advice = cures::best(&cures, stats);
        // A Rust game's stripped code looks like C's.
        let plain = if self.stored.api == Api::Rust { Language::Rust } else { Language::C };
        let language = self.grouping.language(group, plain);
        let has_length = matches!(advice, Advice::Inline | Advice::Reserve);
        SiteAdvice {
            subject: self.grouping.subject(group),
            advice,
            language,
            element: has_length.then(|| self.grouping.element(group)).flatten(),
            allocations: stats.allocations,
            buffers: stats.buffers(),
            calls: stats.calls(),
            bytes: stats.bytes,
            ns,
            active_frames: self.span.has_frames.then(|| stats.frame_bytes.count()),
            size_bytes: [0.5, 1.0].map(|share| stats.sizes.quantile(share)),
            peak_live_blocks: stats.peak_blocks,
            peak_live_bytes: stats.peak_bytes,
            grown_at: grown_at.map(|by| self.grouping.subject(by).location),
            cures,
            ruled_out: cures::ruled_out(stats, &self.span),
            what_if: None,
        }
    }

    fn try_the_first(
        &self,
        groups: &[Group],
        result: &mut AdviceResult,
    ) -> Result<(), Interrupted> {
        let sites =
            groups.iter().zip(&mut result.sites).filter(|(_, site)| site.advice.is_a_move());
        let sites = sites.map(|(&group, site)| ((group, site.advice), site));
        let (groups, sites): (Vec<_>, Vec<_>) = sites.take(result.top as usize).unzip();
        if let Some((trials, what_if)) = what_if::test(self, &groups)? {
            sites.into_iter().zip(trials).for_each(|(site, trial)| site.what_if = Some(trial));
            result.what_if = Some(what_if);
        }
        Ok(())
    }
}
