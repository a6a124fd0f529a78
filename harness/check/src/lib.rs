//! Checks that an allocator is correct, in a property test or a fuzz target.
//!
//! A [`Case`] is a list of calls that are aimed at the edges of the contract. A [`Subject`] makes
//! them, and checks every [`Rule`].
//!
//! ```
//! use std::alloc::System;
//! use unheap_check::{Subject, cases};
//!
//! proptest::proptest!(proptest::test_runner::Config::with_cases(16), |(case in cases())| {
//!     Subject::global(&System).check(&case)?;
//! });
//! ```
//!
//! A target for `cargo fuzz` is `fuzz_target!(|input: &[u8]| Subject::global(&MINE).fuzz(input))`.
//! The `unheap` command reads its artifacts as traces.

mod api2;
mod case;
mod oracle;
mod os;
mod script;
mod shrink;
mod sizes;
mod subject;
pub mod sweep;
mod violation;

pub use case::{Case, cases};
pub use subject::Subject;
pub use violation::{Rule, Violation};

/// What the `unheap` command needs in order to run trials in a child. It is no part of the API.
#[doc(hidden)]
pub mod harness {
    pub use crate::case::{CaseSetting, MAGIC};
    pub use crate::oracle::*;
    pub use crate::script::{EditableTrace, Transcript};
    pub use crate::shrink::{Retrial, shrink};
    pub use crate::sizes::{HEAPS, STARVED_ROOM};
    pub use crate::violation::Rules;
}
