//! A soak as JUnit, in which only a back end that passed is a success.

use std::time::Duration;

use unheap_report::{TestCase, TestOutcome, TestSuite};

use crate::soak::result::{Soak, SoakRow};

pub(super) fn test_suite(soak: &Soak) -> TestSuite {
    // Of a case that passes, many viewers show only the names.
    let scope = if soak.coverage.is_partial { ", only as far as it was recorded" } else { "" };
    let missing_shards =
        soak.odd_shards().filter(|_| soak.shards.len() > 1).map(|message| TestCase {
            name: "shards".into(),
            class: "soak",
            failure_type: "incomplete",
            message,
            ..TestCase::default()
        });
    let cases = soak.results.iter().map(|row| test_case(soak, row)).chain(missing_shards);
    TestSuite { name: soak.title() + scope, cases: cases.collect() }
}

fn test_case(soak: &Soak, row: &SoakRow) -> TestCase {
    TestCase {
        name: row.backend.clone(),
        class: "soak",
        outcome: if row.has_passed() { TestOutcome::Success } else { TestOutcome::Failure },
        failure_type: row.outcome(),
        message: Vec::from_iter(soak.leak_sentences().into_iter().chain(row.words())).join(" "),
        description: row.command.clone(),
        system_out: soak.coverage.is_partial.then(|| soak.coverage.caveat().join(" ")),
        time: Duration::from_nanos(row.time_ns),
    }
}
