//! The rule that picks one back end. `docs/reference/compare.md` states it.

use crate::shared::statistics::Spread;
use std::cmp::Reverse;

use super::game_time::GameTime;
use crate::compare::labels::Labelled;
use crate::compare::result::{FrameTime, Priority, Row, SlowCall};

/// With fewer runs of the time pass, a small gap counts only if every round shows it.
pub(crate) const ENOUGH_TIME_RUNS: usize = 5;
/// With fewer still, only a very large gap counts.
pub(crate) const FEW_TIME_RUNS: usize = 3;
const LEAST_TIME_SHARE: f64 = 0.1;
/// A ratio of times that counts however few the runs. Equal runs were seen to differ by 2.5×.
pub(crate) const BEYOND_NOISE: f64 = 4.0;
/// How far above the worst empty call a raw maximum must be, in every run, to be the allocator's.
pub(crate) const ABOVE_NOISE: u64 = 4;
const LEAST_WANDERING_STALL_NS: u64 = 100_000;
/// What a frame must cost beyond the median one to be a hitch.
pub(crate) const HITCH_NS: u64 = 3_000_000;
const SLIGHT_SHARE_OF_FELT: f64 = 0.25;
const MIB: f64 = (1 << 20) as f64;

/// A figure for which lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    WorstFrame,
    WorstStall,
    /// Their count. A long stall that all back ends share hides the others from the two above.
    Hitches,
    /// All the allocator's time in play.
    Time,
    Peak,
}

impl Measure {
    /// In the order in which they decide by default.
    pub(crate) const ALL: [Self; 5] =
        [Self::WorstFrame, Self::WorstStall, Self::Hitches, Self::Time, Self::Peak];

    pub(crate) fn priority(self) -> Priority {
        match self {
            Self::WorstFrame | Self::WorstStall | Self::Hitches => Priority::Stalls,
            Self::Time => Priority::Speed,
            Self::Peak => Priority::Memory,
        }
    }
}

/// Compares back ends on one trace.
#[derive(Clone, Copy)]
pub(crate) struct PickRule {
    pub(crate) game_time: GameTime,
    pub(crate) priority: Option<Priority>,
    /// False where assumed touches took longer than the game did.
    pub(crate) counts_touches: bool,
    /// Whether time is that of the fastest run, and not the median.
    pub(crate) by_fastest_run: bool,
}

/// One of the frames in which a back end takes longest.
#[derive(Clone, Copy)]
pub(crate) struct WorstFrame {
    /// `None` for a stall that every run has, each in another frame.
    pub(crate) frame: Option<u64>,
    pub(crate) ns: u64,
}

/// The back end that the rule picks.
pub(crate) struct Pick<'a> {
    pub(crate) winner: &'a Labelled<'a>,
    /// The measure on which it beat the current back end, if that may be shipped.
    pub(crate) decided_by: Option<Measure>,
}

impl PickRule {
    pub(crate) fn value(&self, measure: Measure, row: &Row) -> Option<f64> {
        let with_wandering = |ns: u64| ns.max(wandering_stall(row).unwrap_or(0)) as f64;
        let (per_call, calls) = match self.counts_touches {
            true => (row.ns_per_op_touched, row.latency_touched_ns),
            false => (row.ns_per_op, row.latency_ns),
        };
        Some(match measure {
            Measure::WorstFrame => self.worst_frames(row).next()?.ns as f64,
            Measure::WorstStall => with_wandering(calls?.max),
            Measure::Hitches => match self.frames(row) {
                Some(frames) => frames.hitches? as f64,
                None => self.stalls(row)?.iter().filter(|&&ns| ns > HITCH_NS).count() as f64,
            },
            Measure::Time if self.by_fastest_run => {
                self.time_runs(row).iter().copied().fold(per_call?, f64::min) * row.calls as f64
            }
            Measure::Time => per_call? * row.calls as f64,
            Measure::Peak => row.peak_footprint_bytes? as f64,
        })
    }

