//! Holds calls back until their blocks are freed, as only then does a log give the present bytes.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::record::AndroidCall;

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
    births: FxHashMap<u64, u64>,
    /// The blocks that have been given their present bytes.
    pub(super) measured: u64,
}

impl Lookahead {
    pub(super) fn push(&mut self, call: HeldCall, present_bytes: Option<u64>) {
        let (old, new) = addresses(&call.op);
        if let Some((line, bytes)) = self.births.remove(&old).zip(present_bytes) {
            let index = self.calls.partition_point(|held| held.line < line);
            if let AndroidCall::Alloc { block, .. } | AndroidCall::Realloc { block, .. } =
                &mut self.calls[index].op
            {
                block.touched = bytes.min(block.size);
                self.measured += 1;
            }
        }
        // In a race for an address, the next free may be of either block, so it measures neither.
        if new != 0 && self.births.insert(new, call.line).is_some() {
            self.births.remove(&new);
        }
        self.calls.push_back(call);
    }

    pub(super) fn is_full(&self) -> bool {
        self.calls.len() > MOST_HELD
    }

    pub(super) fn pop(&mut self) -> Option<HeldCall> {
        let call = self.calls.pop_front()?;
        if let Entry::Occupied(birth) = self.births.entry(addresses(&call.op).1)
            && *birth.get() == call.line
        {
            birth.remove();
        }
        Some(call)
    }
}

/// The blocks that a call ends and begins, where 0 is none.
fn addresses(op: &AndroidCall) -> (u64, u64) {
    match *op {
        AndroidCall::Alloc { new, .. } => (0, new),
        AndroidCall::Realloc { new, old, block } if new != 0 || block.size == 0 => (old, new),
        AndroidCall::Free(old) => (old, 0),
        AndroidCall::Realloc { .. } | AndroidCall::ThreadDone => (0, 0),
    }
}
