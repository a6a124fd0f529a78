//! An output file appears whole or not at all, and never in place of an input.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, access};
use rustix::io::Errno;

use crate::os::{is_same_file, is_stdout, is_stream};
use crate::signals;

/// Before the user's umask.
const NEW_FILE_MODE: u32 = 0o666;
const MOST_LINKS: usize = 40;

/// Checks that a file can be written, and is none of the inputs.
pub(crate) fn check(path: &Path, inputs: &[String]) -> Result<()> {
    if path.is_file() && inputs.iter().any(|input| is_same_file(path, input)) {
        bail!("{}: is also an input; write to another file", path.display());
    }
    let names_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(!names_folder, "{}: is a folder; name a file", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(|folder| !matches!(folder.try_exists(), Ok(false))),
        "{}: there is no such folder; make it first",
        failed(path)
    );
    // Renaming would replace a file that its owner has protected.
    match access(path, Access::WRITE_OK) {
        Ok(()) | Err(Errno::NOENT) => {}
        Err(error) => return Err(io::Error::from(error)).with_context(|| failed(path)),
    }
    if !is_stream(path) {
        draft(path).with_context(|| failed(path))?;
    }
    Ok(())
}

/// Checks that two outputs are not one file, by whatever names.
pub(crate) fn check_distinct(first: &Path, second: &Path) -> Result<()> {
    let is_same = match (is_stdout(first), is_stdout(second)) {
        (false, false) => {
            matches!((destination(first), destination(second)), (Ok(a), Ok(b)) if a == b)
                || first.is_file() && is_same_file(first, second)
        }
        (first, second) => first && second,
    };
    ensure!(!is_same, "{}: is named for two outputs; give each its own", second.display());
    Ok(())
}

pub(crate) fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        fill(&mut out)?;
        out.flush().with_context(|| failed(path))
    };
    if is_stream(path) {
        return fill(&File::options().append(true).open(path).with_context(|| failed(path))?);
    }
    let draft = draft(path).with_context(|| failed(path))?;
    fill(&draft)?;
    signals::deferred(|| publish(draft, path)).with_context(|| failed(path))
}

/// A file with no name, so that no end of this process leaves a part behind.
fn draft(path: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder_of(&destination(path)?))
}

fn publish(mut draft: File, path: &Path) -> io::Result<()> {
    let (destination, mut builder) = (destination(path)?, tempfile::Builder::new());
    builder.prefix(".unheap-").permissions(Permissions::from_mode(NEW_FILE_MODE));
    // The crate's error would name the temporary file, which the user has never heard of.
    let named = builder.tempfile_in(folder_of(&destination)).map_err(|error| error.kind())?;
    draft.rewind()?;
    io::copy(&mut draft, &mut named.as_file())?;
    named.as_file().sync_all()?;
    if let Ok(replaced) = fs::metadata(&destination) {
        // Not every file system has modes.
        let _ = fs::set_permissions(&named, replaced.permissions());
    }
    Ok(named.persist(destination).map(drop)?)
}

pub(crate) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write(path, |out| out.write_all(bytes).with_context(|| failed(path)))
}

pub(crate) fn failed(path: &Path) -> String {
    format!("{}: cannot be written", path.display())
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
