//! Each case is one job, written in several ways: its approaches, from the heap down to no heap.

mod astar;
mod containers;
mod log_line;
mod monsters;
pub(crate) mod paths;
mod strings;
mod tiles;

use std::hint::black_box;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub(crate) struct Scenario {
    pub(crate) name: String,
    pub(crate) approaches: Vec<Approach>,
}

/// Does one thread's work, and may count what that allocates.
pub(crate) type WorkWrapper = fn(&mut dyn FnMut());

pub(crate) struct Approach {
    pub(crate) name: &'static str,
    /// Does the job so many times, and returns a digest of its last result.
    pub(crate) run: Box<dyn FnMut(WorkWrapper, usize) -> u64>,
}

impl Scenario {
    fn new(name: impl Into<String>, approaches: impl Into<Vec<Approach>>) -> Self {
        Self { name: name.into(), approaches: approaches.into() }
    }
}

impl Approach {
    fn new(name: &'static str, mut job: impl FnMut() -> u64 + 'static) -> Self {
        let run = move |wrap: WorkWrapper, repeats: usize| {
            let mut digest = 0;
            wrap(&mut || (0..repeats).for_each(|_| digest = black_box(job())));
            digest
        };
        Self { name, run: Box::new(run) }
    }
}

pub(crate) fn all() -> impl Iterator<Item = Scenario> {
    let makers = [
        paths::cases,
        containers::cases,
        tiles::cases,
        log_line::cases,
        monsters::cases,
        strings::cases,
    ];
    makers.into_iter().flat_map(|make| make())
}

fn rng() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(1)
}

/// Depends on every value, and on their order.
fn digest(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |digest, value| digest.wrapping_mul(31).wrapping_add(value))
}
