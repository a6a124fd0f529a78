//! Sums up blocks by one of their names: the tag, or the engine's allocator.

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Block, Name, Slot, Symbols};

use crate::shared::result::NamedBlocks;

#[derive(Default)]
pub(super) struct NameTotals {
    by_name: FxHashMap<Name, NameTotal>,
    /// By slot, but only as far as any block has had a name.
    live: Vec<Option<NamedBlock>>,
}

#[derive(Default)]
struct NameTotal {
    allocations: u64,
    live_bytes: u64,
    peak_live_bytes: u64,
}

#[derive(Clone, Copy)]
struct NamedBlock {
    name: Name,
    size: u64,
}

impl NameTotals {
    #[inline]
    pub(super) fn add(&mut self, action: &Action, name_of: impl Fn(&Block) -> Option<Name>) {
        if let Action::Realloc(slot, _) | Action::Free(slot) = action
            && let Some(old) = self.live.get_mut(slot.index()).and_then(Option::take)
        {
            self.by_name.entry(old.name).or_default().live_bytes -= old.size;
        }
        if let Action::Alloc(slot, block) | Action::Realloc(slot, block) = action
            && let Some(name) = name_of(block)
        {
            self.insert(*slot, NamedBlock { name, size: block.size });
        }
    }

    fn insert(&mut self, slot: Slot, block: NamedBlock) {
        let totals = self.by_name.entry(block.name).or_default();
        totals.allocations += 1;
        totals.live_bytes += block.size;
        totals.peak_live_bytes = totals.peak_live_bytes.max(totals.live_bytes);
        self.live.resize(self.live.len().max(slot.index() + 1), None);
        self.live[slot.index()] = Some(block);
    }

    pub(super) fn largest_first(self, symbols: &Symbols) -> Vec<NamedBlocks> {
        let named = |(name, NameTotal { allocations, peak_live_bytes, .. })| NamedBlocks {
            name: symbols.text(name).to_owned(),
            allocations,
            peak_live_bytes,
        };
        let mut all = Vec::from_iter(self.by_name.into_iter().map(named));
        all.sort_by(|a, b| (b.peak_live_bytes, &a.name).cmp(&(a.peak_live_bytes, &b.name)));
        all
    }
}
