//! Tests of the oracle, as an allocator's author uses it.
#![cfg(test)]

mod broken;
mod sharing;
mod sound;

use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use unheap_check::{Case, Violation, cases};

/// The first violation in up to `count` seeded cases.
fn first_violation(
    count: u32,
    check: impl Fn(&Case) -> Result<(), Violation>,
) -> Option<(Violation, Case)> {
    let config = Config {
        cases: count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let found = std::cell::OnceCell::new();
    let outcome = TestRunner::new(config).run(&cases(), |case| {
        Ok(check(&case).inspect_err(|violation| drop(found.set(violation.clone())))?)
    });
    match outcome {
        Err(TestError::Fail(reason, case)) => {
            Some((found.into_inner().unwrap_or_else(|| panic!("{reason}")), case))
        }
        outcome => outcome.map(|()| None).unwrap(),
    }
}
