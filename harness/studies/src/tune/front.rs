//! The candidates that no other beats in both time and memory, or in both time and stalls.

use std::time::Instant;

use unheap_backends::Spec;
use unheap_replay::Selection;

use super::finalists::Finalists;
use super::race::{Track, all_stay};
use super::result::FrontPoint;
use super::search::Tried;
use crate::compare::Estimate;
use crate::shared::error::Error;

const ROUNDS: usize = 3;
const MOST_POINTS: usize = 12;
/// In the search's rough figures, a slower candidate must save this share to count.
const LEAST_SAVING: f64 = 0.04;

/// Measures the picks and the search's own front afresh, so that no point owes its place to luck.
pub(super) fn measure(
    track: &mut Track<'_>,
    frames: &Selection,
    finalists: &Finalists,
    tried: &[Tried],
    deadline: Instant,
) -> Result<Vec<FrontPoint>, Error> {
    let time = deadline.saturating_duration_since(Instant::now());
    let room = (time.div_duration_f64(track.round_cost) as usize / ROUNDS).min(MOST_POINTS);
    // The search may have used all the time. A few points cost less than one row of the comparison.
    let room = room.max(finalists.needed + 1);
    let mut specs = finalists.specs.clone();
    let ratios = Vec::from_iter(tried.iter().map(|it| it.ratios));
    // From the far end, since the picks are at the fast one unless memory is the goal.
    let small = front(&ratios, |it| it.peak_bytes, LEAST_SAVING).into_iter().rev();
    for index in small.chain(front(&ratios, |it| it.stall_ns, LEAST_SAVING)) {
        let spec = &tried[index].spec;
        if specs.len() < room && specs.iter().all(|it| it.to_string() != spec.to_string()) {
            specs.push(spec.clone());
        }
    }
    specs.truncate(room);
    if specs.len() < 2 {
        return Ok(Vec::new());
    }
    let standings = track.race(frames, &specs, 2..=ROUNDS, deadline, all_stay)?;
    let measured =
        specs.iter().zip(&standings).filter_map(|(spec, it)| Some((spec, *it.rounds.last()?)));
    let (specs, figures): (Vec<_>, Vec<_>) = measured.unzip();
    let (of_memory, of_stalls) =
        (front(&figures, |it| it.peak_bytes, 0.0), front(&figures, |it| it.stall_ns, 0.0));
    let point = |(index, (spec, figures)): (usize, (&Spec, Estimate))| FrontPoint {
        backend: spec.to_string(),
        time_ns: figures.time_ns as u64,
        stall_ns: figures.stall_ns as u64,
        peak_bytes: figures.peak_bytes as u64,
        is_on_memory_front: of_memory.contains(&index),
        is_on_stall_front: of_stalls.contains(&index),
    };
    Ok(specs.into_iter().zip(figures).enumerate().map(point).collect())
}

/// From the fastest on, each that has a lower figure than all that are faster, by this share.
fn front(all: &[Estimate], figure: fn(&Estimate) -> f64, least_saving: f64) -> Vec<usize> {
    let mut by_time = Vec::from_iter(0..all.len());
    by_time.sort_by(|&a, &b| all[a].time_ns.total_cmp(&all[b].time_ns));
    let mut lowest = f64::INFINITY;
    by_time.retain(|&index| {
        let is_lower = figure(&all[index]) < lowest * (1.0 - least_saving);
        lowest = if is_lower { figure(&all[index]) } else { lowest };
        is_lower
    });
    by_time
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_that_is_slower_and_no_smaller_is_off_the_front() {
        let all = [[30.0, 50.0], [10.0, 100.0], [20.0, 120.0], [40.0, 49.0], [50.0, 49.0]]
            .map(|[time_ns, peak_bytes]| Estimate { time_ns, peak_bytes, stall_ns: 1.0 });
        assert_eq!(front(&all, |it| it.peak_bytes, 0.0), [1, 0, 3]);
        assert_eq!(front(&all, |it| it.peak_bytes, 0.04), [1, 0]);
    }
}
