//! A back end as the `malloc` of a live game.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use unheap_backends::Spec;
use unheap_recorder::live::{Allocator, Game, Launcher};
use unheap_replay::{Interrupted, Replayer, Settings};

use crate::shared::error::Error;

/// The back ends that the SDK has as drop-in libraries, each with its name there.
const SDK_LIBRARIES: [(&str, &str); 3] =
    [("arena", "malloc"), ("jemalloc", "jemalloc"), ("mimalloc", "mimalloc")];

#[derive(clap::Args)]
#[expect(missing_docs, reason = "a comment here would replace the command's help")]
pub struct GameCommand {
    /// The name of the game's process [default: the one with frames, or else with the most memory]
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// The game or its launcher, with any arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub(crate) words: Vec<OsString>,
}

impl GameCommand {
    /// Fails if no back end could serve this program.
    pub fn launcher(&self, frame_symbol: Option<String>) -> Result<Launcher> {
        let (program, arguments) = (self.words[0].clone(), self.words[1..].to_vec());
        Ok(Launcher::new(Game { program, arguments, process: self.process.clone(), frame_symbol })?)
    }

    /// Says why no process was taken for the game.
    pub fn why_unseen(&self) -> String {
        match &self.process {
            Some(name) => format!("--process: the command ran no program named {name}"),
            None => "the game ended before it had loaded its libraries".into(),
        }
    }
}

/// A back end that can replace `malloc`, and has accepted its settings.
pub struct LiveBackend {
    /// What is really running, such as `glibc 2.36` or a library's path.
    pub version: String,
    /// The same as a launcher takes it.
    pub allocator: Allocator,
}

impl LiveBackend {
    /// Starts the back end once by itself, since most allocators pass over a bad setting.
    pub fn of(spec: &Spec, launcher: &Launcher) -> Result<Self> {
        if !can_replace_malloc(spec) {
            let reason = "it cannot replace malloc; use system, mimalloc, jemalloc, preload:LIB, or arena with no heap=SIZE";
            return Err(Error::unsuitable(spec, reason).into());
        }
        let timeout = Duration::from_secs(10);
        let settings = Settings { huge_pages: true, timeout, pace: false, memory_cap: None };
        let version = match Replayer::new(settings, |_| {})?.check(spec) {
            Ok(traits) => traits.version,
            Err(Interrupted::Error(error)) => return Err(error.into()),
            // The game will show the same fault, where it is a finding.
            Err(Interrupted::Failed(_)) => spec.library().unwrap_or(spec.name()).to_owned(),
        };
        let library = match sdk_library(spec) {
            Some(name) => {
                let name = format!("libunheap_{name}.so");
                let file = unheap_c::sdk_files().find(|file| file.path.ends_with(&name));
                Some(launcher.install(&name, file.expect("the SDK has each").bytes)?)
            }
            // A preloaded library's version is its path, and the game may change folder.
            None => spec
                .library()
                .map(|_| PathBuf::from(&version).canonicalize().unwrap_or(version.clone().into())),
        };
        let settings = spec.environment().filter(|&(name, _)| name != "LD_PRELOAD");
        let environment = settings.map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { version, allocator: Allocator { library, environment } })
    }
}

pub(crate) fn can_replace_malloc(spec: &Spec) -> bool {
    matches!(spec.name(), "system" | "preload") || sdk_library(spec).is_some()
}

/// The `NAME` of `libunheap_NAME.so`, if that is this back end.
pub(crate) fn sdk_library(spec: &Spec) -> Option<&'static str> {
    let library = SDK_LIBRARIES.into_iter().find(|&(backend, _)| backend == spec.name());
    library.filter(|_| spec.heap_bytes().is_none()).map(|(_, name)| name)
}
