//! The blocks that an engine's own allocators serve, which need no advice.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Block, Lifetime, Name, Trace};

use super::result::Served;
use crate::shared::error::Error;
use crate::shared::result::Play;
use crate::shared::walk::walk;

/// Tells the heap's blocks from the rest.
#[derive(Default)]
pub(super) struct HeapFilter {
    /// The named allocators that the user says are a general heap.
    allocators: Vec<Name>,
}

impl HeapFilter {
    /// Also returns what each of the other allocators served in play, the busiest first.
    pub(super) fn find(
        mut trace: Trace,
        play: &Play,
        as_heap: &[String],
    ) -> Result<(Self, Vec<Served>), Error> {
        let mut counts = FxHashMap::<Option<Name>, u64>::default();
        walk(&mut trace, |event, state, _| {
            if let Action::Alloc(_, block) = event.action
                && !Self::default().has(&block)
            {
                *counts.entry(block.allocator).or_default() +=
                    u64::from(play.has_event(state.event));
            }
        })?;
        let text = |name: Name| trace.symbols().text(name);
        let named = |typed: &String| {
            let name = counts.keys().flatten().copied().find(|&name| text(name) == typed);
            let reason = "no block is from that allocator; `unheap stat` lists them";
            name.ok_or_else(|| Error::unsuitable(format!("--as-heap {typed}"), reason))
        };
        let heap = Self { allocators: as_heap.iter().map(named).collect::<Result<_, _>>()? };
        counts.retain(|name, count| {
            *count > 0 && name.is_none_or(|it| !heap.allocators.contains(&it))
        });
        let served = |(name, allocations): (Option<Name>, u64)| Served {
            allocator: name.map(|name| text(name).to_owned()),
            allocations,
        };
        let mut served: Vec<_> = counts.into_iter().map(served).collect();
        served.sort_by_key(|it| (Reverse(it.allocations), it.allocator.clone()));
        Ok((heap, served))
    }

    /// A block with a declared lifetime is already in an arena.
    pub(super) fn has(&self, block: &Block) -> bool {
        block.allocator.map_or(block.lifetime == Lifetime::Heap, |it| self.allocators.contains(&it))
    }
}
