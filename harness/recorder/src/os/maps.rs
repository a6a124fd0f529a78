//! A process's mappings, as `/proc/PID/maps` and `smaps` list them.

use std::fs::File;
use std::io::{Read, Seek};
use std::ops::Range;
use std::path::PathBuf;

pub(crate) struct MapsEntry<'a> {
    pub(crate) range: Range<u64>,
    /// Such as `r-xp`.
    permissions: &'a str,
    pub(crate) offset: u64,
    pub(crate) inode: u64,
    /// A file's, a name such as `[stack]`, or empty.
    pub(crate) path: &'a str,
}

impl<'a> MapsEntry<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = fields.next()?.split_once('-')?;
        Some(Self {
            range: hex(start)?..hex(end)?,
            permissions: fields.next()?,
            offset: hex(fields.next()?)?,
            inode: fields.nth(1)?.parse().ok()?,
            path: fields.next().unwrap_or_default().trim_start(),
        })
    }

    pub(crate) fn is_code(&self) -> bool {
        self.permissions.contains('x')
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.permissions.contains('s')
    }

    /// As `mprotect` takes it.
    pub(crate) fn protection(&self) -> usize {
        let bits = [('r', libc::PROT_READ), ('w', libc::PROT_WRITE), ('x', libc::PROT_EXEC)];
        let granted = bits.iter().filter(|(letter, _)| self.permissions.contains(*letter));
        granted.map(|&(_, bit)| bit as usize).sum()
    }
}

/// A file of `/proc/PID`, opened early: that ties it to one program, and outlasts a sandbox.
#[derive(Default)]
pub(crate) struct ProcessFile(Option<File>);

impl ProcessFile {
    pub(crate) fn open(pid: u32, name: &str) -> Self {
        Self(File::open(format!("/proc/{pid}/{name}")).ok())
    }

    pub(crate) fn of_last_thread(pid: u32, name: &str) -> Self {
        Self(thread_folders(pid).last().and_then(|thread| File::open(thread.join(name)).ok()))
    }

    /// What it says now, which is nothing once the program has gone.
    pub(crate) fn read(&self) -> String {
        let mut bytes = Vec::with_capacity(16 << 10);
        let read = self.0.as_ref().map(|mut file| file.rewind().and(file.read_to_end(&mut bytes)));
        match read {
            Some(Ok(_)) => String::from_utf8_lossy(&bytes).into_owned(),
            _ => String::new(),
        }
    }
}

pub(crate) fn thread_folders(pid: u32) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/task"));
    entries.into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The value of a line such as `RssAnon:  12 kB`, in bytes, if the line has this name.
pub(crate) fn bytes_in(line: &str, name: &str) -> Option<u64> {
    let value = line.strip_prefix(name)?.strip_prefix(':')?.strip_suffix(" kB")?;
    Some(value.trim().parse::<u64>().ok()? << 10)
}
