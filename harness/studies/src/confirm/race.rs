//! Runs the game on each back end in turn, round after round.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use unheap_backends::Spec;
use unheap_recorder::live::{Allocator, Ending, GameProcess, Launcher, Limits, Measured};
use unheap_report::units::duration;

use super::measure::is_settled;
use super::options::Options;
use super::result::{Figures, LiveRow};
use super::work;
use crate::compare::Priority;
use crate::shared::command::Host;
use crate::shared::live::LiveBackend;
use crate::shared::result::{Failure, Status};
use crate::shared::text::nanoseconds;

const TIMEOUT_FACTOR: u32 = 10;
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Race<'a> {
    pub(super) rows: Vec<LiveRow>,
    pub(super) rounds: usize,
    /// As the first run that ended well saw it.
    pub(super) game: Option<GameProcess>,
    /// Of the first back end. It does not count.
    pub(super) first_run: Option<Figures>,
    /// Whether any run's game is known not to have crashed.
    pub(super) has_ended_well: bool,
    /// The back ends on which a launcher may have hidden a crash.
    ended_abruptly: Vec<usize>,
    options: &'a Options,
    host: &'a dyn Host,
    launcher: Launcher,
    allocators: Vec<Allocator>,
    /// Of the runs that ended well.
    longest: Option<Duration>,
}

enum Outcome {
    Done(Figures),
    Failed(Status, String),
    Interrupted,
}

impl<'a> Race<'a> {
    pub(super) fn new(options: &'a Options, specs: &[Spec], host: &'a dyn Host) -> Result<Self> {
        let launcher = options.game.launcher(options.frame_symbol.clone())?;
        let (mut rows, mut allocators) = (Vec::new(), Vec::new());
        for spec in specs {
            let LiveBackend { version, allocator } = LiveBackend::of(spec, &launcher)?;
            rows.push(LiveRow { backend: spec.to_string(), version, ..LiveRow::default() });
            allocators.push(allocator);
        }
        Ok(Self {
            rows,
            rounds: 0,
            game: None,
            first_run: None,
            has_ended_well: false,
            ended_abruptly: Vec::new(),
            options,
            host,
            launcher,
            allocators,
            longest: None,
        })
    }

    /// Ends early at an interrupt, with only whole rounds in its rows.
    pub(super) fn run(&mut self, priority: Option<Priority>) -> Result<()> {
        let (progress, count, most) =
            (self.host.progress(), self.rows.len(), self.options.runs as usize);
        // It fills the file cache, and may be looked at closely since it does not count.
        progress.step("a first run, which is not timed", 0, 1);
        for backend in 0..count {
            match self.run_once(backend, true)? {
                Outcome::Done(figures) => self.first_run = (backend == 0).then_some(figures),
                Outcome::Failed(status, detail) => {
                    self.fail(backend, status, detail);
                    continue;
                }
                Outcome::Interrupted => return Ok(()),
            }
            break;
        }
        while self.rounds < most && !is_settled(&self.sound(), priority) {
            for turn in 0..count {
                progress.step("running the game", self.rounds * count + turn, most * count);
                // Each round starts with another back end.
                let backend = (self.rounds + turn) % count;
                if self.rows[backend].status != Status::Ok {
                    continue;
                }
                match self.run_once(backend, false)? {
                    Outcome::Done(figures) => self.rows[backend].runs.push(figures),
                    Outcome::Failed(status, detail) => self.fail(backend, status, detail),
                    Outcome::Interrupted => {
                        self.rows.iter_mut().for_each(|row| row.runs.truncate(self.rounds));
                        return Ok(());
                    }
                }
            }
            self.fail_hidden_crashes();
            self.rounds += 1;
            for (backend, detail) in work::early_ends(&self.rows) {
                self.fail(backend, Status::Crashed, detail);
            }
        }
        Ok(())
    }

