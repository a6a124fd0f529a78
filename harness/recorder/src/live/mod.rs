//! Runs a game on a chosen allocator, proves that this serves its `malloc`, and measures it.
//!
//! The shim has no `malloc` here, and only a few rare functions are detoured.

mod frames;
mod peak;
mod process;
mod proof;
mod run;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::detour::targets::NamedFunctions;
use crate::modules::ModuleFiles;
use crate::os::{self, Signals, children};
use crate::shim_folder::{LIVE_SHIM, ShimFolder};
use crate::{descendants, find_program, program};
use run::{Control, Run};

const KEPT_OUTPUT_BYTES: usize = 1024;

/// A game, and how to find and time it.
#[derive(Clone, Debug)]
pub struct Game {
    /// The game or its launcher.
    pub program: OsString,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// The file name of the game's executable or first argument, among the command's processes.
    pub process: Option<String>,
    /// A function of which each call marks a frame.
    pub frame_symbol: Option<String>,
}

/// What should serve `malloc`.
#[derive(Clone, Debug)]
pub struct Allocator {
    /// Its file's canonical path, or `None` for the C library.
    pub library: Option<PathBuf>,
    /// The variables that hold its settings.
    pub environment: Vec<(String, String)>,
}

/// Why a game cannot be run on an allocator.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The shim is not written for this machine.
    #[error("running a game needs x86-64 Linux with glibc")]
    Unsupported,
    /// The command did not start.
    #[error("{}: cannot be run: {}", .0.display(), .1)]
    Start(OsString, io::Error),
    /// This program's own files or system calls failed.
    #[error("cannot run the game: {0}")]
    System(io::Error),
    /// The allocator would not serve the game. The text has the cause and the remedy.
    #[error("{0}")]
    Bypassed(String),
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::System(cause)
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// With this exit status, or 128 plus the signal that killed it.
    Status(u8),
    /// It was killed after its time limit.
    Overdue,
    /// The user asked to stop.
    Interrupted,
}

/// One run of a command. Its times and page faults are those of all its processes.
#[derive(Debug)]
pub struct Measured {
    /// How it ended.
    pub ending: Ending,
    /// User and system time.
    pub cpu_ns: u64,
    /// Until both the command and the game had ended.
    pub wall_ns: u64,
    /// Minor and major.
    pub page_faults: u64,
    /// `None` if it ended before any such process was seen.
    pub game: Option<GameProcess>,
    /// The end of its standard output and error.
    pub output: String,
}

/// The process that is taken for the game.
#[derive(Debug, Default)]
pub struct GameProcess {
    /// Its executable's file name.
    pub name: String,
    /// Its most anonymous RSS.
    pub peak_bytes: u64,
    /// The length of each frame of play.
    pub frames_ns: Vec<u64>,
    /// Whether its `main` is Rust's.
    pub is_rust: bool,
    /// Whether it ended without `exit`, and only a launcher knows its status.
    pub may_have_crashed: bool,
    /// Whether it is only a shell, since the command ran nothing else.
    pub is_shell: bool,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// How one run is measured.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// When it counts as hung.
    pub timeout: Option<Duration>,
    /// Whether to look for memory that did not come from `malloc`, which disturbs the game.
    pub looks_at_pages: bool,
    /// Asked every few milliseconds.
    pub is_interrupted: &'a dyn Fn() -> bool,
    /// Gets what should not wait until the end.
    pub warn: &'a (dyn Fn(&str) + Sync),
}

/// Starts one game, any number of times. From here on this process adopts the command's orphans.
pub struct Launcher {
    game: Game,
    folder: ShimFolder,
    /// Each is read once, so that only the first run waits for that.
    module_files: ModuleFiles,
    /// The children that this process had before, as a shell's `exec` leaves them.
    strangers: Vec<u32>,
}

