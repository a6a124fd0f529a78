//! A system that has only what `std` gives. Its call stacks stay bare addresses.

use std::sync::LazyLock;
use std::time::Instant;

use super::Module;

pub(crate) fn tick() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_millis() as u64
}

pub(crate) fn most_file_bytes() -> u64 {
    u64::MAX
}

pub(crate) fn find_module(_address: usize) -> Option<Module> {
    None
}
