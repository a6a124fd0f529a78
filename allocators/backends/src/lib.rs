//! The allocators that unheap measures, behind one trait.
//!
//! A [`Spec`] is a back end as a user names it, such as `mimalloc:purge_delay=0`. Opening one hands
//! the concrete [`Backend`] to a [`Visitor`], so that a replay loop is compiled for each.
//!
//! The back ends `arena`, `tlsf`, `mimalloc` and `jemalloc` each need the feature of that name.
//!
//! Any [`GlobalAlloc`](std::alloc::GlobalAlloc) is a back end:
//!
//! ```
//! use std::alloc::{Layout, System};
//! use unheap_backends::{Backend, Global, Request};
//!
//! let backend = Global(System);
//! let request = Request::new(Layout::new::<u64>());
//! // SAFETY: the size is not 0, and the block is freed as it was asked for.
//! unsafe {
//!     let block = backend.alloc(&mut (), request).expect("8 bytes");
//!     backend.free(&mut (), block, request);
//! }
//! ```

mod adapters;
mod backend;
mod export;
mod malloc;
mod os;
mod setup;
mod spec;

pub use adapters::global::Global;
pub use adapters::kinds;
pub use backend::{Backend, Lifetime, Request, Traits};
pub use setup::{Error, parse_size};
pub use spec::{Api, HeapSize, Kind, Spec, Visitor};

/// The text of `unheap_plugin.h`, for a build script or a tool to write out.
pub const PLUGIN_HEADER: &str = include_str!("../include/unheap_plugin.h");
