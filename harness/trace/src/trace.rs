//! A trace being read, whatever its source.

use std::ops::Range;

use crate::builder::TraceBuilder;
use crate::error::{Error, Result, invalid};
use crate::excerpt::Excerpt;
use crate::limits::TableLimits;
use crate::source::{BATCH_EVENTS, Source};
use crate::{Event, Origin, ProcessMemory, Summary, Symbols};

/// A stream of valid events, from a file or a workload.
pub struct Trace {
    name: String,
    origin: Origin,
    /// `None` once it has ended or failed.
    source: Option<Box<dyn Source>>,
    pub(crate) builder: TraceBuilder,
    limits: TableLimits,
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
    pub(crate) first_number: u64,
}

impl<'a> Batch<'a> {
    /// The events that [have a number](Event::is_numbered), each after its number in the whole
    /// trace, counted from 1. Every report names an event by this number.
    pub fn numbered(self) -> impl Iterator<Item = (u64, &'a Event)> {
        (self.first_number..).zip(self.events.iter().filter(|event| event.is_numbered()))
    }
}

impl Trace {
    /// Starts a generated workload, given as `NAME[:KEY=VALUE,...]`.
    #[cfg(feature = "workloads")]
    pub fn workload(spec: &str) -> Result<Self, Error> {
        Self::new(spec.to_owned(), crate::workload::open(spec))
    }

    pub(crate) fn new(
        name: String,
        opened: Result<(Origin, Box<dyn Source>)>,
    ) -> Result<Self, Error> {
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
        let limits = self.limits.clone();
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
        let (first_number, mut more) = (self.builder.summary.events + 1, true);
        while more && self.builder.events.len() < BATCH_EVENTS {
            more = source
                .advance(&mut self.builder)
                .and_then(|more| self.limits.check(&self.builder, &*source).map(|()| more))
                .map_err(|cause| Error::new(&self.name, source.line(), cause))?;
            // A source that reads its file twice makes no events for the first half of its time.
            let is_due = !more || !(1..BATCH_EVENTS).contains(&self.builder.events.len());
            if let Some(watcher) = self.watcher.as_mut().filter(|_| is_due) {
                watcher(if more { source.progress() } else { 1.0 });
            }
        }
        self.source = more.then_some(source);
        let TraceBuilder { events, symbols, .. } = &self.builder;
        Ok((!events.is_empty()).then_some(Batch { events, symbols, first_number }))
    }

    /// Reads to the end, so that the summary, symbols and warnings are complete.
    pub fn read_to_end(&mut self) -> Result<(), Error> {
        while self.next_batch()?.is_some() {}
        Ok(())
    }

    pub(crate) fn check_unread(&self) -> Result<(), Error> {
        if self.builder.summary == Summary::default() {
            return Ok(());
        }
        Err(Error::new(&self.name, None, invalid!("is partly read; open it again to write it")))
    }

    /// Where the trace came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Whether the program is known to be written in Rust, by its [`Origin`] or else by a call stack
    /// so far that has Rust's start-up code, or Tracy's allocator for Rust.
    pub fn is_of_rust_program(&self) -> bool {
        let mut names = self.builder.symbols.names.iter();
        let signs = ["std::rt::lang_start", "<tracy_client::ProfiledAllocator", "tracy_client::"];
        self.origin.has_rust_main || names.any(|name| signs.iter().any(|it| name.starts_with(it)))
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

    /// The most bytes at once in blocks that were left out, as they only held another allocator's
    /// blocks, if the source can tell. It arrives at the end of the trace.
    pub fn pool_bytes(&self) -> Option<u64> {
        self.builder.pool_bytes
    }
}

impl std::fmt::Debug for Trace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Trace").field("name", &self.name).finish_non_exhaustive()
    }
}
