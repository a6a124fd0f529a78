//! The launcher's main loop: admits processes, keeps their clocks, and waits for the end.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use crate::Options;
use crate::os::{self, Reaped, Signal};
use crate::process::{Identity, Process, Recording};

/// How long a process that outlives the command may idle before it is taken for a helper.
const IDLE: Duration = Duration::from_secs(2);

/// All the processes that have ended.
#[derive(Default)]
pub(super) struct Field {
    /// The one that allocated most.
    pub(super) best: Option<Recording>,
    /// The most allocations that a process of each name made, recorded or not.
    pub(super) programs: BTreeMap<String, u64>,
    /// The same for the second busiest process of each name.
    pub(super) seconds: BTreeMap<String, u64>,
    pub(super) with_own_malloc: Option<String>,
    pub(super) error: Option<io::Error>,
}

impl Field {
    fn add(&mut self, ended: io::Result<Recording>) {
        let recording = match ended {
            Ok(recording) => recording,
            Err(error) => return self.error = Some(error),
        };
        let most = self.programs.entry(recording.identity.name()).or_default();
        let second = self.seconds.entry(recording.identity.name()).or_default();
        *second = recording.summary.allocations.min(*most).max(*second);
        *most = recording.summary.allocations.max(*most);
        if recording.has_own_malloc {
            self.with_own_malloc = Some(recording.identity.name());
        }
        if recording.summary.allocations >= self.most_allocations().max(1) {
            self.best = Some(recording);
        }
    }

    /// Whether a process that still runs is likely the game: it leads, or is the leader's fork.
    fn favours(&self, process: &Process) -> bool {
        let is_same_program =
            |best: &Recording| best.identity.executable == process.identity.executable;
        process.allocations.load(Relaxed) > self.most_allocations()
            || self.best.as_ref().is_some_and(is_same_program)
    }

    fn most_allocations(&self) -> u64 {
        self.best.as_ref().map_or(0, |best| best.summary.allocations)
    }
}

struct Running<'scope> {
    process: Arc<Process>,
    reader: ScopedJoinHandle<'scope, io::Result<Recording>>,
}

/// Returns the command's exit status, and what was recorded.
pub(super) fn watch(
    child: Child,
    listener: &UnixListener,
    options: &Options,
    tell: &dyn Fn(&str),
) -> (u8, Field) {
    thread::scope(|scope| {
        let (mut field, mut running) = (Field::default(), Vec::<Running<'_>>::new());
        let (mut ended, mut has_told) = (None, false);
        let (mut last_count, mut last_busy) = (None, Instant::now());
        let status = loop {
            if os::is_ready_within_a_millisecond(Some(listener))
                && let Ok((stream, _)) = listener.accept()
                && let Err(error) = admit(scope, stream, options, &mut field, &mut running)
            {
                field.error = Some(error);
            }
            running.iter().for_each(|one| one.process.tick());
            running
                .extract_if(.., |one| one.reader.is_finished())
                .for_each(|one| field.add(one.join()));

            let (signal, reaped) = (Signal::take(), os::reap());
            if let Reaped::Child { pid, status } = reaped
                && pid == child.id()
            {
                ended = Some(status);
            }
            let Some(status) = ended else {
                signal.inspect(|signal| signal.pass_to(child.id()));
                continue;
            };
            if signal.is_some() || matches!(reaped, Reaped::NoneLeft) {
                break status;
            }
            // A launcher may leave the game running, but a game may also leave a helper for good.
            let count =
                Some(running.iter().map(|one| one.process.allocations.load(Relaxed)).sum::<u64>());
            if std::mem::replace(&mut last_count, count) != count {
                last_busy = Instant::now();
            }
            match running.iter().find(|one| field.favours(&one.process)) {
                None if last_busy.elapsed() > IDLE => {
                    for one in &running {
                        let name = one.process.identity.name();
                        tell(&format!(
                            "{name} runs on, idle and no longer recorded; if it is the game, use --process"
                        ));
                    }
                    break status;
                }
                Some(game)
                    if last_busy.elapsed() > IDLE && !std::mem::replace(&mut has_told, true) =>
                {
                    let name = game.process.identity.name();
                    tell(&format!(
                        "the command has ended, and {name} runs on; Ctrl-C stops recording"
                    ));
                }
                _ => {}
            }
        };
        running.iter().for_each(|one| one.process.is_over.store(true, Relaxed));
        running.into_iter().for_each(|one| field.add(one.join()));
        (status, field)
    })
}

fn admit<'scope>(
    scope: &'scope Scope<'scope, '_>,
    stream: UnixStream,
    options: &'scope Options,
    field: &mut Field,
    running: &mut Vec<Running<'scope>>,
) -> io::Result<()> {
    let Some(identity) = os::trusted_peer(&stream).map(Identity::of) else { return Ok(()) };
    // A process comes again after `exec`, as another program.
    let earlier = running.iter().filter(|one| one.process.identity.pid == identity.pid);
    earlier.for_each(|one| one.process.is_over.store(true, Relaxed));
    field.programs.entry(identity.name()).or_default();
    if options.process.as_ref().is_none_or(|wanted| identity.is_named(wanted)) {
        let process = Arc::new(Process::new(identity)?);
        let read = Arc::clone(&process);
        let reader =
            thread::Builder::new().spawn_scoped(scope, move || read.record(stream, options))?;
        running.push(Running { process, reader });
    }
    Ok(())
}

impl Running<'_> {
    fn join(self) -> io::Result<Recording> {
        self.reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
