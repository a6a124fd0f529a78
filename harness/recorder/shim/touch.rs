//! Learns which of a large block's pages the game writes: drops them when the block is made, and
//! counts those that are back when it dies.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::log::EventLog;
use crate::os::{self, call, syscall};
use crate::pages::{self, LEAST_DISCARD, PageSource};
use crate::protocol::{PAGE, UNKNOWN, kind};
use crate::reuse;

/// A block with no page to itself is taken to be written in full.
pub(crate) const LEAST_TRACKED: usize = PAGE;
/// The order of a free of this many written bytes, and of writes to other blocks, decides a peak.
const LARGE_FREE: u64 = 16 << 20;

/// The sizes of detoured allocators' tracked blocks, whose frees give none. Two such blocks share an
/// entry only if they are a multiple of 4 GiB apart, and the older then counts as written.
static SIZES: [AtomicU64; 1 << 20] = [const { AtomicU64::new(0) }; 1 << 20];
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
pub(crate) fn start_tracking(log: EventLog, address: usize, fresh: Range<usize>) -> bool {
    fresh.end >= LEAST_TRACKED && drop_pages(log, address, fresh)
}

#[inline(never)]
fn drop_pages(log: EventLog, address: usize, fresh: Range<usize>) -> bool {
    if pages::inner_pages(address, fresh.end).is_empty() {
        return false;
    }
    let pages = pages::inner_pages(address + fresh.start, fresh.len());
    if pages.is_empty() || !reuse::is_due(address, fresh.end, log.now_ms()) {
        return true;
    }
    // SAFETY: the range holds nothing yet, or zeros, which is how it will read again.
    unsafe {
        if fresh.start == 0 {
            (address as *mut u8).write_bytes(0, pages.start - address);
        }
        syscall(call::MADVISE, [pages.start, pages.len(), os::MADV_DONTNEED]).is_some()
    }
}

/// The touched bytes of a block that is about to be freed or resized.
#[inline]
pub(crate) fn measure(log: EventLog, address: usize, size: usize) -> u64 {
    if size < LEAST_TRACKED { UNKNOWN } else { measure_pages(log, address, size) }
}

#[inline(never)]
fn measure_pages(log: EventLog, address: usize, size: usize) -> u64 {
    let touched = pages::touched_bytes(address, size, &OwnPages);
    if (LARGE_FREE..UNKNOWN).contains(&touched) {
        log.wait_until_read(log.record(kind::LARGE_FREE, [0; 2]));
    }
    touched
}

/// The written bytes that a call to `madvise` is about to give back.
pub(crate) fn discarded_by([address, length, advice, ..]: [usize; 6]) -> usize {
    let pages = pages::inner_pages(address, length);
    let is_discard = advice as u32 as usize == os::MADV_DONTNEED && pages.len() >= LEAST_DISCARD;
    is_discard.then(|| written_pages(pages)).flatten().unwrap_or(0) * PAGE
}

struct OwnPages;

impl PageSource for OwnPages {
    fn written(&self, pages: Range<usize>) -> Option<usize> {
        written_pages(pages)
    }

    fn used(&self, bytes: Range<usize>) -> Option<usize> {
        // SAFETY: they are the head of a live block, which no thread may use while it is freed.
        Some(pages::used_length(unsafe {
            core::slice::from_raw_parts(bytes.start as _, bytes.len())
        }))
    }
}

#[inline(never)]
fn written_pages(range: Range<usize>) -> Option<usize> {
    /// Fewer are not worth three more system calls.
    const WORTH_A_SCAN: usize = 64;
    let resident = resident_pages(range.clone())?;
    // SAFETY: the path is a C string, the request is valid, and the descriptor is the shim's own.
    unsafe {
        let open = || syscall(call::OPEN, [c"/proc/self/pagemap".as_ptr() as usize, os::O_CLOEXEC]);
        let Some(file) = (resident >= WORTH_A_SCAN).then(open).flatten() else {
            return Some(resident);
        };
        let zero_pages = pages::zero_pages(range, |request| {
            syscall(call::IOCTL, [file, pages::PAGEMAP_SCAN, request.as_mut_ptr() as usize])
        });
        syscall(call::CLOSE, [file]);
        Some(resident.saturating_sub(zero_pages))
    }
}

fn resident_pages(range: Range<usize>) -> Option<usize> {
    let mut pages = [0_u8; 1024];
    let most = pages.len() * PAGE;
    range.clone().step_by(most).try_fold(0, |count, start| {
        let length = most.min(range.end - start);
        // SAFETY: the array has a byte for each page.
        unsafe { syscall(call::MINCORE, [start, length, pages.as_mut_ptr() as usize]) }?;
        Some(count + pages.iter().take(length / PAGE).filter(|&&page| page & 1 != 0).count())
    })
}
