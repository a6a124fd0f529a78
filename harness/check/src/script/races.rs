//! The least that two threads can do and still race.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use unheap_trace::Lifetime;

use super::{EditableTrace, ScriptAction, ScriptStep};

const LAYOUTS: usize = 4;

/// For each block, who allocates it and who frees it.
const PATTERNS: [&[(u32, u32)]; 3] =
    [&[(0, 0), (1, 1)], &[(0, 1), (1, 0)], &[(0, 0), (0, 1), (0, 0), (1, 1), (1, 0), (1, 1)]];

impl EditableTrace {
    /// Short scripts over this one's commonest layouts. A race shows so rarely in a long script
    /// that trying these is quicker than shrinking it.
    pub fn races(&self) -> Vec<Self> {
        let mut counts = BTreeMap::new();
        for step in &self.steps {
            if let ScriptAction::Alloc { size, align, .. } = step.action {
                *counts.entry((size, align)).or_insert(0_u32) += 1;
            }
        }
        let mut layouts = Vec::from_iter(counts);
        layouts.sort_by_key(|&(_, count)| Reverse(count));
        layouts.truncate(LAYOUTS);
        let with_each = |pattern| layouts.iter().map(move |&(layout, _)| race(pattern, layout));
        PATTERNS.into_iter().flat_map(with_each).collect()
    }
}

fn race(pattern: &[(u32, u32)], (size, align): (u64, u64)) -> EditableTrace {
    let blocks = || (0..).zip(pattern);
    let allocs = blocks().map(|(block, &(thread, _))| ScriptStep {
        thread,
        action: ScriptAction::Alloc { block, size, align, zeroed: false, lifetime: Lifetime::Heap },
    });
    let frees = blocks()
        .map(|(block, &(_, thread))| ScriptStep { thread, action: ScriptAction::Free { block } });
    EditableTrace::new(&Vec::from_iter(allocs.chain(frees)))
}
