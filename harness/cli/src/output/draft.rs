//! A file that has no name until it is whole, so that no end of this process leaves a part behind.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use rustix::io::Errno;
use tempfile::{Builder, NamedTempFile, TempPath};

use crate::signals;

/// Before the user's umask.
const NEW_FILE_MODE: u32 = 0o666;
const MOST_LINKS: usize = 40;

pub(super) struct Draft {
    file: File,
    destination: PathBuf,
}

impl Draft {
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let destination = destination(path)?;
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = match open(folder_of(&destination), flags, Mode::from(NEW_FILE_MODE)) {
            Ok(file) => file.into(),
            // Some file systems, such as NFS, cannot make a file with no name.
            Err(Errno::OPNOTSUPP | Errno::ISDIR) => unlinked_beside(&destination)?,
            Err(error) => return Err(error.into()),
        };
        Ok(Self { file, destination })
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// A link cannot replace a file, so the draft has a hidden name for a moment.
    pub(super) fn publish(self) -> io::Result<()> {
        self.file.sync_all()?;
        signals::deferred(|| {
            let hidden = self.linked().or_else(|_| self.copied())?;
            if let Ok(replaced) = fs::metadata(&self.destination) {
                // Not every file system has modes.
                let _ = fs::set_permissions(&hidden, replaced.permissions());
            }
            Ok(hidden.persist(&self.destination)?)
        })
    }

    fn linked(&self) -> io::Result<TempPath> {
        let own_path = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let link = |name: &Path| Ok(linkat(CWD, &own_path, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        Ok(hidden().make_in(folder_of(&self.destination), link)?.into_temp_path())
    }

    fn copied(&self) -> io::Result<TempPath> {
        let (mut draft, copy) = (&self.file, named_beside(&self.destination)?);
        draft.rewind()?;
        io::copy(&mut draft, &mut copy.as_file())?;
        copy.as_file().sync_all()?;
        Ok(copy.into_temp_path())
    }
}

/// The file that a path leads to through any links, whether or not it exists yet.
pub(crate) fn destination(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let folder = folder_of(&path).canonicalize()?;
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(folder.join(path.file_name().unwrap_or_default())),
        }
    }
    Err(Errno::LOOP.into())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn hidden() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".unheap-");
    builder
}

fn named_beside(destination: &Path) -> io::Result<NamedTempFile> {
    let mode = Permissions::from_mode(NEW_FILE_MODE);
    // The crate's error would name the temporary file, which the user has never heard of.
    Ok(hidden().permissions(mode).tempfile_in(folder_of(destination)).map_err(|e| e.kind())?)
}

fn unlinked_beside(destination: &Path) -> io::Result<File> {
    signals::deferred(|| Ok(named_beside(destination)?.into_file()))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_draft_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let destination = folder.path().join("out");
        let draft = Draft { file: unlinked_beside(&destination).unwrap(), destination };
        draft.file().write_all(b"whole").unwrap();
        assert!(draft.linked().is_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
        draft.publish().unwrap();
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"whole");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