impl Launcher {
    /// Refuses a program that no library can be loaded into, unless it only starts the game.
    pub fn new(game: Game) -> Result<Self, Error> {
        let obstacle =
            find_program(&game.program).and_then(|it| program::obstacle_to_preloading(&it));
        if let Some(obstacle) = obstacle.filter(|_| game.process.is_none()) {
            return Err(Error::Bypassed(format!(
                "{} {obstacle}, or if it only starts the game, name that with --process",
                game.program.display()
            )));
        }
        os::adopt_orphans()?;
        let folder = ShimFolder::new(LIVE_SHIM).map_err(|error| match error {
            crate::Error::System(cause) => Error::System(cause),
            _ => Error::Unsupported,
        })?;
        let named =
            NamedFunctions { frame: game.frame_symbol.clone(), ..NamedFunctions::default() };
        let (module_files, strangers) = (ModuleFiles::new(named), descendants::all_but(&[]));
        Ok(Self { game, folder, module_files, strangers })
    }

    /// From now on, takes only a process of this name for the game, unless one was named already.
    pub fn name_game(&mut self, name: &str) {
        self.game.process.get_or_insert_with(|| name.to_owned());
    }

    /// Puts a library where any user can load it, for as long as this lives, and returns its path.
    pub fn install(&self, name: &str, bytes: &[u8]) -> Result<PathBuf, Error> {
        Ok(self.folder.add_library(name, bytes)?)
    }

    /// Runs the game as if by itself: it has this process's terminal, and gets its signals. Returns
    /// its exit status, and its process if that was seen.
    pub fn play(
        &self,
        allocator: &Allocator,
        warn: &(dyn Fn(&str) + Sync),
    ) -> Result<(u8, Option<GameProcess>), Error> {
        let mut signals = Signals::catch()?;
        let mut command = self.command(allocator);
        Signals::restore_in(&mut command);
        let child = self.spawn(command)?;
        let strangers = &self.strangers;
        let run = Run {
            launcher: self,
            allocator,
            strangers,
            looks_at_pages: true,
            measures_peak: false,
            warn,
        };
        let watched = run.watch(&child, Control::Signals(&mut signals));
        let status = if let Ending::Status(status) = watched.ending { status } else { 0 };
        Ok((status, watched.game?))
    }

    /// Runs the game with no input, keeps its output, and leaves none of its processes running.
    pub fn measure(&self, allocator: &Allocator, limits: Limits<'_>) -> Result<Measured, Error> {
        let (mut command, output) = (self.command(allocator), tempfile::tempfile()?);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        children::end_with_parent(&mut command);
        // The caller may have started a helper for this run, such as a server.
        let strangers = descendants::all_but(&[]);
        let (before, began) = (children::totals(), Instant::now());
        let child = self.spawn(command)?;
        let run = Run {
            launcher: self,
            allocator,
            strangers: &strangers,
            looks_at_pages: limits.looks_at_pages,
            measures_peak: true,
            warn: limits.warn,
        };
        let deadline = limits.timeout.and_then(|timeout| began.checked_add(timeout));
        let control = Control::Limits { deadline, is_interrupted: limits.is_interrupted };
        let watched = run.watch(&child, control);
        let after = children::totals();
        descendants::end_all_but(&self.strangers);
        Ok(Measured {
            ending: watched.ending,
            cpu_ns: after.cpu_ns - before.cpu_ns,
            wall_ns: (watched.ended - began).as_nanos() as u64,
            page_faults: after.page_faults - before.page_faults,
            game: if watched.ending == Ending::Interrupted { None } else { watched.game? },
            output: end_of(&output)?,
        })
    }

    fn command(&self, allocator: &Allocator) -> Command {
        let Game { program, arguments, .. } = &self.game;
        let mut command = self.folder.command(program, arguments, allocator.library.as_deref());
        command.envs(allocator.environment.iter().cloned());
        command
    }

    fn spawn(&self, mut command: Command) -> Result<Child, Error> {
        command.spawn().map_err(|cause| Error::Start(self.game.program.clone(), cause))
    }
}

fn end_of(output: &File) -> io::Result<String> {
    let mut bytes = [0; KEPT_OUTPUT_BYTES];
    let start = output.metadata()?.len().saturating_sub(bytes.len() as u64);
    let length = output.read_at(&mut bytes, start)?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
}
