//! JUnit's XML, for a CI server.
#![expect(missing_docs, reason = "the names are JUnit's")]

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCaseStatus};

use super::printable;

pub struct TestSuite {
    pub name: String,
    pub cases: Vec<TestCase>,
}

#[derive(Default)]
pub struct TestCase {
    pub name: String,
    pub class: &'static str,
    pub outcome: TestOutcome,
    pub failure_type: &'static str,
    pub message: String,
    pub description: Option<String>,
    pub system_out: Option<String>,
    pub time: Duration,
}

#[derive(Clone, Copy, Default)]
pub enum TestOutcome {
    Success,
    Failure,
    #[default]
    Error,
}

pub fn junit(name: &str, suites: &[TestSuite]) -> String {
    let mut report = quick_junit::Report::new(name);
    for TestSuite { name, cases } in suites {
        let mut suite = quick_junit::TestSuite::new(printable(name));
        suite.add_test_cases(cases.iter().map(test_case));
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to memory cannot fail")
}

fn test_case(case: &TestCase) -> quick_junit::TestCase {
    let mut status = match case.outcome {
        TestOutcome::Success => TestCaseStatus::success(),
        TestOutcome::Failure => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TestOutcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_type(case.failure_type).set_message(printable(&case.message));
    case.description.iter().for_each(|text| _ = status.set_description(printable(text)));
    let mut drawn = quick_junit::TestCase::new(printable(&case.name), status);
    drawn.set_classname(case.class).set_time(case.time);
    case.system_out.iter().for_each(|text| _ = drawn.set_system_out(printable(text)));
    drawn
}
