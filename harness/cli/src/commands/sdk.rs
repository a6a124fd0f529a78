//! `unheap sdk`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::output;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder for include/ and lib/, such as third_party/unheap. Other files in it are kept
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) fn run(Arguments { folder }: &Arguments) -> Result<()> {
    ensure!(folder.is_dir() || !folder.exists(), "{}: is a file; name a folder", folder.display());
    // A file that is already right keeps its time, so that a game's build does not start over.
    let outdated: Vec<_> = unheap_c::sdk_files()
        .map(|file| (folder.join(file.path), file.bytes))
        .filter(|(path, bytes)| !(path.is_file() && fs::read(path).is_ok_and(|old| old == *bytes)))
        .collect();
    // All are checked first, or an error could leave the headers of one version with the libraries
    // of another.
    for (path, _) in &outdated {
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).with_context(|| output::failed(parent))?;
        ensure!(!path.is_dir(), "{}: is a folder, where a file must go", path.display());
        output::check(path, &[])?;
    }
    // Each takes the old file's name, so a game that has the old library mapped runs on.
    for (path, bytes) in &outdated {
        output::write_bytes(path, bytes)?;
    }
    let folder = std::path::absolute(folder)?;
    output::print(&format!(
        "The SDK is in {0}.\n\
         CMake:      find_package(unheap REQUIRED), with -DCMAKE_PREFIX_PATH={0}\n\
         pkg-config: unheap-arenas or unheap-malloc, with PKG_CONFIG_PATH={0}/lib/pkgconfig\n",
        folder.display()
    ))
}
