//! Times several ways to do one job. They take turns in short rounds, so that a machine whose speed
//! drifts slows them all alike.

use std::time::{Duration, Instant};

const ROUNDS: usize = 201;
const TURN: Duration = Duration::from_micros(500);

/// Does the job so many times.
pub(crate) type Runner<'a> = &'a mut dyn FnMut(usize);

/// Whether the command line names this case, or names none.
pub(crate) fn is_wanted(case: &str) -> bool {
    let mut names =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).peekable();
    names.peek().is_none() || names.any(|name| case.contains(&name))
}

/// A runner's medians over the rounds.
pub(crate) struct Medians {
    /// For one job.
    pub(crate) nanoseconds: f64,
    pub(crate) ratio_to_first: f64,
}

pub(crate) fn measure(runners: &mut [Runner<'_>]) -> Vec<Medians> {
    let time = |runner: &mut Runner<'_>, repeats: usize| {
        let start = Instant::now();
        runner(repeats);
        start.elapsed()
    };
    let mut repeats = vec![1; runners.len()];
    for (runner, repeats) in runners.iter_mut().zip(&mut repeats) {
        runner(1);
        while time(runner, *repeats) < TURN {
            *repeats *= 2;
        }
    }
    let mut times = vec![Vec::new(); runners.len()];
    for round in 0..ROUNDS {
        for turn in 0..runners.len() {
            let index = (round + turn) % runners.len();
            let elapsed = time(&mut runners[index], repeats[index]);
            times[index].push(elapsed.as_nanos() as f64 / repeats[index] as f64);
        }
    }
    let ratios = |own: &[f64]| own.iter().zip(&times[0]).map(|(own, first)| own / first).collect();
    let medians = |own: &Vec<f64>| Medians {
        nanoseconds: median(own.clone()),
        ratio_to_first: median(ratios(own)),
    };
    times.iter().map(medians).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
