//! The launcher's main loop: admits processes, keeps their clocks, and waits for the end.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::Options;
use super::os::{self, Reaped, Signal};
use super::process::{Identity, Process, Recording};

/// How long a game that a launcher left behind has to show itself.
const GRACE: Duration = Duration::from_millis(500);

/// All the processes that have ended.
#[derive(Default)]
pub(super) struct Field {
    /// The one that allocated most.
    pub(super) best: Option<Recording>,
    /// The most allocations that a process of each name made, recorded or not.
    pub(super) programs: BTreeMap<String, u64>,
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
        *most = recording.summary.allocations.max(*most);
        if recording.has_own_malloc {
            self.with_own_malloc = Some(recording.identity.name());
        }
        if recording.summary.allocations >= self.most_allocations().max(1) {
            self.best = Some(recording);
        }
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
                ended = Some((status, Instant::now()));
            }
            let Some((status, since)) = ended else {
                signal.inspect(|signal| signal.pass_to(child.id()));
                continue;
            };
            if signal.is_some() || matches!(reaped, Reaped::NoneLeft) {
                break status;
            }
            // A launcher may leave the game running, but a game may also leave a helper for good.
            let leads = |one: &&Running<'_>| {
                one.process.allocations.load(Relaxed) > field.most_allocations()
            };
            match running.iter().find(leads) {
                _ if since.elapsed() < GRACE => {}
                None => break status,
                Some(game) if !std::mem::replace(&mut has_told, true) => {
                    let name = game.process.identity.name();
                    tell(&format!(
                        "the command has ended, and {name} runs on; Ctrl-C stops recording"
                    ));
                }
                Some(_) => {}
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
