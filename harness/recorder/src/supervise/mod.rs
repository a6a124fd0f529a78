//! The recorder's main loop: accepts processes, keeps their clocks, and waits for the end.

mod choice;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use crate::Options;
use crate::descendants::Descendants;
pub(crate) use crate::descendants::UnrecordedProgram;
use crate::detour::targets::NamedFunctions;
use crate::modules::ModuleFiles;
use crate::os::{self, Reaped, Signals};
use crate::process::{Process, ProcessRecording};
use crate::program::{ProcessInfo, file_name};
use crate::shim_folder::ShimFolder;
pub(crate) use choice::Candidates;

/// How long a process that outlives the command may idle before it is taken for a helper.
const IDLE: Duration = Duration::from_secs(2);

/// A command that has run.
pub(crate) struct CommandRun {
    /// Its exit status, or 128 plus the signal that killed it.
    pub(crate) status: u8,
    /// Whether the user ended it with a signal.
    pub(crate) was_interrupted: bool,
    pub(crate) candidates: Candidates,
    pub(crate) unrecorded: BTreeMap<PathBuf, UnrecordedProgram>,
}

struct RunningProcess<'scope> {
    process: Arc<Process>,
    reader: ScopedJoinHandle<'scope, io::Result<ProcessRecording>>,
}

struct MainLoop<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    module_files: &'env ModuleFiles,
    options: &'env Options,
    running: Vec<RunningProcess<'scope>>,
    candidates: Candidates,
    descendants: Descendants,
}

pub(crate) fn watch(
    child: Child,
    shim: &ShimFolder,
    mut signals: Signals,
    options: &Options,
    warn: &dyn Fn(&str),
) -> CommandRun {
    let module_files = &ModuleFiles::new(NamedFunctions {
        frame: options.frames.symbol().map(String::from),
        allocators: options.allocator_functions.clone(),
    });
    thread::scope(|scope| {
        let (running, candidates) = Default::default();
        let descendants = Descendants::new();
        let mut all = MainLoop { scope, module_files, options, running, candidates, descendants };
        let mut was_interrupted = false;
        let status = loop {
            all.step(shim, &signals);
            was_interrupted |= signals.pass_to(Some(child.id()));
            match os::reap() {
                Reaped::Child { pid, status } if pid == child.id() => break status,
                _ => {}
            }
        };
        // One that ended the command must not also end the wait for what it leaves.
        was_interrupted |= signals.pass_to(None);
        signals.stop_sentinel();
        was_interrupted |= all.wait_for_game(shim, &mut signals, warn);
        all.descendants.read_execs(&shim.execs);
        all.running.iter().for_each(|one| one.process.is_over.store(true, Relaxed));
        let MainLoop { running, mut candidates, descendants, .. } = all;
        running.into_iter().for_each(|one| one.join(&mut candidates));
        let unrecorded = descendants.into_unrecorded();
        CommandRun { status, was_interrupted, candidates, unrecorded }
    })
}

impl MainLoop<'_, '_> {
    /// Takes about a millisecond.
    fn step(&mut self, shim: &ShimFolder, signals: &Signals) {
        if os::is_ready(&shim.listener, 1)
            && let Ok((stream, _)) = shim.listener.accept()
            && let Err(error) = self.accept(stream)
        {
            self.candidates.error = Some(error);
        }
        self.running.iter().for_each(|one| one.process.tick());
        let ended = self.running.extract_if(.., |one| one.reader.is_finished());
        ended.for_each(|one| one.join(&mut self.candidates));
        self.descendants.read_execs(&shim.execs);
        self.descendants.poll_if_due(signals.sentinel_pid().as_slice());
    }

    /// A launcher may leave the game running, but a game may also leave a helper for good. Returns
    /// whether a signal ended the wait.
    fn wait_for_game(
        &mut self,
        shim: &ShimFolder,
        signals: &mut Signals,
        warn: &dyn Fn(&str),
    ) -> bool {
        let (mut last_count, mut last_busy, mut has_warned) = (0, Instant::now(), false);
        loop {
            match os::reap() {
                Reaped::NoneLeft => return false,
                Reaped::Child { .. } => continue,
                Reaped::NoneYet if signals.pass_to(None) => return true,
                Reaped::NoneYet => self.step(shim, signals),
            }
            let counts =
                self.running.iter().map(|one| one.process.progress.allocations.load(Relaxed));
            let count: u64 = counts.sum();
            if std::mem::replace(&mut last_count, count) != count {
                last_busy = Instant::now();
            }
            if last_busy.elapsed() < IDLE {
                continue;
            }
            let Some(name) = self.likely_game() else {
                for name in self.running.iter().map(|one| one.process.identity.name()) {
                    warn(&format!(
                        "{name} runs on, idle and no longer recorded; if it is the game, use --process"
                    ));
                }
                return false;
            };
            if !std::mem::replace(&mut has_warned, true) {
                warn(&format!("the command has ended, and {name} runs on; Ctrl-C stops recording"));
            }
        }
    }

    /// The name of a live process that is worth waiting for.
    fn likely_game(&self) -> Option<String> {
        let running = self.running.iter().map(|one| &one.process);
        let leader = running.clone().find(|process| self.candidates.is_led_by(process));
        let executables = running.map(|process| &process.identity.executable);
        let mut executables = executables.chain(self.descendants.live.values());
        let candidate = executables.find(|executable| self.candidates.may_be_game(executable));
        leader.map(|process| process.identity.name()).or(candidate.map(|path| file_name(path)))
    }

    fn accept(&mut self, stream: UnixStream) -> io::Result<()> {
        let Some(identity) = os::trusted_peer(&stream).map(ProcessInfo::of) else { return Ok(()) };
        // A process comes again after `exec`, as another program.
        let earlier = self.running.iter().filter(|one| one.process.identity.pid == identity.pid);
        earlier.for_each(|one| one.process.is_over.store(true, Relaxed));
        self.candidates.programs.entry(identity.name()).or_default();
        self.descendants.attached.insert(identity.executable.clone());
        let (module_files, options) = (self.module_files, self.options);
        let is_wanted = options.process.as_ref().is_none_or(|wanted| identity.is_named(wanted));
        let process = Arc::new(Process::new(identity)?);
        let (read, thread) = (Arc::clone(&process), thread::Builder::new());
        if is_wanted {
            let reader = thread
                .spawn_scoped(self.scope, move || read.record(stream, module_files, options))?;
            self.running.push(RunningProcess { process, reader });
        } else {
            let follow = move || read.follow_only(&stream, module_files, options);
            thread.spawn_scoped(self.scope, follow)?;
        }
        Ok(())
    }
}

impl RunningProcess<'_> {
    fn join(self, candidates: &mut Candidates) {
        let ended = self.reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        candidates.add(&self.process, ended);
    }
}
