//! The results that `unheap` saves, and the reports drawn from them and from nothing else.
//!
//! This crate is internal to `unheap`, and may change in any release. The JSON is a promise to
//! users: keys may be added, and never renamed. Sizes are bytes, times are nanoseconds, and a figure
//! that was not measured is `None`.
#![forbid(unsafe_code)]

pub mod check;
pub mod compare;
mod document;
pub mod hunt;
mod render;
mod stat;
pub mod units;

use serde::{Deserialize, Serialize};

pub use document::{Document, Table};
pub use render::printable;
pub use stat::{Gap, Stat};

/// A result as it is saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved<T> {
    /// The version of the JSON's layout.
    pub schema: u32,
    /// The command that made it.
    pub kind: String,
    /// The release that made it.
    pub unheap_version: String,
    /// The result itself.
    #[serde(flatten)]
    pub result: T,
}

/// A command's result.
pub trait Report: Serialize + Sized {
    /// The command.
    const KIND: &str;

    /// The result for people to read.
    fn document(&self) -> Document;

    /// The result for programs to read.
    fn json(&self) -> String {
        let (kind, unheap_version) = (Self::KIND.into(), env!("CARGO_PKG_VERSION").into());
        let saved = Saved { schema: 1, kind, unheap_version, result: self };
        serde_json::to_string_pretty(&saved).expect("results have only string keys") + "\n"
    }
}
