//! A trace being read, whatever its source.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use crate::builder::TraceBuilder;
use crate::error::{Cause, Error, Result, invalid};
use crate::excerpt::Excerpt;
use crate::input::{self, Input};
use crate::limits::Limits;
use crate::{Event, Origin, ProcessMemory, Summary, Symbols, export, import, uht, workload};

/// Few enough that a batch stays in the processor's cache.
pub(crate) const BATCH_EVENTS: usize = 4096;

/// A file format or a generator.
pub(crate) trait Source {
    /// Makes a few more events. Returns `false`, after adding any warnings, when none are left.
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool>;

    /// How far along it is, from 0 to 1.
    fn progress(&self) -> f64;

    /// The line being read, in a text log.
    fn line(&self) -> Option<u64> {
        None
    }
}

/// A stream of valid events, from a file or a workload.
pub struct Trace {
    name: String,
    origin: Origin,
    /// `None` once it has ended or failed.
    source: Option<Box<dyn Source>>,
    builder: TraceBuilder,
    limits: Limits,
    watcher: Option<Box<dyn FnMut(f64)>>,
}

/// Some consecutive events, with the symbols that they refer to.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Batch<'a> {
    /// The events, of which there is at least one.
    pub events: &'a [Event],
    /// Every name and site so far.
    pub symbols: &'a Symbols,
}

impl Trace {
    /// Opens what a user typed: a file if there is one by that name, or else a workload.
    pub fn named(name: &str) -> Result<Self, Error> {
        let path = Path::new(name);
        if workload::is_named_by(name) && !path.is_file() {
            return Self::workload(name);
        }
        if let Ok(false) = path.try_exists() {
            let cause = invalid!(
                "no such file or workload; check the path, or use one of {}",
                workload::names()
            );
            return Err(Error::new(name, None, cause));
        }
        Self::open(path)
    }

