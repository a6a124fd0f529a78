//! Learns which of a large block's pages the game writes: drops them when the block is made, and
//! counts those that are back when it dies.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::os::{CLOSED_ON_EXEC, call, system};
use crate::pages;
use crate::protocol::{PAGE, UNKNOWN};

/// Smaller blocks are taken to be written in full.
pub(crate) const LEAST_TRACKED: usize = 16 << 10;

/// The sizes of detoured allocators' tracked blocks, whose frees give none. Two such blocks share an
/// entry only if they are a multiple of 4 GiB apart, and the older then counts as written.
static SIZES: [AtomicU64; 1 << 18] = [const { AtomicU64::new(0) }; 1 << 18];
const SIZE_BITS: u32 = 35;

/// A block's entry, and the rest of its address, which stands above the size there.
#[inline]
fn size_entry(address: usize) -> (&'static AtomicU64, u64) {
    let (index, offset) = (address / LEAST_TRACKED, address % LEAST_TRACKED);
    let rest = index / SIZES.len() * LEAST_TRACKED + offset;
    (&SIZES[index % SIZES.len()], (rest as u64) << SIZE_BITS)
}

pub(crate) fn keep_size(address: usize, size: usize) {
    let (entry, key) = size_entry(address);
    entry.store(if size >> SIZE_BITS == 0 { key | size as u64 } else { 0 }, Relaxed);
}

/// The size that was kept for a block, or 0.
#[inline]
pub(crate) fn take_size(address: usize) -> usize {
    let (entry, key) = size_entry(address);
    let size = entry.load(Relaxed) ^ key;
    if size >> SIZE_BITS != 0 {
        return 0;
    }
    entry.store(0, Relaxed);
    size as usize
}

/// Drops the whole pages in part of a block, and says whether the block can now be tracked.
#[inline]
pub(crate) fn forget(address: usize, fresh: Range<usize>) -> bool {
    const DONT_NEED: usize = 4;
    if fresh.end < LEAST_TRACKED {
        return false;
    }
    let pages = pages::inner_pages(address + fresh.start, fresh.len());
    // SAFETY: the range holds nothing yet, or zeros, which is how it will read again.
    pages.is_empty()
        || unsafe { system(call::MADVISE, [pages.start, pages.len(), DONT_NEED]) }.is_some()
}

#[inline]
pub(crate) fn measure(address: usize, size: usize) -> u64 {
    if size < LEAST_TRACKED { UNKNOWN } else { pages::touched_bytes(address, size, written_pages) }
}

#[inline(never)]
fn written_pages(range: Range<usize>) -> Option<usize> {
    /// Fewer are not worth three more system calls.
    const WORTH_A_SCAN: usize = 64;
    let resident = resident_pages(range.clone())?;
    // SAFETY: the path is a C string, the request is valid, and the descriptor is the shim's own.
    unsafe {
        let open = || system(call::OPEN, [c"/proc/self/pagemap".as_ptr() as usize, CLOSED_ON_EXEC]);
        let Some(file) = (resident >= WORTH_A_SCAN).then(open).flatten() else {
            return Some(resident);
        };
        let only_read = pages::only_read(range, |request| {
            system(call::IOCTL, [file, pages::PAGEMAP_SCAN, request.as_mut_ptr() as usize])
        });
        system(call::CLOSE, [file]);
        Some(resident.saturating_sub(only_read))
    }
}

fn resident_pages(range: Range<usize>) -> Option<usize> {
    let mut pages = [0_u8; 1024];
    let most = pages.len() * PAGE;
    range.clone().step_by(most).try_fold(0, |count, start| {
        let length = most.min(range.end - start);
        // SAFETY: the array has a byte for each page.
        unsafe { system(call::MINCORE, [start, length, pages.as_mut_ptr() as usize]) }?;
        Some(count + pages.iter().take(length / PAGE).filter(|&&page| page & 1 != 0).count())
    })
}
