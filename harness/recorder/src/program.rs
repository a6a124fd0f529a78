//! Programs, as they are known before and while they run.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::{FileKind, ReadCache};

use crate::elf;

const SHELLS: [&str; 9] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "csh", "tcsh", "busybox"];

/// A running program.
#[derive(Clone)]
pub(crate) struct ProcessInfo {
    pub(crate) pid: u32,
    pub(crate) executable: PathBuf,
    pub(crate) arguments: Vec<String>,
}

impl ProcessInfo {
    pub(crate) fn of(pid: u32) -> Self {
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let arguments = String::from_utf8_lossy(&arguments);
        let arguments: Vec<_> = arguments.split_terminator('\0').map(str::to_owned).collect();
        let executable = fs::read_link(format!("/proc/{pid}/exe"));
        let executable =
            executable.unwrap_or_else(|_| arguments.first().cloned().unwrap_or_default().into());
        Self { pid, executable, arguments }
    }

    pub(crate) fn name(&self) -> String {
        file_name(&self.executable)
    }

    pub(crate) fn is_named(&self, wanted: &str) -> bool {
        let first = self.arguments.first().map(Path::new);
        first.into_iter().chain([&*self.executable]).any(|path| path.ends_with(wanted))
    }

    pub(crate) fn is_shell(&self) -> bool {
        SHELLS.iter().any(|shell| self.executable.ends_with(shell))
    }
}

/// Whether it lies where a system keeps the tools that scripts call.
pub(crate) fn is_among_tools(executable: &Path) -> bool {
    ["/bin", "/sbin", "/usr/bin", "/usr/sbin"].iter().any(|folder| executable.starts_with(folder))
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

/// The file that a command names, by its path or on the `PATH`.
pub fn find_program(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Why the loader will not put the shim into a program, with the remedy. It goes after the name.
pub(crate) fn obstacle_to_preloading(path: &Path) -> Option<&'static str> {
    const SET_USER: u32 = 0o4000;
    const SET_GROUP: u32 = 0o2000;
    let metadata = path.metadata().ok().filter(fs::Metadata::is_file)?;
    let (file, own) = (File::open(path).ok()?, Path::new("/proc/self").metadata().ok()?);
    // The loader itself may be run as a program, and is the one library with no loader.
    let is_dynamic = |elf: &elf::Elf<'_>| Some(elf::has_loader(elf) || elf::soname(elf).is_some());
    match FileKind::parse(&ReadCache::new(&file)).ok()? {
        FileKind::Elf32 => Some("is a 32-bit program; use a 64-bit build"),
        _ if !elf::with_elf(&file, is_dynamic)? => {
            Some("is statically linked; link it dynamically to the C library")
        }
        _ if metadata.mode() & SET_USER != 0 && metadata.uid() != own.uid()
            || metadata.mode() & SET_GROUP != 0 && metadata.gid() != own.gid() =>
        {
            Some("is set-user-ID or set-group-ID; use a copy of it")
        }
        _ => None,
    }
}
