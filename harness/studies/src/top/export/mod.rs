//! Every call stack, in the forms that other profilers read.

mod folded;
mod pprof;

use super::result::Measure;
use super::tally::ClassTally;
use crate::shared::sites::Owners;

/// Deep stacks that share their frames are small in a trace, and are written out in full here.
const MOST_BYTES: usize = 1 << 30;
const TOO_LARGE: &str =
    "the stacks would take over 1 GiB; narrow them with a filter, or with --frames";

pub(super) struct Profile {
    pub(super) classes: Vec<ClassTally>,
    pub(super) thread_names: Vec<String>,
    pub(super) owners: Owners,
    pub(super) by: Measure,
}
