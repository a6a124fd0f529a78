//! The verdict of `compare` on the last comparison, with what only a search can add.

use unheap_backends::{Api, Spec};
use unheap_report::command_line;
use unheap_report::units::list;

use super::result::Tuning;
use crate::compare::{Verdict, verdict};

pub(super) fn judge(tuning: &mut Tuning, bases: &[Spec], api: Api) {
    let Tuning { trace, results, picks, options, is_cut_short, .. } = &*tuning;
    let judged = tuning.judged_rows();
    let Verdict { mut recommendation, mut sentences } = verdict(trace, &judged, options);
    let row = |name: &Option<String>| {
        judged.iter().position(|row| Some(&row.backend) == name.as_ref()).map(|it| &results[it])
    };
    let (winner, runner_up) = (row(&recommendation.backend), row(&recommendation.runner_up));
    [recommendation.backend, recommendation.runner_up] =
        [winner, runner_up].map(|it| Some(it?.backend.clone()));
    if trace.platform.is_none() {
        recommendation.add_ship_steps(api, winner.and_then(|it| it.fixed_heap_bytes));
    }

    let mut added = Vec::new();
    if let Some(name) = winner.map(|row| &row.backend) {
        // `compare` would ask for another `-b`.
        if judged.len() == 1 && trace.platform.is_none() {
            sentences[0] =
                trace.coverage.qualify(vec![format!("You have {name}: keep it.")]).remove(0);
        }
        if picks.iter().any(|pick| pick.backend == *name) {
            added.push(format!("That is -b {}", command_line([&**name])));
        } else if !is_cut_short {
            added.push(format!(
                "No setting that was tried beats the defaults of {name} by enough to matter."
            ));
        }
    }
    if *is_cut_short {
        added.push("The time ran out before the search had ended, so a longer --time may find better settings.".into());
    }
    sentences.splice(1..1, added);
    let is_left_out = |base: &String| {
        results.iter().all(|row| row.backend != *base)
            && picks.iter().all(|it| it.tuned_from != *base)
    };
    let left_out = list(bases.iter().map(Spec::to_string).filter(is_left_out), "and");
    if !left_out.is_empty() {
        sentences.push(format!(
            "There was no time to compare {left_out}, which fell behind in the search."
        ));
    }
    (tuning.recommendation, tuning.verdict) = (recommendation, sentences);
}
