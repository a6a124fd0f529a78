//! The general heap.
//!
//! Its layers, from the top. A file imports only from the layers below its own.
//!
//! 1. `thread`, `global`, `spill`: the public handles.
//! 2. `frontend`: allocates, frees and resizes, through a cache if there is one.
//! 3. `cache`, `scopes`, `frames`: one thread's free blocks and arenas, used without the lock.
//! 4. `shared`: [`Heap`] itself, which owns the lock.
//! 5. `central`: everything behind that lock.
//! 6. `slabs` for small blocks, `chunks` for the arenas, and `huge` for the huge-page policy.
//! 7. `zone`: allocates extents, and gives free pages back.
//! 8. `space` lays out a zone, `holes` indexes its free extents, `retention` says when pages go
//!    back, and `size_class` rounds sizes.
//! 9. `records`, `pages`: metadata, kept apart from the blocks.
//! 10. `area`, `os`: committed address ranges, and Linux.
//! 11. `memory`: the [`VirtualMemory`] trait.

mod area;
mod cache;
mod central;
mod chunks;
mod frames;
mod frontend;
mod global;
mod holes;
mod huge;
mod memory;
#[cfg(all(feature = "std", target_os = "linux"))]
mod os;
mod pages;
mod records;
mod retention;
mod scopes;
mod shared;
mod size_class;
mod slabs;
mod space;
mod spill;
mod thread;
mod zone;

pub use central::HeapUsage;
pub use global::GlobalHeap;
pub use memory::VirtualMemory;
pub use shared::Heap;
pub use spill::SpillingHeap;
pub use thread::{Lifetime, ThreadHeap};
