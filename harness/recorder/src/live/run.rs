//! One live run's main loop: accepts processes, waits for the end, and says which was the game.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::process::{Watched, Watcher};
use super::{Allocator, Ending, Error, GameProcess, Launcher};
use crate::descendants::{self, Descendants};
use crate::os::{self, Reaped, Signals, children};
use crate::process::Process;
use crate::program::{ProcessInfo, file_name, is_among_tools};

const STEP_MS: u8 = 20;
/// How long a process that outlives the command may idle before it is taken for a helper.
const IDLE: Duration = Duration::from_secs(2);
/// Peaks below this size tell no two programs apart, since an allocator may take as much by itself.
const SMALL_PEAK: u64 = 8 << 20;

pub(super) struct Run<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) allocator: &'a Allocator,
    pub(super) looks_at_pages: bool,
    pub(super) warn: &'a (dyn Fn(&str) + Sync),
}

/// Who decides that a run ends early.
pub(super) enum Control<'a> {
    /// The game itself, which gets this process's signals.
    Signals(&'a mut Signals),
    /// This process, which also ends whatever the command leaves behind.
    Limits { deadline: Option<Instant>, is_interrupted: &'a dyn Fn() -> bool },
}

pub(super) struct RunEnd {
    pub(super) ending: Ending,
    pub(super) ended: Instant,
    pub(super) game: Result<Option<GameProcess>, Error>,
}

struct MainLoop<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    run: &'env Run<'env>,
    command_pid: u32,
    running: Vec<(Arc<Process>, ScopedJoinHandle<'scope, io::Result<Watched>>)>,
    descendants: Descendants,
    /// The likeliest to be the game, of those that have ended.
    best: Option<Watched>,
    error: Option<io::Error>,
}

impl Run<'_> {
    pub(super) fn watch(&self, command: &Child, mut control: Control<'_>) -> RunEnd {
        thread::scope(|scope| {
            let (running, best, error) = Default::default();
            let (command_pid, descendants) = (command.id(), Descendants::new());
            let mut all =
                MainLoop { scope, run: self, command_pid, running, descendants, best, error };
            let mut ending = all.wait_for_command(&mut control);
            let ended = Instant::now();
            if let Ending::Status(_) = ending {
                ending = all.wait_for_game(&mut control).unwrap_or(ending);
            }
            if let Control::Limits { .. } = control {
                all.end_all();
            }
            all.running.iter().for_each(|(process, _)| process.is_over.store(true, Relaxed));
            all.join(|_| true);
            // A helper that was ended just now is no part of the game's time.
            let outlived = all.best.as_ref().filter(|it| it.game.has_exited).map(|it| it.ended);
            let step = Duration::from_millis(STEP_MS.into());
            let ended = outlived.filter(|&end| end > ended + step).unwrap_or(ended);
            RunEnd { ending, ended, game: all.into_game() }
        })
    }
}

impl MainLoop<'_, '_> {
    fn wait_for_command(&mut self, control: &mut Control<'_>) -> Ending {
        let descriptor = os::process_descriptor(self.command_pid);
        let listener = self.run.launcher.folder.listener.as_fd();
        let files = Vec::from_iter(descriptor.iter().map(AsFd::as_fd).chain([listener]));
        loop {
            os::wait_for_any(&files, STEP_MS);
            // Ctrl-C reaches the game too, and must not pass for its crash.
            let status = self.reap();
            if let Some(ending) = control.ending(status.is_none().then_some(self.command_pid)) {
                return ending;
            }
            if let Some(status) = status {
                return Ending::Status(status);
            }
            self.step(control);
        }
    }

    /// A launcher may leave the game running, but a game may also leave a helper for good.
    fn wait_for_game(&mut self, control: &mut Control<'_>) -> Option<Ending> {
        let (mut last_ticks, mut last_busy) = (0, Instant::now());
        loop {
            self.reap();
            self.step(control);
            let left = descendants::all_but(&self.strangers(control));
            let ticks: u64 = left.iter().copied().filter_map(children::cpu_ticks).sum();
            if std::mem::replace(&mut last_ticks, ticks) != ticks {
                last_busy = Instant::now();
            }
            let is_game = |it: &Watched| it.is_named || !it.game.frames_ns.is_empty();
            if left.is_empty()
                || last_busy.elapsed() > IDLE
                || self.best.as_ref().is_some_and(is_game)
            {
                return None;
            }
            match control {
                Control::Signals(signals) => {
                    if signals.pass_to(None) {
                        return None;
                    }
                }
                Control::Limits { .. } => {
                    if let Some(ending) = control.ending(None) {
                        return Some(ending);
                    }
                }
            }
            os::is_ready(&self.run.launcher.folder.listener, STEP_MS);
        }
    }

    fn end_all(&mut self) {
        while let left @ [_, ..] = &descendants::all_but(&self.run.launcher.strangers)[..] {
            left.iter().copied().for_each(children::kill);
            thread::sleep(Duration::from_millis(1));
            self.reap();
        }
    }

