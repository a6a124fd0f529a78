//! Draws a [`Document`] for a terminal, as Markdown or as HTML, and writes CSV and JUnit. It knows no
//! command.
//!
//! This crate is internal to `unheap`, and may change in any release.
#![forbid(unsafe_code)]

pub mod chart;
mod document;
mod render;
mod table;
pub mod units;

pub use document::Document;
pub use render::csv::{Sheet, csv};
pub use render::html::{Drawn, html};
pub use render::junit::{TestCase, TestOutcome, TestSuite, junit};
pub use render::{command_line, file_argument, printable};
pub use table::{Cell, Link, Table};
pub use units::Unit;
