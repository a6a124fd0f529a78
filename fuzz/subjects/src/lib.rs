//! What each fuzz target does with an input: a function for each, which panics at a fault.
//!
//! This crate is internal. It knows nothing of libFuzzer, so the ordinary tests can replay
//! `corpora/fuzz` through it.

pub mod backends;
pub mod budgets;
pub mod captures;
pub mod containers;
pub mod importers;
pub mod lifetimes;
pub mod uht;

mod choices;
mod failing_parent;
mod unwinding;
mod valid_trace;
