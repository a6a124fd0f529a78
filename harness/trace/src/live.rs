//! What unheap's other crates need in order to make a trace. It is no part of the API.

pub use crate::builder::TraceBuilder as Ledger;
pub use crate::builder::TraceBuilder;
pub use crate::error::{Cause, Result};
#[cfg(feature = "files")]
pub use crate::files::live_writer::LiveWriter;
use crate::{Error, Origin, Trace};

impl TraceBuilder {
    /// A trace of the events that it has made, none of which may have been taken.
    pub fn into_trace(self, name: &str, origin: Origin) -> Result<Trace, Error> {
        Trace::new(name.to_owned(), Ok((origin, Box::new(self))))
    }
}
