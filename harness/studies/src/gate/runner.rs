//! Runs each step as a process of its own, so that one that dies or hangs costs no other its result.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use unheap_recorder::run_in_group;
use unheap_report::{command_line, file_argument};

use super::result::{Outcome, Step};
use crate::shared::command::Host;
use crate::shared::saved::parse_result;
use crate::shared::text::nanoseconds;

const UNHEAP: &str = "unheap";
/// A message is looked for in so much of a log's end.
const LOG_TAIL_BYTES: u64 = 4096;
const LOG_TAIL_LINES: usize = 3;

/// What to run for a step.
pub(super) struct Invocation {
    words: Vec<String>,
    is_unheap: bool,
    pub(super) variable: Option<(&'static str, PathBuf)>,
    pub(super) timeout: Option<Duration>,
    /// Where it saves its result. The command that is shown leaves this out.
    json: Option<PathBuf>,
}

impl Invocation {
    pub(super) fn unheap(command: &str) -> Self {
        Self { is_unheap: true, ..Self::game(&[UNHEAP.into(), command.into()]) }
    }

    pub(super) fn game(words: &[String]) -> Self {
        Self { words: words.to_vec(), is_unheap: false, variable: None, timeout: None, json: None }
    }

    pub(super) fn words(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    /// Gives a flag once for each value.
    pub(super) fn flag(self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.words(values.into_iter().flat_map(|value| match value.to_string() {
            value if value.starts_with('-') => vec![format!("--{name}={value}")],
            value => vec![format!("--{name}"), value],
        }))
    }

    pub(super) fn file(self, path: impl AsRef<Path>) -> Self {
        self.words([file_argument(&path.as_ref().display().to_string())])
    }
}

/// Runs the steps of one scenario. Its paths start from `root`.
pub(super) struct Runner<'a> {
    pub(super) name: &'a str,
    pub(super) root: &'a Path,
    /// For the scenario's trace, logs and results.
    pub(super) folder: PathBuf,
    pub(super) host: &'a dyn Host,
    pub(super) steps: &'a mut Vec<Step>,
}

/// A process that has ended by itself.
pub(super) struct Ended {
    pub(super) status: u8,
    log: PathBuf,
}

impl Runner<'_> {
    /// Runs a process, and adds the step that `judge` makes of it. Returns whether that is no error.
    pub(super) fn step(
        &mut self,
        name: &str,
        invocation: Invocation,
        judge: impl FnOnce(&Self, &Ended) -> Result<Step>,
    ) -> bool {
        self.host.progress().step(&format!("{}: {name}", self.name), 0, 1);
        let start = Instant::now();
        let step = self.run(name, &invocation).and_then(|ended| judge(self, &ended));
        let step = step.unwrap_or_else(|error| self.outcome(Outcome::Error, format!("{error:#}")));
        let command = Some(command_line(invocation.words.iter().map(String::as_str)));
        let (duration_ns, has_verdict) =
            (nanoseconds(start.elapsed()), step.outcome != Outcome::Error);
        self.steps.push(Step { step: name.to_owned(), command, duration_ns, ..step });
        has_verdict
    }

    /// Runs a command that has a result, and returns the file of that.
    pub(super) fn study(&mut self, name: &str, invocation: Invocation) -> Option<PathBuf> {
        let json = self.folder.join(name.replace(' ', "-") + ".json");
        let judge = |runner: &Self, ended: &Ended| {
            let outcome = match ended.status {
                0 => Outcome::Pass,
                1 => Outcome::Finding,
                _ => return Err(runner.failure(ended)),
            };
            let text = fs::read_to_string(runner.root.join(&json))?;
            let summary = parse_result(&text).map_err(anyhow::Error::msg)?.summary();
            let result = Some(serde_json::from_str(&text)?);
            let log = fs::read_to_string(runner.root.join(&ended.log))?;
            let warnings = log.lines().filter_map(|line| line.strip_prefix("warning: "));
            let warnings = warnings.map(String::from).collect();
            Ok(Step { summary, warnings, result, ..runner.outcome(outcome, String::new()) })
        };
        self.step(name, Invocation { json: Some(json.clone()), ..invocation }, judge)
            .then_some(json)
    }

    /// Runs a command that only has to succeed.
    pub(super) fn chore(&mut self, name: &str, invocation: Invocation, done: String) -> bool {
        self.step(name, invocation, |runner, ended| match ended.status {
            0 => Ok(runner.outcome(Outcome::Pass, done)),
            _ => Err(runner.failure(ended)),
        })
    }

    pub(super) fn outcome(&self, outcome: Outcome, sentence: String) -> Step {
        Step::new(self.name, "", outcome, sentence)
    }

    /// Adds a step that ran no process.
    pub(super) fn note(&mut self, step: &str, outcome: Result<String>) {
        self.steps.push(match outcome {
            Ok(sentence) => Step::new(self.name, step, Outcome::Pass, sentence),
            Err(error) => Step::new(self.name, step, Outcome::Error, format!("{error:#}")),
        });
    }

    /// The error with which a command of unheap's own ended.
    pub(super) fn failure(&self, ended: &Ended) -> anyhow::Error {
        let tail = tail(&self.root.join(&ended.log)).unwrap_or_default();
        let message = tail.lines().rev().find_map(|line| line.strip_prefix("error: "));
        message.map_or_else(|| self.exit(ended), |message| anyhow!("{message}"))
    }

    /// A process's status, its last words, and where the rest are. A game may print an error and go on.
    pub(super) fn exit(&self, Ended { status, log }: &Ended) -> anyhow::Error {
        let tail = tail(&self.root.join(log)).unwrap_or_default();
        let lines = tail.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        let is_the_games =
            |line: &&str| !line.starts_with("unheap: ") && !line.starts_with("warning: ");
        let mut last = Vec::from_iter(lines.filter(is_the_games).take(LOG_TAIL_LINES));
        last.reverse();
        let last = if last.is_empty() {
            String::new()
        } else {
            format!(", which ends: {}", last.join(" / "))
        };
        anyhow!("it exited with status {status}; see {}{last}", log.display())
    }

    fn run(&self, name: &str, invocation: &Invocation) -> Result<Ended> {
        const INTERRUPTED: &str = "it was interrupted";
        let Invocation { words, is_unheap, variable, timeout, json } = invocation;
        if self.host.is_interrupted() {
            bail!(INTERRUPTED);
        }
        let log = self.folder.join(name.replace(' ', "-") + ".log");
        let file = File::create(self.root.join(&log));
        let file = file.with_context(|| format!("{}: cannot be written", log.display()))?;
        let program = if *is_unheap { std::env::current_exe()? } else { words[0].clone().into() };
        let mut command = Command::new(program);
        command
            .args(&words[1..])
            .envs(variable.clone())
            .current_dir(self.root)
            .env("NO_COLOR", "1");
        command.args(json.iter().map(|path| format!("--json={}", path.display())));
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let start = Instant::now();
        let must_stop =
            || self.host.is_interrupted() || timeout.is_some_and(|it| start.elapsed() > it);
        match run_in_group(command, must_stop)
            .with_context(|| format!("{}: cannot be run", words[0]))?
        {
            Some(status) => Ok(Ended { status, log }),
            None if self.host.is_interrupted() => bail!(INTERRUPTED),
            None => bail!(
                "it did not end within {}; have the game quit by itself, or raise `timeout`",
                humantime::format_duration(timeout.unwrap_or_default())
            ),
        }
    }
}

fn tail(path: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
