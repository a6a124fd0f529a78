//! Lets a Rust engine tell unheap of its frames, phases, subsystems and allocators.
//!
//! On Linux, `unheap record` hears these calls. On any system, a [`Capture`] writes them to a file.
//! With neither, each costs a load and a branch.
//! `include/unheap.h` is the same for C and C++.
//!
//! ```
//! use std::alloc::System;
//! use unheap_record::Recorded;
//!
//! #[global_allocator]
//! static ALLOCATOR: Recorded<System> = Recorded(System);
//!
//! for _ in 0..3 {
//!     {
//!         let _tag = unheap_record::tag("ai");
//!         let _scope = unheap_record::scope();
//!         drop(vec![0_u32; 100]);
//!     }
//!     unheap_record::frame();
//! }
//! ```

mod allocator;
mod capture;
mod marks;
mod named_allocator;
mod os;
mod report;
mod report_kind;

pub use allocator::Recorded;
pub use capture::Capture;
pub use marks::{Guard, frame, level, loading, play, scope, tag, thread_name};
pub use named_allocator::{Lifetime, NamedAllocator};
pub use report::is_recording;

/// The text of `unheap.h`, for a build script or a tool to write out.
pub const C_HEADER: &str = include_str!("../include/unheap.h");
