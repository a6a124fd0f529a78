//! `unheap.toml`. See `docs/reference/gate.md`. A mistake in one table spoils only that table.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toml::de::DeTable;
use toml::{Table, Value};

use crate::fit::BudgetFile;
use crate::shared::text::{self, TomlDuration};

const MOST_MIB: u64 = 1;
const MOST_NAME_BYTES: usize = 100;
/// The keys of a scenario that are also those of `fit`'s budget file.
const BUDGET_KEYS: [&str; 3] = ["budget", "tags", "limit"];
/// It has a folder among the reports, as a scenario does.
pub(super) const CHECK: &str = "check";

pub(super) struct Config {
    pub(super) baseline: PathBuf,
    pub(super) reports: PathBuf,
    /// Each with its name, or else its place in the file.
    pub(super) scenarios: Vec<(String, Result<Scenario>)>,
    pub(super) check: Option<Result<Check>>,
    /// Those outside the scenarios and the check.
    pub(super) mistakes: Vec<String>,
}

#[derive(Default, Deserialize)]
struct File {
    baseline: Option<PathBuf>,
    reports: Option<PathBuf>,
    #[serde(default)]
    scenario: Vec<Table>,
    check: Option<Value>,
    #[serde(flatten)]
    unknown: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Scenario {
    pub(super) name: String,
    pub(super) command: Option<Vec<String>>,
    pub(super) trace: Option<String>,
    /// The file that the command writes by itself.
    pub(super) capture: Option<String>,
    pub(super) symbols: Option<String>,
    pub(super) frame_symbol: Option<String>,
    #[serde(default)]
    pub(super) exit_status: u8,
    pub(super) timeout: Option<TomlDuration>,
    pub(super) backends: Option<Vec<String>>,
    pub(super) frames: Option<String>,
    #[serde(default)]
    pub(super) allow_partial: bool,
    #[serde(default)]
    pub(super) accept_leaks: Vec<String>,
    #[serde(default)]
    pub(super) allow_new_sites: bool,
    #[serde(default)]
    pub(super) compare: bool,
    pub(super) soak: Option<TomlDuration>,
    #[serde(default)]
    pub(super) options: MoreOptions,
    budget: Option<Value>,
    tags: Option<Value>,
    limit: Option<Value>,
}

/// Flags for each command, as they would be typed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MoreOptions {
    pub(super) record: Vec<String>,
    pub(super) diff: Vec<String>,
    pub(super) fit: Vec<String>,
    pub(super) compare: Vec<String>,
    pub(super) soak: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Check {
    pub(super) backends: Vec<String>,
    pub(super) time: Option<TomlDuration>,
    #[serde(default)]
    pub(super) options: Vec<String>,
}

impl Config {
    /// A file that cannot be read still gets reports, which replace those of an earlier run.
    pub(super) fn read(path: &Path) -> Self {
        let text = text::read(path, MOST_MIB).map_err(|error| error.to_string());
        let parsed = text.clone().and_then(|text| text::parse_toml::<File>(&text));
        let (file, mut mistakes) = match parsed {
            Ok(file) => (file, Vec::new()),
            Err(reason) => (File::only_reports(&text.unwrap_or_default()), vec![reason]),
        };
        mistakes.extend(file.unknown.keys().map(|key| {
            format!("unknown key `{key}`; the file takes `baseline`, `reports`, [[scenario]] and [check]")
        }));
        if mistakes.is_empty() && file.scenario.is_empty() && file.check.is_none() {
            mistakes.push("it has nothing to run; add a [[scenario]]".into());
        }
        let mut names = BTreeSet::from_iter(file.check.is_some().then(|| CHECK.to_owned()));
        let scenarios = file.scenario.into_iter().enumerate().map(|(index, table)| {
            let name = table.get("name").and_then(Value::as_str).map(String::from);
            // Some file systems ignore case.
            let is_repeat = name.as_ref().is_some_and(|name| !names.insert(name.to_lowercase()));
            (name.unwrap_or(format!("scenario {}", index + 1)), Scenario::of(table, is_repeat))
        });
        Self {
            baseline: file.baseline.unwrap_or("unheap-baseline".into()),
            reports: file.reports.unwrap_or("unheap-reports".into()),
            scenarios: scenarios.collect(),
            check: file.check.map(Check::of),
            mistakes,
        }
    }
}

impl File {
    fn only_reports(damaged: &str) -> Self {
        let table = DeTable::parse_recoverable(damaged).0.into_inner();
        let reports = table.get("reports").and_then(|it| it.get_ref().as_str());
        Self { reports: reports.map(PathBuf::from), ..Self::default() }
    }
}

fn parse<T: for<'de> Deserialize<'de>>(value: Value) -> Result<T> {
    value.try_into().map_err(|error: toml::de::Error| {
        anyhow::anyhow!(error.to_string().trim().replace('\n', " "))
    })
}

impl Scenario {
    fn of(table: Table, is_repeat: bool) -> Result<Self> {
        let scenario: Self = parse(table.into())?;
        let Self { name, command, trace, capture, frame_symbol, options, .. } = &scenario;
        let is_odd = |it: char| it.is_control() || "/\\".contains(it);
        ensure!(
            (1..=MOST_NAME_BYTES).contains(&name.len())
                && !name.starts_with('.')
                && !name.contains(is_odd),
            "its name is also a file's; use 1 to {MOST_NAME_BYTES} bytes, with no slash and no dot in front"
        );
        ensure!(!is_repeat, "its name is taken; give each scenario its own");
        ensure!(command.is_some() != trace.is_some(), "give it either a `command` or a `trace`");
        ensure!(command.as_ref().is_none_or(|words| !words.is_empty()), "its `command` is empty");
        ensure!(
            capture.is_none() || command.is_some(),
            "`capture` needs a `command`; for a file that exists, use `trace`"
        );
        let has_budget = scenario.budget_file()?.is_some();
        let is_recorded = command.is_some() && capture.is_none();
        // A setting that does nothing would be a check that cannot fail.
        for (key, is_given, is_used) in [
            ("frame_symbol", frame_symbol.is_some(), is_recorded),
            ("options.record", !options.record.is_empty(), is_recorded),
            ("options.fit", !options.fit.is_empty(), has_budget || scenario.compare),
            ("options.compare", !options.compare.is_empty(), scenario.compare),
            ("options.soak", !options.soak.is_empty(), scenario.soak.is_some()),
        ] {
            ensure!(is_used || !is_given, "`{key}` is for a step that this scenario does not have");
        }
        ensure!(
            scenario.backends.as_ref().is_none_or(|it| !it.is_empty()),
            "its `backends` are empty"
        );
        Ok(scenario)
    }

    /// The text of its budgets and limits, if it has any.
    pub(super) fn budget_file(&self) -> Result<Option<String>> {
        let values = BUDGET_KEYS.into_iter().zip([&self.budget, &self.tags, &self.limit]);
        let table =
            Table::from_iter(values.filter_map(|(key, value)| Some((key.into(), value.clone()?))));
        if table.is_empty() {
            return Ok(None);
        }
        parse::<BudgetFile>(table.clone().into())?.checked().map_err(anyhow::Error::msg)?;
        toml::to_string(&table).map(Some).context("its budgets cannot be saved")
    }
}

impl Check {
    fn of(table: Value) -> Result<Self> {
        let check: Self = parse(table)?;
        ensure!(!check.backends.is_empty(), "its `backends` are empty");
        Ok(check)
    }
}
