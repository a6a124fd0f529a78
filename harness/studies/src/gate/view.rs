//! A gate as a summary that is short enough for a pull request, and as JUnit.

use std::time::Duration;

use unheap_report::units::{counted, list};
use unheap_report::{Document, Table, TestCase, TestOutcome, TestSuite};

use super::result::{Gate, Outcome, Step};
use crate::shared::report::Report;
use crate::shared::result::Shard;
use crate::shared::saved::parse_result;

/// Of one step. Its own result has the rest.
const SENTENCES_SHOWN: usize = 5;
const WARNINGS_SHOWN: usize = 20;

impl Report for Gate {
    fn kind(&self) -> &'static str {
        "gate"
    }

    fn has_findings(&self) -> bool {
        worst(&self.steps) != Outcome::Pass || self.why_incomplete().is_some()
    }

    fn errors(&self) -> Vec<String> {
        let errors = self.steps.iter().filter(|step| step.outcome == Outcome::Error);
        errors.map(|step| format!("{}: {}", step.scenario, step.summary.join(" "))).collect()
    }

    fn document(&self) -> Document {
        let mut document = Document::default();
        document.title("unheap gate");
        document
            .list("Verdict", [self.headline()].into_iter().chain(self.why_incomplete()).collect());
        let mut table = Table::new(&["scenario", "result", "steps"], 3).decided_by("result");
        for steps in self.by_scenario() {
            let name = |step: &Step| match step.outcome {
                Outcome::Pass => step.step.clone(),
                outcome => format!("{} ({})", step.step, outcome.name()),
            };
            let names = Vec::from_iter(steps.iter().map(name)).join(", ");
            table.row([&*steps[0].scenario, worst(steps).name(), &names]);
        }
        document.section("Scenarios", "", table);
        for step in self.steps.iter().filter(|step| step.outcome != Outcome::Pass) {
            document.heading(&format!("{}, {}", step.scenario, step.step), step.outcome.name());
            document.items(step.summary.iter().take(SENTENCES_SHOWN).cloned().collect());
            step.command.iter().for_each(|command| document.verbatim(vec![command.clone()]));
        }
        document.list("Warnings", self.step_warnings());
        document
    }

    fn parts(&self) -> Vec<(String, Box<dyn Report>)> {
        let mut steps = Vec::from_iter(&self.steps);
        // A page that is too large drops its last results.
        steps.sort_by_key(|step| step.outcome == Outcome::Pass);
        let part = |step: &Step| {
            Some((step.scenario.clone(), parse_result(&step.result.as_ref()?.to_string()).ok()?))
        };
        steps.into_iter().filter_map(part).collect()
    }

    fn test_suite(&self) -> Option<TestSuite> {
        let incomplete =
            self.why_incomplete().map(|why| Step::new("gate", "complete", Outcome::Error, why));
        Some(TestSuite {
            name: "gate".into(),
            cases: self.steps.iter().chain(&incomplete).map(test_case).collect(),
        })
    }

    fn merge(&mut self, other: &dyn Report) -> bool {
        let are_shards = |it: &&Self| !it.shards.is_empty() && !self.shards.is_empty();
        let Some(shard) = other.downcast::<Self>().filter(are_shards) else { return false };
        self.steps.extend_from_slice(&shard.steps);
        self.shards.extend(&shard.shards);
        self.is_complete &= shard.is_complete;
        true
    }
}

impl Gate {
    fn by_scenario(&self) -> impl Iterator<Item = &[Step]> {
        self.steps.chunk_by(|a, b| a.scenario == b.scenario)
    }

    /// A pass may rest on less than the reader would think. Several steps read one trace, and warn alike.
    fn step_warnings(&self) -> Vec<String> {
        let mut all = Vec::new();
        for step in &self.steps {
            for line in step.warnings.iter().map(|it| format!("{}: {it}", step.scenario)) {
                all.extend((!all.contains(&line)).then_some(line));
            }
        }
        let more = all.len().saturating_sub(WARNINGS_SHOWN);
        all.truncate(WARNINGS_SHOWN);
        all.extend((more > 0).then(|| format!("And {more} more, in the steps' logs.")));
        all
    }

    fn headline(&self) -> String {
        let with = |outcome| {
            let scenarios =
                self.by_scenario().filter(|steps| steps.iter().any(|it| it.outcome == outcome));
            let mut names = Vec::from_iter(scenarios.map(|steps| &steps[0].scenario));
            names.dedup();
            Some(list(names, "and")).filter(|names| !names.is_empty())
        };
        let shard = match self.shards[..] {
            [Shard { number, count: count @ 2.. }] => {
                format!(" This is shard {number} of {count}.")
            }
            _ => String::new(),
        };
        let count = counted(self.by_scenario().count() as u64, "scenario");
        let words = match (with(Outcome::Finding), with(Outcome::Error)) {
            (Some(found), Some(broken)) => {
                format!("Fail: there are findings in {found}, and errors in {broken}.")
            }
            (Some(found), None) => format!("Fail: there are findings in {found}."),
            (None, Some(broken)) => format!("Fail: there are errors in {broken}."),
            _ if self.why_incomplete().is_some() => "Fail: the run is not complete.".to_owned(),
            _ if self.is_update => {
                format!("Pass: the baseline is updated, with no finding in {count}.")
            }
            _ => format!("Pass: there is no finding in {count}."),
        };
        let is_replaced = self.is_update && self.has_findings();
        words
            + if is_replaced { " Each scenario that gave a trace has a new baseline." } else { "" }
            + &shard
    }

    fn why_incomplete(&self) -> Option<String> {
        let unfinished =
            (!self.is_complete).then(|| "It was stopped before its last step.".to_owned());
        unfinished.or_else(|| Shard::missing(&self.shards).filter(|_| !self.is_own_run))
    }
}

fn worst(steps: &[Step]) -> Outcome {
    steps.iter().map(|step| step.outcome).max().unwrap_or(Outcome::Pass)
}

fn test_case(step: &Step) -> TestCase {
    TestCase {
        name: format!("{}: {}", step.scenario, step.step),
        class: "gate",
        outcome: [TestOutcome::Success, TestOutcome::Failure, TestOutcome::Error]
            [step.outcome as usize],
        failure_type: step.outcome.name(),
        message: step.summary.join(" "),
        description: step.command.clone(),
        system_out: (!step.warnings.is_empty()).then(|| step.warnings.join("\n")),
        time: Duration::from_nanos(step.duration_ns),
    }
}

impl Outcome {
    fn name(self) -> &'static str {
        ["pass", "FAIL", "ERROR"][self as usize]
    }
}
