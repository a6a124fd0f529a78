//! Which settings should the game ship?
//!
//! A search proposes, on some of the frames. Fresh runs then prune its settings, and an ordinary
//! comparison gives the verdict.

mod clock;
mod family;
mod finalists;
mod frames;
mod front;
mod goal;
mod known;
mod options;
mod prepare;
mod prune;
mod race;
mod result;
mod search;
mod verdict;
mod view;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clock::{Clock, part_way};
use family::Family;
use finalists::Finalists;
use frames::Frames;
use goal::Goal;
use options::Options;
use race::Track;
pub(crate) use result::Tuning;
use search::Climber;
use unheap_backends::Spec;

use crate::compare::{Benchmark, Priority, Settings, felt_bytes};
use crate::shared::command::{Command, Host, Study};
use crate::shared::filter::Filter;
use crate::shared::load::{Loaded, load};
use crate::shared::options::with_libraries;
use crate::shared::progress::Progress;
use crate::shared::result::{Machine, Pass};
use crate::shared::text::nanoseconds;

/// The last comparison has time for this many rows, unless that is more than its share of the time.
const USUAL_ROWS: f64 = 5.0;
const MOST_SHARE_OF_COMPARISON: f64 = 0.35;
/// Of the time before the last comparison, and then of what is left.
const SHARE_OF_SEARCH: f64 = 0.65;
const SHARE_OF_PRUNING: f64 = 0.7;

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Tuning;

    const HAS_DETAILS: bool = true;

    fn inputs(&self) -> Vec<String> {
        with_libraries([&self.trace], &*self.backends)
    }

    fn run(&self, host: &mut dyn Host) -> Result<Tuning> {
        ensure!(
            self.budget_bytes.is_none() || self.judged.frames.range().is_none(),
            "--budget: a budget holds for the whole trace; leave out --frames"
        );
        let clock = Arc::new(Clock::start(self.time, host.progress()));
        let Loaded { stored, stat, .. } = load(
            &self.trace,
            self.judged,
            &Filter::default(),
            false,
            self.workers.api,
            &host.progress(),
        )?;
        let progress: Arc<dyn Progress> = clock.clone();
        let replayer = self.workers.replayer(false, &progress)?;
        let families = prepare::families(self, &replayer, &stored)?;
        prepare::check_length(self, &replayer, &stored, clock.length)?;
        let (frames, bases) =
            (Frames::of(&stored)?, Vec::from_iter(families.iter().map(|it| it.base.clone())));
        let mut track = Track {
            replayer: &replayer,
            stored,
            stat: &stat,
            progress: &*progress,
            repeats_memory: self.priority == Some(Priority::Memory) || self.budget_bytes.is_some(),
            counts_touches: true,
            has_contention: false,
            round_cost: Duration::ZERO,
            row_cost: Duration::ZERO,
            last_start: 0,
            end: clock.end() + prepare::GRACE,
        };

        let mut climbers = self.climbers(families, &bases, &mut track)?;
        let reserve =
            track.row_cost.mul_f64(USUAL_ROWS).min(clock.length.mul_f64(MOST_SHARE_OF_COMPARISON));
        let search_end = part_way(clock.end() - reserve, SHARE_OF_SEARCH);
        let tried = search::search(&mut track, &frames, &mut climbers, search_end)?;
        let pruning_end = part_way(clock.end() - reserve, SHARE_OF_PRUNING);
        let mut finalists = Finalists::of(&mut track, &frames, climbers, &bases, pruning_end)?;
        let front =
            front::measure(&mut track, &frames.whole, &finalists, &tried, clock.end() - reserve)?;

        let time_left = clock.end().saturating_duration_since(Instant::now());
        finalists.cut_to(time_left.div_duration_f64(track.row_cost) as usize, &bases);
        let (options, starts) = (self.settings(), [0, track.new_start(), track.new_start()]);
        track.stored.select(frames.whole)?;
        let comparison = Benchmark::new(
            &replayer,
            &track.stored,
            &stat,
            &finalists.specs,
            &options,
            &*progress,
        )?;
        let results = comparison.measure_until(clock.end() - clock.length / 50, &starts)?;

        let mut tuning = Tuning {
            picks: finalists.picks,
            is_cut_short: finalists.is_cut_short,
            trace: stat.clone(),
            results,
            front,
            candidates: tried.len().max(bases.len()) as u64,
            took_ns: nanoseconds(clock.began.elapsed()),
            options,
            machine: Machine::detect(),
            ..Tuning::default()
        };
        verdict::judge(&mut tuning, &bases, track.stored.api);
        Ok(tuning)
    }
}

impl Options {
    /// One for each back end that gets through the trace as it was named.
    fn climbers(
        &self,
        families: Vec<Family>,
        bases: &[Spec],
        track: &mut Track<'_>,
    ) -> Result<Vec<Climber>> {
        let surveyed = families.into_iter().zip(track.survey(bases)?);
        let climbers = surveyed.filter_map(|(family, own)| {
            let peak_bytes = own?.peak_bytes;
            let limit_bytes = match (self.budget_bytes, self.priority) {
                (Some(budget), _) => budget as f64,
                (None, Some(_)) => f64::INFINITY,
                (None, None) => peak_bytes + felt_bytes(peak_bytes),
            };
            let goal = Goal { priority: self.priority.unwrap_or(Priority::Speed), limit_bytes };
            Some(Climber::new(family, goal, &own?))
        });
        Ok(climbers.collect())
    }

    fn settings(&self) -> Settings {
        let frames = self.judged.frames.range();
        Settings {
            passes: vec![Pass::Time, Pass::Latency, Pass::Memory],
            priority: self.priority,
            first_frame: frames.as_ref().map(|frames| frames.start),
            end_frame: frames.map(|frames| frames.end).filter(|&end| end != u64::MAX),
            budget_bytes: self.budget_bytes,
            keeps_heap_lengths: true,
            timeout_ns: nanoseconds(self.workers.timeout),
            huge_pages: self.workers.huge_pages,
            ..Settings::default()
        }
    }
}
