//! Making a trace event by event, as a recorder or a generator does.

pub use crate::builder::TraceBuilder;
pub use crate::copier::EventCopier;
pub use crate::error::{Cause, Result};
#[cfg(feature = "files")]
pub use crate::files::live_writer::LiveWriter;
pub use crate::pools::PoolMemory;
