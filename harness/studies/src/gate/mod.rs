//! May this build ship? It runs the other commands as a user would, for each scenario of `unheap.toml`.

mod config;
mod options;
mod result;
mod runner;
mod scenario;
mod view;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use config::{CHECK, Check, Config, Scenario};
use options::Options;
use result::{Gate, Outcome, SETTINGS, Step};
use runner::{Invocation, Runner};
use scenario::ScenarioRun;
use unheap_report::units::list;

use crate::shared::command::{Command, Host, Study};
use crate::shared::report::Format;
use crate::shared::text::TomlDuration;

const REPORTS: [(&str, Format); 4] = [
    ("gate.json", Format::Json),
    ("report.html", Format::Html),
    ("summary.md", Format::Markdown),
    ("junit.xml", Format::Junit),
];

inventory::submit!(Command::of::<Options>());

impl Study for Options {
    type Result = Gate;

    const FORMATS: &[Format] = &[Format::Json, Format::Junit, Format::Markdown, Format::Html];

    fn inputs(&self) -> Vec<String> {
        vec![self.config.display().to_string()]
    }

    fn run(&self, host: &mut dyn Host) -> Result<Gate> {
        let file = self.config.display().to_string();
        ensure!(
            self.config.exists(),
            "{file}: there is no such file; write one with a [[scenario]] that has a name and a command"
        );
        let root =
            self.config.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let Config { baseline, reports, scenarios, check, mistakes } = Config::read(&self.config);
        let scenarios = self.chosen(scenarios)?;
        let traces = scenarios
            .iter()
            .filter_map(|(_, it)| Some(root.join(it.as_ref().ok()?.trace.as_ref()?)));
        let baselines =
            fs::read_dir(root.join(&baseline)).into_iter().flatten().flatten().map(|it| it.path());
        host.check_outputs(
            traces
                .chain(baselines)
                .map(|it| it.display().to_string())
                .chain(self.inputs())
                .collect(),
        )?;

        let mistake = |name: &str, why: String| Step::new(name, SETTINGS, Outcome::Error, why);
        // The key that is wrong may be the one that names the baseline.
        let is_update = self.update && mistakes.is_empty();
        let mut gate = Gate {
            is_update,
            is_complete: false,
            is_own_run: true,
            shards: Vec::from_iter(self.shard),
            steps: mistakes.into_iter().map(|why| mistake(&file, why)).collect(),
        };
        if is_update {
            make_folder(root, &baseline)?;
        }
        host.catch_interrupts();
        let tasks =
            scenarios.into_iter().map(|(name, it)| (name, it.map(Box::new).map(Task::Scenario)));
        let check = check
            .filter(|_| self.scenarios.is_empty())
            .map(|it| (CHECK.into(), it.map(Task::Check)));
        for (name, task) in tasks.chain(check).take_while(|_| !host.is_interrupted()) {
            // A job that is killed must not leave an earlier run's pass behind.
            save_reports(&gate, &root.join(&reports), host)?;
            let folder = reports.join(&name);
            match task.and_then(|task| make_folder(root, &folder).map(|()| task)) {
                Ok(task) => {
                    let runner = Runner { name: &name, root, folder, host, steps: &mut gate.steps };
                    task.run(runner, &baseline, is_update);
                }
                Err(error) => gate.steps.push(mistake(&name, format!("{error:#}"))),
            }
        }
        gate.is_complete = !host.is_interrupted();
        save_reports(&gate, &root.join(&reports), host)?;
        Ok(gate)
    }
}

impl Options {
    fn chosen<T>(&self, mut all: Vec<(String, T)>) -> Result<Vec<(String, T)>> {
        for wanted in &self.scenarios {
            let names = || all.iter().map(|(name, _)| name);
            ensure!(
                names().any(|name| name == wanted),
                "--scenario {wanted}: there is no such scenario; choose from {}",
                list(names(), "or")
            );
        }
        all.retain(|(name, _)| self.scenarios.is_empty() || self.scenarios.contains(name));
        let (number, count) = self.shard.map_or((1, 1), Into::into);
        Ok(all.into_iter().skip(number - 1).step_by(count).collect())
    }
}

enum Task {
    Scenario(Box<Scenario>),
    Check(Check),
}

impl Task {
    fn run(self, mut runner: Runner<'_>, baselines: &Path, is_update: bool) {
        match self {
            Self::Scenario(scenario) => {
                ScenarioRun { scenario: &scenario, runner, baselines, is_update }.run();
            }
            Self::Check(Check { backends, time, options }) => {
                let time = time.map(|TomlDuration(time)| humantime::format_duration(time));
                let invocation =
                    Invocation::unheap(CHECK).flag("backend", backends).flag("time", time);
                runner.study(
                    CHECK,
                    invocation.flag("save", [runner.folder.display()]).words(options),
                );
            }
        }
    }
}

fn make_folder(root: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(root.join(folder))
        .with_context(|| format!("{}: cannot be made", folder.display()))
}

fn save_reports(gate: &Gate, folder: &Path, host: &dyn Host) -> Result<()> {
    REPORTS.into_iter().try_for_each(|(name, format)| {
        host.save_file(&folder.join(name), &format.render(&[gate]).map_err(anyhow::Error::msg)?)
    })
}
