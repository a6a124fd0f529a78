//! Reads one process's ring, and writes its trace.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use unheap_trace::live::LiveWriter;
use unheap_trace::{Gap, Origin, Summary};

use crate::interpret::{Entry, Interpreter};
use crate::os::{self, SharedRing};
use crate::protocol::{RECORDS, lap};
use crate::touches::Touches;
use crate::{Frames, Options, detour};

const RECORDS_AT_ONCE: u64 = 4096;
/// A thread may die between taking a record and filling it. A full ring waits this long for one.
const UNFILLED_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Identity {
    pub(super) pid: u32,
    pub(super) executable: PathBuf,
    arguments: Vec<String>,
}

impl Identity {
    pub(super) fn of(pid: u32) -> Self {
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let arguments = String::from_utf8_lossy(&arguments);
        let arguments: Vec<_> = arguments.split_terminator('\0').map(str::to_owned).collect();
        let executable = fs::read_link(format!("/proc/{pid}/exe"));
        let executable =
            executable.unwrap_or_else(|_| arguments.first().cloned().unwrap_or_default().into());
        Self { pid, executable, arguments }
    }

    pub(super) fn name(&self) -> String {
        self.executable.file_name().unwrap_or_default().display().to_string()
    }

    pub(super) fn is_named(&self, wanted: &str) -> bool {
        let first = self.arguments.first().map(Path::new);
        first.into_iter().chain([&*self.executable]).any(|path| path.ends_with(wanted))
    }
}

/// What the main loop and a process's reader share.
pub(super) struct Process {
    pub(super) identity: Identity,
    pub(super) allocations: AtomicU64,
    /// Set when the reader should finish, whether or not the process lives.
    pub(super) is_over: AtomicBool,
    ring: SharedRing,
    began: Instant,
}

/// A process's trace, before the finishing pass.
pub(super) struct Recording {
    pub(super) identity: Identity,
    pub(super) file: NamedTempFile,
    /// Why the file is cut short, if it is.
    pub(super) write_error: Option<io::Error>,
    pub(super) summary: Summary,
    pub(super) writer: LiveWriter<fs::File>,
    pub(super) touches: Touches,
    pub(super) warnings: Vec<String>,
    pub(super) has_own_malloc: bool,
}

/// A file beside the output, which is a usable trace even if the recorder itself is killed.
pub(super) fn partial_file(output: &Path) -> io::Result<NamedTempFile> {
    let output = std::path::absolute(output)?;
    let mut prefix = output.file_name().unwrap_or_default().to_owned();
    prefix.push(".");
    let mut builder = tempfile::Builder::new();
    builder.prefix(&prefix).suffix(".partial").permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(output.parent().unwrap_or(&output))
}

impl Process {
    pub(super) fn new(identity: Identity) -> io::Result<Self> {
        let (allocations, is_over) = Default::default();
        Ok(Self { identity, allocations, is_over, ring: SharedRing::new()?, began: Instant::now() })
    }

    pub(super) fn tick(&self) {
        self.ring.recorder.0.now_ms.store(self.began.elapsed().as_millis() as u32, Relaxed);
    }

    pub(super) fn record(&self, stream: UnixStream, options: &Options) -> io::Result<Recording> {
        let file = partial_file(&options.output)?;
        let mut writer = LiveWriter::new(file.reopen()?, &self.origin(options))?;
        let mut interpreter = Interpreter::new(&self.identity, options);
        let orders = &self.ring.orders;
        orders.touch.store(options.touch.into(), Relaxed);
        orders.stacks.store(options.stacks.into(), Relaxed);
        if let Frames::Symbol(name) = &options.frames
            && let Err(reason) = detour::order(self.identity.pid, name, &orders.detour)
        {
            interpreter.warnings.push(format!("{name} marks no frames: {reason}"));
        }
        self.ring.send(&stream)?;

        let written = self.read_to_end(&mut interpreter, &mut writer);
        self.ring.recorder.0.has_stopped.store(1, Relaxed);
        let has_own_malloc = interpreter.has_own_malloc;
        let (touches, warnings) = interpreter.finish(&mut writer.ledger);
        let summary = writer.ledger.summary;
        let write_error = written.and_then(|()| writer.flush()).err();
        let identity = self.identity.clone();
        Ok(Recording {
            identity,
            file,
            write_error,
            summary,
            writer,
            touches,
            warnings,
            has_own_malloc,
        })
    }

    fn origin(&self, options: &Options) -> Origin {
        let gaps =
            [(!options.stacks).then_some(Gap::Sites), (!options.touch).then_some(Gap::Touches)];
        let mut origin = Origin::default();
        origin.format = "unheap record".to_owned();
        origin.command = Some(self.identity.arguments.join(" "));
        origin.gaps = gaps.into_iter().flatten().collect();
        origin
    }

    fn read_to_end(
        &self,
        interpreter: &mut Interpreter,
        writer: &mut LiveWriter<fs::File>,
    ) -> io::Result<()> {
        let descriptor = os::process_descriptor(self.identity.pid);
        let (mut tail, mut last_progress) = (0, Instant::now());
        // Once the process is over: the end of the records that are still to be read.
        let mut end = None;
        while end.is_none_or(|end| tail < end) {
            let taken = self.ring.head.0.load(Acquire).clamp(tail, tail + RECORDS);
            let is_stuck = taken - tail == RECORDS && last_progress.elapsed() > UNFILLED_PATIENCE;
            let first = tail;
            while tail < taken.min(first + RECORDS_AT_ONCE) {
                match self.entry(tail) {
                    Some(entry) if interpreter.read(entry, &mut writer.ledger) => {}
                    Some(_) => return Ok(()),
                    None if end.is_some() || is_stuck && tail == first => {}
                    None => break,
                }
                tail += 1;
            }
            self.ring.recorder.0.tail.store(tail, Release);
            self.allocations.store(writer.ledger.summary.allocations, Relaxed);
            writer.write_pending()?;
            interpreter.touches.survey_if_due();
            if tail > first {
                last_progress = Instant::now();
            }
            // Staying a batch behind the game keeps its cache lines its own.
            let is_idle = tail - first < RECORDS_AT_ONCE;
            let has_died = || is_idle && os::is_ready_within_a_millisecond(descriptor.as_ref());
            if end.is_none() && (self.is_over.load(Relaxed) || has_died()) {
                end = Some(self.ring.head.0.load(Acquire).min(tail + RECORDS));
            }
        }
        Ok(())
    }

    #[inline]
    fn entry(&self, sequence: u64) -> Option<Entry> {
        let record = &self.ring.records[(sequence % RECORDS) as usize];
        let header = record.header.load(Acquire);
        let [kind, align, flags, written_lap] = ((header >> 32) as u32).to_le_bytes();
        (written_lap == lap(sequence)).then(|| Entry {
            thread: header as u32,
            kind,
            align,
            flags,
            stack: record.stack.load(Relaxed),
            time_ms: record.time_ms.load(Relaxed),
            values: record.values.each_ref().map(|value| value.load(Relaxed)),
        })
    }
}
