//! An allocator for games, which uses what a game knows and `malloc` does not: how long a block
//! may live, and its size when it is freed.
//!
//! | Block | Comes from | Cost |
//! |---|---|---|
//! | lives for a scope | its thread's scope arena | a pointer bump; rewound when the scope ends |
//! | lives for up to 8 frames | its thread's arena for that frame | a pointer bump; dropped whole |
//! | up to 1 KiB, aligned to 16 or less | a size-class pool | a list pop; a lock once a batch |
//! | any other | TLSF | a lock, and constant time |
//!
//! Freed memory is reused for any size, but is not given back to the system.
//!
//! ```
//! use std::alloc::Layout;
//! use unheap_arenas::{Heap, Lifetime};
//!
//! let heap = Heap::new().expect("address space");
//! let mut thread = heap.thread();
//! thread.begin_scope();
//! let first = thread.alloc(Layout::new::<[u32; 64]>(), Lifetime::Scope);
//! thread.end_scope();
//!
//! thread.begin_scope();
//! assert_eq!(thread.alloc(Layout::new::<[u32; 64]>(), Lifetime::Scope), first);
//! thread.end_scope();
//! ```

mod bump;
mod cache;
mod chunks;
mod class;
mod frames;
mod general;
mod heap;
mod os;
mod scopes;
mod slabs;
mod thread;

pub use heap::Heap;
pub use thread::{Lifetime, ThreadHeap};
