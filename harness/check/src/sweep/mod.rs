//! Fails each of a piece of code's allocations in turn, and reports what that breaks.
//!
//! The code is run with allocation 1 refused, then allocation 2, and so on, and then again with
//! every allocation refused from each of those on. It may give up or carry on, but it must not
//! leak, panic, abort, crash or hang.
//!
//! The allocations that count are those that reach a [`Failing`], from any thread. Hand one to code
//! that takes an allocator-api2 allocator:
//!
//! ```
//! use allocator_api2::{alloc::Allocator, boxed::Box};
//! use std::alloc::System;
//! use unheap_check::sweep::{self, Failing};
//!
//! fn spawn_pair<A: Allocator + Copy>(heap: A) -> Option<[Box<u32, A>; 2]> {
//!     Some([Box::try_new_in(1, heap).ok()?, Box::try_new_in(2, heap).ok()?])
//! }
//!
//! assert_eq!(sweep::run(|| spawn_pair(Failing(System)))?, 2);
//! # Ok::<(), sweep::Error>(())
//! ```
//!
//! Or make one the global allocator:
//!
//! ```
//! use std::alloc::System;
//! use unheap_check::sweep::{self, Failing};
//!
//! #[global_allocator]
//! static GLOBAL: Failing<System> = Failing(System);
//!
//! fn main() {
//!     assert!(sweep::run(|| Vec::<u8>::new().try_reserve(64)).is_ok());
//!     let report = sweep::run(|| vec![0_u8; 64]).unwrap_err().to_string();
//!     assert!(report.starts_with("with allocation 1 refused, the work aborted"));
//! }
//! ```
//!
//! Each attempt is made in a forked copy of the process, so nothing that goes wrong there ends the
//! tests, and no other test sees an allocation fail. It follows that the work's output is
//! discarded, that its changes to memory are lost, and that it must start any thread it needs.
//!
//! In each copy the work first runs with nothing refused. What it makes only then, such as a lazy
//! static, is neither swept nor taken for a leak.

mod attempt;
mod child;
mod counter;
mod failing;
mod finding;
mod stack;

use std::hint::black_box;
use std::mem::discriminant;
use std::time::Duration;

use attempt::{AttemptTask, Outcome};
pub use counter::spared;
pub use failing::Failing;
pub use finding::{Error, Failure, Finding, Harm};

/// Sweeps `work`, and returns the number of its allocations. What `work` returns is dropped.
///
/// An attempt that takes over 10 seconds has hung.
pub fn run<R>(work: impl Fn() -> R + 'static) -> Result<u64, Error> {
    run_within(Duration::from_secs(10), work)
}

/// As [`run`], with another limit on the time of an attempt, which runs the work up to three times.
// The work is `'static` since a child may reuse the stacks of the threads that it has left behind.
pub fn run_within<R>(limit: Duration, work: impl Fn() -> R + 'static) -> Result<u64, Error> {
    // The compiler may remove an allocation that is never used.
    let work = || drop(black_box(work()));
    let attempt = |task| child::outcome(task, &work, limit).map_err(Error::NoChild);
    let allocations = match attempt(AttemptTask::Check(None))? {
        Outcome::Clean { allocations: 0 } => return Err(Error::NoAllocations),
        Outcome::Clean { allocations } => allocations,
        Outcome::Harmed(harm) => {
            return Err(Error::Found(vec![Finding { failure: None, harm, stack: None }]));
        }
        Outcome::Located(_) => unreachable!("no allocation was to be located"),
    };

    let mut findings = Vec::<Finding>::new();
    for failure in (1..=allocations).map(Failure::Once).chain((1..=allocations).map(Failure::From))
    {
        let Outcome::Harmed(harm) = attempt(AttemptTask::Check(Some(failure)))? else { continue };
        // Reading the symbols takes far longer than an attempt.
        let is_new_kind = findings.iter().all(|old| discriminant(&old.harm) != discriminant(&harm));
        let stack = match is_new_kind.then(|| attempt(AttemptTask::Locate(failure.allocation()))) {
            Some(Ok(Outcome::Located(stack))) => Some(stack),
            _ => None,
        };
        let has_hung = harm == Harm::Hang;
        findings.push(Finding { failure: Some(failure), harm, stack });
        if has_hung {
            break;
        }
    }
    if findings.is_empty() { Ok(allocations) } else { Err(Error::Found(findings)) }
}
