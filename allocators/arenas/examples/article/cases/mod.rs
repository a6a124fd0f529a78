//! Each case is one job, written in several ways: its rungs, from the heap down to no heap.

mod astar;
mod ladders;
mod log_line;
mod monsters;
pub(crate) mod paths;
mod strings;
mod tiles;

use std::hint::black_box;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) rungs: Vec<Rung>,
}

/// Does one thread's work, and may count what that allocates.
pub(crate) type Watch = fn(&mut dyn FnMut());

pub(crate) struct Rung {
    pub(crate) name: &'static str,
    /// Does the job so many times, and returns a digest of its last result.
    pub(crate) run: Box<dyn FnMut(Watch, usize) -> u64>,
}

impl Case {
    fn new(name: impl Into<String>, rungs: impl Into<Vec<Rung>>) -> Self {
        Self { name: name.into(), rungs: rungs.into() }
    }
}

impl Rung {
    fn new(name: &'static str, mut job: impl FnMut() -> u64 + 'static) -> Self {
        let run = move |watch: Watch, repeats: usize| {
            let mut digest = 0;
            watch(&mut || (0..repeats).for_each(|_| digest = black_box(job())));
            digest
        };
        Self { name, run: Box::new(run) }
    }
}

pub(crate) fn all() -> impl Iterator<Item = Case> {
    let makers = [
        paths::cases,
        ladders::cases,
        tiles::cases,
        log_line::cases,
        monsters::cases,
        strings::cases,
    ];
    makers.into_iter().flat_map(|make| make())
}

fn dice() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(1)
}

/// Depends on every value, and on their order.
fn digest(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, |digest, value| digest.wrapping_mul(31).wrapping_add(value))
}
