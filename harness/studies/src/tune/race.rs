//! Replays some candidates round by round, and lets the poor ones drop out.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use unheap_backends::Spec;
use unheap_replay::{Replayer, Selection, StoredTrace};

use crate::compare::{Benchmark, Estimate, Settings};
use crate::shared::error::Error;
use crate::shared::progress::Progress;
use crate::shared::result::Stat;
use crate::shared::student;

/// Each is from another starting state.
const MEMORY_RUNS: usize = 3;
const ROUNDS_IN_A_ROW: u32 = 11;
const CONTENTION_RUNS_IN_A_ROW: u32 = 3;
const CHANCE_OF_NOISE: f64 = 0.05;

pub(super) struct Track<'a> {
    pub(super) replayer: &'a Replayer,
    pub(super) stored: StoredTrace,
    pub(super) stat: &'a Stat,
    pub(super) progress: &'a dyn Progress,
    /// Whether a peak can decide, and so must hold from several starts.
    pub(super) repeats_memory: bool,
    pub(super) counts_touches: bool,
    pub(super) has_contention: bool,
    /// What one candidate's round takes on the whole trace, with its run of the memory pass.
    pub(super) round_cost: Duration,
    /// What one row of the last comparison takes.
    pub(super) row_cost: Duration,
    /// No start is used twice. The empty heap, 0, is kept for the last comparison.
    pub(super) last_start: u64,
    /// No run goes on past this.
    pub(super) end: Instant,
}

/// How a candidate has done in a race. It is empty if that failed.
#[derive(Clone, Default)]
pub(super) struct Standing {
    /// Its figures so far, after each of its rounds.
    pub(super) rounds: Vec<Estimate>,
    /// Each round's time by itself.
    times_ns: Vec<f64>,
}

impl Standing {
    /// Both candidates' figures over the rounds that they shared.
    pub(super) fn beside<'a>(&'a self, other: &'a Self) -> Option<(&'a Estimate, &'a Estimate)> {
        self.rounds.iter().zip(&other.rounds).next_back()
    }

    /// Whether it was faster so steadily that noise is an unlikely cause.
    pub(super) fn is_steadily_faster(&self, other: &Self) -> bool {
        let pairs = self.times_ns.iter().zip(&other.times_ns);
        let logs = Vec::from_iter(pairs.map(|(own, other)| (own / other).ln()));
        student::mean_and_margin(&logs, CHANCE_OF_NOISE)
            .is_some_and(|(mean, margin)| mean + margin < 0.0)
    }
}

impl Track<'_> {
    pub(super) fn new_start(&mut self) -> u64 {
        self.last_start += 1;
        self.last_start
    }

    /// One round of the back ends as the user named them, which shows what later races must measure.
    pub(super) fn survey(&mut self, specs: &[Spec]) -> Result<Vec<Option<Estimate>>, Error> {
        let (start, settings) = (self.new_start(), Settings::default());
        let mut runs = Benchmark::new(
            self.replayer,
            &self.stored,
            self.stat,
            specs,
            &settings,
            self.progress,
        )?;
        runs.adjust(|replay| replay.set_start(start));
        runs.adjust(|replay| replay.set_deadline(self.end));
        runs.plan_ahead()?;
        let began = Instant::now();
        runs.screen_time(0, true)?;
        runs.screen_memory()?;
        self.round_cost = began.elapsed() / specs.len() as u32;
        if self.stat.threads > 1 || !self.stat.knows_touches {
            runs.screen_contention(0)?;
        }
        let contention_cost =
            (began.elapsed() / specs.len() as u32).saturating_sub(self.round_cost);
        self.row_cost =
            self.round_cost * ROUNDS_IN_A_ROW + contention_cost * CONTENTION_RUNS_IN_A_ROW;
        (self.counts_touches, self.has_contention) = (runs.counts_touches(), runs.has_contention());
        Ok((0..specs.len()).map(|index| runs.estimate(index, self.counts_touches)).collect())
    }

    /// After each round, `stay` says which candidates get another. Past the least, a round is not
    /// begun after `deadline`.
    pub(super) fn race(
        &mut self,
        frames: &Selection,
        specs: &[Spec],
        rounds: RangeInclusive<usize>,
        deadline: Instant,
        stay: impl Fn(usize, &[Standing]) -> Vec<bool>,
    ) -> Result<Vec<Standing>, Error> {
        self.stored.select(frames.clone())?;
        let starts = [(); MEMORY_RUNS].map(|()| self.new_start());
        let (settings, mut standings) =
            (Settings::default(), vec![Standing::default(); specs.len()]);
        let mut runs = Benchmark::new(
            self.replayer,
            &self.stored,
            self.stat,
            specs,
            &settings,
            self.progress,
        )?;
        runs.adjust(|replay| replay.set_deadline(self.end));
        let mut is_in = vec![true; specs.len()];
        for round in (0..*rounds.end())
            .take_while(|round| round < rounds.start() || Instant::now() < deadline)
        {
            match self.round(&mut runs, round, starts) {
                Err(Error::Replay(unheap_replay::Error::Overdue)) => break,
                done => done?,
            }
            for index in (0..specs.len()).filter(|&index| is_in[index]) {
                match runs.estimate(index, self.counts_touches) {
                    Some(estimate) => {
                        standings[index].rounds.push(estimate);
                        standings[index].times_ns = runs.times_ns(index, self.counts_touches);
                    }
                    None => standings[index] = Standing::default(),
                }
            }
            for (index, _) in stay(round, &standings).into_iter().enumerate().filter(|it| !it.1) {
                is_in[index] = false;
                runs.withdraw(index);
            }
        }
        Ok(standings)
    }

    fn round(
        &self,
        runs: &mut Benchmark<'_>,
        round: usize,
        starts: [u64; MEMORY_RUNS],
    ) -> Result<(), Error> {
        // Times keep one start, since their noise is removed by matching calls between runs.
        runs.adjust(|replay| replay.set_start(starts[0]));
        runs.screen_time(round, self.counts_touches)?;
        if self.has_contention && round > 0 {
            runs.screen_contention(round)?;
        }
        if let Some(&start) = starts.get(round).filter(|_| round == 0 || self.repeats_memory) {
            runs.adjust(|replay| replay.set_start(start));
            runs.screen_memory()?;
        }
        Ok(())
    }
}

pub(super) fn all_stay(_: usize, standings: &[Standing]) -> Vec<bool> {
    vec![true; standings.len()]
}
