//! Follows one process of a live run: who serves it, its frames, and its memory.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use unheap_report::units::bytes;

use super::frames::FrameTimes;
use super::peak::Peak;
use super::run::Run;
use super::{GameProcess, proof};
use crate::detour::Detours;
use crate::hook::Role;
use crate::memory::{MemoryOwner, OwnerMap, held_by_modules};
use crate::modules::Modules;
use crate::os::maps::{MapsEntry, ProcessFile};
use crate::os::page_map::ProcessPages;
use crate::os::{self, children};
use crate::process::Process;
use crate::program::is_among_tools;
use crate::protocol::{PAGE, kind, problem, stop};
use crate::ring::{RECORDS_AT_ONCE, RingEntry, RingReader};

/// Rare enough to take next to nothing from the game's cores.
const SAMPLE_EVERY_MS: u8 = 40;
/// Less than this may be any library's scratch space.
const LEAST_OWN_BYTES: u64 = 8 << 20;

/// A process that has ended, or is no longer watched.
pub(super) struct Watched {
    pub(super) game: GameProcess,
    /// Why the allocator does not serve it, as a sentence that names it.
    pub(super) bypass: Option<String>,
    /// Whether it was killed for that, before it began.
    pub(super) was_refused: bool,
    pub(super) is_among_tools: bool,
    pub(super) is_named: bool,
    pub(super) ended: Instant,
}

