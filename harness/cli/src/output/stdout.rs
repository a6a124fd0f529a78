//! Standard output.

use std::io::{self, Write};

use anyhow::{Context, Result};

/// The columns that output may fill. Longer lines than these are hard to read.
pub(crate) fn width() -> u16 {
    let typed = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let detected = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
    typed.or_else(detected).unwrap_or(u16::MAX).clamp(30, 100)
}

/// A reader that has stopped reading, as `head` does, is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
