//! One back end's soak, and its verdict.

use std::time::{Duration, Instant};

use unheap_backends::{HeapSize, Spec};
use unheap_replay::{FailureKind, Interrupted, Replayer, RunFailure, SoakWorker, available_memory};
use unheap_report::units;

use super::looped_trace::LoopedTrace;
use super::looper::Looper;
use super::result::{FootprintGrowth, GrowthCause, LapPoint, SoakRow, SoakVerdict};
use super::trend::{LEAST_POINTS, LapHistory};
use super::{HOUR_NS, Options};
use crate::shared::error::Error;
use crate::shared::options::Workers;
use crate::shared::phases::FrameChoice;
use crate::shared::result::failure_of;
use crate::shared::text::nanoseconds;

/// The least steady rise that counts: this share of the figure, and this much in its own unit.
#[derive(Clone, Copy)]
struct LeastRise {
    share: f64,
    amount: f64,
}

const GROWTH: LeastRise = LeastRise { share: 0.03, amount: (1 << 20) as f64 };
/// Less will do if the trace's own leak explains it.
const GROWTH_BY_A_LEAK: LeastRise = LeastRise { share: 0.0, amount: (256 << 10) as f64 };
/// Of the p99 call, in nanoseconds.
const SLOWING: LeastRise = LeastRise { share: 2.0, amount: 500.0 };
/// Growth beyond the first lap's peak that needs no more proof, and could harm the machine.
const RUNAWAY_BYTES: u64 = 1 << 30;
/// Only more laps settle a doubt, so a back end in doubt gets this many turns for one.
const TURNS_IN_DOUBT: u32 = 4;

pub(super) struct BackendSoak<'a> {
    options: &'a Options,
    /// `None` once it has failed or run away.
    worker: Option<SoakWorker>,
    looper: Looper<'a>,
    history: LapHistory,
    time: Duration,
    /// The time that counts against its share.
    pub(super) charged: Duration,
    /// The footprint at which it is stopped, once a lap has shown what is usual.
    runaway_bytes: Option<u64>,
    has_run_away: bool,
    /// Whether a trace has a leak that was not accepted.
    has_leak: bool,
    /// All that is known but the verdict.
    base_row: SoakRow,
}

impl<'a> BackendSoak<'a> {
    pub(super) fn new(
        replayer: &Replayer,
        spec: &Spec,
        traces: &'a [LoopedTrace],
        seed: u64,
        options: &'a Options,
    ) -> Result<Self, Error> {
        let stored = || traces.iter().map(|looped| &looped.stored);
        // Two laps' blocks overlap, and so do their threads.
        let ample =
            HeapSize::Default(stored().map(|it| 2 * it.default_heap_bytes() as usize).sum());
        let heap = options.budget_bytes.map_or(ample, |bytes| HeapSize::Exactly(bytes as usize));
        let threads = stored().map(|it| 2 * it.peak_threads() as usize + 1).sum();
        let peak = stored().map(|it| it.measured().peak_live_bytes).max().unwrap_or(0);
        let mut backend = Self {
            options,
            worker: None,
            looper: Looper::new(traces, seed),
            history: LapHistory::default(),
            time: Duration::ZERO,
            charged: Duration::ZERO,
            runaway_bytes: None,
            has_run_away: false,
            has_leak: traces.iter().any(|looped| looped.leaks.unaccepted().next().is_some()),
            base_row: SoakRow { backend: spec.to_string(), seed, ..SoakRow::default() },
        };
        match replayer.start_soak(spec, heap, threads, peak) {
            Ok(worker) if !worker.traits().has_memory => {
                let reason = "it has no memory to watch; choose another";
                return Err(Error::unsuitable(spec, reason));
            }
            Ok(worker) => {
                let traits = worker.traits();
                backend.base_row.version = Some(traits.version.clone());
                backend.base_row.fixed_heap_bytes = traits.fixed_heap.map(|bytes| bytes as u64);
                backend.worker = Some(worker);
            }
            Err(interrupted) => backend.fail(interrupted)?,
        }
        backend.base_row.budget_bytes = options.budget_bytes.or(backend.base_row.fixed_heap_bytes);
        Ok(backend)
    }

    pub(super) fn is_running(&self) -> bool {
        self.worker.is_some()
    }

