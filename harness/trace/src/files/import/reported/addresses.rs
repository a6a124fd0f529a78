//! Finds the block that each report is about, and the blocks that only hold another allocator's.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::report::{Address, Report, ReportKind};
use crate::error::Result;
use crate::pools::PoolMemory;
use crate::{Block, Name};

/// No system maps memory below this, so a lower address is some handle or index.
const LEAST_ADDRESS: u64 = 1 << 16;

/// A live block's `index` is reused after its free.
#[derive(Clone, Copy)]
pub(super) enum Change {
    /// `number` counts blocks from 0.
    Alloc {
        index: usize,
        number: u64,
        block: Block,
    },
    Realloc {
        index: usize,
        block: Block,
    },
    Free {
        index: usize,
    },
    /// The block is a pool's memory, so counting it would count the pool's blocks twice.
    Backs {
        number: u64,
        size: u64,
    },
}

type Visit<'a> = &'a mut dyn FnMut(Change) -> Result<()>;

#[derive(Clone, Copy)]
struct LiveBlock {
    at: Address,
    size: u64,
    number: u64,
    allocator: Option<Name>,
}

impl LiveBlock {
    fn source(&self) -> (u32, Option<Name>) {
        (self.at.space, self.allocator)
    }

    fn holds(&self, inner: &Self) -> bool {
        let room = inner.at.start.checked_sub(self.at.start).filter(|&offset| offset < self.size);
        self.at.start >= LEAST_ADDRESS && room.is_some_and(|at| inner.size <= self.size - at)
    }
}

/// What an address turned out to be.
#[derive(Clone, Copy)]
enum Found {
    Live(usize),
    LeftOut,
    Unknown,
}

#[derive(Default)]
pub(super) struct Addresses {
    /// Frees and reallocs of blocks that were never reported.
    pub(super) unknown_frees: u64,
    /// Blocks whose address was handed out again, though no free was reported.
    pub(super) unseen_frees: u64,
    pub(super) pools: PoolMemory,
    /// The numbers of the blocks that count there, until the program frees them.
    backing: FxHashMap<Address, u64>,
    blocks: Vec<LiveBlock>,
    vacant: Vec<usize>,
    count: u64,
    live: FxHashMap<Address, usize>,
    by_allocator: FxHashMap<Name, FxHashSet<usize>>,
    /// The blocks that hold no other, by address. It is kept once there are two allocators.
    innermost: Option<BTreeMap<u64, usize>>,
    /// Blocks that are no part of the trace, and that the program has yet to free.
    left_out: FxHashSet<Address>,
    /// By thread, the blocks of its reallocs under way. One may need another, to grow a table.
    resizing: FxHashMap<u64, Vec<Found>>,
    open_reallocs: usize,
}

impl Addresses {
    pub(super) fn entries(&self) -> usize {
        self.blocks.len() + self.left_out.len() + self.backing.len() + self.open_reallocs
    }

    pub(super) fn apply(&mut self, report: &Report, visit: Visit<'_>) -> Result<()> {
        match report.kind {
            ReportKind::Alloc(at, block) => return self.alloc(at, block, visit),
            ReportKind::IgnoredAlloc(at) => _ = self.left_out.insert(at),
            ReportKind::Free(at) => {
                if let Found::Live(index) = self.take(at) {
                    return self.release(index, visit);
                }
            }
            ReportKind::ReallocBegin(at) => {
                let found = if at.start == 0 { Found::Unknown } else { self.take(at) };
                self.resizing.entry(report.thread).or_default().push(found);
                self.open_reallocs += 1;
            }
            ReportKind::ReallocEnd(at, block) => {
                return self.resize(report.thread, at, block, visit);
            }
            ReportKind::Reset(allocator) => return self.reset(allocator, visit),
            _ => {}
        }
        Ok(())
    }

