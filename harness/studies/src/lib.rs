//! The commands that study a trace or an allocator, a folder each.
//!
//! In a command's folder, `mod.rs` registers and runs it, `options.rs` has its flags, `result.rs` has
//! what it saves as JSON, and `view` turns that into a document. A command uses `shared`, and of
//! another command only what that one's `mod.rs` exports.
//!
//! This crate is internal to `unheap`, and may change in any release.
#![forbid(unsafe_code)]

mod advise;
mod check;
mod compare;
mod confirm;
mod diff;
mod fit;
mod gate;
mod hunt;
mod shared;
mod soak;
mod stat;
mod symbolise;
mod top;
mod tune;

pub use shared::command::{Command, Host};
pub use shared::excerpt::excerpt;
pub use shared::live::{GameCommand, LiveBackend};
pub use shared::options::Partial;
pub use shared::phases::FrameChoice;
pub use shared::progress::Progress;
pub use shared::report::{Format, Report};
pub use shared::result::Coverage;
pub use shared::saved::{parse_result, read_result};
pub use shared::summary::describe_memory;
pub use shared::text::parse_duration;
