//! Records one process: reads its ring, keeps up with its modules and memory, and writes its trace.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use unheap_trace::build::{self, TraceBuilder, LiveWriter};
use unheap_trace::{Gap, Origin};

use crate::detour::Detours;
use crate::doubts::{self, Troubles};
use crate::events::declarations::Declarations;
use crate::events::sites::Sites;
use crate::events::surveys::{Occasion, Surveys};
use crate::events::{Blocks, Interpreter};
use crate::finish::partial_file;
use crate::maps::{Mapping, ProcessFile};
use crate::memory::{MemoryWatch, Moment, Owner};
use crate::modules::{Images, Modules};
use crate::os::{self, SharedRing};
use crate::page_map::PageMap;
use crate::program::Identity;
use crate::protocol::{PAGE, kind, mapper, stop, trouble};
use crate::ring::{Entry, RECORDS_AT_ONCE, RingReader};
use crate::turns::Turns;
use crate::{Frames, Options};

/// The loader maps a little for itself before the shim runs. More is inherited from a parent.
const LARGEST_LOADER_MAPPING: u64 = 1 << 20;

/// What the main loop and a process's reader share.
pub(crate) struct Process {
    pub(crate) identity: Identity,
    pub(crate) progress: Progress,
    /// Set when the reader should finish, whether or not the process lives.
    pub(crate) is_over: AtomicBool,
    ring: SharedRing,
    began: Instant,
}

/// The trace's totals so far.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) allocations: AtomicU64,
    pub(crate) peak_live_bytes: AtomicU64,
    pub(crate) has_frames: AtomicBool,
}

/// A process's trace, before the finishing pass.
pub(crate) struct Recording {
    pub(crate) identity: Identity,
    pub(crate) is_forked: bool,
    pub(crate) lifetime: Duration,
    /// Whether the program marked any. The clock's do not count.
    pub(crate) has_frames: bool,
    pub(crate) file: NamedTempFile,
    /// Why the file is cut short, if it is.
    pub(crate) write_error: Option<io::Error>,
    pub(crate) writer: LiveWriter<File>,
    pub(crate) blocks: Blocks,
    pub(crate) sites: Sites,
    pub(crate) declarations: Declarations,
    pub(crate) warnings: Vec<String>,
}

impl Process {
    pub(crate) fn new(identity: Identity) -> io::Result<Self> {
        let (progress, is_over) = Default::default();
        Ok(Self { identity, progress, is_over, ring: SharedRing::new()?, began: Instant::now() })
    }

    pub(crate) fn lost_forks(&self) -> u32 {
        self.ring.lost_forks.load(Relaxed)
    }

    pub(crate) fn tick(&self) {
        self.ring.recorder.0.now_ms.store(self.began.elapsed().as_millis() as u32, Relaxed);
    }

    /// Gives a process that is not wanted the detours that follow it into the programs it starts.
    pub(crate) fn pass(
        &self,
        stream: &UnixStream,
        images: &Images,
        options: &Options,
    ) -> io::Result<()> {
        self.ring.recorder.0.stop.store(stop::BY_RECORDER, Relaxed);
        Reader::new(self, images, options);
        self.ring.send(stream)
    }

