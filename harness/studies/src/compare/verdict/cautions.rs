//! What a verdict warns of.

use unheap_report::units::{bytes, counted, duration, percent};

use super::rule::{ENOUGH_TIME_RUNS, Measure, PickRule, wandering_stall};
use crate::compare::labels::Labelled;
use crate::compare::result::{OomOutcome, Settings};
use crate::shared::result::{Play, Stat, Status};

/// Where touches cost this many times the calls, a guess about them decides the comparison.
const DOMINANT_TOUCHES: f64 = 10.0;

/// A back end that spent longer on assumed touches than the game took, with that time. It
/// proves that the game wrote less than the replay did.
pub(super) fn overstated_touches<'a>(
    contenders: &[&'a Labelled<'a>],
    stat: &Stat,
) -> Option<(&'a str, u64)> {
    let ran = stat.play.as_ref().map_or(stat.duration_ns, Play::duration_ns);
    let ran = ran.filter(|&ns| ns > 0 && !stat.knows_touches && stat.threads == 1)?;
    let touching = |entry: &&'a Labelled<'a>| {
        let per_call = entry.row.ns_per_op_touched? - entry.row.ns_per_op?;
        Some((entry.label.as_str(), (per_call * entry.row.calls as f64) as u64))
    };
    contenders.iter().filter_map(touching).max_by_key(|&(_, ns)| ns).filter(|&(_, ns)| ns > ran)
}

/// Limits of the comparison as a whole.
pub(super) fn of_comparison<'a>(
    contenders: &[&'a Labelled<'a>],
    stat: &Stat,
    rule: &PickRule,
    settings: &Settings,
) -> Vec<String> {
    const ASSUMED: &str = "The trace does not say which pages the game wrote, so all were written.";
    let mut cautions = Vec::new();
    let rows = || contenders.iter().map(|entry| entry.row);
    let touch_ratios = rows().filter_map(|row| Some(row.ns_per_op_touched? / row.ns_per_op?));
    if let Some((label, ns)) = overstated_touches(contenders, stat) {
        cautions.push(format!(
            "{ASSUMED} That took {label} {}, longer than the game ran, so the game wrote far \
             fewer. Speed and stalls are judged by the calls alone, and footprints are upper bounds.",
            duration(ns)
        ));
    } else if !stat.knows_touches && touch_ratios.fold(0.0, f64::max) > DOMINANT_TOUCHES {
        cautions.push(format!(
            "{ASSUMED} If it leaves large blocks unused, the times with touches are too high."
        ));
    }
    cautions.extend(contenders.iter().filter_map(|entry| contention(entry, rule)));
    let runs = rows().map(|row| rule.time_runs(row).len()).max().unwrap_or(0);
    if contenders.len() > 1 && settings.runs.is_some() && (1..ENOUGH_TIME_RUNS).contains(&runs) {
        cautions.push(format!(
            "With under {ENOUGH_TIME_RUNS} runs, a small gap in time may be missed. Leave out --runs."
        ));
    }
    cautions
}

/// Says what a back end loses to contention, if that is much of its time and could be felt.
fn contention(Labelled { label, row }: &Labelled<'_>, rule: &PickRule) -> Option<String> {
    let (lost_ns, all_ns) =
        (row.contention_ns_per_op? * row.calls as f64, rule.value(Measure::Time, row)?);
    (lost_ns > all_ns / 5.0 && lost_ns > rule.game_time.felt_ns(all_ns)).then(|| {
        format!(
            "{label} loses {} to contention between threads, which is {} of its time.",
            rule.game_time.show(lost_ns),
            percent((lost_ns / all_ns).min(1.0))
        )
    })
}

/// Faults and limits of one back end.
pub(super) fn of_backend(Labelled { label, row }: &Labelled<'_>, stat: &Stat) -> Vec<String> {
    let mut cautions = Vec::new();
    if let Some(failure) = &row.failure {
        let pass =
            failure.pass.map_or("as it started".into(), |it| format!("in the {} pass", it.name()));
        let event = failure.event.map_or(String::new(), |event| format!(", at event {event}"));
        let (failed, ranked) = match row.status {
            Status::Invalid => {
                ("gave a bad block".into(), " It is not ranked; run unheap check on it.")
            }
            _ => (format!("failed {pass}"), ""),
        };
        cautions.push(format!("{label} {failed}{event}: it {}.{ranked}", failure.detail));
    }
    if let Some(overrun) = &row.overrun {
        cautions.push(format!("{label} is over the budget: it {}.", overrun.words()));
    }
    if row.has_unseen_memory() {
        let [peak, shared] = [row.peak_footprint_bytes, row.uncounted_shared_bytes]
            .map(|size| bytes(size.unwrap_or(0)));
        cautions.push(format!(
            "{label} is not ranked: its footprint of {peak} cannot be all that it uses. Its blocks \
             overlap, or lie in shared memory, of which it took {shared}."
        ));
    }
    if row.is_serialised(stat) && row.status == Status::Ok {
        cautions.push(format!(
            "{label} is not thread-safe, so one thread made all its calls. A game would add a lock."
        ));
    }
    if let Some(ns) = wandering_stall(row).filter(|_| !row.is_floor) {
        cautions.push(format!(
            "{label} stalled for {} or more in every run, at varying events, which points to a \
             timer, a lock or the kernel.",
            duration(ns)
        ));
    }
    if row.frames_over_budget() > 0 {
        let frames = counted(row.frames_over_budget(), "frame");
        let worst = row.frame_time_touched.iter().find_map(|frames| frames.worst.first());
        let worst =
            worst.map(|it| format!(" The worst is frame {}, at {}.", it.frame, duration(it.ns)));
        let worst = worst.unwrap_or_default();
        cautions.push(format!("{label} went over the frame budget in {frames}.{worst}"));
    }
    if let Some(oom) = &row.oom {
        let recovered = oom.recovered.unwrap_or(0.0);
        cautions.extend(match (oom.outcome, &oom.detail) {
            (OomOutcome::Crashed | OomOutcome::Hung, Some(detail)) => {
                Some(format!("Out of memory, {label} did not return null: it {detail}."))
            }
            _ if oom.can_play_on == Some(false) => Some(format!(
                "After running out of memory, {label} could not serve play again, even with everything freed."
            )),
            _ if recovered < oom.delivered / 2.0 => Some(format!(
                "After running out of memory, {label} could fill just {} of the cap again, even with everything freed.",
                percent(recovered)
            )),
            _ => None,
        });
    }
    cautions
}
