//! Turns operations into calls, within bounds that keep a case quick and the machine safe.
//!
//! It cannot know which calls an allocator will refuse. The oracle skips the calls on a block that
//! was never made, so asking for too much is the way to run a heap out.

use unheap_trace::Lifetime;

use super::CaseSetting;
use super::op::{BlockChoice, CaseOp, FreeOrder};
use super::shape::{LayoutChoice, Size, SizeBase};
use crate::editable::{Step, StepAction};
use crate::oracle::work_units;
use crate::sizes::{IMPOSSIBLE_BYTES, MAX_WRITTEN_BYTES};

/// Work includes the bytes written, so this bounds a case's memory too, at about 40 MiB.
const MOST_WORK: u64 = 160_000;
/// How far to look for a block of the calling thread's own.
const SEARCHED_BLOCKS: usize = 64;

pub(super) fn steps(ops: &[CaseOp], setting: &CaseSetting, room: u64) -> Vec<Step> {
    let CaseSetting { threads, is_producer_consumer, .. } = *setting;
    let mut expansion = Expansion { threads, is_producer_consumer, room, ..Expansion::default() };
    ops.iter().for_each(|&op| expansion.expand(op));
    expansion.steps
}

#[derive(Default)]
struct Expansion {
    threads: u32,
    is_producer_consumer: bool,
    room: u64,
    steps: Vec<Step>,
    thread: u32,
    work: u64,
    /// Oldest first.
    live: Vec<ExpandedBlock>,
    live_bytes: u64,
    layouts: Vec<(u64, u64)>,
    freed_sizes: [u64; 3],
}

#[derive(Clone, Copy)]
struct ExpandedBlock {
    block: u64,
    size: u64,
    align: u64,
    thread: u32,
    /// Whether it may be too large to copy, as after a refusal to shrink it.
    was_large: bool,
}

impl Expansion {
    fn expand(&mut self, op: CaseOp) {
        match op {
            _ if self.work >= MOST_WORK => {}
            CaseOp::Alloc { shape, zeroed, lifetime, count, step } => {
                let (sizes, align) = self.run(shape, count, step);
                sizes.into_iter().all(|size| self.alloc(size, align, zeroed, lifetime));
            }
            CaseOp::Churn { shape, zeroed, count, step } => {
                let (sizes, align) = self.run(shape, count, step);
                for size in sizes {
                    if !self.alloc(size, align, zeroed, Lifetime::Heap) {
                        break;
                    }
                    self.free(self.live.len() - 1);
                }
            }
            CaseOp::Exhaust { smallest } => self.exhaust(smallest),
            CaseOp::Realloc { which, size, times } => {
                if let Some(index) = self.find(which) {
                    (0..times).all(|_| self.realloc(index, size));
                }
            }
            CaseOp::Free(which) => self.find(which).into_iter().for_each(|index| self.free(index)),
            CaseOp::FreeMany { newest, stride, order } => self.free_many(newest, stride, order),
            CaseOp::Frame => self.push(StepAction::Frame),
            CaseOp::ScopeBegin => self.push(StepAction::ScopeBegin),
            CaseOp::ScopeEnd => self.push(StepAction::ScopeEnd),
            CaseOp::Switch(thread) => self.thread = u32::from(thread) % self.threads,
            CaseOp::EndThread => self.push(StepAction::ThreadEnd),
        }
    }

    /// The sizes in a run, of which a large block's is short, and their alignment.
    fn run(&mut self, shape: LayoutChoice, count: u32, step: u8) -> (Vec<u64>, u64) {
        let (size, align) = match shape {
            LayoutChoice::New { size, align } => {
                self.layouts.push((self.resolve(size, align, 0), align));
                self.layouts[self.layouts.len() - 1]
            }
            LayoutChoice::Again(back) => {
                let earlier = self.layouts.iter().rev().cycle().nth(back.into());
                earlier.copied().unwrap_or((64, 8))
            }
        };
        let affordable = (MOST_WORK / 2 / work_units(size, align)).max(1);
        let sizes = (0..affordable.min(count.into())).map(|index| size + index * u64::from(step));
        (sizes.collect(), align)
    }

    fn resolve(&self, Size { base, offset }: Size, align: u64, own: u64) -> u64 {
        let bytes = match base {
            SizeBase::Bytes(bytes) => bytes,
            SizeBase::Align(quarters) => (align / 4).saturating_mul(quarters.into()),
            SizeBase::Heap(divisor) => self.room / u64::from(divisor),
            SizeBase::Freed(count) => self.freed_sizes[..count.into()].iter().sum(),
            SizeBase::Own(quarters) => own.saturating_mul(quarters.into()) / 4,
            SizeBase::OwnAndFreed => own + self.freed_sizes[0],
        };
        let size = bytes.saturating_add_signed(offset.into()).clamp(1, (1 << 63) - align);
        // The kernel may grant these, and an allocator's tables for them would fill the machine.
        if (9 << 30..IMPOSSIBLE_BYTES).contains(&size) { size + IMPOSSIBLE_BYTES } else { size }
    }

