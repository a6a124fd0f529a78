//! The time that threads lose to one another: that of some windows with their threads running at
//! once, less that of the same windows with their threads taking turns.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::time::{TimeRun, WindowTime};
use crate::plan::{StoredPlan, Window};
use crate::protocol::{Run, Task};
use crate::replay_worker::ReplayWorker;
use crate::replayer::Observer;
use crate::selection::Part;
use crate::{Error, Interrupted, Replay};

/// Pauses make these windows slow, so a run takes only about this many of their mixed calls.
const SAMPLED_CALLS: f64 = 1.2e6;
/// Each costs a plan of its own, so it takes no more than this many windows.
const MOST_SAMPLED_WINDOWS: f64 = 24.0;
/// Threads that share a heap pay for a while after their blocks have mingled. So where they run at
/// once throughout, the sample takes this many windows together.
const WINDOWS_IN_A_ROW: usize = 6;
/// A smaller loss for each mixed call cannot be told from the cost of the pauses, and counts as none.
const LEAST_LOST_NS: f64 = 5.0;
/// Contention is not measured if less than this share of the calls were mixed.
const LEAST_MIXED_SHARE: f64 = 0.002;
/// Threads are about equally busy in a step if none has more of its ops than this.
const MOST_OF_AN_EVEN_STEP: f64 = 0.8;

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

    /// Windows in which threads ran at once throughout lose otherwise than those in which they met
    /// now and then. So each kind has its own sample, and stands only for its like.
    fn mixed_calls_of_kind(&self, is_throughout: bool) -> impl Iterator<Item = f64> + Clone {
        let all = self.windows.iter().map(|window| window.concurrency);
        all.filter(move |it| it.calls > 0 && it.is_throughout == is_throughout)
            .map(|it| it.calls.into())
    }

    /// For each timed window, whether it is in an even sample of the mixed calls.
    fn sample(&self) -> Vec<bool> {
        let shares = [false, true].map(|is_throughout| {
            let calls = self.mixed_calls_of_kind(is_throughout);
            (SAMPLED_CALLS / calls.clone().sum::<f64>())
                .min(MOST_SAMPLED_WINDOWS / calls.count() as f64)
                .min(1.0)
        });
        let is_throughout = |window: &WindowTime| window.concurrency.is_throughout;
        let stretches = self.windows.chunk_by(|a, b| is_throughout(a) && is_throughout(b));
        let (mut sample, mut owed) = (Vec::new(), [0.0; 2]);
        for stretch in stretches.flat_map(|it| it.chunks(WINDOWS_IN_A_ROW)) {
            let kind = usize::from(is_throughout(&stretch[0]));
            let calls: f64 = stretch.iter().map(|it| f64::from(it.concurrency.calls)).sum();
            owed[kind] += shares[kind] * calls;
            let is_taken = calls > 0.0 && owed[kind] >= calls / 2.0;
            owed[kind] -= if is_taken { calls } else { 0.0 };
            sample.extend(stretch.iter().map(|_| is_taken));
        }
        sample
    }
}

struct ContentionObserver<'a> {
    /// The sampled windows, with their threads at once.
    planned: Arc<StoredPlan>,
    /// How many of those have been replayed.
    done: usize,
    sample: &'a [bool],
    run: TimeRun,
    /// The sample's mixed calls that did meet those of other threads, by kind of window.
    met_calls: [f64; 2],
}

