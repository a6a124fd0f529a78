//! Which settings should the game ship?
//!
//! A search proposes, on some of the frames. Fresh runs then prune its settings, and an ordinary
//! comparison gives the verdict.

mod clock;
mod family;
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
mod view;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clock::{Clock, part_way};
use family::Family;
use frames::Frames;
use goal::Goal;
use options::Options;
use race::Track;
use result::Pick;
pub(crate) use result::Tuning;
use search::Climber;
use unheap_backends::Spec;

use crate::compare::{Benchmark, Priority, Settings, Verdict, felt_bytes, verdict};
use crate::shared::command::{Command, Host, Study};
use crate::shared::load::{Loaded, load};
use crate::shared::options::with_libraries;
use crate::shared::progress::Progress;
use crate::shared::result::{Machine, Pass};
use crate::shared::text::nanoseconds;

/// What one row of the last comparison costs, in a search's rounds.
const ROUNDS_IN_A_ROW: f64 = 13.0;
/// The last comparison has time for this many rows, unless that is more than its share of the time.
const USUAL_ROWS: f64 = 5.0;
const MOST_SHARE_OF_COMPARISON: f64 = 0.35;
/// The game's own back end, and the best pick with and without its settings.
const LEAST_ROWS: usize = 3;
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
        let Loaded { stored, stat, .. } =
            load(&self.trace, self.judged, false, self.workers.api, &host.progress())?;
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
            last_start: 0,
            end: clock.end() + prepare::GRACE,
        };

        let mut climbers = self.climbers(families, &bases, &mut track)?;
        let row_cost = track.round_cost.mul_f64(ROUNDS_IN_A_ROW);
        let last_comparison = clock.end()
            - row_cost.mul_f64(USUAL_ROWS).min(clock.length.mul_f64(MOST_SHARE_OF_COMPARISON));
        let tried = search::search(
            &mut track,
            &frames,
            &mut climbers,
            part_way(last_comparison, SHARE_OF_SEARCH),
        )?;
        climbers.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        let (picks, mut finalists) = finalists(
            &mut track,
            &frames,
            &climbers,
            &bases,
            part_way(last_comparison, SHARE_OF_PRUNING),
        )?;
        let front =
            front::measure(&mut track, &frames.whole, finalists.clone(), &tried, last_comparison)?;

        let rows = clock.end().saturating_duration_since(Instant::now()).div_duration_f64(row_cost);
        finalists.truncate(LEAST_ROWS.max(rows as usize));
        // Of two that are level, the verdict takes the earlier, which must be the one with no settings.
        finalists.sort_by_key(|it| {
            bases.iter().position(|base| base.to_string() == it.to_string()).unwrap_or(usize::MAX)
        });
        let (options, starts) = (self.settings(), [0, track.new_start(), track.new_start()]);
        track.stored.select(frames.whole)?;
        let comparison =
            Benchmark::new(&replayer, &track.stored, &stat, &finalists, &options, &*progress)?;
        let results = comparison.measure_until(clock.end() - clock.length / 50, &starts)?;

        let mut tuning = Tuning {
            picks: picks
                .into_iter()
                .filter(|it| results.iter().any(|row| row.backend == it.backend))
                .collect(),
            trace: stat.clone(),
            results,
            front,
            candidates: tried.len().max(bases.len()) as u64,
            took_ns: nanoseconds(clock.began.elapsed()),
            options,
            machine: Machine::detect(),
            ..Tuning::default()
        };
        judge(&mut tuning, track.stored.api);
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
            timeout_ns: nanoseconds(self.workers.timeout),
            huge_pages: self.workers.huge_pages,
            ..Settings::default()
        }
    }
}

/// The picks, and the back ends for the last comparison, with those that it can least do without first.
fn finalists(
    track: &mut Track<'_>,
    frames: &Frames,
    best_first: &[Climber],
    bases: &[Spec],
    deadline: Instant,
) -> Result<(Vec<Pick>, Vec<Spec>)> {
    let is_sound =
        |base: &&Spec| best_first.iter().any(|it| it.family.base.to_string() == base.to_string());
    // One that fails costs little, and is a finding.
    let mut all =
        Vec::from_iter(bases[..1].iter().chain(bases.iter().filter(|it| !is_sound(it))).cloned());
    let mut picks = Vec::new();
    for (rank, climber) in best_first.iter().enumerate() {
        let has_time = rank == 0 || Instant::now() < deadline;
        let pick = if has_time { prune::pick(track, frames, climber, deadline)? } else { None };
        all.extend(pick.as_ref().map(|it| it.backend.parse()).transpose()?);
        all.extend((rank == 0 || pick.is_none()).then(|| climber.family.base.clone()));
        picks.extend(pick);
    }
    let mut finalists: Vec<Spec> = Vec::new();
    for spec in all.into_iter().chain(bases.iter().cloned()) {
        if finalists.iter().all(|it| it.to_string() != spec.to_string()) {
            finalists.push(spec);
        }
    }
    Ok((picks, finalists))
}

/// Gives the verdict of `compare`, with back ends that `-b` takes.
fn judge(tuning: &mut Tuning, api: unheap_backends::Api) {
    let judged = tuning.judged_rows();
    let Verdict { mut recommendation, mut sentences } =
        verdict(&tuning.trace, &judged, &tuning.options);
    let row = |name: &Option<String>| {
        judged
            .iter()
            .position(|row| Some(&row.backend) == name.as_ref())
            .map(|it| &tuning.results[it])
    };
    let (winner, runner_up) = (row(&recommendation.backend), row(&recommendation.runner_up));
    [recommendation.backend, recommendation.runner_up] =
        [winner, runner_up].map(|it| Some(it?.backend.clone()));
    recommendation.add_ship_steps(api, winner.and_then(|it| it.fixed_heap_bytes));
    if let Some(winner) = winner {
        let name = &winner.backend;
        // `compare` would ask for another `-b`.
        if judged.len() == 1 {
            sentences[0] = format!("You have {name}: keep it.");
        }
        sentences.insert(
            1,
            match tuning.picks.iter().find(|pick| pick.backend == *name) {
                Some(_) => format!("That is -b {}", unheap_report::command_line([&**name])),
                None => format!(
                    "No setting that was tried beats the defaults of {name} by enough to matter."
                ),
            },
        );
    }
    (tuning.recommendation, tuning.verdict) = (recommendation, sentences);
}