    /// Says whether the block is now live.
    fn alloc(&mut self, size: u64, align: u64, zeroed: bool, lifetime: Lifetime) -> bool {
        if self.work >= MOST_WORK {
            return false;
        }
        let block = self.steps.len() as u64;
        let zeroed = zeroed
            && (size <= MAX_WRITTEN_BYTES && align <= MAX_WRITTEN_BYTES
                || size >= IMPOSSIBLE_BYTES);
        self.work += work_units(size, align)
            + if zeroed && size < IMPOSSIBLE_BYTES { size / 256 } else { 0 };
        self.push(StepAction::Alloc { block, size, align: Some(align), zeroed, lifetime });
        let is_kept = self.has_room_for(size.saturating_add(align));
        if is_kept {
            let was_large = size > MAX_WRITTEN_BYTES;
            self.live.push(ExpandedBlock { block, size, align, thread: self.thread, was_large });
            self.live_bytes += size;
        } else {
            self.push(StepAction::Free { block });
        }
        is_kept
    }

    /// Says whether the block may be resized again.
    fn realloc(&mut self, index: usize, size: Size) -> bool {
        let old @ ExpandedBlock { block, .. } = self.live[index];
        let size = self.resolve(size, old.align, old.size);
        if old.was_large && (MAX_WRITTEN_BYTES..IMPOSSIBLE_BYTES).contains(&size)
            || self.work >= MOST_WORK
        {
            return false;
        }
        self.work += work_units(size, old.align) + size.min(old.size).min(MAX_WRITTEN_BYTES) / 256;
        self.push(StepAction::Realloc { block, size });
        if !self.has_room_for(size) {
            // If the failure freed the block, a twin lands on top of it.
            self.alloc(old.size, old.align, false, Lifetime::Heap);
            self.free(index);
            return false;
        }
        self.live_bytes = self.live_bytes - old.size + size;
        self.live[index] =
            ExpandedBlock { size, was_large: old.was_large || size > MAX_WRITTEN_BYTES, ..old };
        true
    }

    fn has_room_for(&self, bytes: u64) -> bool {
        bytes <= self.room.max(MAX_WRITTEN_BYTES) + 4096
            && self.live_bytes < 8 * self.room + (128 << 20)
    }

    fn exhaust(&mut self, smallest: u64) {
        let mut size = self.room / 2;
        while size >= smallest {
            // Small holes are many, and may be in pools of their own.
            let count = if size > 1024 { 3 } else { 12 };
            (0..count)
                .all(|_| self.alloc(size, size.min(8).next_power_of_two(), false, Lifetime::Heap));
            size /= 2;
        }
    }

    fn find(&self, BlockChoice { age, is_anyones }: BlockChoice) -> Option<usize> {
        let start =
            self.live.len().checked_sub(1 + usize::from(age).checked_rem(self.live.len())?)?;
        let around = (0..=start).rev().chain(start + 1..self.live.len());
        around.take(SEARCHED_BLOCKS).find(|&at| is_anyones || self.live[at].thread == self.thread)
    }

    fn free(&mut self, index: usize) {
        let live = self.live.remove(index);
        self.release(live);
    }

    fn free_many(&mut self, newest: u32, stride: u8, order: FreeOrder) {
        let mut chosen = self.live.split_off(self.live.len().saturating_sub(newest as usize));
        let mut turns = (0..stride).cycle();
        self.live.extend(chosen.extract_if(.., |_| turns.next() != Some(0)));
        match order {
            FreeOrder::OldestFirst => {}
            FreeOrder::NewestFirst => chosen.reverse(),
            FreeOrder::Scattered => {
                chosen.sort_by_key(|live| live.block.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            }
        }
        chosen.into_iter().for_each(|live| self.release(live));
    }

    fn release(&mut self, ExpandedBlock { block, size, .. }: ExpandedBlock) {
        self.live_bytes -= size;
        self.freed_sizes = [size, self.freed_sizes[0], self.freed_sizes[1]];
        self.push(StepAction::Free { block });
    }

    fn push(&mut self, action: StepAction) {
        let thread = match action {
            StepAction::Alloc { .. } | StepAction::ScopeBegin | StepAction::ScopeEnd
                if self.is_producer_consumer =>
            {
                0
            }
            StepAction::Free { .. } if self.is_producer_consumer => self.thread.max(1),
            _ => self.thread,
        };
        self.steps.push(Step { thread, action });
    }
}
