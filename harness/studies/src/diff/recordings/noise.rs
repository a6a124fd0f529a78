//! How far a mean may move by chance, as measured within two recordings.

use super::recording::FrameStats;

/// Neighbouring frames are alike, so noise is measured between this many stretches of them.
const STRETCHES: usize = 20;
pub(super) const STANDARD_ERRORS: f64 = 3.0;

/// The gap in `figure` that chance may leave between two equally long runs of frames.
pub(super) fn between(
    old: &[FrameStats],
    new: &[FrameStats],
    figure: fn(&[FrameStats]) -> f64,
) -> f64 {
    let length = (old.len() / STRETCHES).max(1);
    let [old, new] = [old, new].map(|it| Vec::from_iter(it.chunks_exact(length).map(figure)));
    let gaps = Vec::from_iter(new.iter().zip(&old).map(|(new, old)| new - old));
    // A scripted run repeats its bursts, so they cancel. An uneven regression is no noise either.
    STANDARD_ERRORS * standard_error(&gaps).min(standard_error(&old) * std::f64::consts::SQRT_2)
}

/// From the steps between neighbours, in which a trend or a lasting change hardly shows.
fn standard_error(values: &[f64]) -> f64 {
    let squares: f64 = values.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let count = values.len().max(2) as f64;
    (squares / (2.0 * (count - 1.0)) / count).sqrt()
}