    fn alloc(&mut self, at: Address, block: Block, visit: Visit<'_>) -> Result<()> {
        let Block { size, allocator, .. } = block;
        let (live, number) = (LiveBlock { at, size, number: self.count, allocator }, self.count);
        self.count += 1;
        self.make_room(&live, visit)?;
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.blocks.push(live);
            self.blocks.len() - 1
        });
        self.place(index, live);
        visit(Change::Alloc { index, number, block })
    }

    fn resize(&mut self, thread: u64, at: Address, block: Block, visit: Visit<'_>) -> Result<()> {
        let old = self.resizing.get_mut(&thread).and_then(Vec::pop);
        self.open_reallocs -= usize::from(old.is_some());
        match (old.unwrap_or(Found::Unknown), at.start, block.size) {
            (Found::Live(index), 0, 0) => return self.release(index, visit),
            (Found::Live(index), 0, _) => self.place(index, self.blocks[index]),
            (_, 0, _) => {}
            (Found::Live(index), _, size) => {
                let live = LiveBlock { at, size, ..self.blocks[index] };
                self.make_room(&live, visit)?;
                self.place(index, live);
                return visit(Change::Realloc { index, block });
            }
            (Found::LeftOut, ..) => _ = self.left_out.insert(at),
            (Found::Unknown, ..) => return self.alloc(at, block, visit),
        }
        Ok(())
    }

    fn reset(&mut self, allocator: Name, visit: Visit<'_>) -> Result<()> {
        self.pools.reset(allocator);
        let mut indices = Vec::from_iter(self.by_allocator.remove(&allocator).unwrap_or_default());
        indices.sort_unstable_by_key(|&index| self.blocks[index].number);
        indices.into_iter().try_for_each(|index| {
            self.take(self.blocks[index].at);
            self.release(index, visit)
        })
    }

    /// Deals with any block that lies where a new one does.
    fn make_room(&mut self, new: &LiveBlock, visit: Visit<'_>) -> Result<()> {
        if self.innermost.is_none()
            && self.blocks.first().is_some_and(|it| it.source() != new.source())
        {
            let starts = self.live.iter().map(|(at, &index)| (at.start, index));
            self.innermost = Some(starts.collect());
        }
        let mut backing = None;
        if let Some(innermost) = &mut self.innermost
            && let Some((&start, &index)) = innermost.range(..=new.at.start).next_back()
            && let outer = &self.blocks[index]
            && outer.source() != new.source()
            && outer.holds(new)
        {
            innermost.remove(&start);
            visit(Change::Backs { number: outer.number, size: outer.size })?;
            backing = Some(*outer);
        }
        self.evict(new, visit)?;
        if let Some(outer) = backing.filter(|it| self.pools.add(it.at.start, it.size, it.allocator))
        {
            self.backing.insert(outer.at, outer.number);
        }
        Ok(())
    }

    /// Ends any block that has a new one's very address.
    fn evict(&mut self, new: &LiveBlock, visit: Visit<'_>) -> Result<()> {
        let Some(&index) = self.live.get(&new.at) else { return Ok(()) };
        self.take(new.at);
        // An arena gives an empty block the address of its next.
        match self.blocks[index].allocator != new.allocator || self.blocks[index].size == 0 {
            true => _ = self.left_out.insert(new.at),
            false => self.unseen_frees += 1,
        }
        self.release(index, visit)
    }

    fn place(&mut self, index: usize, live: LiveBlock) {
        self.blocks[index] = live;
        self.live.insert(live.at, index);
        self.innermost.as_mut().map(|innermost| innermost.insert(live.at.start, index));
        live.allocator.map(|name| self.by_allocator.entry(name).or_default().insert(index));
    }

    fn take(&mut self, at: Address) -> Found {
        // A pool's first block may have the same address.
        if let Some(&number) = self.backing.get(&at)
            && self.live.get(&at).is_none_or(|&index| self.blocks[index].number == number)
        {
            self.backing.remove(&at);
            self.pools.remove(at.start);
        }
        let Some(index) = self.live.remove(&at) else {
            let is_known = self.left_out.remove(&at);
            self.unknown_frees += u64::from(!is_known);
            return if is_known { Found::LeftOut } else { Found::Unknown };
        };
        if let Some(innermost) = &mut self.innermost
            && innermost.get(&at.start) == Some(&index)
        {
            innermost.remove(&at.start);
        }
        let allocator = self.blocks[index].allocator;
        allocator.and_then(|name| self.by_allocator.get_mut(&name)).map(|all| all.remove(&index));
        Found::Live(index)
    }

    fn release(&mut self, index: usize, visit: Visit<'_>) -> Result<()> {
        self.vacant.push(index);
        visit(Change::Free { index })
    }
}
