//! The time that threads lose to one another: that of some windows with their threads running at
//! once, less that of the same windows with their threads taking turns.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use super::time::{TimeRun, WindowTime};
use crate::plan::{StoredPlan, Window};
use crate::protocol::Task;
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::selection::Part;
use crate::{Error, Interrupted, Replay};

/// Pauses make these windows slow, so a run takes only about this many of their mixed calls.
const SAMPLED_CALLS: f64 = 800e3;
/// Each costs a plan of its own, so it takes no more than this many windows.
const MOST_SAMPLED_WINDOWS: f64 = 24.0;
/// A smaller loss for each mixed call cannot be told from the cost of the pauses, and counts as none.
const LEAST_LOST_NS: f64 = 5.0;
/// Contention is not measured if less than this share of the calls were mixed.
const LEAST_MIXED_SHARE: f64 = 0.002;

impl TimeRun {
    /// The timed calls that threads made at the same time as others.
    pub fn mixed_calls(&self) -> u64 {
        self.windows.iter().map(|window| u64::from(window.concurrency.calls)).sum()
    }

    /// How many threads were calling at once, for the median one of those calls.
    pub fn busy_threads(&self) -> u64 {
        let mut windows = Vec::from_iter(self.windows.iter().map(|window| window.concurrency));
        windows.sort_by_key(|concurrency| concurrency.busy_threads);
        let mut left = self.mixed_calls() / 2;
        let median = windows
            .iter()
            .find(|it| left.checked_sub(it.calls.into()).map(|rest| left = rest).is_none());
        median.map_or(1, |concurrency| concurrency.busy_threads.into())
    }

    /// For each timed window, whether it is in an even sample of the mixed calls.
    fn sample(&self) -> Vec<bool> {
        let mixed_windows =
            self.windows.iter().filter(|it| it.concurrency.calls > 0).count() as f64;
        let share = (SAMPLED_CALLS / self.mixed_calls() as f64)
            .min(MOST_SAMPLED_WINDOWS / mixed_windows)
            .min(1.0);
        let mut owed = 0.0;
        let is_taken = |window: &WindowTime| {
            let calls = f64::from(window.concurrency.calls);
            owed += share * calls;
            let is_taken = calls > 0.0 && owed >= calls / 2.0;
            owed -= if is_taken { calls } else { 0.0 };
            is_taken
        };
        self.windows.iter().map(is_taken).collect()
    }
}

struct ContentionObserver<'a> {
    /// The sampled windows, with their threads at once.
    planned: StoredPlan,
    /// The indexes of those that are yet to come.
    waiting: VecDeque<usize>,
    sample: &'a [bool],
    run: TimeRun,
}

impl Observer for ContentionObserver<'_> {
    fn replan(&mut self, window: &Window) -> Result<Option<Window>, Error> {
        let is_sampled = window.header.part == Part::Timed && self.sample[self.run.windows.len()];
        let Some(index) = is_sampled.then(|| self.waiting.pop_front()).flatten() else {
            return Ok(None);
        };
        let mut replanned = Window::default();
        self.planned.read_into(index, &mut replanned).map_err(Error::scratch)?;
        Ok(Some(replanned))
    }

    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        self.run.add(window, worker);
        let is_done = !self.sample[self.run.windows.len()..].contains(&true);
        Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

impl Replay<'_> {
    /// One run's nanoseconds lost in all the timed calls, given a run in turns with no touches.
    /// `None` if threads hardly meet, or this machine has one core.
    pub fn contention(&self, in_turns: &TimeRun) -> Result<Option<u64>, Interrupted> {
        let mixed_calls = in_turns.mixed_calls() as f64;
        if mixed_calls <= LEAST_MIXED_SHARE * self.stored.measured.calls as f64
            || self.replayer.cores == 1
        {
            return Ok(None);
        }
        let sample = &in_turns.sample();
        if !sample.contains(&true) {
            return Ok(None);
        }
        let mut observer = self.plan_sample(sample)?;
        self.run(Task::Time { touch: false }, self.batched(), false, &mut observer)?;

        let pairs = || observer.run.windows.iter().zip(&in_turns.windows).zip(sample);
        // The machine may be slower or quicker than it was, which the other windows show.
        let others = pairs().filter(|(_, is_sampled)| !**is_sampled);
        let mut drifts =
            Vec::from_iter(others.map(|((now, then), _)| now.ns as f64 / then.ns.max(1) as f64));
        drifts.sort_by(f64::total_cmp);
        let drift = drifts.get(drifts.len() / 2).copied().unwrap_or(1.0);
        let (mut lost_ns, mut sampled_calls) = (0.0, 0.0);
        for ((now, then), _) in pairs().filter(|(_, is_sampled)| **is_sampled) {
            lost_ns += now.ns as f64 - drift * then.ns as f64;
            sampled_calls += f64::from(now.concurrency.calls);
        }
        let each_ns = Some(lost_ns / sampled_calls).filter(|&ns| ns >= LEAST_LOST_NS);
        Ok(Some((each_ns.unwrap_or(0.0) * mixed_calls) as u64))
    }

    /// Planning between two windows would empty the caches, which would pass for contention.
    fn plan_sample<'s>(&self, sample: &'s [bool]) -> Result<ContentionObserver<'s>, Interrupted> {
        let (mut planned, mut waiting) = (StoredPlan::new()?, VecDeque::new());
        let mut is_sampled = sample.iter();
        self.stored.plan(self.batched(), false)?.play(&mut |window| {
            if window.header.part == Part::Timed
                && is_sampled.next() == Some(&true)
                && let Some(replanned) = self.concurrently(window)
            {
                waiting.push_back(planned.push(&replanned).map_err(Error::scratch)?);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(ContentionObserver { planned, waiting, sample, run: TimeRun::default() })
    }
}
