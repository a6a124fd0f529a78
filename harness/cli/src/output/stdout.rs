//! Standard output.

use std::io::{self, Write};

use anyhow::{Context, Result};

/// The columns that output may fill. Longer lines than these are hard to read.
pub(crate) fn width() -> u16 {
    let typed = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let detected = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
    typed.or_else(detected).unwrap_or(u16::MAX).clamp(30, 100)
}

/// Styles are kept only for a terminal.
pub(crate) fn print(text: &str) -> Result<()> {
    write(anstream::stdout(), text.as_bytes())
}

pub(super) fn print_bytes(bytes: &[u8]) -> Result<()> {
    write(io::stdout(), bytes)
}

/// A reader that has stopped reading, as `head` does, is no error.
fn write(mut out: impl Write, bytes: &[u8]) -> Result<()> {
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
