//! Checks that an allocator is correct.
