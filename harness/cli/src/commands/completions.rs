//! `unheap completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::{command_line, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    // The generator panics if its output fails, as a closed pipe would.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command_line(), "unheap", &mut script);
    output::print(&String::from_utf8(script)?)
}
