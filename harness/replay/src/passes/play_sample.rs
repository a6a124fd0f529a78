//! A short stretch of a game's play, which can be played again and again under a cap.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Event, Lifetime};

use crate::{Error, StoredTrace};

const MOST_CALLS: usize = 40_000;
/// Further threads share these.
const MOST_THREADS: usize = 8;

/// To fill a cap, small blocks are thinned out until about this many do it.
const WANTED_BLOCKS: f64 = 200e3;
/// Blocks of this size are never thinned out.
const LARGEST_THINNED: u64 = 4096;

/// Calls on blocks that the sample itself allocates.
pub struct PlaySample {
    pub(super) calls: Vec<SampledCall>,
    pub(super) blocks: Vec<SampledBlock>,
    pub(super) threads: usize,
}

#[derive(Clone, Copy)]
pub(super) struct SampledCall {
    pub(super) thread: usize,
    pub(super) block: usize,
    /// An allocation, realloc or free of that block. Its slot means nothing.
    pub(super) step: Action,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SampledBlock {
    /// Its last size.
    pub(super) size: u64,
    pub(super) is_freed: bool,
}

impl PlaySample {
    /// Takes the first calls of play, after some of loading if play is short. Blocks are cut down,
    /// or left out, so that they fit in a quarter of `cap_bytes`.
    pub fn of(stored: &StoredTrace, cap_bytes: u64) -> Result<Self, Error> {
        let mut sample = Self { calls: Vec::new(), blocks: Vec::new(), threads: 0 };
        let (mut threads, mut live, mut live_bytes) =
            (FxHashMap::default(), FxHashMap::default(), 0);
        for Event { thread, action, .. } in last_calls(stored)? {
            let (Action::Alloc(slot, _) | Action::Realloc(slot, _) | Action::Free(slot)) = action
            else {
                continue;
            };
            let known: Option<usize> = live.remove(&slot);
            live_bytes -= known.map_or(0, |block| sample.blocks[block].size);
            let new = match action {
                Action::Alloc(_, mut block) | Action::Realloc(_, mut block) => {
                    (block.size, block.lifetime) =
                        (block.size.clamp(1, cap_bytes / 16), Lifetime::Heap);
                    Some(block).filter(|block| live_bytes + block.size <= cap_bytes / 4)
                }
                _ => None,
            };
            let block = known.unwrap_or(sample.blocks.len());
            let step = match (known, new) {
                (None, None) => continue,
                (None, Some(new)) => Action::Alloc(slot, new),
                (Some(_), Some(new)) => Action::Realloc(slot, new),
                (Some(_), None) => Action::Free(slot),
            };
            sample.blocks.resize(sample.blocks.len().max(block + 1), SampledBlock::default());
            sample.blocks[block].is_freed = new.is_none();
            if let Some(new) = new {
                (sample.blocks[block].size, live_bytes) = (new.size, live_bytes + new.size);
                live.insert(slot, block);
            }
            let next = threads.len() % MOST_THREADS;
            let thread = *threads.entry(thread).or_insert(next);
            sample.calls.push(SampledCall { thread, block, step });
        }
        Ok(Self { threads: threads.len().min(MOST_THREADS), ..sample })
    }

    /// About how many of its blocks it takes to fill a cap.
    pub fn blocks_to_fill(&self, cap_bytes: u64) -> u64 {
        self.blocks_needed(cap_bytes, self.thinning(cap_bytes)) as u64
    }

    /// The size below which a block takes part in only that share of the laps that fill a cap.
    pub(super) fn thinning(&self, cap_bytes: u64) -> u64 {
        // With no larger blocks to turn to, thinning gains nothing.
        let wanted = WANTED_BLOCKS.max(1.25 * self.blocks_needed(cap_bytes, LARGEST_THINNED));
        let mut sizes = (0..LARGEST_THINNED.ilog2()).map(|log2| 1 << log2);
        sizes.find(|&size| self.blocks_needed(cap_bytes, size) <= wanted).unwrap_or(LARGEST_THINNED)
    }

    fn blocks_needed(&self, cap_bytes: u64, thinning: u64) -> f64 {
        let (mut count, mut bytes) = (0.0, 0.0);
        for block in &self.blocks {
            let share = block.size.min(thinning) as f64;
            count += share;
            bytes += share * block.size as f64;
        }
        cap_bytes as f64 * count / bytes
    }
}

/// Those up to a little way into what is timed, with no long run of frees at their end.
fn last_calls(stored: &StoredTrace) -> Result<VecDeque<Event>, Error> {
    let play = stored.selection.timed.first().cloned().unwrap_or(0..u64::MAX);
    let (mut trace, mut calls) = (stored.open()?, VecDeque::new());
    let (mut calls_in_play, mut frees_in_a_row) = (0, 0);
    while let Some(batch) = trace.next_batch()? {
        for (number, event) in batch.numbered() {
            if (number > play.end || calls_in_play >= MOST_CALLS) && !calls.is_empty() {
                return Ok(calls);
            }
            frees_in_a_row = match event.action {
                Action::Alloc(..) | Action::Realloc(..) => 0,
                Action::Free(_) if frees_in_a_row < MOST_CALLS / 2 => frees_in_a_row + 1,
                _ => continue,
            };
            calls_in_play += usize::from(number > play.start);
            if calls.len() == MOST_CALLS {
                calls.pop_front();
            }
            calls.push_back(*event);
        }
    }
    Ok(calls)
}
