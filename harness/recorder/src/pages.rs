//! From a block's pages to its touched bytes. The shim and the recorder both compile this.

use core::ops::Range;

use crate::protocol::{PAGE, UNKNOWN};

/// The bytes of a block that were written, given a count of the written pages wholly inside it.
/// The pages at its ends are shared with its neighbours, so they are taken as written.
pub(crate) fn touched_bytes(
    address: usize,
    size: usize,
    written_pages: impl FnOnce(Range<usize>) -> Option<usize>,
) -> u64 {
    let inner = inner_pages(address, size);
    let edges = size - inner.len();
    written_pages(inner).map_or(UNKNOWN, |pages| (edges + pages * PAGE) as u64)
}

pub(crate) fn inner_pages(address: usize, size: usize) -> Range<usize> {
    let start = address.wrapping_add(PAGE - 1) & !(PAGE - 1);
    start..(address.wrapping_add(size) & !(PAGE - 1)).max(start)
}

/// The `ioctl` on a process's `pagemap` that [`only_read`] needs, from Linux 6.7 on.
pub(crate) const PAGEMAP_SCAN: usize = 0xc060_6610;

/// Counts the pages that look resident but were only read, and so are the shared page of zeros.
/// `scan` makes the call with an argument that is valid for it.
pub(crate) fn only_read(
    mut range: Range<usize>,
    mut scan: impl FnMut(&mut [usize; 12]) -> Option<usize>,
) -> usize {
    const IS_ZERO_PAGE: usize = 1 << 5;
    let mut bytes = 0;
    while !range.is_empty() {
        let mut regions = [[0_usize; 3]; 32];
        let (found, room) = (regions.as_mut_ptr().expose_provenance(), regions.len());
        let mut request =
            [96, 0, range.start, range.end, 0, found, room, 0, 0, IS_ZERO_PAGE, 0, IS_ZERO_PAGE];
        let Some(count) = scan(&mut request) else { break };
        bytes += regions.iter().take(count).map(|[start, end, _]| end - start).sum::<usize>();
        range.start = if count < room { range.end } else { regions[room - 1][1] };
    }
    bytes / PAGE
}
