//! The executable and the libraries that a process has loaded.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::detour::targets::{self, DetourTargets, NamedFunctions};
use crate::elf::{self, LoadSegment};
use crate::os::maps::MapsEntry;
use crate::program::file_name;
use crate::protocol::PAGE;
use crate::shim_folder::SHIM_NAME;

/// What is read from a module's file, once for all processes.
pub(crate) struct ModuleFile {
    version: FileVersion,
    segments: Vec<LoadSegment>,
    soname: Option<String>,
    pub(crate) build_id: Option<String>,
    pub(crate) is_executable: bool,
    pub(crate) targets: DetourTargets,
    /// The allocator whose messages it has, once that has been looked for.
    pub(crate) allocator_by_text: OnceLock<Option<&'static str>>,
}

/// Tells a file from one that has taken its name, as in a hot reload.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileVersion {
    device: u64,
    inode: u64,
    size: u64,
    modified: SystemTime,
}

impl FileVersion {
    fn of(file: &File) -> Option<Self> {
        let metadata = file.metadata().ok()?;
        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.size(),
            modified: metadata.modified().ok()?,
        })
    }
}

pub(crate) struct ModuleFiles {
    pub(crate) named: NamedFunctions,
    known: Mutex<FxHashMap<FileVersion, Arc<ModuleFile>>>,
}

impl ModuleFiles {
    pub(crate) fn new(named: NamedFunctions) -> Self {
        Self { named, known: Mutex::default() }
    }

    fn read(&self, file: &File) -> Option<Arc<ModuleFile>> {
        let version = FileVersion::of(file)?;
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(parsed) = known().get(&version) {
            return Some(Arc::clone(parsed));
        }
        let parsed = Arc::new(elf::with_elf(file, |elf| {
            let soname = elf::soname(elf);
            let targets = targets::find(elf, soname.as_deref().unwrap_or_default(), &self.named);
            let (segments, is_executable) = (elf::segments(elf), elf::has_loader(elf));
            Some(ModuleFile {
                version,
                segments,
                soname,
                build_id: elf::build_id(elf),
                is_executable,
                targets,
                allocator_by_text: OnceLock::new(),
            })
        })?);
        known().insert(version, Arc::clone(&parsed));
        Some(parsed)
    }
}

#[derive(Clone)]
pub(crate) struct Module {
    /// Counts the modules of one process, and is never reused.
    pub(crate) number: usize,
    /// With the name that it is loaded by, which outlasts an update of a library.
    pub(crate) path: PathBuf,
    pub(crate) range: Range<u64>,
    pub(crate) bias: u64,
    pub(crate) file: Arc<ModuleFile>,
    /// As the process's mappings give them.
    pub(crate) mapped_path: PathBuf,
    inode: u64,
    pid: u32,
}

impl Module {
    pub(crate) fn is_shim(&self) -> bool {
        self.path.ends_with(SHIM_NAME)
    }

    pub(crate) fn name(&self) -> String {
        file_name(&self.path)
    }

    /// Its file, unless that has changed since it was loaded.
    pub(crate) fn open(&self) -> Option<File> {
        open_as(self.pid, &self.mapped_path)
            .filter(|file| FileVersion::of(file) == Some(self.file.version))
    }

    /// Where this module keeps the address of a function that it imports.
    pub(crate) fn pointers_to(&self, name: &str) -> Vec<u64> {
        let found =
            self.open().and_then(|file| elf::with_elf(&file, |it| elf::pointers_to(it, name)));
        found.into_iter().flatten().map(|address| self.bias.wrapping_add(address)).collect()
    }

    fn has(&self, mapping: &MapsEntry<'_>) -> bool {
        self.inode == mapping.inode && self.range.contains(&mapping.range.start)
    }
}

/// A process may have mounts of its own, which can be seen only while it lives.
fn open_as(pid: u32, path: &Path) -> Option<File> {
    let in_its_root = Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").ok()?);
    File::open(in_its_root).or_else(|_| File::open(path)).ok()
}

pub(crate) struct Modules<'a> {
    /// By address.
    pub(crate) loaded: Vec<Module>,
    count: usize,
    pid: u32,
    module_files: &'a ModuleFiles,
}

pub(crate) struct ModuleChanges {
    pub(crate) new: Vec<Module>,
    pub(crate) gone: Vec<Module>,
}

impl<'a> Modules<'a> {
    pub(crate) fn new(pid: u32, module_files: &'a ModuleFiles) -> Self {
        Self { loaded: Vec::new(), count: 0, pid, module_files }
    }

    pub(crate) fn at(&self, address: u64) -> Option<&Module> {
        let index = self.loaded.partition_point(|module| module.range.end <= address);
        self.loaded.get(index).filter(|module| module.range.contains(&address))
    }

    /// Catches up with the process's mappings.
    pub(crate) fn update(&mut self, maps: &[MapsEntry<'_>]) -> ModuleChanges {
        let code: Vec<_> = maps.iter().filter(|map| map.is_code() && map.inode != 0).collect();
        let is_gone = |module: &mut Module| !code.iter().any(|mapping| module.has(mapping));
        let gone = self.loaded.extract_if(.., is_gone).collect();
        let known = self.loaded.len();
        for mapping in code {
            if !self.loaded.iter().any(|module| module.has(mapping))
                && let Some(module) = self.load(mapping)
            {
                self.loaded.push(module);
                self.count += 1;
            }
        }
        let new = self.loaded[known..].to_vec();
        self.loaded.sort_by_key(|module| module.range.start);
        ModuleChanges { new, gone }
    }

    fn load(&self, code: &MapsEntry<'_>) -> Option<Module> {
        // Opening a device may have effects.
        let mapped_path = Some(PathBuf::from(code.path))
            .filter(|path| !path.starts_with("/dev") || path.starts_with("/dev/shm"))?;
        let file = self.module_files.read(&open_as(self.pid, &mapped_path)?)?;
        let page_of = |address: u64| address / PAGE as u64 * PAGE as u64;
        let segments = &file.segments;
        let segment = segments.iter().find(|it| it.is_code && page_of(it.offset) == code.offset)?;
        let bias = code.range.start.wrapping_sub(page_of(segment.range.start));
        let start = bias.wrapping_add(page_of(segments.first()?.range.start));
        let end = bias.wrapping_add(segments.last()?.range.end).next_multiple_of(PAGE as u64);
        let is_link_to_it = |soname: &&str| file_name(&mapped_path).starts_with(soname);
        let soname = file.soname.as_deref().filter(is_link_to_it);
        Some(Module {
            number: self.count,
            path: soname.map_or(mapped_path.clone(), |soname| mapped_path.with_file_name(soname)),
            range: Some(start..end).filter(|range| !range.is_empty())?,
            bias,
            file,
            mapped_path,
            inode: code.inode,
            pid: self.pid,
        })
    }
}
