//! The sizes at which a request stops being safe to make, or to write to.

/// The most that a generated call zeroes or copies.
pub(crate) const MAX_WRITTEN_BYTES: u64 = 16 << 20;

/// Beyond any address space, so asking is harmless.
pub(crate) const IMPOSSIBLE_BYTES: u64 = 1 << 48;

/// The lengths at which a fixed heap is tried. Not all are round, since users' heaps are not.
pub const HEAPS: [u64; 6] = [64 << 10, 300_003, 1 << 20, (5 << 20) + 4096, 16 << 20, 64 << 20];

/// What to ask of a starved heap. An allocator may have reserved this much beforehand.
pub const STARVED_ROOM: u64 = 1 << 30;
