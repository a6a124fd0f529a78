//! Records one process: reads its ring, keeps up with its modules and memory, and writes its trace.

use std::fs::File;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use unheap_trace::build::{self, LiveWriter, TraceBuilder};
use unheap_trace::{Gap, Origin};

use crate::backpressure::Backpressure;
use crate::detour::Detours;
use crate::events::declarations::Declarations;
use crate::events::page_scans::{PageScans, ScanTrigger};
use crate::events::sites::SiteTree;
use crate::events::thread_names::ThreadNames;
use crate::events::{BlockTracker, RecordDecoder};
use crate::hook::Role;
use crate::memory::{MemoryMonitor, MemoryOwner, SamplePoint};
use crate::modules::{ModuleFiles, Modules};
use crate::os::maps::{MapsEntry, ProcessFile};
use crate::os::page_map::ProcessPages;
use crate::os::{self, SharedRing};
use crate::partial_file::partial_file;
use crate::problems::{self, RecordingProblems};
use crate::program::ProcessInfo;
use crate::protocol::{PAGE, kind, mapper, problem, stop};
use crate::ring::{RECORDS_AT_ONCE, RingEntry, RingReader};
use crate::{Frames, Options};

/// The loader maps a little for itself before the shim runs. More is inherited from a parent.
const LARGEST_LOADER_MAPPING: u64 = 1 << 20;

/// What the main loop and a process's reader share.
pub(crate) struct Process {
    pub(crate) identity: ProcessInfo,
    pub(crate) progress: RecordingProgress,
    /// Set when the reader should finish, whether or not the process lives.
    pub(crate) is_over: AtomicBool,
    pub(crate) ring: SharedRing,
    began: Instant,
}

/// The trace's totals so far.
#[derive(Default)]
pub(crate) struct RecordingProgress {
    pub(crate) allocations: AtomicU64,
    pub(crate) peak_live_bytes: AtomicU64,
    pub(crate) has_frames: AtomicBool,
}

/// A process's trace, before the finishing pass.
pub(crate) struct ProcessRecording {
    pub(crate) identity: ProcessInfo,
    pub(crate) is_forked: bool,
    pub(crate) lifetime: Duration,
    /// Whether the program marked any. The clock's do not count.
    pub(crate) has_frames: bool,
    pub(crate) file: NamedTempFile,
    /// Why the file is cut short, if it is.
    pub(crate) write_error: Option<io::Error>,
    pub(crate) writer: LiveWriter<File>,
    pub(crate) blocks: BlockTracker,
    pub(crate) sites: SiteTree,
    pub(crate) thread_names: ThreadNames,
    pub(crate) declarations: Declarations,
    pub(crate) warnings: Vec<String>,
}