    pub(super) fn run_for(&mut self, turn: Duration) -> Result<(), Error> {
        let (start, mut outcome) = (Instant::now(), Ok(()));
        while outcome.is_ok() && self.is_running() && start.elapsed() < turn {
            outcome = self.advance();
        }
        self.time += start.elapsed();
        self.charged += start.elapsed() / if self.is_in_doubt() { TURNS_IN_DOUBT } else { 1 };
        outcome.or_else(|interrupted| self.fail(interrupted))
    }

    fn advance(&mut self) -> Result<(), Interrupted> {
        let Some(worker) = &mut self.worker else { return Ok(()) };
        if self.looper.advance(&mut |thread, step| worker.push(thread, step))? {
            let (reading, totals) = (worker.take_reading()?, self.looper.totals);
            self.base_row.calls += reading.calls;
            let peak = worker.peak_bytes();
            let room =
                available_memory().unwrap_or(u64::MAX) / 2 / self.options.backends.len() as u64;
            self.runaway_bytes.get_or_insert(peak + RUNAWAY_BYTES.max(peak).min(room));
            self.history.add(LapPoint {
                laps: totals.laps,
                time_ns: nanoseconds(self.time),
                played_ns: totals.played_ns,
                leaked_bytes: totals.leaked_bytes,
                footprint_bytes: reading.mean_footprint_bytes as f64,
                touched_bytes: reading.mean_touched_bytes as f64,
                p99_ns: reading.p99_ns as f64,
                p999_ns: reading.p999_ns as f64,
            });
            if self.options.oom_every.is_some_and(|laps| totals.laps.is_multiple_of(laps)) {
                worker.force_oom()?;
                self.base_row.oom_episodes += 1;
            }
        }
        self.base_row.has_background_thread = worker.is_paced();
        let footprint = worker.peak_bytes();
        self.base_row.peak_footprint_bytes = Some(footprint).filter(|&bytes| bytes > 0);
        let budget = self.options.budget_bytes.filter(|_| self.base_row.fixed_heap_bytes.is_none());
        if budget.is_some_and(|budget| footprint > budget) {
            let detail = format!("went over the budget, to {}", units::bytes(footprint));
            let kind = FailureKind::OutOfMemory;
            let failure = RunFailure { kind, refused_bytes: None, detail, event: None };
            return Err(Interrupted::Failed(failure));
        }
        if self.runaway_bytes.is_some_and(|most| footprint > most) {
            (self.worker, self.has_run_away) = (None, true);
        }
        Ok(())
    }

    fn fail(&mut self, interrupted: Interrupted) -> Result<(), Error> {
        let failure = interrupted.into_failure()?;
        self.worker = None;
        (self.base_row.status, self.base_row.failure) = failure_of(None, failure);
        Ok(())
    }

    pub(super) fn result(&self) -> SoakRow {
        let quarters = |figure: fn(&LapPoint) -> f64| self.history.quarters(figure);
        let ends = |figure| quarters(figure).map(|quarters| [quarters.first(), quarters.last()]);
        let (growth, tail) = (self.growth(), quarters(|point| point.p99_ns));
        let is_slowing = tail
            .is_some_and(|tail| tail.rises_by((SLOWING.share * tail.first()).max(SLOWING.amount)));
        let verdict = match self.base_row.failure {
            Some(_) => SoakVerdict::Failed,
            None if growth.is_some() || is_slowing || self.has_run_away || self.has_leak => {
                SoakVerdict::Growing
            }
            None => SoakVerdict::Stable,
        };
        let footprint_bytes = ends(|point| point.footprint_bytes);
        let touched_bytes =
            ends(|point| point.touched_bytes).filter(|ends| ends[0].min(ends[1]) > 0.0);
        let is_conclusive =
            verdict != SoakVerdict::Stable || footprint_bytes.is_some() && !self.is_in_doubt();
        SoakRow {
            verdict,
            is_conclusive,
            laps: self.looper.totals.laps,
            time_ns: nanoseconds(self.time),
            played_ns: Some(self.looper.totals.played_ns).filter(|&ns| ns > 0),
            footprint_bytes,
            fragmentation: footprint_bytes
                .zip(touched_bytes)
                .map(|(all, live)| [0, 1].map(|end| all[end] / live[end] - 1.0)),
            p99_ns: ends(|point| point.p99_ns),
            p999_ns: ends(|point| point.p999_ns),
            growth,
            is_slowing,
            was_stopped: self.has_run_away,
            command: (verdict != SoakVerdict::Stable || !is_conclusive)
                .then(|| self.command(is_conclusive)),
            history: self.history.points.clone(),
            ..self.base_row.clone()
        }
    }