    pub(crate) fn record(
        &self,
        stream: UnixStream,
        images: &Images,
        options: &Options,
    ) -> io::Result<Recording> {
        let file = partial_file(&options.output)?;
        let mut writer = LiveWriter::new(file.reopen()?, &self.origin(options))?;
        let mut reader = Reader::new(self, images, options);
        self.ring.orders.touch.store(options.touch.into(), Relaxed);
        self.ring.orders.stacks.store(options.stacks.into(), Relaxed);
        self.ring.send(&stream)?;

        let written = reader.read_to_end(&mut writer);
        let stopped_by = self.ring.recorder.0.stop.swap(stop::BY_RECORDER, Relaxed);
        let Reader { mut events, detours, mut troubles, page_map, surveys, .. } = reader;
        troubles.was_given_up = stopped_by == stop::BY_SHIM;
        troubles.unseen_allocations = self.ring.unseen_allocations.0.load(Relaxed);
        let ledger = &mut writer.builder;
        events.finish(ledger);
        let Interpreter { mut blocks, sites, declarations, modules, memory, .. } = events;
        let mut warnings = troubles.warnings(&blocks, &ledger.summary, &detours, options);
        warnings.extend(blocks.touches.finish(&page_map, surveys.has_exited));
        // An engine that reports its blocks may inline what it likes.
        let inlined = doubts::inlined_new(&modules.loaded, &blocks).filter(|_| !memory.has_reports);
        let (process_memory, outside) =
            memory.finish(&modules.loaded, troubles.is_forked, ledger.summary.peak_live_bytes);
        ledger.partial_reasons = troubles.partial_reasons(&blocks, &ledger.summary);
        ledger.partial_reasons.extend(inlined);
        ledger.partial_reasons.extend(detours.partial_reasons(options));
        // The memory that is missed is then only a sign of a cause that has been named.
        if ledger.partial_reasons.is_empty() {
            ledger.partial_reasons.extend(outside);
        }
        ledger.process_memory = process_memory;
        Ok(Recording {
            identity: self.identity.clone(),
            is_forked: troubles.is_forked,
            lifetime: self.began.elapsed(),
            has_frames: self.progress.has_frames.load(Relaxed),
            file,
            write_error: written.and_then(|()| writer.flush()).err(),
            writer,
            blocks,
            sites,
            declarations,
            warnings,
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

    fn now(&self) -> Moment<'_> {
        Moment { time_ms: self.began.elapsed().as_millis() as u32, ring: &self.ring }
    }
}

struct Reader<'a> {
    process: &'a Process,
    options: &'a Options,
    events: Interpreter<'a>,
    detours: Detours,
    troubles: Troubles,
    maps: ProcessFile,
    page_map: PageMap,
    surveys: Surveys,
}

impl<'a> Reader<'a> {
    /// Also plans the first detours. The process is waiting for its ring.
    fn new(process: &'a Process, images: &'a Images, options: &'a Options) -> Self {
        let pid = process.identity.pid;
        let (modules, memory) = (Modules::new(pid, images, options), MemoryWatch::new(pid));
        let mut reader = Self {
            process,
            options,
            events: Interpreter::new(&options.frames, modules, memory),
            detours: Detours::default(),
            troubles: Troubles::default(),
            maps: ProcessFile::open(pid, "maps"),
            page_map: PageMap::open(pid),
            surveys: Surveys::default(),
        };
        let maps = reader.maps.read();
        for Mapping { range, path, .. } in maps.lines().filter_map(Mapping::parse) {
            if path != "[heap]" && range.end - range.start <= LARGEST_LOADER_MAPPING {
                reader.events.memory.owners.set(range, Owner::Loader);
            }
        }
        reader.update_modules(&maps, &mut TraceBuilder::default());
        reader
    }

    fn read_to_end(&mut self, writer: &mut LiveWriter<File>) -> io::Result<()> {
        let Process { identity, progress, is_over, ring, .. } = self.process;
        let descriptor = os::process_descriptor(identity.pid);
        let (mut records, mut turns) = (RingReader::new(ring), Turns::new());
        while !records.is_at_end() {
            let first = records.tail;
            let stop = self.surveys.next_stop();
            records.begin_batch(stop);
            if let Err(cause) = self.read_batch(&mut records, &mut writer.builder) {
                self.troubles.refused_event = Some(cause.to_string());
                return Ok(());
            }
            let is_idle = records.tail - first < RECORDS_AT_ONCE && records.tail != stop;
            turns.end_batch(ring, &mut records, is_idle);

            let summary = &writer.builder.summary;
            let is_timed = matches!(self.options.frames, Frames::Interval(_));
            progress.allocations.store(summary.allocations, Relaxed);
            progress.peak_live_bytes.store(summary.peak_live_bytes, Relaxed);
            progress.has_frames.store(summary.frames > 0 && !is_timed, Relaxed);
            writer.write_pending()?;
            self.events.memory.look_if_due(self.process.now(), &self.page_map);

            if is_over.load(Relaxed) || is_idle && os::is_ready(descriptor.as_ref(), 0) {
                records.close();
            } else if is_idle {
                ring.wait_a_millisecond();
            }
        }
        Ok(())
    }

