//! Where results and traces go.

mod file;
mod results;
mod stdout;
mod trace_file;

pub(crate) use file::{check, check_distinct, destination, failed, write, write_bytes};
pub(crate) use results::Outputs;
pub(crate) use stdout::{print, width};
pub(crate) use trace_file::TraceFile;