pub(super) struct Watcher<'a> {
    process: &'a Process,
    run: &'a Run<'a>,
    /// Whether it is known to be the game.
    must_be_served: bool,
    modules: Modules<'a>,
    detours: Detours,
    owners: OwnerMap,
    frames: FrameTimes,
    maps: ProcessFile,
    status: ProcessFile,
    page_map: ProcessPages,
    memory: Peak,
    /// The most that was resident at a look at the pages, and what that look found.
    looked_at_bytes: u64,
    own_memory_warning: Option<String>,
    bypass: Option<String>,
    has_exited: bool,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(process: &'a Process, run: &'a Run<'a>, must_be_served: bool) -> Self {
        let pid = process.identity.pid;
        Self {
            process,
            run,
            must_be_served,
            modules: Modules::new(pid, &run.launcher.module_files),
            detours: Detours::default(),
            owners: OwnerMap::default(),
            frames: FrameTimes::default(),
            maps: ProcessFile::open(pid, "maps"),
            status: ProcessFile::open(pid, "status"),
            page_map: ProcessPages::open(pid),
            memory: Peak::default(),
            looked_at_bytes: 0,
            own_memory_warning: None,
            bypass: None,
            has_exited: false,
        }
    }

    /// The process is waiting for its ring.
    pub(super) fn watch(mut self, stream: &UnixStream, is_command: bool) -> io::Result<Watched> {
        let Process { identity, is_over, ring, progress, .. } = self.process;
        let descriptor = os::process_descriptor(identity.pid);
        let has_ended = || descriptor.as_ref().is_some_and(|it| os::is_ready(it, 0));
        self.update_modules();
        ring.send(stream)?;
        let mut records = RingReader::new(ring);
        while !records.is_at_end() {
            let first = records.tail;
            records.begin_batch(u64::MAX);
            while let Some(entry) = records.next_among_holes() {
                self.read(&entry);
            }
            records.end_batch();
            ring.wake_waiters();
            self.sample();
            progress.has_frames.store(!self.frames.lengths_ns.is_empty(), Relaxed);
            progress.peak_live_bytes.store(self.memory.bytes, Relaxed);
            if is_over.load(Relaxed) || has_ended() {
                records.close();
            } else if records.tail - first < RECORDS_AT_ONCE {
                // An end is seen sooner once it is known to be near.
                ring.wait(if self.has_exited { 1 } else { SAMPLE_EVERY_MS });
            }
        }
        ring.recorder.0.stop.store(stop::BY_RECORDER, Relaxed);
        Ok(self.finish(is_command))
    }

    fn finish(self, is_command: bool) -> Watched {
        let (identity, launcher) = (&self.process.identity, self.run.launcher);
        let frame_symbol = launcher.game.frame_symbol.as_deref();
        let frame_warning = frame_symbol.and_then(|name| self.detours.frame_warning(name));
        Watched {
            game: GameProcess {
                name: identity.name(),
                peak_bytes: self.memory.bytes,
                frames_ns: self.frames.lengths_ns,
                is_rust: self.modules.loaded.iter().any(|it| it.file.targets.has_rust_main),
                may_have_crashed: !self.has_exited && !is_command,
                is_shell: identity.is_shell(),
                warnings: frame_warning.into_iter().chain(self.own_memory_warning).collect(),
            },
            was_refused: self.must_be_served && self.bypass.is_some(),
            bypass: self.bypass,
            is_among_tools: is_among_tools(&identity.executable),
            is_named: launcher.game.process.as_ref().is_some_and(|name| identity.is_named(name)),
            ended: Instant::now(),
        }
    }

    fn read(&mut self, entry: &RingEntry) {
        match (entry.kind, entry.values) {
            (kind::FRAME, [marker, ns]) => self.frames.frame(marker, ns),
            (kind::LOADING, _) => self.frames.loading(),
            (kind::PLAY, _) => self.frames.play(),
            (kind::MODULES_CHANGED, _) => self.update_modules(),
            (kind::SERVED_BY, functions) => self.prove(functions),
            (kind::MAPPED, [address, mapper]) => {
                let owner = match self.modules.at(mapper) {
                    Some(module) => MemoryOwner::mapped_by(module.number, &module.name()),
                    None => MemoryOwner::Unknown,
                };
                let length = u64::from(entry.stack) * PAGE as u64;
                self.owners.set(address..address.saturating_add(length), owner);
            }
            (kind::PROCESS_EXIT, _) => {
                self.has_exited = true;
                self.sample();
            }
            (kind::SAMPLE_MEMORY, _) => self.sample(),
            (kind::PROBLEM, [problem::NO_DETOUR, function]) => {
                self.detours.note_unpatched(function)
            }
            _ => {}
        }
    }

    /// The process waits meanwhile, before its `main`.
    fn prove(&mut self, functions: [u64; 2]) {
        let identity = &self.process.identity;
        let cause = proof::bypass(identity.pid, &self.modules, functions, self.run.allocator);
        self.bypass = cause.map(|cause| format!("{} {cause}", identity.name()));
        match &self.bypass {
            Some(_) if self.must_be_served => children::kill(identity.pid),
            Some(bypass) if !identity.is_shell() => (self.run.warn)(bypass),
            _ => {}
        }
    }

    fn update_modules(&mut self) {
        let maps = self.maps.read();
        let maps = Vec::from_iter(maps.lines().filter_map(MapsEntry::parse));
        let changes = self.modules.update(&maps);
        for module in &changes.new {
            self.owners.set(module.range.clone(), MemoryOwner::DataOf(module.number));
        }
        let is_wanted = |role| match role {
            Role::Mmap => self.run.looks_at_pages,
            Role::Munmap | Role::Exit => self.run.measures_peak,
            _ => marks_or_follows(role),
        };
        let planned = self.detours.plan(&changes, &self.modules.loaded, &maps, is_wanted);
        self.process.ring.write_plan(&planned.detours, !changes.gone.is_empty());
    }

    fn sample(&mut self) {
        let mut status = self.status.read();
        // A thread's status says nothing of memory once that thread has ended.
        if !status.contains("RssAnon") {
            self.status = ProcessFile::of_last_thread(self.process.identity.pid, "status");
            status = self.status.read();
        }
        // The status is that of whichever program the process runs now.
        let now = self.page_map.is_alive().then(|| self.memory.sample(&status)).flatten();
        if now.is_some() && self.run.measures_peak && self.memory.is_mark_too_high() {
            // This lowers the mark to the RSS now. If it fails, the samples still count.
            std::fs::write(format!("/proc/{}/clear_refs", self.process.identity.pid), "5").ok();
        }
        let least = LEAST_OWN_BYTES.max(self.looked_at_bytes + self.looked_at_bytes / 4);
        if let Some(now) = now.filter(|&now| self.run.looks_at_pages && now > least) {
            self.looked_at_bytes = now;
            self.look_at_pages(now);
        }
    }

    /// Notes it if most of the memory is one module's own, as with an engine's allocator.
    fn look_at_pages(&mut self, all_bytes: u64) {
        let smaps = ProcessFile::open(self.process.identity.pid, "smaps").read();
        let held = held_by_modules(&smaps, &self.page_map, &self.owners);
        let modules = self.modules.loaded.iter();
        let others = modules.filter(|it| it.file.targets.malloc_functions().count() == 0);
        let holders = others.filter_map(|module| Some((module, *held.get(&module.number)?)));
        let largest = holders.max_by_key(|&(_, bytes)| bytes);
        let Some((module, own_bytes)) =
            largest.filter(|it| it.1 >= LEAST_OWN_BYTES.max(all_bytes / 2))
        else {
            return self.own_memory_warning = None;
        };
        let (name, own, all) = (module.name(), bytes(own_bytes.min(all_bytes)), bytes(all_bytes));
        let fact = format!("{name} did not get {own} of the game's {all} from malloc");
        if module.file.is_executable && module.file.targets.language_functions().count() > 0 {
            let cause = "it has a global allocator of its own, which bypasses the back end; build it without that";
            self.bypass.get_or_insert(format!("{fact}: {cause}"));
        }
        self.own_memory_warning = Some(format!("{fact}, so no back end serves that part"));
    }
}

/// What marks a frame, and what follows the game into new libraries and programs.
fn marks_or_follows(role: Role) -> bool {
    use Role::{
        Execve, Execveat, FindGl, FindVulkan, Frame, ModulesChanged, PresentGl, PresentSdl,
        PresentVulkan,
    };
    matches!(
        role,
        Frame
            | PresentSdl
            | PresentGl
            | PresentVulkan
            | FindGl
            | FindVulkan
            | ModulesChanged
            | Execve
            | Execveat
    )
}
