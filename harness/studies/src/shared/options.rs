//! The flags that several commands take.

use std::hash::{BuildHasher, RandomState};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use unheap_backends::{Api, Spec};
use unheap_replay::{Replayer, Settings};

use crate::shared::api;
use crate::shared::error::Error;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::Progress;
use crate::shared::text::parse_duration;

pub(crate) const USUAL_BACKENDS: [&str; 4] = ["system", "mimalloc", "jemalloc", "arena"];

#[derive(clap::Args)]
pub(crate) struct Backends {
    /// A back end, such as mimalloc:purge_delay=0; give it once for each, and see `unheap list`
    #[arg(short = 'b', long = "backend", value_name = "BACKEND")]
    #[arg(default_values = USUAL_BACKENDS)]
    specs: Vec<Spec>,
}

impl Deref for Backends {
    type Target = [Spec];

    fn deref(&self) -> &[Spec] {
        &self.specs
    }
}

/// These files, and the back ends' arguments, any of which may name a library.
pub(crate) fn with_libraries<'a>(
    files: impl IntoIterator<Item = &'a String>,
    backends: impl IntoIterator<Item = &'a Spec>,
) -> Vec<String> {
    let typed = Vec::from_iter(backends.into_iter().map(Spec::to_string));
    let arguments = typed.iter().filter_map(|it| it.split_once(':')).flat_map(|it| it.1.split(','));
    arguments.map(String::from).chain(files.into_iter().cloned()).collect()
}

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Workers {
    /// How long a back end may make no progress before it counts as hung
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    pub(crate) timeout: Duration,
    /// Deny every back end transparent huge pages
    #[arg(long = "no-huge-pages", action = clap::ArgAction::SetFalse)]
    pub(crate) huge_pages: bool,
    /// Call built-in back ends as C and C++ do, or as Rust does [default: as the trace's game did]
    #[arg(long, value_name = "API", value_parser = api::parser())]
    pub(crate) api: Option<Api>,
}

impl Workers {
    pub(crate) fn replayer(
        &self,
        pace: bool,
        progress: &Arc<dyn Progress>,
    ) -> Result<Replayer, Error> {
        let (Self { timeout, huge_pages, .. }, progress) = (*self, Arc::clone(progress));
        let settings = Settings { huge_pages, timeout, pace, memory_cap: None };
        Ok(Replayer::new(settings, move |share| progress.within_step(share))?)
    }
}

#[derive(Clone, Copy, clap::Args)]
pub(crate) struct Judged {
    /// The frames to judge: play, all, or a range such as 600..4200, ..100 or 100..
    #[arg(long, value_name = "FIRST..END", default_value = "play")]
    pub(crate) frames: FrameChoice,
    #[command(flatten)]
    pub(crate) partial: Partial,
}

#[derive(Clone, Copy, clap::Args)]
#[expect(missing_docs, reason = "a comment here would replace the command's help")]
pub struct Partial {
    /// Take a partial trace, though the result covers only what was recorded
    #[arg(long = "allow-partial")]
    pub is_allowed: bool,
}

#[derive(clap::Args)]
pub(crate) struct AcceptedLeaks {
    /// Take this site's growth for no leak, as in push_replay or 'Cache::*'; give it once for each
    #[arg(long = "accept-leak", value_name = "SITE", allow_hyphen_values = true)]
    pub(crate) patterns: Vec<String>,
}

pub(crate) fn parse_budget(text: &str) -> Result<u64> {
    let bytes = unheap_backends::parse_size(text)?;
    ensure!((1..=1 << 44).contains(&bytes), "use a size from 1 byte to 16TiB");
    Ok(bytes)
}

/// Short enough to type, and to pass through any JSON reader.
pub(crate) fn fresh_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000
}