    /// Whether the footprint rises, but by too little to judge.
    fn is_in_doubt(&self) -> bool {
        self.steady_rise(LeastRise { share: 0.0, ..GROWTH }).is_some() && self.growth().is_none()
    }

    /// The footprint's steady rise, if it is enough.
    fn steady_rise(&self, least: LeastRise) -> Option<f64> {
        let footprint = self.history.quarters(|point| point.footprint_bytes)?;
        let enough = (least.share * footprint.first()).max(least.amount);
        footprint.rises_by(enough).then(|| footprint.rise())
    }

    fn growth(&self) -> Option<FootprintGrowth> {
        let (first, last) = self.history.points.first().zip(self.history.points.last())?;
        let is_steady = self.steady_rise(GROWTH_BY_A_LEAK).is_some();
        let rise = |figure: fn(&LapPoint) -> f64| match self.history.quarters(figure) {
            Some(quarters) if is_steady => quarters.rise(),
            _ => figure(last) - figure(first),
        };
        let (bytes, laps) = (rise(|point| point.footprint_bytes), rise(|point| point.laps as f64));
        let totals = self.looper.totals;
        let cause = match totals.leaked_weight as f64 / totals.laps as f64 * laps / bytes {
            0.5.. => GrowthCause::Trace,
            0.1.. => GrowthCause::Both,
            _ => GrowthCause::Allocator,
        };
        let grows = is_steady && cause == GrowthCause::Trace
            || self.steady_rise(GROWTH) > self.history.settling_bytes();
        if !grows && !self.has_run_away || bytes <= 0.0 {
            return None;
        }
        let per_hour = Some(rise(|point| point.played_ns as f64)).filter(|&ns| ns > 0.0);
        let per_hour = per_hour.map(|ns| bytes / ns * HOUR_NS);
        // A budget is met at a lap's peak, and not at its mean.
        let peak = self.base_row.peak_footprint_bytes.unwrap_or(0);
        let room = self.base_row.budget_bytes.map(|budget| budget.saturating_sub(peak) as f64);
        Some(FootprintGrowth {
            cause,
            bytes_per_lap: bytes / laps,
            bytes_per_hour: per_hour,
            laps_until_budget: room.map(|room| room / bytes * laps),
            ns_until_budget: room.zip(per_hour).map(|(room, rate)| room / rate * HOUR_NS),
        })
    }

    /// Twice the time, since a machine's speed varies, or enough for a verdict if there was none.
    fn command(&self, is_conclusive: bool) -> String {
        let Options { traces, judged, budget_bytes, oom_every, workers, .. } = self.options;
        let (frames, Workers { timeout, huge_pages, api }) = (&judged.frames, workers);
        let too_few_laps = LEAST_POINTS as f64 / (self.looper.totals.laps as f64).max(0.25);
        let times = if is_conclusive { 2.0 } else { 4.0 * too_few_laps.max(1.0) };
        let seconds = (times * self.time.as_secs_f64()) as u64 + 10;
        let mut words = vec!["unheap".to_owned(), "soak".to_owned()];
        words.extend(traces.iter().map(|name| unheap_report::file_argument(name)));
        let options = [
            ("-b", Some(self.base_row.backend.clone())),
            ("--seed", Some(self.base_row.seed.to_string())),
            ("--time", Some(format!("{seconds}s"))),
            ("--frames", (*frames != FrameChoice::Play).then(|| frames.to_string())),
            ("--budget", budget_bytes.map(|bytes| bytes.to_string())),
            ("--oom-every", oom_every.map(|laps| laps.to_string())),
            ("--api", api.map(|api| api.name().to_owned())),
            ("--timeout", Some(humantime::format_duration(*timeout).to_string().replace(' ', ""))),
        ];
        let accepted = self.options.accepted_leaks.patterns.iter();
        let accepted = accepted.map(|site| ("--accept-leak", Some(site.clone())));
        let options = options.into_iter().chain(accepted);
        words.extend(options.filter_map(|(name, value)| Some([name.into(), value?])).flatten());
        words.extend((!huge_pages).then(|| "--no-huge-pages".to_owned()));
        words.extend(self.options.judged.partial.is_allowed.then(|| "--allow-partial".to_owned()));
        unheap_report::command_line(words.iter().map(String::as_str))
    }
}
