//! The flags of `unheap symbolise`.

use std::path::PathBuf;

/// Add function names and lines to the recording of a stripped build
#[derive(clap::Parser)]
#[command(name = "symbolise", alias = "symbolize")]
pub(super) struct Options {
    /// A trace that was recorded with --stacks
    pub(super) trace: String,
    /// A folder with debug files or unstripped builds, in any layout, or one such file; give it once for each
    #[arg(long, value_name = "FOLDER", required = true)]
    pub(super) symbols: Vec<PathBuf>,
    /// The trace to write
    #[arg(short, long, value_name = "FILE", allow_hyphen_values = true)]
    pub(super) output: PathBuf,
}
