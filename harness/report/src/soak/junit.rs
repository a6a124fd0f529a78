//! Soaks as JUnit, in which only a back end that passed is a success.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Soak, Soaked};
use crate::printable;

/// A test suite for each soak.
pub(crate) fn junit(soaks: &[&Soak]) -> String {
    let mut report = quick_junit::Report::new("unheap soak");
    for soak in soaks {
        // Of a case that passes, many viewers show only the names.
        let scope = if soak.coverage.is_partial { ", only as far as it was recorded" } else { "" };
        let mut suite = TestSuite::new(printable(&(soak.title() + scope)));
        suite.add_test_cases(soak.results.iter().map(|row| test_case(soak, row)));
        if let Some(words) = soak.odd_shards().filter(|_| soak.shards.len() > 1) {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_message(words);
            suite.add_test_case(TestCase::new("shards", status));
        }
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to memory cannot fail")
}

fn test_case(soak: &Soak, row: &Soaked) -> TestCase {
    let mut status = match row.has_passed() {
        true => TestCaseStatus::success(),
        false => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let words: Vec<_> = soak.leak_sentences().into_iter().chain(row.words()).collect();
    status.set_type(row.outcome()).set_message(printable(&words.join(" ")));
    row.command.iter().for_each(|command| _ = status.set_description(printable(command)));
    let mut case = TestCase::new(printable(&row.backend), status);
    case.set_classname("soak").set_time(Duration::from_nanos(row.time_ns));
    if soak.coverage.is_partial {
        case.set_system_out(printable(&soak.coverage.caveat().join(" ")));
    }
    case
}