impl Process {
    pub(crate) fn new(identity: ProcessInfo) -> io::Result<Self> {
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
    pub(crate) fn follow_only(
        &self,
        stream: &UnixStream,
        module_files: &ModuleFiles,
        options: &Options,
    ) -> io::Result<()> {
        self.ring.recorder.0.stop.store(stop::BY_RECORDER, Relaxed);
        ProcessReader::new(self, module_files, options);
        self.ring.send(stream)
    }

    pub(crate) fn record(
        &self,
        stream: UnixStream,
        module_files: &ModuleFiles,
        options: &Options,
    ) -> io::Result<ProcessRecording> {
        let file = partial_file(&options.output)?;
        let mut reader = ProcessReader::new(self, module_files, options);
        let origin = self.origin(&reader.events.modules, options);
        let mut writer = LiveWriter::new(file.reopen()?, &origin)?;
        self.ring.settings.touch.store(options.touch.into(), Relaxed);
        self.ring.settings.stacks.store(options.stacks.into(), Relaxed);
        self.ring.send(&stream)?;

        let written = reader.read_to_end(&mut writer);
        let stopped_by = self.ring.recorder.0.stop.swap(stop::BY_RECORDER, Relaxed);
        let ProcessReader { mut events, detours, mut problems, page_map, page_scans, .. } = reader;
        problems.was_given_up = stopped_by == stop::BY_SHIM;
        problems.unseen_allocations = self.ring.unseen_allocations.0.load(Relaxed);
        let builder = &mut writer.builder;
        events.finish(builder);
        let RecordDecoder {
            mut blocks, sites, thread_names, declarations, modules, memory, ..
        } = events;
        let mut warnings = problems.warnings(&blocks, &builder.summary, &detours, options);
        warnings.extend(blocks.touches.finish(&page_map, page_scans.has_exited));
        // An engine that reports its blocks may inline what it likes.
        let inlined =
            problems::inlined_new(&modules.loaded, &blocks).filter(|_| !memory.has_reports);
        let (process_memory, outside) =
            memory.finish(&modules.loaded, problems.is_forked, builder.summary.peak_live_bytes);
        builder.partial_reasons = problems.partial_reasons(&blocks, &builder.summary);
        builder.partial_reasons.extend(inlined);
        builder.partial_reasons.extend(detours.partial_reasons(options));
        // The memory that is missed is then only a sign of a cause that has been named.
        if builder.partial_reasons.is_empty() {
            builder.partial_reasons.extend(outside);
        }
        builder.process_memory = process_memory;
        builder.pool_bytes = Some(blocks.pools.peak_bytes());
        Ok(ProcessRecording {
            identity: self.identity.clone(),
            is_forked: problems.is_forked,
            lifetime: self.began.elapsed(),
            has_frames: self.progress.has_frames.load(Relaxed),
            file,
            write_error: written.and_then(|()| writer.flush()).err(),
            writer,
            blocks,
            sites,
            thread_names,
            declarations,
            warnings,
        })
    }

    fn origin(&self, modules: &Modules<'_>, options: &Options) -> Origin {
        let mut origin = Origin::default();
        origin.format = "unheap record".to_owned();
        origin.command = Some(self.identity.arguments.join(" "));
        origin.gaps.extend((!options.stacks).then_some(Gap::Sites));
        origin.gaps.extend((!options.touch).then_some(Gap::Touches));
        origin.has_rust_main = modules.loaded.iter().any(|it| it.file.targets.has_rust_main);
        origin
    }

    fn now<'a>(&'a self, page_map: &'a ProcessPages) -> SamplePoint<'a> {
        SamplePoint { time_ms: self.began.elapsed().as_millis() as u32, ring: &self.ring, page_map }
    }
}

struct ProcessReader<'a> {
    process: &'a Process,
    options: &'a Options,
    events: RecordDecoder<'a>,
    detours: Detours,
    problems: RecordingProblems,
    maps: ProcessFile,
    page_map: ProcessPages,
    page_scans: PageScans,
}

impl<'a> ProcessReader<'a> {
    /// Also plans the first detours. The process is waiting for its ring.
    fn new(process: &'a Process, module_files: &'a ModuleFiles, options: &'a Options) -> Self {
        let pid = process.identity.pid;
        let (modules, memory) = (Modules::new(pid, module_files), MemoryMonitor::new(pid));
        let mut reader = Self {
            process,
            options,
            events: RecordDecoder::new(&options.frames, modules, memory),
            detours: Detours::default(),
            problems: RecordingProblems::default(),
            maps: ProcessFile::open(pid, "maps"),
            page_map: ProcessPages::open(pid),
            page_scans: PageScans::new(),
        };
        let maps = reader.maps.read();
        for MapsEntry { range, path, .. } in maps.lines().filter_map(MapsEntry::parse) {
            if path != "[heap]" && range.end - range.start <= LARGEST_LOADER_MAPPING {
                reader.events.memory.owners.set(range, MemoryOwner::Loader);
            }
        }
        reader.update_modules(&maps, &mut TraceBuilder::default());
        reader
    }

    fn read_to_end(&mut self, writer: &mut LiveWriter<File>) -> io::Result<()> {
        let Process { identity, progress, is_over, ring, .. } = self.process;
        let descriptor = os::process_descriptor(identity.pid);
        let has_ended = || descriptor.as_ref().is_some_and(|it| os::is_ready(it, 0));
        let (mut records, mut backpressure) = (RingReader::new(ring), Backpressure::new());
        while !records.is_at_end() {
            let first = records.tail;
            let stop = self.page_scans.next_stop();
            records.begin_batch(stop);
            if let Err(cause) = self.read_batch(&mut records, &mut writer.builder) {
                self.problems.refused_event = Some(cause.to_string());
                return Ok(());
            }
            let is_idle = records.tail - first < RECORDS_AT_ONCE && records.tail != stop;
            backpressure.end_batch(ring, &mut records, is_idle);

            let summary = &writer.builder.summary;
            let is_timed = matches!(self.options.frames, Frames::Interval(_));
            progress.allocations.store(summary.allocations, Relaxed);
            progress.peak_live_bytes.store(summary.peak_live_bytes, Relaxed);
            progress.has_frames.store(summary.frames > 0 && !is_timed, Relaxed);
            writer.write_pending()?;
            let now = self.process.now(&self.page_map);
            let read_ms = if is_idle { now.time_ms } else { self.events.now_ms };
            self.events.memory.sample_if_due(now, read_ms);

            if is_over.load(Relaxed) || is_idle && has_ended() {
                records.close();
            } else if is_idle {
                ring.wait(1);
            }
        }
        Ok(())
    }

