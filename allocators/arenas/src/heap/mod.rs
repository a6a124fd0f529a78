//! The general heap.
//!
//! Its layers, from the top. A file imports only from the layers below its own.
//!
//! 1. `thread`, `global`, `spill`: the public handles, with `calls` for what they have in common.
//! 2. `scopes`, `frames`: one thread's arenas.
//! 3. `frontend`: allocates, frees and resizes, through a cache if there is one.
//! 4. `cache`, `slots`: one thread's free blocks, used without a lock.
//! 5. `shared`: [`Heap`] itself. `usage` counts it, and `open` has the upkeep across its shards.
//! 6. `shard`: a busy thread's slabs and free extents, behind a lock of their own.
//! 7. `central`: everything behind the one shared lock. `huge` has its huge-page policy.
//! 8. `zone`: allocates extents, and gives free pages back. `retention` says when.
//! 9. `backing` lays the heap out, `space` grows a zone, `holes` indexes free extents, and
//!    `size_class` rounds sizes.
//! 10. `extents`, `pages`: metadata, kept apart from the blocks. `inbox` is the lock-free part.
//! 11. `area`, `os`: committed address ranges, and each system's calls.
//! 12. `memory`: the [`VirtualMemory`] trait.

mod area;
mod backing;
mod cache;
mod calls;
mod central;
mod extents;
mod frames;
mod frontend;
mod global;
mod holes;
mod huge;
mod inbox;
mod memory;
mod open;
#[cfg(known_os)]
mod os;
mod pages;
mod retention;
mod scopes;
mod shard;
mod shared;
mod size_class;
mod slots;
mod space;
mod spill;
mod thread;
mod usage;
mod zone;

use core::sync::atomic;

pub use global::GlobalHeap;
pub use memory::VirtualMemory;
pub use shared::Heap;
pub use spill::SpillingHeap;
pub use thread::{Lifetime, ThreadHeap};
pub use usage::{HeapSharing, HeapUsage};
