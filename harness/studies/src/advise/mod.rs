//! Which lines should change, and how?

mod copiers;
mod cost;
mod cures;
mod group;
mod habits;
mod lives;
mod nesting;
mod pins;
mod served;
mod span;
mod split;
mod tally;
mod what_if;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replayer, Script, Settings};
use unheap_report::advise::{Advised, Advisory, Cures, Leak};

use crate::leaks::{self, Leaks};
use crate::load::{LoadOptions, Loaded, load};
use crate::saved::{failure_of, machine};
pub use crate::sites::Hints;
use crate::sites::Owners;
use crate::{Error, FrameChoice, Progress};
use group::{Group, Grouping, Source};
use habits::Habits;
use served::Heap;
use span::Span;

/// The steps in studying the sites, for the progress bar.
const STEPS: usize = 4;

/// What to advise on.
#[derive(Clone, Debug)]
pub struct Options {
    /// A file or a workload, as typed.
    pub trace: String,
    /// The allocator that the game has now.
    pub backend: Spec,
    /// The frames to study.
    pub frames: FrameChoice,
    /// How many sites to show, and to move in the what-if replay.
    pub top: usize,
    /// What the user knows about wrappers.
    pub hints: Hints,
    /// Patterns for the sites whose growth is known to be bounded.
    pub accepted_leaks: Vec<String>,
    /// The engine's allocators whose blocks are to be advised on as the heap's.
    pub as_heap: Vec<String>,
    /// Whether to judge a partial trace by what was recorded.
    pub allow_partial: bool,
    /// Whether back ends may have transparent huge pages.
    pub huge_pages: bool,
    /// How long a back end may make no progress.
    pub timeout: Duration,
}

/// What every step of the study starts from.
struct Study<'a> {
    script: &'a Script,
    span: Span<'a>,
    grouping: Grouping,
    leaks: FxHashMap<Group, Leak>,
    copiers: FxHashSet<Source>,
    replayer: &'a Replayer,
    backend: &'a Spec,
    page_bytes: u64,
    progress: &'a dyn Progress,
}

/// Ranks a trace's sites by what they cost, names their cures, and tries the first few.
pub fn advise(options: &Options, progress: &Arc<dyn Progress>) -> Result<Advisory, Error> {
    let Options { ref backend, allow_partial, huge_pages, timeout, .. } = *options;
    let loading = LoadOptions { frames: options.frames, pace: false, allow_partial };
    let Loaded { script, stat, play } = load(&options.trace, loading, progress)?;
    let watcher = Arc::clone(progress);
    let settings = Settings { huge_pages, timeout, pace: false, memory_cap: None };
    let replayer = Replayer::new(settings, move |share| watcher.within_step(share))?;
    let replay = match replayer.prepare(&script, backend) {
        Err(Interrupted::Error(error)) => return Err(error.into()),
        Ok(replay) if !replay.traits().has_memory => {
            let reason = "it has no cost to save; choose another".into();
            return Err(Error::Unsuitable { name: backend.to_string(), reason });
        }
        replay => replay,
    };

    progress.step("studying the sites", 0, STEPS);
    let owners = Owners::learn(script.open()?, &options.hints)?;
    let mut hints = options.hints.wrappers.iter().chain(&options.hints.not_wrappers);
    if let Some(name) = hints.find(|name| !owners.has_any_named(name)).cloned() {
        let reason =
            "no call stack has it; give a function or a module as the advice shows it".into();
        return Err(Error::Unsuitable { name, reason });
    }
    progress.step("studying the sites", 1, STEPS);
    let leaks = leaks::find(script.open()?, &play, &owners, &options.accepted_leaks)?;
    leaks::check_accepted(&options.accepted_leaks, [&leaks])?;
    let (heap, served) = Heap::find(script.open()?, &play, &options.as_heap)?;
    let (span, mut grouping) =
        (Span::new(&play), Grouping { owners, heap, paths: FxHashMap::default() });
    progress.step("studying the sites", 2, STEPS);
    let copiers = copiers::find(script.open()?, &grouping)?;
    progress.step("studying the sites", 3, STEPS);
    let mut observed = habits::observe(script.open()?, &grouping, &copiers, span.clone())?;
    grouping.paths = split::find(&observed, &grouping.owners, &span);
    if !grouping.paths.is_empty() {
        observed = habits::observe(script.open()?, &grouping, &copiers, span.clone())?;
    }
    let habits = observed.by_group;

    let mut advisory = Advisory {
        trace: options.trace.clone(),
        backend: backend.to_string(),
        frames: span.frames(),
        play: Some(play.clone()),
        leaks: leaks.saved(),
        served,
        top: options.top as u64,
        wrappers: grouping.owners.wrappers(),
        gaps: stat.gaps,
        coverage: stat.coverage,
        machine: machine(),
        ..Advisory::default()
    };
    let (replayer, page_bytes, progress) = (&replayer, advisory.machine.page_bytes, &**progress);
    let leaks = by_group(&leaks, &grouping, &span);
    let study = Study {
        script: &script,
        span,
        grouping,
        leaks,
        copiers,
        replayer,
        backend,
        page_bytes,
        progress,
    };
    let mut groups = study.rank(&habits, None, &mut advisory);
    let measured = replay.and_then(|replay| {
        if groups.is_empty() {
            return Ok(());
        }
        groups = study.rank(&habits, Some(&cost::measure(&study, &replay)?), &mut advisory);
        advisory.pins = pins::find(&study, &replay)?;
        study.try_the_first(&groups, &mut advisory)
    });
    match measured {
        Err(Interrupted::Error(error)) => return Err(error.into()),
        Err(Interrupted::Failed(failure)) => advisory.failure = failure_of(None, failure).1,
        Ok(()) => {}
    }
    Ok(advisory)
}

