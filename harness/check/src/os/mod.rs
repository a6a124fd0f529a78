//! Everything that is particular to Linux.

pub(crate) mod fork;

pub(crate) use rustix::param::page_size as page_bytes;

/// Whether the page with this number is mapped, and in memory.
pub(crate) fn is_resident(page: usize) -> bool {
    let mut state = 0;
    let start = std::ptr::without_provenance_mut(page * page_bytes());
    // SAFETY: the kernel does not touch the page, and writes one byte for it.
    let status = unsafe { libc::mincore(start, page_bytes(), &raw mut state) };
    status == 0 && state & 1 != 0
}
