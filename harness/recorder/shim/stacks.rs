//! Gives each call stack a number, and tells the recorder of it once.

use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::log::{EventLog, RecordFields};
use crate::os::{self, call, syscall};
use crate::protocol::kind;
use crate::{pages, unwind};

const STACK_IDS: usize = 1 << 21;
const DEEPEST: usize = 64;
const MOST_PROBES: usize = 64;

const VACANT: u64 = 0;
/// The recorder has not been told yet. Another thread with the same stack takes another number.
const CLAIMED: u64 = 1;

/// Each known stack's hash, in an open-addressed table. Its number is its place, from 1.
static HASHES: [AtomicU64; STACK_IDS] = [const { AtomicU64::new(VACANT) }; STACK_IDS];
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// The number of the caller's stack, or 0 if the table has no room for it.
#[inline(never)]
pub(crate) fn current(log: EventLog) -> u32 {
    let mut buffer = [MaybeUninit::uninit(); DEEPEST];
    let depth = unwind::walk(&mut buffer);
    // SAFETY: the walk wrote this many.
    let stack: &[usize] = unsafe { core::slice::from_raw_parts(buffer.as_ptr().cast(), depth) };
    let mix = |hash: u64, &address: &usize| {
        (hash.rotate_left(26) ^ address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    let hash = stack.iter().fold(0, mix) | 2;
    let first = (hash >> (64 - STACK_IDS.ilog2())) as usize;
    for index in (first..first + MOST_PROBES).map(|index| index % STACK_IDS) {
        let (entry, id) = (&HASHES[index], index as u32 + 1);
        match entry.load(Acquire) {
            known if known == hash => return id,
            VACANT if entry.compare_exchange(VACANT, CLAIMED, Relaxed, Relaxed).is_ok() => {
                IS_IN_USE.store(true, Relaxed);
                for pair in stack.chunks(2) {
                    let second = pair.get(1).copied().unwrap_or(0);
                    log.record(kind::DATA, [pair[0] as u64, second as u64]);
                }
                let fields = RecordFields { kind: kind::STACK, stack: id, ..Default::default() };
                log.write(fields, [0; 2]);
                entry.store(hash, Release);
                return id;
            }
            _ => {}
        }
    }
    0
}

/// Forgets all that a recorder has been told.
pub(crate) fn reset() {
    unwind::clear_cache();
    if IS_IN_USE.swap(false, Relaxed) {
        zero(&HASHES);
    }
}

/// Clears a large table without making it resident.
pub(crate) fn zero(table: &[AtomicU64]) {
    let pages = pages::inner_pages(table.as_ptr() as usize, size_of_val(table));
    // SAFETY: these pages of a zero-initialised static are anonymous, and come back as zeros.
    unsafe { syscall(call::MADVISE, [pages.start, pages.len(), os::MADV_DONTNEED]) };
    let edges = table.iter().take(512).chain(table.iter().rev().take(512));
    edges.for_each(|entry| entry.store(0, Relaxed));
}