    pub(crate) fn frames<'r>(&self, row: &'r Row) -> Option<&'r FrameTime> {
        if self.counts_touches { &row.frame_time_touched } else { &row.frame_time }.as_ref()
    }

    /// Slowest first. Every table of worst frames has these.
    pub(crate) fn worst_frames(&self, row: &Row) -> impl Iterator<Item = WorstFrame> {
        let slowest = self.frames(row).map_or(&[][..], |frames| &frames.worst);
        let is_worst = |ns: &u64| slowest.first().is_some_and(|first| *ns > first.ns);
        let wandering =
            wandering_stall(row).filter(is_worst).map(|ns| WorstFrame { frame: None, ns });
        wandering
            .into_iter()
            .chain(slowest.iter().map(|it| WorstFrame { frame: Some(it.frame), ns: it.ns }))
    }

    /// What a frame's time is made of, in a few words.
    pub(crate) fn what_counts(&self) -> &'static str {
        if self.counts_touches { "with first touches" } else { "in the calls alone" }
    }

    /// The times of the slowest frames, or else calls, from the slowest.
    fn stalls(&self, row: &Row) -> Option<Vec<u64>> {
        let mut stalls = match self.frames(row) {
            Some(frames) => frames.series_ns.as_ref()?.highest.clone(),
            None => {
                // Another back end may take a large block's page faults after the call, unlisted.
                let calls = row.slowest_calls.as_ref()?;
                let unlisted_ns = calls.last()?.ns;
                let ns =
                    |call: &SlowCall| if call.size < Some(1 << 20) { call.ns } else { unlisted_ns };
                calls.iter().map(ns).collect()
            }
        };
        stalls.sort_unstable_by_key(|&ns| Reverse(ns));
        Some(stalls)
    }

    /// By how much `better` is lower than `worse`, if that is worth a change of allocator.
    pub(crate) fn gain(&self, measure: Measure, better: &Row, worse: &Row) -> Option<f64> {
        let (low, high) = (self.value(measure, better)?, self.value(measure, worse)?);
        Some(high - low).filter(|&gap| gap > self.least_gain(measure, high, [better, worse]))
    }

    /// `rows` are the better and the worse, and `high` is the worse one's figure.
    fn least_gain(&self, measure: Measure, high: f64, rows: [&Row; 2]) -> f64 {
        let is_priority = self.priority == Some(measure.priority());
        match measure {
            Measure::WorstFrame | Measure::WorstStall if is_priority => (high / 2.0).max(250e3),
            Measure::WorstFrame | Measure::WorstStall => (high / 2.0).max(HITCH_NS as f64),
            // A frame that is just over the line in one, and just under it in the other, is no gain.
            Measure::Hitches => {
                let [better, worse] = rows.map(|row| self.stalls(row).unwrap_or_default());
                let is_cut =
                    |(low, high): (u64, u64)| high.saturating_sub(low) > HITCH_NS.max(high / 2);
                if better.into_iter().zip(worse).any(is_cut) { 0.0 } else { f64::INFINITY }
            }
            Measure::Time => {
                let [better, worse] = rows.map(|row| self.time_runs(row));
                let is_in_every_round = better
                    .iter()
                    .zip(worse)
                    .all(|(low, high)| high - low > high * LEAST_TIME_SHARE);
                let share = match better.len().min(worse.len()) {
                    0..FEW_TIME_RUNS => 1.0 - 1.0 / BEYOND_NOISE,
                    FEW_TIME_RUNS..ENOUGH_TIME_RUNS if !is_in_every_round => 1.0 / 3.0,
                    _ => LEAST_TIME_SHARE,
                };
                (high * share).max(if is_priority { 0.0 } else { self.game_time.felt_ns(high) })
            }
            Measure::Peak if is_priority => (high * 0.03).max(MIB),
            Measure::Peak => felt_bytes(high),
        }
    }

    pub(crate) fn time_runs<'r>(&self, row: &'r Row) -> &'r [f64] {
        self.time_spread(row).map_or(&[], |spread| &spread.runs)
    }

    fn time_spread<'r>(&self, row: &'r Row) -> Option<&'r Spread> {
        if self.counts_touches { &row.ns_per_op_touched_spread } else { &row.ns_per_op_spread }
            .as_ref()
    }

    /// The user's priority first, and then the rest in their usual order.
    pub(crate) fn measures(&self) -> [Measure; 5] {
        let mut measures = Measure::ALL;
        measures.sort_by_key(|measure| Some(measure.priority()) != self.priority);
        measures
    }

    /// The same rule, for a user to whom smaller gains in this measure matter.
    pub(crate) fn caring_for(&self, measure: Measure) -> Self {
        Self { priority: Some(measure.priority()), ..*self }
    }

    /// The entry with the lowest figure, and the earliest of several.
    pub(crate) fn best<'a>(
        &self,
        measure: Measure,
        entries: &[&'a Labelled<'a>],
    ) -> Option<&'a Labelled<'a>> {
        let valued = entries.iter().filter_map(|&it| Some((it, self.value(measure, it.row)?)));
        valued.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(entry, _)| entry)
    }

    /// `current` is what the game has now, if that may be shipped.
    pub(crate) fn pick<'a>(
        &self,
        entries: &[&'a Labelled<'a>],
        current: Option<&'a Labelled<'a>>,
    ) -> Option<Pick<'a>> {
        let Some(current) = current else {
            return Some(Pick { winner: self.best_of(entries.to_vec())?, decided_by: None });
        };
        let mut rivals = entries.to_vec();
        for measure in self.measures() {
            if rivals.iter().any(|it| self.surely_gains(measure, it.row, current.row)) {
                // Which of them happened to clear this bar is noise, so a gain in any measure will do.
                let reason = |it: &Labelled<'_>| {
                    self.measures()
                        .into_iter()
                        .find(|&measure| self.gain(measure, it.row, current.row).is_some())
                };
                rivals.retain(|rival| reason(rival).is_some());
                return self
                    .best_of(rivals)
                    .map(|winner| Pick { winner, decided_by: reason(winner) });
            }
            rivals.retain(|rival| self.gain(measure, current.row, rival.row).is_none());
        }
        Some(Pick { winner: current, decided_by: None })
    }

    /// Each measure in turn drops those that are behind the best by enough to matter. The width of
    /// an interval saves none of them.
    fn best_of<'a>(&self, mut left: Vec<&'a Labelled<'a>>) -> Option<&'a Labelled<'a>> {
        let mut drop_those_behind = |rule: Self, measure, least: f64| {
            if let Some(best) = rule.best(measure, &left) {
                left.retain(|entry| {
                    rule.gain(measure, best.row, entry.row).is_none_or(|gap| gap <= least)
                });
            }
        };
        self.measures().into_iter().for_each(|measure| drop_those_behind(*self, measure, 0.0));
        // A slow spell can hide a small gap from the medians, but seldom from the fastest runs.
        let tie_break = Self { by_fastest_run: true, ..*self };
        // A slight gap in time is mostly noise, and memory repeats.
        let slight_ns = self.game_time.felt_ns(0.0) * SLIGHT_SHARE_OF_FELT;
        for (measure, least) in
            [(Measure::Time, slight_ns), (Measure::Peak, 0.0), (Measure::Time, 0.0)]
        {
            drop_those_behind(tie_break.caring_for(measure), measure, least);
        }
        left.first().copied()
    }

    /// A busy machine widens every gap in time, so one must also show between the quiet times.
    fn surely_gains(&self, measure: Measure, rival: &Row, current: &Row) -> bool {
        let quiet = |row: &Row| Some(self.time_spread(row)?.quiet? * row.calls as f64);
        let shows_when_quiet =
            |(low, high): (f64, f64)| high - low > self.least_gain(measure, high, [rival, current]);
        self.gain(measure, rival, current).is_some()
            && (measure != Measure::Time
                || quiet(rival).zip(quiet(current)).is_some_and(shows_when_quiet))
    }
}

/// How much memory must be saved from a peak, for a user who has not said that memory matters most.
pub(crate) fn felt_bytes(peak_bytes: f64) -> f64 {
    (peak_bytes / 4.0).clamp(16.0 * MIB, 128.0 * MIB)
}

/// A stall that every run has, each at another event: removing noise removes it too.
pub(crate) fn wandering_stall(row: &Row) -> Option<u64> {
    row.latency_runs_ns.as_ref().filter(|runs| runs.len() >= 3)?;
    let noise = *row.empty_call_max_runs_ns.as_ref()?.iter().max()?;
    let least = row.raw_max()?;
    let is_above_noise = least > noise.saturating_mul(ABOVE_NOISE).max(LEAST_WANDERING_STALL_NS);
    (is_above_noise && least / 2 > row.latency_ns?.max).then_some(least)
}
