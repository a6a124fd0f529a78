//! From a block's pages to its touched bytes. The shim and the recorder both compile this.

use core::ops::Range;

use crate::protocol::{PAGE, UNKNOWN};

/// Fewer bytes that a game gives back are noticed only by the next scan.
pub(crate) const LEAST_DISCARD: usize = 64 << 10;

/// A way to look at a process's memory.
pub(crate) trait PageSource {
    /// The count of these whole pages that were written.
    fn written(&self, pages: Range<usize>) -> Option<usize>;

    /// How far from its start some bytes within one page have any that is not 0.
    fn used(&self, bytes: Range<usize>) -> Option<usize>;
}

/// The bytes of a block that were written. The pages at its ends are shared with its neighbours. So
/// its head is judged by its contents, and its tail counts if every page before it does.
pub(crate) fn touched_bytes(address: usize, size: usize, memory: &impl PageSource) -> u64 {
    let inner = inner_pages(address, size);
    let head = address..inner.start;
    let touched = |written: usize| match written * PAGE {
        0 if head.is_empty() => 0,
        0 => memory.used(head.clone()).unwrap_or(head.len()),
        bytes if bytes == inner.len() => size,
        bytes => head.len() + bytes,
    };
    let written = Some(inner.clone()).filter(|it| !it.is_empty()).and_then(|it| memory.written(it));
    written.map_or(UNKNOWN, |pages| touched(pages) as u64)
}

pub(crate) fn used_length(bytes: &[u8]) -> usize {
    let (start, words) = bytes.as_rchunks::<8>();
    match words.iter().rposition(|word| *word != [0; 8]) {
        Some(word) => start.len() + 8 * (word + 1),
        None => start.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1),
    }
}

pub(crate) fn inner_pages(address: usize, size: usize) -> Range<usize> {
    let start = address.wrapping_add(PAGE - 1) & !(PAGE - 1);
    start..(address.wrapping_add(size) & !(PAGE - 1)).max(start)
}

/// The `ioctl` on a process's `pagemap` that [`zero_pages`] needs, from Linux 6.7 on.
pub(crate) const PAGEMAP_SCAN: usize = 0xc060_6610;

/// Counts the pages that look resident but were only read, and so are the shared page of zeros.
/// `scan` makes the call with an argument that is valid for it.
pub(crate) fn zero_pages(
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
