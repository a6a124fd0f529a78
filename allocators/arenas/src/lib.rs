#![doc = include_str!("../README.md")]
#![no_std]

#[cfg(feature = "std")]
extern crate std;

mod arena;
mod asan;
mod budget;
mod buffer;
mod bump;
pub mod collections;
#[cfg(doctest)]
mod compile_fail;
mod defer;
#[cfg(feature = "std")]
pub mod guard;
mod heap;
mod lock;
mod overflow;
mod pool;
mod raw;
mod ring;
#[cfg(feature = "std")]
mod scratch;

#[cfg(feature = "alloc")]
pub use allocator_api2::alloc::Global;
pub use allocator_api2::alloc::{AllocError, Allocator};
pub use arena::Arena;
pub use budget::{Budget, BudgetUsage, Budgeted, Budgets, Pressure, Quota, QuotaError};
pub use buffer::Buffer;
pub use heap::{
    GlobalHeap, Heap, HeapSharing, HeapUsage, Lifetime, SpillingHeap, ThreadHeap, VirtualMemory,
};
pub use overflow::{Refuse, Usage};
pub use pool::{Pool, Pooled, SizeClassPool};
#[cfg(feature = "std")]
pub use pool::{SharedPool, SharedPooled};
pub use ring::{FrameRing, Ticket};
#[cfg(feature = "std")]
pub use scratch::{Scratch, ScratchError, scratch, set_scratch_capacity, try_set_scratch_capacity};