    /// Waits for all the children that have ended. Returns the command's status if it is among them.
    fn reap(&self) -> Option<u8> {
        let mut command_status = None;
        while let Reaped::Child { pid, status } = os::reap() {
            command_status = command_status.or((pid == self.command_pid).then_some(status));
        }
        command_status
    }

    fn step(&mut self, control: &Control<'_>) {
        let folder = &self.run.launcher.folder;
        while let Ok((stream, _)) = folder.listener.accept() {
            if let Some(identity) = os::trusted_peer(&stream).map(ProcessInfo::of)
                && let Err(error) = self.accept(identity, stream)
            {
                self.error = Some(error);
            }
        }
        self.running.iter().for_each(|(process, _)| process.tick());
        self.join(|watcher| watcher.is_finished());
        self.descendants.read_execs(&folder.execs);
        self.descendants.poll_if_due(&self.strangers(control));
    }

    fn accept(&mut self, identity: ProcessInfo, stream: UnixStream) -> io::Result<()> {
        // A process comes again after `exec`, as another program.
        let earlier =
            self.running.iter().filter(|(process, _)| process.identity.pid == identity.pid);
        earlier.for_each(|(process, _)| process.is_over.store(true, Relaxed));
        self.descendants.attached.insert(identity.executable.clone());
        let must_be_served = match &self.run.launcher.game.process {
            Some(name) => identity.is_named(name),
            None => identity.pid == self.command_pid && !identity.is_shell(),
        };
        let (process, run) = (Arc::new(Process::new(identity)?), self.run);
        let watched = Arc::clone(&process);
        let watch = move || Watcher::new(&watched, run, must_be_served).watch(&stream);
        self.running.push((process, thread::Builder::new().spawn_scoped(self.scope, watch)?));
        Ok(())
    }

    fn join(&mut self, is_due: impl Fn(&ScopedJoinHandle<'_, io::Result<Watched>>) -> bool) {
        for (_, watcher) in self.running.extract_if(.., |(_, watcher)| is_due(watcher)) {
            // One that was killed as it started is of no interest.
            let ended = watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let both = self.best.take().into_iter().chain(ended);
            self.best = both.max_by_key(Watched::likeness);
        }
    }

    fn strangers(&self, control: &Control<'_>) -> Vec<u32> {
        let sentinel =
            if let Control::Signals(signals) = control { signals.sentinel_pid() } else { None };
        self.run.launcher.strangers.iter().copied().chain(sentinel).collect()
    }

    fn into_game(mut self) -> Result<Option<GameProcess>, Error> {
        let Launcher { game, folder, .. } = self.run.launcher;
        self.error.map_or(Ok(()), Err)?;
        self.descendants.read_execs(&folder.execs);
        let unseen = self.descendants.into_unrecorded().into_iter().map(|(path, program)| {
            let name = file_name(&path);
            let cause = program.obstacle.unwrap_or(
                "did not load the back end; put unheap inside the launcher, just before the game",
            );
            Watched {
                bypass: Some(format!("{name} {cause}")),
                was_refused: false,
                is_shell: false,
                is_among_tools: is_among_tools(&path),
                is_named: game.process.as_ref().is_some_and(|wanted| path.ends_with(wanted)),
                game: GameProcess {
                    name,
                    peak_bytes: program.peak_bytes,
                    ..GameProcess::default()
                },
                ended: Instant::now(),
            }
        });
        let best = self.best.into_iter().chain(unseen).max_by_key(Watched::likeness);
        match best.filter(|it| it.is_named || game.process.is_none()) {
            Some(Watched { bypass: Some(cause), is_named, .. }) => {
                let hint = if is_named { "" } else { ". If that is not the game, use --process" };
                Err(Error::Bypassed(cause + hint))
            }
            best => Ok(best.map(|it| it.game)),
        }
    }
}

impl Control<'_> {
    /// Why the run must end now, if it must.
    fn ending(&mut self, command_pid: Option<u32>) -> Option<Ending> {
        match self {
            Self::Signals(signals) => {
                signals.pass_to(command_pid);
                None
            }
            Self::Limits { is_interrupted, .. } if is_interrupted() => Some(Ending::Interrupted),
            Self::Limits { deadline, .. } => {
                deadline.is_some_and(|it| Instant::now() > it).then_some(Ending::Overdue)
            }
        }
    }
}

impl Watched {
    /// How much it is like the game. Of equals, one that the back end does not serve counts.
    fn likeness(&self) -> impl Ord + use<> {
        let Self { game, was_refused, is_named, is_shell, is_among_tools, bypass, .. } = self;
        let peak_bytes = game.peak_bytes.max(SMALL_PEAK);
        (
            *was_refused,
            *is_named,
            !game.frames_ns.is_empty(),
            !is_shell,
            peak_bytes,
            !is_among_tools,
            bypass.is_some(),
            game.peak_bytes,
        )
    }
}
