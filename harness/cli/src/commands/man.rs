//! `unheap man`.

use std::path::PathBuf;
use std::{fs, iter};

use anyhow::{Context, Result};
use clap_mangen::Man;

use crate::{command_line, output};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder for a page on each command, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) fn run(Arguments { folder }: &Arguments) -> Result<()> {
    let mut unheap = command_line().disable_help_subcommand(true);
    unheap.build();
    fs::create_dir_all(folder).with_context(|| output::failed(folder))?;
    for command in iter::once(&unheap).chain(unheap.get_subcommands()) {
        let page = Man::new(command.clone()).source(concat!("unheap ", env!("CARGO_PKG_VERSION")));
        let path = folder.join(page.get_filename());
        output::write(&path, |out| page.render(out).with_context(|| output::failed(&path)))?;
    }
    Ok(())
}
