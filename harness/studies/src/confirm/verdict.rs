//! What to ship, by the live runs.

use unheap_report::units::{counted, list, percent};

use super::measure::{FALSE_ALARMS, LEAST_ROUNDS, Measure};
use super::result::{Change, LiveRow};
use crate::compare::{Priority, Recommendation, Verdict, felt_bytes, short_names};
use crate::shared::result::Status;

struct Entry<'a> {
    name: &'a str,
    row: &'a LiveRow,
}

/// Fills in each row's changes from the first.
pub(super) fn add_changes(rows: &mut [LiveRow]) {
    let [current, rivals @ ..] = rows else { return };
    let false_alarms = FALSE_ALARMS / rivals.len().max(1) as f64;
    for rival in rivals {
        let change =
            |measure: Measure| Some((measure, measure.change(current, rival, false_alarms)?));
        rival.changes = Measure::ALL.into_iter().filter_map(change).collect();
    }
}

pub(super) fn verdict(rows: &[LiveRow], priority: Option<Priority>) -> Verdict {
    let names = short_names(rows.iter().map(|row| &*row.backend));
    let entries = Vec::from_iter(names.iter().zip(rows).map(|(name, row)| Entry { name, row }));
    let (current, mut measures) = (&entries[0], Measure::ALL);
    measures.sort_by_key(|measure| Some(measure.priority()) != priority);
    let rivals = Vec::from_iter(entries[1..].iter().filter(|it| it.row.status == Status::Ok));
    let (now, rounds) = (current.name, rows.iter().map(|row| row.runs.len()).max().unwrap_or(0));

    let (winner, decided_by, headline) = match pick(current.row, &rivals, measures, priority) {
        _ if current.row.status != Status::Ok => {
            let by = if priority == Some(Priority::Memory) { Measure::Peak } else { Measure::Cpu };
            match lowest(&rivals, |it| by.of(&it.figures)) {
                Some(best) => (
                    Some(best),
                    None,
                    format!("Ship {} in place of {now}: yours failed.", best.name),
                ),
                None => (
                    None,
                    None,
                    "The game failed on every back end, so none is recommended.".into(),
                ),
            }
        }
        Some((winner, measure)) => {
            let (gains, losses) = clear_changes(current.row, winner.row, measures);
            let losses = if losses.is_empty() { losses } else { format!(" It {losses}.") };
            let headline = format!("Ship {} in place of {now}: it {gains}.{losses}", winner.name);
            (Some(winner), Some(measure.priority()), headline)
        }
        None => {
            let is_any_clear =
                rivals.iter().flat_map(|it| it.row.changes.values()).any(|it| it.is_clear);
            let why = match rivals.len() {
                _ if rows.len() == 1 => ", or add a -b to compare it with.".into(),
                0 => ", since the game failed on every other.".into(),
                _ if rounds < LEAST_ROUNDS => format!(
                    " for now. A verdict needs {LEAST_ROUNDS} rounds, and there were too few."
                ),
                _ if is_any_clear => ". No change is worth making.".into(),
                _ => format!(
                    ". The runs show no difference, after {}.",
                    counted(rounds as u64, "round")
                ),
            };
            (Some(current), None, format!("You have {now}: keep it{why}"))
        }
    };
    let is_winner = |entry: &Entry<'_>| winner.is_some_and(|it| it.name == entry.name);
    let others = Vec::from_iter(rivals.into_iter().filter(|it| !is_winner(it)));
    let mut sentences = vec![headline];
    sentences.extend(others.iter().filter_map(|it| beside_current(current, it, measures)));
    let failures = entries.iter().filter_map(|it| Some((it.name, it.row.failure.as_ref()?)));
    sentences.extend(
        failures.map(|(name, failure)| format!("The game failed on {name}: {}", failure.words())),
    );
    let first = measures.into_iter().find(|it| it.of(&current.row.figures).is_some());
    let recommendation = Recommendation {
        backend: winner.map(|it| it.row.backend.clone()),
        is_change: winner.is_some() && !is_winner(current),
        decided_by,
        runner_up: first
            .and_then(|by| lowest(&others, |it| by.of(&it.figures)))
            .map(|it| it.row.backend.clone()),
        ship: Vec::new(),
    };
    Verdict { recommendation, sentences }
}

/// The best on the first measure on which any gains. One that loses on an earlier measure is out.
fn pick<'a>(
    current: &LiveRow,
    rivals: &[&'a Entry<'a>],
    measures: [Measure; 6],
    priority: Option<Priority>,
) -> Option<(&'a Entry<'a>, Measure)> {
    let mut left = rivals.to_vec();
    for measure in measures {
        let figure = measure.of(&current.figures).unwrap_or(0.0);
        let is_slight = |share: f64| {
            measure == Measure::Peak
                && priority != Some(Priority::Memory)
                && -share * figure < felt_bytes(figure)
        };
        let gain =
            |row: &LiveRow| clear_share(row, measure).filter(|&it| it < 0.0 && !is_slight(it));
        if let Some(winner) = lowest(&left, gain) {
            return Some((winner, measure));
        }
        left.retain(|it| clear_share(it.row, measure).is_none_or(|share| share < 0.0));
    }
    None
}

