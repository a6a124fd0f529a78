//! Values that several commands' options take.

use std::time::Duration;

use anyhow::{Result, anyhow};

pub(crate) fn duration(text: &str) -> Result<Duration> {
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| anyhow!("write a duration above 0 like 250us, 16ms, 30s or 8h"))
}