impl Observer for ContentionObserver<'_> {
    fn replan(&mut self, window: &Window) -> Result<Option<Window>, Error> {
        let is_sampled = window.header.part == Part::Timed && self.sample[self.run.windows.len()];
        if !is_sampled {
            return Ok(None);
        }
        let mut replanned = Window::default();
        self.planned.read_into(self.done, &mut replanned).map_err(Error::scratch)?;
        self.done += 1;
        Ok(Some(replanned))
    }

    fn window(&mut self, window: &Window, worker: &ReplayWorker) -> Result<ControlFlow<()>, Error> {
        if !window.pauses.is_empty() {
            let concurrency = window.header.concurrency;
            self.met_calls[usize::from(concurrency.is_throughout)] +=
                f64::from(concurrency.calls) * met_share(window, |run| worker.ops_left_alone(run));
        }
        self.run.add(window, worker);
        let is_done = !self.sample[self.run.windows.len()..].contains(&true);
        Ok(if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}

/// A thread that is done with its step waits, where the game's would have gone on. So the last calls
/// of the slowest meet no others, and must not thin out the loss.
fn met_share(window: &Window, ops_left_alone: impl Fn(usize) -> usize) -> f64 {
    if !window.header.concurrency.is_throughout {
        return 1.0;
    }
    let (mut alone, mut first) = (0, 0);
    for step in window.runs.chunk_by(|a, b| a.step_end == b.step_end) {
        let ops: usize = step.iter().map(|run| run.ops().len()).sum();
        // A thread with few calls is done early because its pauses are cut short, and all have met.
        let is_even =
            |&(_, run): &(usize, &Run)| run.ops().len() as f64 <= MOST_OF_AN_EVEN_STEP * ops as f64;
        alone += (first..)
            .zip(step)
            .filter(is_even)
            .map(|(index, _)| ops_left_alone(index))
            .sum::<usize>();
        first += step.len();
    }
    (1.0 - alone as f64 / window.ops().len() as f64).max(1.0 - MOST_OF_AN_EVEN_STEP)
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
        let planned =
            self.stored.contention_sample(self.concurrent_slack(), || self.plan_sample(sample))?;
        let mut observer = ContentionObserver {
            planned,
            done: 0,
            sample,
            run: TimeRun::default(),
            met_calls: [0.0; 2],
        };
        self.run(Task::Time { touch: false }, self.batched(), false, &mut observer)?;

        let pairs = || observer.run.windows.iter().zip(&in_turns.windows).zip(sample);
        // The machine may be slower or quicker than it was, which the other windows show.
        let others = pairs().filter(|(_, is_sampled)| !**is_sampled);
        let mut drifts =
            Vec::from_iter(others.map(|((now, then), _)| now.ns as f64 / then.ns.max(1) as f64));
        drifts.sort_by(f64::total_cmp);
        let drift = drifts.get(drifts.len() / 2).copied().unwrap_or(1.0);
        let lost_ns = |is_throughout: bool| {
            let sampled = pairs().filter(|((now, _), is_sampled)| {
                **is_sampled && now.concurrency.is_throughout == is_throughout
            });
            let lost_ns: f64 =
                sampled.map(|((now, then), _)| now.ns as f64 - drift * then.ns as f64).sum();
            let each_ns = lost_ns / observer.met_calls[usize::from(is_throughout)].max(1.0);
            let calls: f64 = in_turns.mixed_calls_of_kind(is_throughout).sum();
            if each_ns >= LEAST_LOST_NS { each_ns * calls } else { 0.0 }
        };
        Ok(Some((lost_ns(false) + lost_ns(true)) as u64))
    }

    /// Planning between two windows would empty the caches, which would pass for contention.
    fn plan_sample(&self, sample: &[bool]) -> Result<StoredPlan, Interrupted> {
        let mut planned = StoredPlan::new()?;
        let mut is_sampled = sample.iter();
        self.stored.plan(self.batched(), false)?.play(&mut |window| {
            if window.header.part == Part::Timed
                && is_sampled.next() == Some(&true)
                && let Some(replanned) = self.concurrently(window)
            {
                planned.push(&replanned).map_err(Error::scratch)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(planned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Concurrency;
    use crate::protocol::{PackedOp, Work};

    fn busy(calls: u32, is_throughout: bool) -> Concurrency {
        Concurrency { calls, is_throughout, busy_threads: 2 }
    }

    #[test]
    fn busy_windows_are_sampled_in_a_row_and_a_short_trace_whole() {
        let rows = |count, concurrency| {
            let run = TimeRun {
                windows: vec![WindowTime { ns: 1, concurrency }; count],
                ..TimeRun::default()
            };
            let sample = run.sample();
            Vec::from_iter(sample.split(|is_taken| !is_taken).map(<[_]>::len).filter(|&it| it > 0))
        };
        assert_eq!(rows(120, busy(65_000, true)), [6, 6, 6]);
        assert_eq!(rows(120, busy(500, false)), [1; 24]);
        assert_eq!(rows(2, busy(65_000, true)), [2]);
    }

    #[test]
    fn many_light_windows_do_not_crowd_out_a_busy_stretch() {
        let window = |concurrency| WindowTime { ns: 1, concurrency };
        let windows =
            [vec![window(busy(65_000, true)); 6], vec![window(busy(300, false)); 200]].concat();
        let sample = TimeRun { windows, ..TimeRun::default() }.sample();
        assert_eq!(
            [&sample[..6], &sample[6..]].map(|it| it.iter().filter(|&&is| is).count()),
            [6, 24]
        );
    }

    #[test]
    fn calls_left_alone_count_as_met_only_beside_a_thread_with_few() {
        let share = |split| {
            let run = |lane, start, end| Run {
                lane,
                is_probed: true,
                work: Work::Ops { start, end },
                step_end: 2,
            };
            let packed = vec![PackedOp { cell: 0, shape: 0, event: 0 }; 1000];
            let mut window = Window {
                runs: vec![run(0, 0, split), run(1, split, 1000)],
                packed,
                ..Window::default()
            };
            window.header.concurrency = busy(1000, true);
            met_share(&window, |run| [0, 250][run])
        };
        assert_eq!([500, 50].map(share), [0.75, 1.0]);
    }
}
