//! Which runs have their calls timed one by one.

use std::fs::File;
use std::io::{self, BufReader};
use std::iter::Peekable;
use std::vec;

use crate::Error;
use crate::passes::minima;
use crate::passes::run_times::RunTimes;

/// About so many calls of a long trace give its percentiles.
const SAMPLED_CALLS: u64 = 300_000;

/// The slowest runs, and an even sample of the others.
pub(super) struct RunSample {
    slow_runs: Peekable<vec::IntoIter<u64>>,
    minima: BufReader<File>,
    /// One in so many of the others is taken.
    step: u64,
    run: u64,
}

/// What is known of a run before it is made.
#[derive(Clone, Copy)]
pub(super) struct RunWeight {
    /// How many runs it stands for, which is 0 if it is not probed.
    pub(super) weight: u64,
    /// Its least time as a whole. None of its calls can truly take longer.
    pub(super) least_ns: u64,
}

impl RunWeight {
    /// That of each run, where all are probed.
    pub(super) const UNSAMPLED: Self = Self { weight: 1, least_ns: u64::MAX };
}

impl RunSample {
    pub(super) fn new(slow_runs: Vec<u64>, times: &RunTimes, calls: u64) -> io::Result<Self> {
        let minima = minima::reader(times.minima.as_ref().ok_or(io::ErrorKind::NotFound)?)?;
        let step = calls.div_ceil(SAMPLED_CALLS).max(1);
        Ok(Self { slow_runs: slow_runs.into_iter().peekable(), minima, step, run: 0 })
    }

    /// For the next timed run of calls.
    pub(super) fn next(&mut self) -> Result<RunWeight, Error> {
        // Frames repeat, so every nth run might always be the same part of one.
        let hash = self.run.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let weight = match self.slow_runs.next_if_eq(&self.run) {
            Some(_) => 1,
            None => self.step * u64::from(hash.is_multiple_of(self.step)),
        };
        self.run += 1;
        Ok(RunWeight { weight, least_ns: minima::read(&mut self.minima).map_err(Error::scratch)? })
    }
}
