//! Refuses to compare two different programs or workloads.

use rustc_hash::FxHashMap;
use unheap_trace::workloads;

use crate::compare::{HistogramBin, TraceResult};
use crate::shared::error::Error;
use crate::shared::result::Stat;
use crate::shared::statistics::median;

/// With fewer sizes, a trace is too plain to know again by their counts.
const ENOUGH_SIZES: usize = 16;
/// Two builds of one program agree on the counts of at least this share of their sizes.
const LEAST_AGREEMENT: f64 = 0.4;
/// The same for the shares of sizes in a saved result, which has only their powers of two.
const LEAST_OVERLAP: f64 = 0.85;

/// How often each size was asked for. Large sizes are rounded, so that there are few of them.
#[derive(Default)]
pub(super) struct SizeCounts(FxHashMap<u64, u64>);

impl SizeCounts {
    pub(super) fn add(&mut self, size: u64) {
        let dropped_bits = size.max(1).ilog2().saturating_sub(9);
        *self.0.entry(size >> dropped_bits << dropped_bits).or_default() += 1;
    }

    /// How many times as often `new` asks for the usual busy size. A longer run asks for more of
    /// every size, and a regression for more of a few. `None` if there are too few to tell.
    pub(super) fn usual_ratio(&self, new: &Self) -> Option<f64> {
        let busy = self.0.iter().filter(|(_, count)| **count >= 100);
        let ratio = |(size, &count)| Some(*new.0.get(size)? as f64 / count as f64);
        let mut ratios = Vec::from_iter(busy.filter_map(ratio));
        (ratios.len() >= ENOUGH_SIZES / 2).then(|| median(&mut ratios))
    }

    fn total(&self) -> f64 {
        self.0.values().sum::<u64>() as f64
    }

    /// The share of its allocations whose size `other` asks for at least a quarter as often, by
    /// count or by share. A regression adds to the old build's allocations, and leaves them there.
    fn share_within(&self, other: &Self) -> f64 {
        let least = (other.total() / self.total()).min(1.0) / 4.0;
        let is_within = |(size, count): &(&u64, &u64)| {
            other.0.get(size).is_some_and(|&other| other as f64 >= least * **count as f64)
        };
        self.0.iter().filter(is_within).map(|(_, &count)| count as f64).sum::<f64>() / self.total()
    }

    /// Whether each mostly asks for what the other does not.
    fn is_unrelated_to(&self, other: &Self) -> bool {
        self.0.len().min(other.0.len()) >= ENOUGH_SIZES
            && self.share_within(other).max(other.share_within(self)) < LEAST_AGREEMENT
    }

    /// The share of the plainer one's sizes that the other asks for about as often.
    fn agreement(&self, other: &Self) -> f64 {
        let (few, many) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        let length = few.usual_ratio(many).unwrap_or(1.0);
        let in_all = many.total() / few.total();
        let agrees = |&(size, &count): &(&u64, &u64)| {
            many.0.get(size).is_some_and(|&other| {
                let is_near =
                    |scale: f64| (0.75..=1.33).contains(&(other as f64 / (count as f64 * scale)));
                few.0.len() < ENOUGH_SIZES || [1.0, length, in_all].into_iter().any(is_near)
            })
        };
        few.0.iter().filter(agrees).count() as f64 / few.0.len().max(1) as f64
    }
}

/// Builds of one game often have other names, so a name alone refuses nothing.
pub(super) fn of_traces(
    stats: [&Stat; 2],
    [old, new]: [&SizeCounts; 2],
    in_play: [&SizeCounts; 2],
) -> Result<(), Error> {
    of_workloads(stats.map(|stat| stat.trace.as_str()), stats.map(workload))?;
    let agreement = old.agreement(new);
    let is_different = match stats.map(program) {
        [Some(first), Some(second)] if first != second => agreement < LEAST_AGREEMENT,
        // One engine or interpreter loads alike for all its games.
        [Some(_), Some(_)] => {
            stats[0].command != stats[1].command
                && (agreement == 0.0 || in_play[0].is_unrelated_to(in_play[1]))
        }
        _ => old.0.len().min(new.0.len()) >= ENOUGH_SIZES && agreement < LEAST_AGREEMENT,
    };
    let is_generated = stats.iter().all(|stat| workload(stat).is_some());
    if is_different && !is_generated { Err(different_programs(stats)) } else { Ok(()) }
}

/// The same for the traces of two saved comparisons.
pub(super) fn of_results(pair: [&TraceResult; 2]) -> Result<(), Error> {
    let stats = pair.map(|trace| &trace.stat);
    of_workloads(stats.map(|stat| stat.trace.as_str()), stats.map(workload))?;
    let [Some(old), Some(new)] = pair.map(|trace| trace.profile.as_ref()) else { return Ok(()) };
    let share = |classes: &[HistogramBin], most: u64| {
        let count = |class: &HistogramBin| class.amount.allocations as f64;
        let own: f64 = classes.iter().filter(|class| class.most == most).map(count).sum();
        own / classes.iter().map(count).sum::<f64>()
    };
    let shared =
        |class: &HistogramBin| share(&old.sizes, class.most).min(share(&new.sizes, class.most));
    let overlap: f64 = old.sizes.iter().map(shared).sum();
    match stats.map(program) {
        [Some(old), Some(new)] if old != new && overlap < LEAST_OVERLAP => {
            Err(different_programs(stats))
        }
        _ => Ok(()),
    }
}

/// The same where only the traces' names were saved.
pub(super) fn of_names(names: [&str; 2]) -> Result<(), Error> {
    of_workloads(names, names.map(workload_named))
}

fn of_workloads([old, new]: [&str; 2], kinds: [Option<&str>; 2]) -> Result<(), Error> {
    match kinds {
        [Some(first), Some(second)] if first != second => Err(Error::Unsuitable {
            name: format!("{old} and {new}"),
            reason: format!("these are different workloads, {first} and {second}; give two of one"),
        }),
        _ => Ok(()),
    }
}

fn workload(stat: &Stat) -> Option<&'static str> {
    stat.command.as_deref().filter(|_| stat.format == "workload").and_then(workload_named)
}

fn workload_named(spec: &str) -> Option<&'static str> {
    let kind = spec.split(':').next()?;
    workloads().iter().map(|workload| workload.name).find(|name| *name == kind)
}

fn program(stat: &Stat) -> Option<&str> {
    workload(stat).or_else(|| stat.command.as_deref()?.split(' ').next()?.rsplit('/').next())
}

fn different_programs(stats @ [old, new]: [&Stat; 2]) -> Error {
    let what = match stats.map(program) {
        [Some(old), Some(new)] if old != new => format!("different programs, {old} and {new}"),
        _ => "different programs or workloads, which ask for other sizes".to_owned(),
    };
    let reason = format!("these are {what}; give two builds of one game that play the same scene");
    Error::unsuitable(format!("{} and {}", old.trace, new.trace), reason)
}
