//! Which lines should change, and how?

mod copiers;
mod cost;
mod cures;
mod group;
mod habits;
mod lives;
mod nesting;
mod pins;
mod span;
mod tally;
mod what_if;

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_backends::Spec;
use unheap_replay::{Interrupted, Replayer, Script, Settings};
use unheap_report::advise::{Advice, Advised, Advisory};

use crate::load::{LoadOptions, Loaded, load};
use crate::saved::{failure_of, machine};
pub use crate::sites::Hints;
use crate::sites::Owners;
use crate::{Error, FrameChoice, Progress};
use group::{Group, Source};
use habits::Habits;
use span::Span;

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
    span: Span,
    owners: Owners,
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

    progress.step("studying the sites", 0, 3);
    let owners = Owners::learn(script.open()?, &options.hints)?;
    let mut hints = options.hints.wrappers.iter().chain(&options.hints.not_wrappers);
    if let Some(name) = hints.find(|name| !owners.has_any_named(name)).cloned() {
        let reason =
            "no call stack has it; give a function or a module as the advice shows it".into();
        return Err(Error::Unsuitable { name, reason });
    }
    let span = Span::new(&stat, play.frames());
    progress.step("studying the sites", 1, 3);
    let copiers = copiers::find(script.open()?, &owners, span.clone())?;
    progress.step("studying the sites", 2, 3);
    let habits = habits::observe(script.open()?, &owners, &copiers, span.clone())?;

    let mut advisory = Advisory {
        trace: options.trace.clone(),
        backend: backend.to_string(),
        frames: span.has_frames.then_some([span.whole.start, span.whole.end]),
        top: options.top as u64,
        wrappers: owners.wrappers(),
        gaps: stat.gaps,
        coverage: stat.coverage,
        machine: machine(),
        ..Advisory::default()
    };
    let (replayer, page_bytes, progress) = (&replayer, advisory.machine.page_bytes, &**progress);
    let study =
        Study { script: &script, span, owners, copiers, replayer, backend, page_bytes, progress };
    let mut groups = study.rank(&habits, None, &mut advisory);
    let measured = replay.and_then(|replay| {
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

impl Study<'_> {
    /// Those with a cure come first, each kind by time, or else by calls. Returns their groups.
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
            (site.advice == Advice::Keep, cost, site.subject.location.clone())
        });
        let groups;
        (groups, advisory.sites) = ranked.into_iter().unzip();
        groups
    }

    fn advised(&self, group: Group, habits: &Habits, ns: Option<f64>) -> Advised {
        let cures = cures::cures(habits, &self.span);
        let grown_at = habits.grown_by.filter(|&by| by != group && matches!(by, Group::Site(_)));
        Advised {
            subject: group.subject(&self.owners),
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
            grown_at: grown_at.map(|by| by.subject(&self.owners).location),
            cures,
            what_if: None,
        }
    }

    fn try_the_first(&self, groups: &[Group], advisory: &mut Advisory) -> Result<(), Interrupted> {
        let sites =
            groups.iter().zip(&mut advisory.sites).filter(|(_, site)| site.advice.is_a_move());
        let (groups, sites): (Vec<Group>, Vec<_>) = sites.take(advisory.top as usize).unzip();
        if let Some((trials, what_if)) = what_if::test(self, &groups)? {
            sites.into_iter().zip(trials).for_each(|(site, trial)| site.what_if = Some(trial));
            advisory.what_if = Some(what_if);
        }
        Ok(())
    }
}