    /// Opens a file in any supported format, plain or compressed. Its content decides which.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        match input::open(path.as_ref()) {
            Ok(input) => Self::from_input(name, input),
            Err(cause) => Err(Error::new(name, None, cause)),
        }
    }

    /// Reads a file's content from memory. `name` stands for the file in errors.
    pub fn from_bytes(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        match input::from_bytes(bytes.into()) {
            Ok(input) => Self::from_input(name.to_owned(), input),
            Err(cause) => Err(Error::new(name, None, cause)),
        }
    }

    /// Starts a generated workload, given as `NAME[:KEY=VALUE,...]`.
    pub fn workload(spec: &str) -> Result<Self, Error> {
        Self::new(spec.to_owned(), workload::open(spec))
    }

    fn from_input(name: String, input: Input) -> Result<Self, Error> {
        let is_uht = input.head().starts_with(&uht::MAGIC);
        Self::new(name, if is_uht { uht::open(input) } else { import::open(input) })
    }

    fn new(name: String, opened: Result<(Origin, Box<dyn Source>)>) -> Result<Self, Error> {
        let (origin, source) = opened.map_err(|cause| Error::new(&name, None, cause))?;
        let (builder, limits) = Default::default();
        Ok(Self { name, origin, source: Some(source), builder, limits, watcher: None })
    }

    /// Makes it an error for the trace to have more live blocks, sites or frames than can be studied
    /// in this many bytes. The blocks' own sizes do not count.
    pub fn limit_memory(&mut self, bytes: u64) {
        self.limits.memory_bytes = Some(bytes);
    }

    /// Keeps just these frames, counted from 0. None of the trace may have been read yet.
    ///
    /// The blocks that are live when the range begins are allocated in one frame of loading before
    /// it, with no declared lifetime. Reading fails if the trace lacks the first of the frames.
    pub fn only_frames(mut self, frames: Range<u64>) -> Result<Self, Error> {
        self.check_unread()?;
        let mut limits = Limits::default();
        limits.memory_bytes = self.limits.memory_bytes;
        self.source = self.source.map(|all| Box::new(Excerpt::new(all, limits, frames)) as _);
        Ok(self)
    }

    /// Calls `watcher` after each batch with the share read so far, from 0 to 1.
    pub fn watch(&mut self, watcher: impl FnMut(f64) + 'static) {
        self.watcher = Some(Box::new(watcher));
    }

    /// The next events, or `None` at the end. An error also ends the trace.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>, Error> {
        self.builder.events.clear();
        let Some(mut source) = self.source.take() else { return Ok(None) };
        let mut more = true;
        while more && self.builder.events.len() < BATCH_EVENTS {
            more = source
                .advance(&mut self.builder)
                .and_then(|more| self.limits.check(&self.builder).map(|()| more))
                .map_err(|cause| Error::new(&self.name, source.line(), cause))?;
        }
        if let Some(watcher) = &mut self.watcher {
            watcher(if more { source.progress() } else { 1.0 });
        }
        self.source = more.then_some(source);
        let TraceBuilder { events, symbols, .. } = &self.builder;
        Ok((!events.is_empty()).then_some(Batch { events, symbols }))
    }

    /// Reads to the end, so that the summary, symbols and warnings are complete.
    pub fn read_to_end(&mut self) -> Result<(), Error> {
        while self.next_batch()?.is_some() {}
        Ok(())
    }

    /// Writes the whole trace as `.uht`. None of it may have been read yet.
    pub fn write_uht(&mut self, out: impl Write) -> Result<(), Error> {
        self.write_uht_with(out, |_| {})
    }

    /// The same, and shows each batch of events to `visit` on the way.
    pub fn write_uht_with(
        &mut self,
        out: impl Write,
        mut visit: impl FnMut(&[Event]),
    ) -> Result<(), Error> {
        self.check_unread()?;
        let mut writer = uht::Writer::new(out, &self.origin).map_err(write_error)?;
        while let Some(batch) = self.next_batch()? {
            visit(batch.events);
            writer.write(batch).map_err(write_error)?;
        }
        writer.finish(&self.builder, self.warnings()).map_err(write_error)
    }

    /// Writes the whole trace as CSV, which keeps only the innermost frame of each call stack.
    /// None of it may have been read yet.
    pub fn write_csv(&mut self, out: impl Write) -> Result<(), Error> {
        self.check_unread()?;
        let mut writer = export::CsvWriter::new(out, &self.origin).map_err(write_error)?;
        while let Some(batch) = self.next_batch()? {
            writer.write(batch).map_err(write_error)?;
        }
        writer.finish().map_err(write_error)
    }

    fn check_unread(&self) -> Result<(), Error> {
        if self.builder.summary == Summary::default() {
            return Ok(());
        }
        Err(Error::new(&self.name, None, invalid!("is partly read; open it again to write it")))
    }

    /// Where the trace came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Totals over the events so far.
    pub fn summary(&self) -> &Summary {
        &self.builder.summary
    }

    /// The names and call sites so far.
    pub fn symbols(&self) -> &Symbols {
        &self.builder.symbols
    }

    /// One sentence for each kind of warning in the source. They arrive at the end of the trace.
    pub fn warnings(&self) -> &[String] {
        &self.builder.warnings
    }

    /// Why the trace misses too much of the program's heap to judge by, if it does. Each reason has
    /// a cause and a remedy. They arrive at the end of the trace.
    pub fn partial_reasons(&self) -> &[String] {
        &self.builder.partial_reasons
    }

    /// The process's own memory, if `unheap record` followed it. It arrives at the end of the trace.
    pub fn process_memory(&self) -> Option<&ProcessMemory> {
        self.builder.process_memory.as_ref()
    }
}

impl std::fmt::Debug for Trace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trace").field("name", &self.name).finish_non_exhaustive()
    }
}

fn write_error(error: std::io::Error) -> Error {
    Error::new("", None, Cause::Write(error))
}