/// A leak is found for a whole function, and advice is given for each of its lines.
fn by_group(leaks: &Leaks, grouping: &Grouping, span: &Span<'_>) -> FxHashMap<Group, Leak> {
    let mut groups = FxHashMap::<Group, Leak>::default();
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

impl Study<'_> {
    /// By time, or else by calls. Returns their groups.
    fn rank(
        &self,
        habits: &FxHashMap<Group, Habits>,
        times: Option<&FxHashMap<Group, f64>>,
        advisory: &mut Advisory,
    ) -> Vec<Group> {
        let advised = |(&group, habits): (&Group, &Habits)| {
            let ns = times.map(|times| times.get(&group).copied().unwrap_or(0.0));
            (group, self.advised(group, habits, ns))
        };
        let mut ranked: Vec<_> = habits.iter().map(advised).collect();
        ranked.sort_by_cached_key(|(_, site)| {
            let cost = std::cmp::Reverse((site.ns.map(|ns| ns as u64), site.calls));
            (cost, site.subject.location.clone(), site.subject.callers.clone())
        });
        let groups;
        (groups, advisory.sites) = ranked.into_iter().unzip();
        groups
    }

    fn advised(&self, group: Group, habits: &Habits, ns: Option<f64>) -> Advised {
        let cures =
            Cures { leak: self.leaks.get(&group).copied(), ..cures::cures(habits, &self.span) };
        let grown_at = habits
            .grown_by
            .filter(|&by| by != group && matches!(by, Group::Site(_) | Group::Path { .. }));
        Advised {
            subject: self.grouping.subject(group),
            advice: cures::best(&cures, habits),
            allocations: habits.allocations,
            buffers: habits.buffers(),
            calls: habits.calls(),
            bytes: habits.bytes,
            ns,
            active_frames: self.span.has_frames.then(|| habits.frame_bytes.count()),
            size_bytes: [0.5, 1.0].map(|share| habits.sizes.quantile(share)),
            peak_live_blocks: habits.peak_blocks,
            peak_live_bytes: habits.peak_bytes,
            grown_at: grown_at.map(|by| self.grouping.subject(by).location),
            cures,
            ruled_out: cures::ruled_out(habits, &self.span),
            what_if: None,
        }
    }

    fn try_the_first(&self, groups: &[Group], advisory: &mut Advisory) -> Result<(), Interrupted> {
        let sites =
            groups.iter().zip(&mut advisory.sites).filter(|(_, site)| site.advice.is_a_move());
        let sites = sites.map(|(&group, site)| ((group, site.advice), site));
        let (groups, sites): (Vec<_>, Vec<_>) = sites.take(advisory.top as usize).unzip();
        if let Some((trials, what_if)) = what_if::test(self, &groups)? {
            sites.into_iter().zip(trials).for_each(|(site, trial)| site.what_if = Some(trial));
            advisory.what_if = Some(what_if);
        }
        Ok(())
    }
}
