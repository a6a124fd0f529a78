//! Allocation traces: the event model, the `.uht` format, importers and generated workloads.
//!
//! Every source yields the same stream of [`Event`]s through a [`Trace`], a batch at a time, so
//! memory grows with live blocks and call sites, and not with events.
//!
//! ```
//! use unheap_trace::{Action, Trace};
//!
//! let mut trace = Trace::workload("churn:seed=7,frames=10")?;
//! let mut frames = 0;
//! while let Some(batch) = trace.next_batch()? {
//!     frames += batch.events.iter().filter(|event| event.action == Action::Frame).count();
//! }
//! assert_eq!(frames, 10);
//! assert!(trace.summary().peak_live_bytes > 0);
//! # Ok::<(), unheap_trace::Error>(())
//! ```
//!
//! The features `files` and `workloads` are on by default. Without them only the event model and
//! [`build`] are left.
#![forbid(unsafe_code)]

pub mod build;
mod builder;
mod copier;
mod error;
mod event;
mod excerpt;
#[cfg(feature = "files")]
mod files;
mod limits;
mod live_blocks;
mod memory;
mod origin;
mod pipeline;
mod pools;
mod source;
mod summary;
mod symbols;
mod trace;
#[cfg(feature = "workloads")]
mod workload;

pub use error::Error;
pub use event::{Action, Align, Block, Event, Lifetime, Phase, Slot, ThreadId};
pub use memory::{MemorySample, MemoryUsage, ProcessMemory};
pub use origin::{Gap, Origin};
pub use summary::Summary;
pub use symbols::{BuildId, Name, Site, SiteId, Symbols};
pub use trace::{Batch, Trace};
#[cfg(feature = "workloads")]
pub use workload::{Workload, WorkloadOption, workloads};
