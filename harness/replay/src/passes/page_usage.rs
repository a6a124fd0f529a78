//! What fills the pages that hold live blocks, at one moment of the trace.

use std::ops::Range;
use std::sync::Arc;

use crate::PlacedBlock;

const MOST_CELLS: u64 = 2048;

/// The bytes of every page in which a live block was touched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PageUsage {
    /// The event after which it was taken.
    pub event: u64,
    /// Bytes of live blocks that were touched.
    pub touched_bytes: u64,
    /// Bytes by which blocks were rounded up, if the back end tells their usable size.
    pub rounding_bytes: Option<u64>,
    /// The rest of those pages: free blocks, headers, and padding.
    pub hole_bytes: u64,
    /// All those pages.
    pub page_bytes: u64,
    /// The size of a cell: a page, or a power of two of them.
    pub cell_bytes: u64,
    /// The touched bytes in each cell of those pages, in order of address.
    pub cells: Vec<u64>,
    /// The rounding and the holes, block by block. Empty unless the stored trace asks for it.
    pub waste: Arc<[BlockWaste]>,
}

/// A block's share of the unused bytes in the pages that it keeps resident.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockWaste {
    /// The event that made the block, or last resized it.
    pub event: u64,
    /// Each page's unused bytes are split evenly among the blocks in it.
    pub bytes: u64,
}

pub(super) fn count(
    mut blocks: Vec<PlacedBlock>,
    page: u64,
    event: u64,
    finds_waste: bool,
) -> PageUsage {
    // No real block lies in the top half of the address space, where the sums below would overflow.
    blocks.retain(|block| block.touched > 0 && block.address | block.usable < 1 << 62);
    blocks.sort_unstable_by_key(|block| block.address);
    let (mut touched_bytes, mut rounding, mut page_bytes, mut counted_to) = (0, 0, 0, 0);
    let mut packed = Vec::with_capacity(blocks.len());
    for (index, block) in blocks.iter().enumerate() {
        let pages =
            block.address / page * page..(block.address + block.touched).next_multiple_of(page);
        page_bytes += overlap(&pages, &(counted_to..u64::MAX));
        counted_to = counted_to.max(pages.end);
        touched_bytes += block.touched;
        // Where the block would lie if the pages with no live block were left out.
        let start = page_bytes - (counted_to - block.address);
        packed.push(start..start + block.touched);
        // Rounding costs memory only in this block's last touched page, or the next block's first.
        let slack = block.address + block.size..block.address + block.usable;
        rounding += overlap(&slack, &pages);
        if let Some(next) = blocks.get(index + 1) {
            rounding +=
                overlap(&slack, &((next.address / page * page).max(pages.end)..next.address));
        }
    }
    let cell_bytes = page * (page_bytes / page).div_ceil(MOST_CELLS).next_power_of_two();
    PageUsage {
        event,
        touched_bytes,
        rounding_bytes: blocks.iter().all(|block| block.usable != 0).then_some(rounding),
        hole_bytes: page_bytes.saturating_sub(touched_bytes + rounding),
        page_bytes,
        cell_bytes,
        cells: fill_cells(&packed, page_bytes, cell_bytes),
        waste: if finds_waste { waste(&blocks, page).into() } else { Arc::default() },
    }
}

/// The blocks are in order of address.
fn waste(blocks: &[PlacedBlock], page: u64) -> Vec<BlockWaste> {
    struct InPage {
        block: usize,
        page: u64,
        used: u64,
    }
    // Only a block's first and last pages can have room.
    let mut parts = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let touched = block.address..block.address + block.touched;
        let (first, last) = (touched.start / page, (touched.end - 1) / page);
        for number in std::iter::once(first).chain((last != first).then_some(last)) {
            let used = overlap(&touched, &(number * page..(number + 1) * page));
            parts.push(InPage { block: index, page: number, used });
        }
    }
    let mut waste =
        Vec::from_iter(blocks.iter().map(|it| BlockWaste { event: it.event, bytes: 0 }));
    for parts in parts.chunk_by(|a, b| a.page == b.page) {
        let unused = page.saturating_sub(parts.iter().map(|part| part.used).sum());
        for (place, part) in (0..).zip(parts) {
            // These add up to the whole, remainder included.
            waste[part.block].bytes += (unused + place) / parts.len() as u64;
        }
    }
    waste.retain(|block| block.bytes > 0);
    waste
}

