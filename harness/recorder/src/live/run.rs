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
use crate::os::{self, Reaped, Signals};
use crate::process::Process;
use crate::program::{ProcessInfo, file_name, is_among_tools};

const STEP_MS: u8 = 20;
/// The command's end and a new process both cut this wait short, and each waking costs the game's cores.
const IDLE_STEP_MS: u8 = 100;
/// How long a process that outlives the command has, to show that it is the game.
const SETTLING: Duration = Duration::from_secs(2);
/// Peaks below this size tell no two programs apart, since an allocator may take as much by itself.
const SMALL_PEAK: u64 = 8 << 20;

pub(super) struct Run<'a> {
    pub(super) launcher: &'a Launcher,
    pub(super) allocator: &'a Allocator,
    /// The processes that are no part of the command.
    pub(super) strangers: &'a [u32],
    pub(super) looks_at_pages: bool,
    /// Whether to take pains over it, which may lower the peak that the kernel reports.
    pub(super) measures_peak: bool,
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
            let is_outlived = !descendants::all_but(&all.strangers(&control)).is_empty();
            if let Ending::Status(_) = ending {
                ending = all.wait_for_game(&mut control).unwrap_or(ending);
            }
            let all_ended = Instant::now();
            if let Control::Limits { .. } = control {
                descendants::end_all_but(self.strangers);
            }
            all.join(|_| true);
            // A helper that was ended just now is no part of the game's time.
            let games_end =
                all.best.as_ref().map(|it| it.ended).filter(|&end| is_outlived && end < all_ended);
            let ended = ended.max(games_end.unwrap_or(ended));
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
            os::wait_for_any(&files, if descriptor.is_some() { IDLE_STEP_MS } else { STEP_MS });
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
        let (began, mut has_warned) = (Instant::now(), false);
        loop {
            self.reap();
            self.step(control);
            let left = Vec::from_iter(
                descendants::all_but(&self.strangers(control)).into_iter().map(ProcessInfo::of),
            );
            let has_settled = began.elapsed() > SETTLING;
            self.join(|pid| left.iter().all(|live| live.pid != pid));
            let awaited = left.iter().find(|it| self.may_be_game(it, has_settled))?;
            if has_settled
                && self.run.launcher.game.process.is_none()
                && !std::mem::replace(&mut has_warned, true)
            {
                (self.run.warn)(&format!(
                    "the command has ended, and {} runs on; if that does not lead to the game, use --process",
                    awaited.name()
                ));
            }
            if let Control::Signals(signals) = control
                && signals.pass_to(None)
            {
                return None;
            }
            if let Some(ending) = control.ending(None) {
                return Some(ending);
            }
            os::is_ready(&self.run.launcher.folder.listener, STEP_MS);
        }
    }

    /// Whether a process that outlives the command is the game, or may yet start it.
    fn may_be_game(&self, live: &ProcessInfo, has_settled: bool) -> bool {
        let Some(best) = &self.best else { return true };
        if let Some(name) = &self.run.launcher.game.process {
            return live.is_named(name) || !best.is_named;
        }
        let outranks = |(process, _): &(Arc<Process>, _)| {
            let progress = &process.progress;
            let own = (progress.has_frames.load(Relaxed), progress.peak_live_bytes.load(Relaxed));
            process.identity.pid == live.pid
                && own > (!best.game.frames_ns.is_empty(), best.game.peak_bytes)
        };
        let is_only_script =
            best.game.is_shell || best.is_among_tools && best.game.peak_bytes < SMALL_PEAK;
        let is_daemon = live.name() == best.game.name;
        let leads = !is_among_tools(&live.executable)
            && (best.is_among_tools || self.running.iter().any(outranks));
        !has_settled || is_only_script || is_daemon || leads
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
        self.join(|_| false);
        self.descendants.read_execs(&folder.execs);
        self.descendants.poll_if_due(&self.strangers(control));
    }

    fn accept(&mut self, identity: ProcessInfo, stream: UnixStream) -> io::Result<()> {
        // A process comes again after `exec`, as another program.
        let earlier =
            self.running.iter().filter(|(process, _)| process.identity.pid == identity.pid);
        earlier.for_each(|(process, _)| process.is_over.store(true, Relaxed));
        self.descendants.attached.insert(identity.executable.clone());
        let is_command = identity.pid == self.command_pid;
        let must_be_served = match &self.run.launcher.game.process {
            Some(name) => identity.is_named(name),
            None => is_command && !identity.is_shell(),
        };
        let (process, run) = (Arc::new(Process::new(identity)?), self.run);
        let watched = Arc::clone(&process);
        let watch = move || Watcher::new(&watched, run, must_be_served).watch(&stream, is_command);
        self.running.push((process, thread::Builder::new().spawn_scoped(self.scope, watch)?));
        Ok(())
    }

    /// Takes in the processes whose watchers have finished, and waits for those that `is_gone` picks.
    fn join(&mut self, is_gone: impl Fn(u32) -> bool) {
        let is_due = |(process, watcher): &mut (Arc<Process>, ScopedJoinHandle<'_, _>)| {
            watcher.is_finished() || is_gone(process.identity.pid)
        };
        for (process, watcher) in self.running.extract_if(.., is_due) {
            process.is_over.store(true, Relaxed);
            // One that was killed as it started is of no interest.
            let ended = watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let both = self.best.take().into_iter().chain(ended);
            self.best = both.max_by_key(Watched::likeness);
        }
    }

    fn strangers(&self, control: &Control<'_>) -> Vec<u32> {
        let sentinel =
            if let Control::Signals(signals) = control { signals.sentinel_pid() } else { None };
        self.run.strangers.iter().copied().chain(sentinel).collect()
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
    /// How much it is like the game. In doubt, one that the back end does not serve is taken.
    fn likeness(&self) -> impl Ord + use<> {
        let Self { game, was_refused, is_named, is_among_tools, bypass, .. } = self;
        let peak_bytes = game.peak_bytes.max(SMALL_PEAK);
        (
            *was_refused,
            *is_named,
            !game.frames_ns.is_empty(),
            !game.is_shell,
            bypass.is_some() && !is_among_tools,
            peak_bytes,
            !is_among_tools,
            game.peak_bytes,
        )
    }
}
