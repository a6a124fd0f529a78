//! The blocks that get no advice: an engine's own allocators serve them, or a driver makes them.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::{Action, Block, Lifetime, Name, SiteId, Trace};

use super::result::{Library, Served};
use crate::shared::error::Error;
use crate::shared::result::Play;
use crate::shared::sites::Owners;
use crate::shared::walk::{entry, walk};

/// Tells the heap's blocks from the rest.
#[derive(Default)]
pub(super) struct HeapFilter {
    /// The named allocators that the user says are a general heap.
    allocators: Vec<Name>,
    /// The stacks that drivers and system libraries own.
    set_apart: FxHashSet<SiteId>,
}

/// What play allocates beside the blocks that get advice. Each list has the busiest first.
pub(super) struct LeftAlone {
    pub(super) served: Vec<Served>,
    pub(super) libraries: Vec<Library>,
}

impl HeapFilter {
    pub(super) fn find(
        mut trace: Trace,
        play: &Play,
        as_heap: &[String],
        owners: &Owners,
    ) -> Result<(Self, LeftAlone), Error> {
        let (mut set_apart, mut libraries) =
            (FxHashSet::default(), FxHashMap::<Name, u64>::default());
        let mut makers = Vec::new();
        let mut counts = FxHashMap::<Option<Name>, u64>::default();
        walk(&mut trace, |event, state, _| {
            if let Action::Alloc(_, block) = event.action
                && !Self::default().has(&block)
            {
                *counts.entry(block.allocator).or_default() +=
                    u64::from(play.has_event(state.event));
            } else if let Action::Alloc(slot, block) = event.action {
                let module = block.site.and_then(|site| owners.library_set_apart(site));
                set_apart.extend(module.and(block.site));
                *entry(&mut makers, slot.index()) = module;
            }
            // A buffer is advised on, or set apart, by who made it.
            if let Action::Alloc(slot, block) | Action::Realloc(slot, block) = event.action
                && let Some(&Some(module)) = makers.get(slot.index())
                && Self::default().has(&block)
            {
                *libraries.entry(module).or_default() += u64::from(play.has_event(state.event));
            }
        })?;
        let text = |name: Name| trace.symbols().text(name);
        let named = |typed: &String| {
            let name = counts.keys().flatten().copied().find(|&name| text(name) == typed);
            let reason = "no block is from that allocator; `unheap stat` lists them";
            name.ok_or_else(|| Error::unsuitable(format!("--as-heap {typed}"), reason))
        };
        let heap =
            Self { allocators: as_heap.iter().map(named).collect::<Result<_, _>>()?, set_apart };
        counts.retain(|name, count| {
            *count > 0 && name.is_none_or(|it| !heap.allocators.contains(&it))
        });
        let served = |(name, allocations): (Option<Name>, u64)| Served {
            allocator: name.map(|name| text(name).to_owned()),
            allocations,
        };
        let mut served: Vec<_> = counts.into_iter().map(served).collect();
        served.sort_by_key(|it| (Reverse(it.allocations), it.allocator.clone()));
        let busy = libraries.into_iter().filter(|&(_, allocations)| allocations > 0);
        let library =
            |(module, allocations)| Library { module: text(module).to_owned(), allocations };
        let mut libraries = Vec::from_iter(busy.map(library));
        libraries.sort_by_key(|it| (Reverse(it.allocations), it.module.clone()));
        Ok((heap, LeftAlone { served, libraries }))
    }

    /// A block with a declared lifetime is already in an arena.
    pub(super) fn has(&self, block: &Block) -> bool {
        block.allocator.map_or(block.lifetime == Lifetime::Heap, |it| self.allocators.contains(&it))
            && block.site.is_none_or(|site| !self.set_apart.contains(&site))
    }
}
