//! What only Linux can say of files and signals.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

/// Whether both paths lead to one file that exists.
pub(crate) fn is_same_file(first: &Path, second: impl AsRef<Path>) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(first).is_some_and(|file| Some(file) == identity(second.as_ref()))
}

/// `-`, or a name such as `/dev/stdout` for the file or pipe that the shell has put there.
pub(crate) fn is_stdout(path: &Path) -> bool {
    let is_device = || fs::metadata(path).is_ok_and(|file| file.file_type().is_char_device());
    path == Path::new("-") || is_same_file(path, "/proc/self/fd/1") && !is_device()
}

/// A device, a pipe or a log of this process, which must be written to and not replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    path.exists() && !path.is_file() || is_same_file(path, "/proc/self/fd/2")
}

/// The signals that this process was told to ignore, as by `nohup`, a bit each.
pub(crate) fn ignored_signals() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}