    fn fail(&mut self, backend: usize, status: Status, detail: String) {
        let row = &mut self.rows[backend];
        (row.status, row.failure) = (status, Some(Failure { pass: None, event: None, detail }));
        row.runs.clear();
    }

    /// A game may always end without `exit`. It has crashed only if some run did not.
    fn fail_hidden_crashes(&mut self) {
        if self.has_ended_well {
            for backend in std::mem::take(&mut self.ended_abruptly) {
                self.fail(
                    backend,
                    Status::Crashed,
                    "ended abruptly, which its launcher hid".into(),
                );
            }
        }
    }

    fn sound(&self) -> Vec<&LiveRow> {
        self.rows.iter().filter(|row| row.status == Status::Ok).collect()
    }

    fn prepare(&self) -> Result<()> {
        let Some(line) = &self.options.prepare else { return Ok(()) };
        let mut shell = Command::new("sh");
        let status = shell.args(["-c", line]).stdin(Stdio::null()).stdout(Stdio::null()).status();
        let status = status.context("--prepare: cannot run sh")?;
        ensure!(
            status.success() || self.host.is_interrupted(),
            "--prepare: it failed, with {status}"
        );
        Ok(())
    }

    fn run_once(&mut self, backend: usize, looks_at_pages: bool) -> Result<Outcome> {
        self.prepare()?;
        if self.host.is_interrupted() {
            return Ok(Outcome::Interrupted);
        }
        let timeout =
            self.options.timeout.or(self.longest.map(|it| it * TIMEOUT_FACTOR + LEAST_TIMEOUT));
        let progress = self.host.progress();
        // Each run would say the same.
        let warn = |warning: &str| {
            if looks_at_pages {
                progress.warn(warning)
            }
        };
        let limits = Limits {
            timeout,
            looks_at_pages,
            is_interrupted: &|| self.host.is_interrupted(),
            warn: &warn,
        };
        let measured = self.launcher.measure(&self.allocators[backend], limits);
        let Measured { ending, cpu_ns, wall_ns, page_faults, game, output } =
            measured.with_context(|| self.rows[backend].backend.clone())?;
        let failed = |status, what: String| {
            let last_line = output.lines().map(str::trim).rfind(|line| !line.is_empty());
            let printed = last_line.map(|line| format!(" after printing {line:?}"));
            Ok(Outcome::Failed(status, what + &printed.unwrap_or_default()))
        };
        let mut game = match (ending, game) {
            (Ending::Interrupted, _) => return Ok(Outcome::Interrupted),
            (Ending::Overdue, _) => {
                let limit = duration(nanoseconds(timeout.unwrap_or_default()));
                return failed(
                    Status::Timeout,
                    format!("was stopped at its time limit of {limit}"),
                );
            }
            (Ending::Status(status), _) if status != self.options.exit_status => {
                return failed(Status::Crashed, ending_words(status));
            }
            (_, None) if self.game.is_some() => {
                return failed(Status::Crashed, "did not start, which its launcher hid".into());
            }
            (_, None) => bail!(self.options.game.why_unseen()),
            (_, Some(game)) => game,
        };
        let figures = Figures {
            cpu_ns: Some(cpu_ns),
            wall_ns: Some(wall_ns),
            peak_footprint_bytes: Some(game.peak_bytes),
            page_faults: Some(page_faults),
            ..Figures::default()
        };
        let figures = figures.with_frames(std::mem::take(&mut game.frames_ns));
        self.has_ended_well |= !game.may_have_crashed;
        self.ended_abruptly.extend(game.may_have_crashed.then_some(backend));
        self.longest = self.longest.max(Some(Duration::from_nanos(wall_ns)));
        // Another back end might make a helper the largest process.
        self.launcher.name_game(&game.name);
        self.game.get_or_insert(game);
        Ok(Outcome::Done(figures))
    }
}

/// A shell reports a signal as 128 more than its number.
fn ending_words(status: u8) -> String {
    match status {
        129..=159 => format!("died of signal {}", status - 128),
        _ => format!("exited with status {status}"),
    }
}