fn fill_cells(blocks: &[Range<u64>], page_bytes: u64, cell_bytes: u64) -> Vec<u64> {
    let mut cells = vec![0; page_bytes.div_ceil(cell_bytes) as usize];
    for block in blocks {
        for cell in block.start / cell_bytes..block.end.div_ceil(cell_bytes) {
            cells[cell as usize] += overlap(block, &(cell * cell_bytes..(cell + 1) * cell_bytes));
        }
    }
    cells
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(address: u64, size: u64, usable: u64) -> PlacedBlock {
        PlacedBlock { event: 0, address, touched: size, size, usable }
    }

    fn count(blocks: Vec<PlacedBlock>, page: u64) -> PageUsage {
        super::count(blocks, page, 1, true)
    }

    fn parts(page_usage: &PageUsage) -> (u64, Option<u64>, u64) {
        (page_usage.touched_bytes, page_usage.rounding_bytes, page_usage.hole_bytes)
    }

    #[test]
    fn a_shared_page_is_counted_once() {
        let page_usage = count(vec![block(4096 + 48, 40, 48), block(4096, 33, 48)], 4096);
        assert_eq!(parts(&page_usage), (73, Some(23), 4000));
    }

    #[test]
    fn a_pages_unused_bytes_are_split_among_its_blocks() {
        let blocks = [(0, 100), (100, 100), (200, 8000), (8200, 7), (1 << 20, 16)];
        let blocks = (1..)
            .zip(blocks)
            .map(|(event, (at, size))| PlacedBlock { event, ..block(at, size, 0) });
        let page_usage = count(blocks.collect(), 4096);
        let waste = Vec::from_iter(page_usage.waste.iter().map(|it| (it.event, it.bytes)));
        assert_eq!(waste, [(3, 2040), (4, 2041), (5, 4080)]);
        assert_eq!(page_usage.hole_bytes, 2040 + 2041 + 4080);
    }

    #[test]
    fn rounding_in_untouched_pages_costs_nothing() {
        let page_usage =
            count(vec![block(0, 4097, 5 * 4096 + 16), block(5 * 4096 + 16, 16, 16)], 4096);
        assert_eq!(page_usage.rounding_bytes, Some(4095 + 16));
        assert_eq!(page_usage.hole_bytes, 4096 - 32);
    }

    #[test]
    fn without_usable_sizes_rounding_is_unknown() {
        let page_usage = count(vec![block(8192, 100, 0)], 4096);
        assert_eq!(parts(&page_usage), (100, None, 3996));
    }

    #[test]
    fn cells_follow_the_addresses_and_leave_out_empty_pages() {
        let blocks = vec![block(1 << 40, 10, 16), block(4000, 5000, 5000), block(9008, 50, 64)];
        let page_usage = count(blocks, 4096);
        assert_eq!((page_usage.cell_bytes, page_usage.cells), (4096, vec![96, 4096, 808 + 50, 10]));
    }

    #[test]
    fn a_large_heap_has_more_pages_in_a_cell() {
        let page_usage = count(vec![block(4096, 2049 * 4096 - 1, 0)], 4096);
        assert_eq!((page_usage.page_bytes, page_usage.cell_bytes), (2049 * 4096, 8192));
        assert_eq!(page_usage.cells, [vec![8192; 1024], vec![4095]].concat());
    }

    #[test]
    fn blocks_that_overlap_are_still_counted() {
        let page_usage = count(vec![block(4096, 8192, 0), block(4100, 8, 0)], 4096);
        assert_eq!(page_usage.cells, [4104, 4096]);
    }
}
