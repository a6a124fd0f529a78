//! Holds calls back until their blocks are freed, as only then does a log give the present bytes.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::record::AndroidCall::{self, Alloc, Free, Realloc, ThreadDone};

/// Bounds the memory. A block that lives through more calls counts as wholly written.
const MOST_HELD: usize = 1 << 20;

pub(super) struct HeldCall {
    pub(super) line: u64,
    pub(super) thread: u64,
    pub(super) time_ms: u64,
    pub(super) op: AndroidCall,
}

#[derive(Default)]
pub(super) struct Lookahead {
    calls: VecDeque<HeldCall>,
    /// The line of the held call that made each live block.
    allocated_at: FxHashMap<u64, u64>,
    /// The blocks that have been given their present bytes.
    pub(super) measured: u64,
}

impl Lookahead {
    pub(super) fn push(&mut self, call: HeldCall, present_bytes: Option<u64>) {
        let (old, new) = addresses(&call.op);
        if let Some((line, bytes)) = self.allocated_at.remove(&old).zip(present_bytes) {
            let index = self.calls.partition_point(|held| held.line < line);
            if let Alloc { block, .. } | Realloc { block, .. } = &mut self.calls[index].op {
                block.touched = bytes.min(block.size);
                self.measured += 1;
            }
        }
        // In a race for an address, the next free may be of either block, so it measures neither.
        if new != 0 && self.allocated_at.insert(new, call.line).is_some() {
            self.allocated_at.remove(&new);
        }
        self.calls.push_back(call);
    }

    pub(super) fn is_full(&self) -> bool {
        self.calls.len() > MOST_HELD
    }

    pub(super) fn pop(&mut self) -> Option<HeldCall> {
        let call = self.calls.pop_front()?;
        if let Entry::Occupied(entry) = self.allocated_at.entry(addresses(&call.op).1)
            && *entry.get() == call.line
        {
            entry.remove();
        }
        Some(call)
    }
}

/// The blocks that a call ends and begins, where 0 is none.
fn addresses(op: &AndroidCall) -> (u64, u64) {
    match *op {
        Alloc { new, .. } => (0, new),
        Realloc { new, old, block } if new != 0 || block.size == 0 => (old, new),
        Free(old) => (old, 0),
        Realloc { .. } | ThreadDone => (0, 0),
    }
}
