//! Whether the game did the same work in each run.

use unheap_report::units::{bytes, count, counted, percent};

use super::measure::{LEAST_ROUNDS, Measure};
use super::result::{Figures, LiveRow};
use crate::shared::statistics::quantile;

const FRAMES_TOLERANCE: f64 = 0.02;
/// An allocator's own whims move its peak by less.
const PEAK_TOLERANCE: f64 = 0.25;
const LEAST_PEAK_GAP: f64 = (4 << 20) as f64;
/// Between the quartiles. A busy machine seldom does so much to half of the runs.
const CPU_TOLERANCE: f64 = 0.35;
const LEAST_CPU_GAP_NS: f64 = 10e6;

/// The back ends on which the game always played under half as long as it always did on another, each
/// with the words for that. A slow one has fewer frames in a fixed time, but they are longer.
pub(super) fn early_ends(rows: &[LiveRow]) -> Vec<(usize, String)> {
    let length = |run: &Figures| {
        let frames = run.frames.unwrap_or(0);
        [frames, frames.saturating_mul(run.frame_ns.map_or(0, |it| it.p50))]
    };
    let judged = || rows.iter().enumerate().filter(|(_, row)| row.runs.len() >= LEAST_ROUNDS);
    let early_end = |(index, row): (usize, &LiveRow)| {
        let [frames, ns] = row.runs.iter().map(length).max()?;
        judged().find_map(|(_, other)| {
            let [others, others_ns] = other.runs.iter().map(length).min()?;
            let (own, theirs) = (counted(frames, "frame"), count(others));
            let words = format!("quit after {own}, and has {theirs} on {}", other.backend);
            (frames < others / 2 && ns < others_ns / 2).then_some((index, words))
        })
    };
    judged().filter_map(early_end).collect()
}

/// `replayed_peak_bytes` is what a saved replay gave for the first back end.
pub(super) fn warnings(
    rows: &[LiveRow],
    first_run: Option<Figures>,
    replayed_peak_bytes: Option<u64>,
) -> Vec<String> {
    let live_bytes = rows[0].figures.peak_footprint_bytes;
    let is_far_above = |high: u64, low: u64| {
        high.saturating_sub(low) as f64 > LEAST_PEAK_GAP.max(PEAK_TOLERANCE * low as f64)
    };
    let first_bytes = first_run.and_then(|it| it.peak_footprint_bytes).zip(live_bytes);
    let leaves_state = first_bytes.filter(|&(first, later)| is_far_above(first, later) || is_far_above(later, first)).map(|(first, later)| {
        format!(
            "The game does different work after its first run: its peak went from {} to {}. If it \
             leaves saves or caches behind, delete them with --prepare.",
            bytes(first),
            bytes(later)
        )
    });
    // A live peak has more than the heap in it, so only a lower one tells.
    let other_trace = replayed_peak_bytes.zip(live_bytes).filter(|&(replayed, live)| is_far_above(replayed, live)).map(|(replayed, live)| {
        format!(
            "The replay peaked at {} and the live game at {}, so the predictions are for other work.",
            bytes(replayed),
            bytes(live)
        )
    });
    between_runs(rows)
        .or(leaves_state)
        .into_iter()
        .chain(other_trace)
        .chain(too_good(rows))
        .collect()
}

/// With no frames to count, this is the only sign of a game that quits early.
fn too_good(rows: &[LiveRow]) -> impl Iterator<Item = String> {
    let is_halved = |row: &LiveRow, measure: Measure| {
        row.changes.get(&measure).is_some_and(|it| it.is_clear && it.share < -0.5)
    };
    let suspects = rows.iter().filter(move |row| {
        row.figures.frames.is_none()
            && is_halved(row, Measure::Cpu)
            && is_halved(row, Measure::Peak)
    });
    suspects.map(|row| {
        format!(
            "On {} the game needs under half the time and the memory. Check with `unheap run` that it does not quit early there.",
            row.backend
        )
    })
}

fn between_runs(rows: &[LiveRow]) -> Option<String> {
    let frames = rows.iter().flat_map(|row| &row.runs).map(|run| run.frames.unwrap_or(0));
    let (least, most) = (frames.clone().min()?, frames.max()?);
    let peaks = spread(rows, |run| run.peak_footprint_bytes, [0.0, 1.0], LEAST_PEAK_GAP);
    let times = spread(rows, |run| run.cpu_ns, [0.25, 0.75], LEAST_CPU_GAP_NS);
    let (sign, doubt) = if (most - least) as f64 > (FRAMES_TOLERANCE * most as f64).max(1.0) {
        (format!("it had from {} to {} frames", count(least), count(most)), "")
    } else if peaks > PEAK_TOLERANCE {
        (format!("its peak varied by {} on one back end", percent(peaks)), "")
    } else if times > CPU_TOLERANCE {
        (
            format!("its CPU time varied by {} on one back end", percent(times)),
            ", or the machine is busy",
        )
    } else {
        return None;
    };
    Some(format!(
        "The game does different work in each run{doubt}: {sign}. That hides small gains. Give it a \
         fixed seed and a fixed number of frames."
    ))
}

/// How far a figure varies between two quantiles of the runs, on the back end where that is least.
fn spread(
    rows: &[LiveRow],
    figure: fn(&Figures) -> Option<u64>,
    shares: [f64; 2],
    least_gap: f64,
) -> f64 {
    let of_row = |row: &LiveRow| {
        let mut values = Vec::from_iter(row.runs.iter().filter_map(figure));
        values.sort_unstable();
        let [low, high] =
            (values.len() > 1).then(|| shares.map(|it| quantile(&values, it).max(1) as f64))?;
        Some(if high - low < least_gap { 0.0 } else { high / low - 1.0 })
    };
    rows.iter().filter_map(of_row).reduce(f64::min).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warning_of(runs: &[[u64; 3]]) -> String {
        let run = |&[frames, mib, ms]: &[u64; 3]| Figures {
            frames: Some(frames),
            peak_footprint_bytes: Some(mib << 20),
            cpu_ns: Some(ms * 1_000_000),
            ..Figures::default()
        };
        between_runs(&[LiveRow { runs: runs.iter().map(run).collect(), ..LiveRow::default() }])
            .unwrap_or_default()
    }

    #[test]
    fn frames_memory_and_time_each_show_it_and_one_slow_run_does_not() {
        assert!(warning_of(&[[600, 50, 900], [700, 50, 900]]).contains("from 600 to 700 frames"));
        assert!(warning_of(&[[600, 50, 900], [600, 80, 900]]).contains("peak varied by 60"));
        assert!(
            warning_of(&[[9, 9, 500], [9, 9, 700], [9, 9, 900]]).contains("or the machine is busy")
        );
        assert_eq!(
            warning_of(&[[600, 50, 900], [601, 52, 950], [600, 50, 2000], [600, 51, 910]]),
            ""
        );
    }
}
