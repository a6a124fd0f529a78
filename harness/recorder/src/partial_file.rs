//! Where a trace is written until it is complete.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// A file beside the output, which is a usable trace even if the recorder itself is killed.
pub(crate) fn partial_file(output: &Path) -> io::Result<NamedTempFile> {
    let output = std::path::absolute(output)?;
    let mut prefix = output.file_name().unwrap_or_default().to_owned();
    prefix.push(".");
    let mut builder = tempfile::Builder::new();
    builder.prefix(&prefix).suffix(".partial").permissions(Permissions::from_mode(0o666));
    builder.tempfile_in(output.parent().unwrap_or(&output))
}
