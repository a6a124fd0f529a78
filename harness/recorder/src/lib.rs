//! Runs a command under the shim, and saves one of its processes as a trace. Internal to `unheap`.
//!
//! Every process that loads the shim gets a ring and a thread here, which writes its trace as it
//! runs. So nothing is lost when a game dies, and nothing grows but the trace itself.
//!
//! [`live`] runs a command on a chosen allocator, and records no calls.

mod backpressure;
mod debug_files;
mod descendants;
mod detour;
mod elf;
mod events;
mod finish;
mod hook;
pub mod live;
mod memory;
mod modules;
mod os;
mod pages;
mod partial_file;
mod problems;
mod process;
mod program;
mod protocol;
mod ring;
mod shim_folder;
mod supervise;
mod throttle;
mod windows_symbols;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use unheap_trace::{ProcessMemory, Summary};

pub use debug_files::{DebugFile, add_names};
pub use detour::AllocatorFunction;
pub use memory::is_driver_or_jit;
pub use os::group::run_in_group;
pub use program::find_program;

/// The remedy for any allocator that cannot be seen into.
const REPORT_ITS_BLOCKS: &str = "report its blocks with unheap.h, or in Rust with Recorded";

/// What to record, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// The program to run.
    pub program: OsString,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// The trace to write.
    pub output: PathBuf,
    /// Whether to record call stacks.
    pub stacks: bool,
    /// Whether to learn which pages are written.
    pub touch: bool,
    /// What marks a frame.
    pub frames: Frames,
    /// The functions of the engine's own allocators.
    pub allocator_functions: Vec<AllocatorFunction>,
    /// Record only a process whose executable or first argument has this file name.
    pub process: Option<String>,
}

/// What marks a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frames {
    /// The engine if it says, and otherwise the present calls.
    Presented,
    /// Each call of this function.
    Symbol(String),
    /// The clock.
    Interval(Duration),
}

impl Frames {
    fn symbol(&self) -> Option<&str> {
        if let Self::Symbol(name) = self { Some(name) } else { None }
    }
}

/// A command that has run.
#[derive(Debug)]
pub struct Ended {
    /// Its exit status, or 128 plus the signal that killed it.
    pub status: u8,
    /// The trace, or why there is none.
    pub trace: Result<Saved, Error>,
}

/// A saved trace.
#[derive(Debug, Default)]
pub struct Saved {
    /// The recorded process's executable.
    pub executable: PathBuf,
    /// Its process id.
    pub pid: u32,
    /// Where the trace is.
    pub path: PathBuf,
    /// Why that is not the output, whose earlier recording is kept.
    pub set_aside: Option<&'static str>,
    /// The trace's totals.
    pub summary: Summary,
    /// The process's own memory.
    pub process_memory: Option<ProcessMemory>,
    /// Why the trace is partial, if it is.
    pub partial_reasons: Vec<String>,
    /// The names of the other programs that ran, the likeliest to be the game first.
    pub others: Vec<String>,
    /// What the user should know of the trace.
    pub warnings: Vec<String>,
}

/// Why there is no trace.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The shim is not written for this machine.
    #[error("recording needs x86-64 Linux with glibc; use heaptrack, or write a CSV")]
    Unsupported,
    /// The command did not start.
    #[error("{}: cannot be run: {cause}", program.display())]
    Start {
        /// The program.
        program: OsString,
        /// The system's reason.
        cause: io::Error,
    },
    /// The recorder's own files or system calls failed.
    #[error("cannot record: {0}")]
    System(io::Error),
    /// The command ran, out of the shim's sight. The text has the cause and the remedy.
    #[error("nothing was recorded: {0}")]
    Unseen(String),
}

/// Not derived, which would make the cause a source as well, and so print it twice.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::System(cause)
    }
}

/// Runs the command to its end. `warn` gets the warnings that should not wait until then.
///
/// From here on this process passes signals to the command, and adopts its orphans.
pub fn record(options: &Options, warn: &dyn Fn(&str)) -> Result<Ended, Error> {
    let program = find_program(&options.program);
    let obstacle = program.as_deref().and_then(program::obstacle_to_preloading);
    let obstacle = obstacle.map(|obstacle| format!("{} {obstacle}", options.program.display()));
    if let Some(obstacle) = &obstacle {
        warn(&format!("only programs that it starts can be recorded: {obstacle}"));
    }
    // From here a signal no longer ends this process, so the shim's folder is always removed.
    let signals = os::Signals::catch()?;
    os::adopt_orphans()?;
    let shim_folder = shim_folder::ShimFolder::new(shim_folder::RECORDING_SHIM)?;
    // A disk that is full already should be known before the play, and not after it.
    partial_file::partial_file(&options.output)?.as_file().write_all(&[0; 4096])?;
    let mut command = shim_folder.command(&options.program, &options.arguments, None);
    if options.touch {
        // A huge page would make untouched neighbours look written.
        os::deny_huge_pages(&mut command);
    }
    os::Signals::restore_in(&mut command);
    let child = command.spawn();
    let child = child.map_err(|cause| Error::Start { program: options.program.clone(), cause })?;
    let run = supervise::watch(child, &shim_folder, signals, options, warn);
    Ok(Ended { status: run.status, trace: finish::save(run, obstacle, options) })
}
