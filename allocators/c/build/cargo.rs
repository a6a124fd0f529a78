//! Compiles this package to one object file, with a second Cargo.
//!
//! Stable Cargo cannot depend on a built library, and the outer build's profile and flags are the
//! user's. So a small project in `OUT_DIR` depends on this package. It has a lock file of its own,
//! so nothing is written among the sources.

use std::env::{self, var};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, run, watch};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

pub(super) struct Project(PathBuf);

impl Project {
    pub(super) fn create(folder: &Path) -> Result<Self> {
        let mut manifest = format!(
            r#"
            [workspace]
            [package]
            name = "sdk"
            edition = "2024"
            [lib]
            path = "lib.rs"
            crate-type = ["staticlib"]
            [dependencies]
            unheap-c.path = {PACKAGE:?}
            [profile.sdk]
            inherits = "release"
            opt-level = 3
            lto = "fat"
            codegen-units = 1
            panic = "abort"
            debug = false
            [patch.crates-io]
            "#
        );
        // Packages that are not yet published lie side by side, as `cargo package` unpacks them.
        for name in ["unheap-arenas", "unheap-backends", "unheap-record"] {
            let sibling = format!("{PACKAGE}/../{name}-{}", env!("CARGO_PKG_VERSION"));
            if Path::new(&sibling).exists() {
                writeln!(manifest, "{name}.path = {sibling:?}")?;
            }
        }
        let lock = nearest("Cargo.lock", Path::new(PACKAGE)).ok_or("there is no Cargo.lock")?;
        watch(&lock);
        fs::create_dir_all(folder)?;
        fs::write(folder.join("Cargo.lock"), fs::read(lock)?)?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("lib.rs"), "extern crate unheap_c;")?;
        Ok(Self(folder.to_owned()))
    }

    pub(super) fn compile(&self, feature: &str, object: &Path) -> Result<()> {
        let (triple, target) = (var("TARGET")?, self.0.join("target"));
        let mut cargo = Command::new(var("CARGO")?);
        // The outer build has fetched every crate that this one needs.
        cargo.args(["rustc", "--offline", "--quiet", "--profile=sdk", "--target", &triple]);
        cargo.arg("--manifest-path").arg(self.0.join("Cargo.toml"));
        cargo.arg(format!("--features=unheap-c/{feature}"));
        cargo.args(["--", &format!("--emit=obj={}", object.display())]);

        // The inner build scripts would take these for their own.
        let is_inherited = |name: &str| {
            ["CARGO_CFG_", "CARGO_FEATURE_"].iter().any(|prefix| name.starts_with(prefix))
        };
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_inherited))
        {
            cargo.env_remove(name);
        }
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_ENCODED_RUSTFLAGS", rust_flags());
        run(cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", &target))?;
        self.watch_sources(&target.join(triple).join("sdk/libsdk.d"))
    }

    /// Watches each file in a list of dependencies for `make`, and its package's manifest.
    fn watch_sources(&self, list: &Path) -> Result<()> {
        let list = fs::read_to_string(list)?.replace("\\ ", "\0");
        let files = list.split_whitespace().skip(1).map(|it| PathBuf::from(it.replace('\0', " ")));
        for file in files.filter(|file| !file.starts_with(&self.0)) {
            nearest("Cargo.toml", &file).inspect(|manifest| watch(manifest));
            watch(file);
        }
        Ok(())
    }
}

/// These replace the user's, which may ask for a sanitizer or for this machine's processor.
fn rust_flags() -> String {
    // A panic's message names its source file. The last prefix that matches counts.
    let private_folders = [
        (env::home_dir(), "home"),
        (env::var_os("CARGO_HOME").map(PathBuf::from), "cargo"),
        (Path::new(PACKAGE).ancestors().nth(2).map(Path::to_owned), "unheap"),
    ];
    let remaps = private_folders.into_iter().filter_map(|(folder, name)| {
        Some(format!("\x1f--remap-path-prefix={}={name}", folder?.display()))
    });
    remaps.fold("-Crelocation-model=pic".to_owned(), |flags, remap| flags + &remap)
}

fn nearest(name: &str, from: &Path) -> Option<PathBuf> {
    from.ancestors().map(|folder| folder.join(name)).find(|file| file.exists())
}
