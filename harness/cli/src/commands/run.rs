//! `unheap run`.

use anyhow::{Context, Result};
use unheap_backends::Spec;
use unheap_studies::{GameCommand, LiveBackend};

use crate::{console, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The back end that serves malloc, with its settings, such as jemalloc:narenas=1
    #[arg(short, long, value_name = "BACKEND")]
    backend: Spec,
    #[command(flatten)]
    game: GameCommand,
}

/// Returns the exit status, which is the command's.
pub(crate) fn run(Arguments { backend, game }: &Arguments) -> Result<u8> {
    // So that the launcher's folder is always removed.
    signals::defer_for_good();
    let launcher = game.launcher(None)?;
    let LiveBackend { version, allocator } = LiveBackend::of(backend, &launcher)?;
    if let Some(signal) = signals::received() {
        return Ok(128 + signal as u8);
    }
    let (status, process) = launcher.play(&allocator, &console::warn)?;
    let process = process.with_context(|| game.why_unseen())?;
    process.warnings.iter().for_each(|warning| console::warn(warning));
    console::note(&format!("{version} served malloc in {}", process.name));
    Ok(status)
}
