//! Linux: pages.

pub(crate) fn page_bytes() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether the page with this number is mapped, and in memory.
pub(crate) fn is_resident(page: usize) -> bool {
    let mut state = 0;
    let start = std::ptr::without_provenance_mut(page * page_bytes());
    // SAFETY: the kernel does not touch the page, and writes one byte for it.
    let status = unsafe { libc::mincore(start, page_bytes(), &raw mut state) };
    status == 0 && state & 1 != 0
}
