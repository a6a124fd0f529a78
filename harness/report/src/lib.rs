//! The results that `unheap` saves, and the reports drawn from them and from nothing else.
//!
//! This crate is internal to `unheap`, and may change in any release. The JSON is a promise to
//! users: keys may be added, and never renamed. Sizes are bytes, times are nanoseconds, and a figure
//! that was not measured is `None`.
#![forbid(unsafe_code)]

pub mod advise;
mod any;
mod chart;
pub mod check;
pub mod compare;
mod coverage;
pub mod diff;
mod document;
pub mod fit;
mod holder;
pub mod hunt;
mod leak;
mod play;
mod process;
mod render;
pub mod soak;
mod stat;
pub mod units;

use serde::Serialize;

pub use any::{AnyResult, Collection};
pub use coverage::Coverage;
pub use document::{Document, Table};
pub use holder::Holder;
pub use leak::Leak;
pub use play::{Basis, Phase, Play, Stretch};
pub use process::{MemoryParts, RecordedProcess};
pub use render::{command_line, file_argument, printable};
pub use stat::{Gap, NamedBlocks, PhaseMark, Stat};
pub use units::Unit;

/// The version of the JSON's layout.
const SCHEMA: u64 = 1;

/// A result as it is saved.
#[derive(Serialize)]
struct Saved<T> {
    schema: u64,
    kind: &'static str,
    unheap_version: &'static str,
    #[serde(flatten)]
    result: T,
}

/// A command's result.
pub trait Report: Serialize + Sized {
    /// The command.
    const KIND: &str;

    /// The result for people to read.
    fn document(&self) -> Document;

    /// As much of that as a terminal shows unless more is asked for.
    fn brief(&self) -> Document {
        self.document()
    }

    /// The whole as Markdown.
    fn markdown(&self) -> String {
        self.document().markdown()
    }

    /// The same for a medium that can show charts.
    fn illustrated(&self) -> Document {
        self.document()
    }

    /// That as one HTML file.
    fn html(&self) -> String {
        render::html(&[(Self::KIND, self.illustrated())])
    }

    /// The result for programs to read.
    fn json(&self) -> String {
        let (kind, unheap_version) = (Self::KIND, env!("CARGO_PKG_VERSION"));
        let saved = Saved { schema: SCHEMA, kind, unheap_version, result: self };
        serde_json::to_string_pretty(&saved).expect("results have only string keys") + "\n"
    }
}

/// Says why a back end's memory was measured at the recorded speed.
pub fn background_thread_note(backend: &str) -> String {
    format!(
        "{backend} has a thread of its own, which keeps real time, so its memory was measured at the recorded speed."
    )
}