fn clear_share(row: &LiveRow, measure: Measure) -> Option<f64> {
    row.changes.get(&measure).filter(|it| it.is_clear).map(|it| it.share)
}

fn lowest<'a>(
    entries: &[&'a Entry<'a>],
    figure: impl Fn(&LiveRow) -> Option<f64>,
) -> Option<&'a Entry<'a>> {
    let valued = entries.iter().filter_map(|&entry| Some((entry, figure(entry.row)?)));
    valued.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(entry, _)| entry)
}

/// The gains and the losses, in words.
fn clear_changes(current: &LiveRow, row: &LiveRow, measures: [Measure; 6]) -> (String, String) {
    let words = |verb: &str, sign: f64| {
        let one = |measure: Measure| {
            let share = Some(sign * clear_share(row, measure)?).filter(|&it| it > 0.0)?;
            let amount = measure.show(share * measure.of(&current.figures)?);
            Some(format!("the {} by {} ({amount})", measure.name(), percent(share)))
        };
        let all = list(measures.into_iter().filter_map(one), "and");
        if all.is_empty() { all } else { format!("{verb} {all}") }
    };
    (words("cuts", -1.0), words("raises", 1.0))
}

fn beside_current(
    current: &Entry<'_>,
    rival: &Entry<'_>,
    measures: [Measure; 6],
) -> Option<String> {
    let (name, now) = (rival.name, current.name);
    let cpu @ Change { is_clear, .. } = rival.row.changes.get(&Measure::Cpu)?;
    let unclear = format!(
        "Its change in CPU time lies between {} and {}.",
        signed(cpu.low),
        signed(cpu.high)
    );
    let changes = match clear_changes(current.row, rival.row, measures) {
        (gains, losses) if gains.is_empty() && losses.is_empty() => {
            "shows no clear change".to_owned()
        }
        (gains, losses) if gains.is_empty() || losses.is_empty() => gains + &losses,
        (gains, losses) => format!("{gains}, but {losses}"),
    };
    let rest = if *is_clear { String::new() } else { format!(" {unclear}") };
    Some(format!("Beside {now}, {name} {changes}.{rest}"))
}

fn signed(share: f64) -> String {
    format!("{}{}", if share < 0.0 { '-' } else { '+' }, percent(share.abs()))
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::confirm::measure::is_settled;
    use crate::confirm::result::{Figures, FrameTimes};

    /// Races back ends of these relative speeds and sizes, on a machine with slow spells.
    fn race(seed: u64, backends: &[[f64; 2]], priority: Option<Priority>) -> (Verdict, usize) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let named = |index: usize| LiveRow { backend: index.to_string(), ..LiveRow::default() };
        let mut rows = Vec::from_iter((0..backends.len()).map(named));
        while rows[0].runs.len() < 20 && !is_settled(&Vec::from_iter(&rows), priority) {
            for (row, [time, size]) in rows.iter_mut().zip(backends) {
                let mut noisy =
                    |ns: f64| (ns * time * (1.0 + 0.3 * random.random::<f64>().powi(3))) as u64;
                row.runs.push(Figures {
                    cpu_ns: Some(noisy(2e9)),
                    wall_ns: Some(noisy(2e9)),
                    frame_ns: Some(FrameTimes {
                        p50: noisy(5e6),
                        p99: noisy(9e6),
                        max: noisy(2e7),
                    }),
                    peak_footprint_bytes: Some((size * 1e8) as u64),
                    ..Figures::default()
                });
                row.figures = Figures::medians(&row.runs);
            }
        }
        add_changes(&mut rows);
        (verdict(&rows, priority), rows[0].runs.len())
    }

    #[test]
    fn a_back_end_does_not_differ_from_itself() {
        let is_same =
            |&seed: &u64| race(seed, &[[1.0; 2]; 2], None).0.sentences[0].contains("no difference");
        assert!((0..100).filter(is_same).count() >= 95);
    }

    #[test]
    fn a_large_gain_is_found_early_and_its_cost_is_told() {
        let (verdict, rounds) =
            race(1, &[[1.0, 1.0], [1.5, 0.5], [0.6, 1.2]], Some(Priority::Speed));
        assert_eq!(verdict.recommendation.backend.as_deref(), Some("2"));
        assert!(
            rounds < 20 && verdict.sentences[0].contains("It raises the peak by 20"),
            "{}",
            verdict.sentences[0]
        );
    }

    #[test]
    fn a_small_saving_of_memory_counts_only_for_memory() {
        let winner =
            |priority| race(2, &[[1.0, 1.0], [1.0, 0.9]], priority).0.recommendation.backend;
        assert_eq!(
            [winner(None), winner(Some(Priority::Memory))],
            ["0", "1"].map(|it| Some(it.into()))
        );
    }
}