    /// The first loop bounds the rate of recording, and is quicker for being apart.
    fn read_batch(
        &mut self,
        records: &mut RingReader<'_>,
        ledger: &mut TraceBuilder,
    ) -> build::Result<()> {
        while let Some(entry) = records.next_plain() {
            self.read(&entry, ledger)?;
        }
        while let Some(entry) = records.next_among_holes() {
            self.read(&entry, ledger)?;
        }
        self.survey_pages(records.tail, ledger)
    }

    /// A thread that asked for a survey waits until the batch has ended.
    fn survey_pages(&mut self, tail: u64, ledger: &mut TraceBuilder) -> build::Result<()> {
        let Some(thread) = self.events.first_thread() else { return Ok(()) };
        let (touches, head) = (&mut self.events.blocks.touches, &self.process.ring.head.0);
        self.surveys.catch_up(tail, touches, thread, ledger)?;
        self.surveys
            .look(touches, ledger.summary.live_bytes, &self.page_map, || head.load(Acquire));
        self.surveys.catch_up(tail, touches, thread, ledger)
    }

    #[inline(always)]
    fn read(&mut self, entry: &Entry, ledger: &mut TraceBuilder) -> build::Result<()> {
        if entry.kind < kind::FIRST_OF_PROCESS {
            return self.events.read(entry, ledger);
        }
        self.read_about_process(entry, ledger)
    }

    #[cold]
    fn read_about_process(&mut self, entry: &Entry, ledger: &mut TraceBuilder) -> build::Result<()> {
        match (entry.kind, entry.values) {
            (kind::MODULES_CHANGED, _) => self.update_modules(&self.maps.read(), ledger),
            (kind::MAPPED, [address, mapper]) => {
                let owner = match (mapper, self.events.modules.at(mapper)) {
                    (mapper::STACK, _) => Owner::Stack,
                    (mapper::POOL, _) => Owner::Pool,
                    (mapper::JIT, _) => Owner::DriverOrJit,
                    (_, Some(module)) => Owner::mapped_by(module.number, &module.name()),
                    (_, None) => Owner::Unknown,
                };
                let length = u64::from(entry.stack) * PAGE as u64;
                self.events.memory.owners.set(address..address.saturating_add(length), owner);
            }
            (kind::PROCESS_EXIT, _) => {
                (self.surveys.occasion, self.surveys.has_exited) = (Some(Occasion::Exit), true);
                self.events.memory.look_at_exit(self.process.now(), &self.page_map);
            }
            (kind::LARGE_FREE, _) => _ = self.surveys.occasion.get_or_insert(Occasion::LargeFree),
            (kind::DISCARDED, pages) => {
                if let Some(thread) = self.events.first_thread() {
                    self.events.blocks.touches.discard(pages, &self.page_map, thread, ledger)?;
                }
            }
            (kind::TROUBLE, [trouble::NO_DETOUR, function]) => {
                self.detours.note_unpatched(function)
            }
            (kind::TROUBLE, [which, _]) => self.troubles.note(which),
            _ => {}
        }
        Ok(())
    }

    /// The loader waits meanwhile.
    fn update_modules(&mut self, maps: &str, ledger: &mut TraceBuilder) {
        let maps: Vec<_> = maps.lines().filter_map(Mapping::parse).collect();
        let Interpreter { modules, sites, memory, .. } = &mut self.events;
        let changes = modules.update(&maps);
        changes.gone.iter().for_each(|module| sites.unload(module, &mut ledger.symbols));
        for module in &changes.new {
            if module.is_shim() {
                memory.shim = module.range.clone();
            }
            let owner =
                if module.is_shim() { Owner::Recorder } else { Owner::DataOf(module.number) };
            memory.owners.set(module.range.clone(), owner);
        }
        let planned = self.detours.plan(&changes, &modules.loaded, &maps);
        planned.stub_areas.into_iter().for_each(|area| memory.owners.set(area, Owner::Recorder));
        self.process.ring.write_plan(&planned.detours, !changes.gone.is_empty());
    }
}
