//! Virtual memory on the systems that [`Heap::new`](crate::Heap::new) knows.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

/// The running system's [`VirtualMemory`](super::VirtualMemory).
pub(super) struct SystemMemory;
