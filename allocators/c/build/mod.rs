//! Builds the SDK in `OUT_DIR`, and writes the list of its files for `src/sdk.rs`.

mod cargo;
mod link;
mod others;

use std::env::var;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One library of the SDK.
pub(crate) struct Library {
    pub(crate) name: &'static str,
    /// The feature of this package that exports its functions.
    pub(crate) feature: &'static str,
    /// Each is a member of its own in the archive, so a program links only those that it needs.
    pub(crate) c_sources: &'static [&'static str],
    /// Whether it replaces `malloc`. Such a library is also built as a shared one.
    pub(crate) is_malloc: bool,
}

pub(crate) fn sdk(libraries: &[Library]) -> Result<()> {
    let out = PathBuf::from(var("OUT_DIR")?);
    let (sdk, objects) = (out.join("sdk"), out.join("objects"));
    if sdk.exists() {
        fs::remove_dir_all(&sdk)?;
    }
    copy_text("include", &sdk.join("include"))?;
    copy_text("sdk/cmake", &sdk.join("lib/cmake/unheap"))?;
    copy_text("sdk/pkgconfig", &sdk.join("lib/pkgconfig"))?;
    copy_text("sdk/licenses", &sdk.join("share/licenses/unheap"))?;

    fs::create_dir_all(&objects)?;
    let (project, tools) = (cargo::Project::create(&out.join("project"))?, link::Tools::find()?);
    for library in libraries {
        let object = objects.join(library.feature).with_extension("o");
        project.compile(library.feature, &object)?;
        tools.link(library, &object, &sdk.join("lib"))?;
    }
    others::link(&tools, &objects, &sdk.join("lib"))?;

    let mut list = String::from("&[\n");
    for file in files_in(&sdk)? {
        let path = file.strip_prefix(&sdk)?;
        writeln!(list, "SdkFile {{ path: {path:?}, bytes: include_bytes!({file:?}) }},")?;
    }
    Ok(fs::write(out.join("sdk_files.rs"), list + "]")?)
}

/// Copies a folder, and fills in what its files say of this build.
fn copy_text(from: &str, to: &Path) -> Result<()> {
    watch(from);
    let pointer_size = var("CARGO_CFG_TARGET_POINTER_WIDTH")?.parse::<u32>()? / 8;
    for file in files_in(Path::new(from))? {
        let text = fs::read_to_string(&file)?
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@POINTER_SIZE@", &pointer_size.to_string());
        let copy = to.join(file.strip_prefix(from)?);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        fs::write(copy, text)?;
    }
    Ok(())
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_in(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

fn watch(input: impl AsRef<Path>) {
    println!("cargo::rerun-if-changed={}", input.as_ref().display());
}

/// Returns the command's standard output.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    if !output.status.success() {
        return Err(format!("{program} failed, with {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