    /// The first loop bounds the rate of recording, and is quicker for being apart.
    fn read_batch(
        &mut self,
        records: &mut RingReader<'_>,
        builder: &mut TraceBuilder,
    ) -> build::Result<()> {
        while let Some(entry) = records.next_plain() {
            self.read(&entry, builder)?;
        }
        while let Some(entry) = records.next_among_holes() {
            self.read(&entry, builder)?;
        }
        self.scan_pages(records.tail, builder)
    }

    /// A thread that asked for a scan waits until the batch has ended.
    fn scan_pages(&mut self, tail: u64, builder: &mut TraceBuilder) -> build::Result<()> {
        let Some(thread) = self.events.first_thread() else { return Ok(()) };
        let (touches, head) = (&mut self.events.blocks.touches, &self.process.ring.head.0);
        self.page_scans.apply_pending(tail, touches, thread, builder)?;
        self.page_scans.scan_if_due(touches, builder.summary.live_bytes, &self.page_map, head);
        self.page_scans.apply_pending(tail, touches, thread, builder)
    }

    #[inline(always)]
    fn read(&mut self, entry: &RingEntry, builder: &mut TraceBuilder) -> build::Result<()> {
        if entry.kind < kind::FIRST_OF_PROCESS {
            return self.events.read(entry, builder);
        }
        self.read_about_process(entry, builder)
    }

    #[cold]
    fn read_about_process(
        &mut self,
        entry: &RingEntry,
        builder: &mut TraceBuilder,
    ) -> build::Result<()> {
        match (entry.kind, entry.values) {
            (kind::MODULES_CHANGED, _) => self.update_modules(&self.maps.read(), builder),
            (kind::MAPPED, [address, mapper]) => {
                let owner = match (mapper, self.events.modules.at(mapper)) {
                    (mapper::STACK, _) => MemoryOwner::Stack,
                    (mapper::POOL, _) => MemoryOwner::Pool,
                    (mapper::JIT, _) => MemoryOwner::DriverOrJit,
                    (_, Some(module)) => MemoryOwner::mapped_by(module.number, &module.name()),
                    (_, None) => MemoryOwner::Unknown,
                };
                let length = u64::from(entry.stack) * PAGE as u64;
                self.events.memory.owners.set(address..address.saturating_add(length), owner);
            }
            (kind::PROCESS_EXIT, _) => {
                self.page_scans.trigger = Some(ScanTrigger::Exit);
                self.page_scans.has_exited = true;
                self.events.memory.sample_at_exit(self.process.now(&self.page_map));
            }
            (kind::THREAD_NAME, name) => self.events.thread_names.rename(entry.stack, name),
            (kind::LARGE_FREE, _) => {
                _ = self.page_scans.trigger.get_or_insert(ScanTrigger::LargeFree)
            }
            (kind::DISCARDED, [address, bytes]) => {
                if let Some(thread) = self.events.first_thread() {
                    let touches = &mut self.events.blocks.touches;
                    touches.discard(address, bytes, &self.page_map, thread, builder)?;
                }
            }
            (kind::PROBLEM, [problem::NO_DETOUR, function]) => {
                self.detours.note_unpatched(function)
            }
            (kind::PROBLEM, [which, _]) => self.problems.note(which),
            _ => {}
        }
        Ok(())
    }

    /// The loader waits meanwhile.
    fn update_modules(&mut self, maps: &str, builder: &mut TraceBuilder) {
        let maps: Vec<_> = maps.lines().filter_map(MapsEntry::parse).collect();
        let RecordDecoder { modules, sites, memory, .. } = &mut self.events;
        let changes = modules.update(&maps);
        changes.gone.iter().for_each(|module| sites.unload(module, &mut builder.symbols));
        for module in &changes.new {
            let mut owner = MemoryOwner::DataOf(module.number);
            if module.is_shim() {
                memory.shim = module.range.clone();
                owner = MemoryOwner::Recorder;
            }
            memory.owners.set(module.range.clone(), owner);
        }
        let is_wanted = |role| !matches!(role, Role::Munmap | Role::Exit);
        let planned = self.detours.plan(&changes, &modules.loaded, &maps, is_wanted);
        for area in planned.stub_areas {
            memory.owners.set(area, MemoryOwner::Recorder);
        }
        self.process.ring.write_plan(&planned.detours, !changes.gone.is_empty());
    }
}
