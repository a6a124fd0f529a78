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
//!
//! To run the checks in a process of your own, as `unheap check` does, use [`oracle`] and [`editable`].

mod api2;
mod case;
pub mod editable;
pub mod oracle;
mod os;
mod sizes;
mod subject;
pub mod sweep;
mod violation;

pub use case::{Case, CaseSetting, cases};
pub use subject::Subject;
pub use violation::{Rule, Rules, Violation};
