//! The steps of one scenario: get its trace, hold that to the baseline and the budgets, and soak it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::config::Scenario;
use super::result::{Outcome, SETTINGS};
use super::runner::{Invocation, Runner};
use crate::shared::text::TomlDuration;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60 * 60);
/// Fewer give `diff` no measure of the noise in a time.
const COMPARE_RUNS: u32 = 9;

pub(super) struct ScenarioRun<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) runner: Runner<'a>,
    /// The folder of all scenarios' baselines.
    pub(super) baselines: &'a Path,
    pub(super) is_update: bool,
}

impl ScenarioRun<'_> {
    pub(super) fn run(&mut self) -> Option<()> {
        let trace = &self.trace().and_then(|trace| self.symbolised(trace))?;
        let Scenario { compare, soak, accept_leaks, options, .. } = self.scenario;
        if self.is_update {
            self.save_trace(trace)?;
        } else if let Some(baseline) = self.baseline("diff", "uht") {
            self.runner.study("diff", self.diff(&baseline, trace));
        }
        match self.budget_file() {
            Ok(None) if !compare => {}
            Ok(file) => {
                let fit = self
                    .replay("fit", trace)
                    .flag("budget-file", file.iter().map(|it| it.display()));
                self.replay_step("fit", fit.words(&options.fit));
            }
            Err(error) => self.runner.note("fit", Err(error)),
        }
        if *compare {
            let has_runs = options.compare.iter().any(|word| word.starts_with("--runs"));
            let invocation =
                self.replay("compare", trace).flag("runs", (!has_runs).then_some(COMPARE_RUNS));
            self.replay_step("compare", invocation.words(&options.compare));
        }
        let TomlDuration(time) = (*soak)?;
        let invocation =
            self.replay("soak", trace).flag("time", [humantime::format_duration(time)]);
        self.runner
            .study("soak", invocation.flag("accept-leak", accept_leaks).words(&options.soak))
            .map(drop)
    }

    fn trace(&mut self) -> Option<PathBuf> {
        let Scenario {
            command, trace, capture, frame_symbol, exit_status, timeout, options, ..
        } = self.scenario;
        if let Some(file) = trace.iter().chain(capture).find(|file| self.is_baseline(file)) {
            let error = anyhow!("{file} lies among the baselines; put it in another folder");
            self.runner.note(SETTINGS, Err(error));
            return None;
        }
        let Some(words) = command else { return trace.as_ref().map(PathBuf::from) };
        let path = capture.as_ref().map_or(self.runner.folder.join("trace.uht"), PathBuf::from);
        let mut invocation = Invocation::game(words);
        if capture.is_some() {
            // A launcher may change the folder.
            let whole = std::path::absolute(self.runner.root.join(&path));
            invocation.variable = Some(("UNHEAP_CAPTURE_FILE", whole.unwrap_or(path.clone())));
        } else {
            // `record` would keep an earlier trace that looks more like a game.
            fs::remove_file(self.runner.root.join(&path)).ok();
            let record =
                Invocation::unheap("record").words(["--stacks"]).flag("output", [path.display()]);
            invocation = record
                .flag("frame-symbol", frame_symbol)
                .words(&options.record)
                .words(["--"])
                .words(words);
        }
        invocation.timeout = Some(timeout.map_or(DEFAULT_TIMEOUT, |TomlDuration(time)| time));
        // An earlier run's file must not pass for this one's, and is the user's to keep.
        let file = self.runner.root.join(&path);
        let written_at = || fs::metadata(&file).and_then(|it| it.modified()).ok();
        let before = written_at();
        let has_trace = self.runner.step("record", invocation, |runner, ended| {
            match (ended.status == *exit_status, written_at().is_some_and(|it| Some(it) != before))
            {
                (true, true) => {
                    Ok(runner.outcome(Outcome::Pass, format!("Saved {}.", path.display())))
                }
                (true, false) if capture.is_some() => {
                    Err(anyhow!("the command did not write {}", path.display()))
                }
                _ => Err(runner.exit(ended)),
            }
        });
        has_trace.then_some(path)
    }

    /// Such a file would replace a baseline, or be replaced by one, or be compared with itself.
    fn is_baseline(&self, file: &str) -> bool {
        let resolved = |path: &Path| fs::canonicalize(self.runner.root.join(path)).ok();
        let file = resolved(file.as_ref()).unwrap_or(file.into());
        file.extension().is_some_and(|it| it == "uht" || it == "json")
            && resolved(self.baselines)
                .is_some_and(|it| file.parent().and_then(resolved) == Some(it))
    }

    fn symbolised(&mut self, trace: PathBuf) -> Option<PathBuf> {
        let Some(symbols) = &self.scenario.symbols else { return Some(trace) };
        let named = self.runner.folder.join("named.uht");
        let invocation = Invocation::unheap("symbolise").file(trace).flag("symbols", [symbols]);
        let done = format!("Saved {}.", named.display());
        self.runner
            .chore("symbolise", invocation.flag("output", [named.display()]), done)
            .then_some(named)
    }

    /// A trace that `diff` would refuse must not replace a baseline.
    fn save_trace(&mut self, trace: &Path) -> Option<()> {
        let is_usable = self.runner.step("baseline", self.diff(trace, trace), |runner, ended| {
            match ended.status {
                0 | 1 => Ok(runner.outcome(Outcome::Pass, String::new())),
                _ => Err(runner.failure(ended)),
            }
        });
        is_usable.then(|| self.runner.steps.pop())?;
        let path = self.baseline_path("uht");
        let invocation = Invocation::unheap("convert").file(trace).flag("output", [path.display()]);
        self.runner
            .chore("baseline", invocation, format!("Saved {}.", path.display()))
            .then_some(())
    }

    /// With `compare`, a replay's result has a baseline of its own.
    fn replay_step(&mut self, name: &str, invocation: Invocation) -> Option<()> {
        let result = self.runner.study(name, invocation).filter(|_| self.scenario.compare)?;
        let (step, ending) = (format!("{name} diff"), format!("{name}.json"));
        if self.is_update {
            let (path, root) = (self.baseline_path(&ending), self.runner.root);
            let bytes = fs::read(root.join(result)).map_err(anyhow::Error::from);
            let saved =
                bytes.and_then(|bytes| self.runner.host.save_file(&root.join(&path), &bytes));
            self.runner.note(
                &format!("{name} baseline"),
                saved.map(|()| format!("Saved {}.", path.display())),
            );
            return None;
        }
        let baseline = self.baseline(&step, &ending)?;
        let invocation =
            Invocation::unheap("diff").file(baseline).file(result).words(self.partial());
        self.runner.study(&step, invocation).map(drop)
    }

    /// A missing one is an error of the step that needs it.
    fn baseline(&mut self, step: &str, ending: &str) -> Option<PathBuf> {
        let path = self.baseline_path(ending);
        if self.runner.root.join(&path).exists() {
            return Some(path);
        }
        let error = anyhow!(
            "there is no baseline at {}; restore it, or make one with `unheap gate --update`",
            path.display()
        );
        self.runner.note(step, Err(error));
        None
    }

    fn baseline_path(&self, ending: &str) -> PathBuf {
        self.baselines.join(format!("{}.{ending}", self.scenario.name))
    }

    fn budget_file(&self) -> Result<Option<PathBuf>> {
        let Some(text) = self.scenario.budget_file()? else { return Ok(None) };
        let path = self.runner.folder.join("budgets.toml");
        self.runner.host.save_file(&self.runner.root.join(&path), text.as_bytes())?;
        Ok(Some(path))
    }

    fn diff(&self, old: &Path, new: &Path) -> Invocation {
        let Scenario { allow_new_sites, accept_leaks, frames, options, .. } = self.scenario;
        let invocation = Invocation::unheap("diff").file(old).file(new).flag("frames", frames);
        let invocation = invocation
            .words(["--no-early-end"])
            .words((!allow_new_sites).then_some("--no-new-sites"));
        invocation.flag("accept-leak", accept_leaks).words(self.partial()).words(&options.diff)
    }

    fn replay(&self, command: &str, trace: &Path) -> Invocation {
        let Scenario { backends, frames, .. } = self.scenario;
        let backends = backends.clone().unwrap_or(vec!["system".into()]);
        let invocation = Invocation::unheap(command).file(trace).flag("backend", backends);
        invocation.flag("frames", frames).words(self.partial())
    }

    fn partial(&self) -> Option<&'static str> {
        self.scenario.allow_partial.then_some("--allow-partial")
    }
}
