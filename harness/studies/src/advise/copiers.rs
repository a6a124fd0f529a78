//! Which containers grow by allocating, copying and freeing.
//!
//! One such step looks like any block being replaced by another. But a replacement is as often
//! smaller, or the same.

use std::ops::{ControlFlow};

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::{Block, ThreadId, Trace};

use super::group::{Grouping, Source};
use super::lives::{Birth, Life, Lives, Reader, Resize};

#[derive(Default)]
struct Counts {
    blocks: u64,
    successions: u64,
    growths: u64,
}

#[derive(Default)]
struct Successions(FxHashMap<Source, Counts>);

pub(super) fn find(
    trace: Trace,
    grouping: &Grouping,
) -> Result<FxHashSet<Source>, unheap_trace::Error> {
    let none = FxHashSet::default();
    let mut lives = Lives::new(Successions::default(), grouping, &none);
    lives.read(trace, |_, _| ControlFlow::Continue(()))?;
    let copies = |Counts { blocks, successions, growths }: &Counts| {
        *growths >= 3 && 4 * growths >= *blocks && 10 * growths >= 9 * successions
    };
    Ok(lives
        .reader
        .0
        .iter()
        .filter(|(_, counts)| copies(counts))
        .map(|(&source, _)| source)
        .collect())
}

impl Reader for Successions {
    type Notes = ();

    fn birth(&mut self, _: ThreadId, new: &Birth) {
        self.0.entry(new.from).or_default().blocks += 1;
    }

    fn resize(&mut self, _: ThreadId, _: &mut Life<()>, _: &Block, _: Resize) {}

    fn death(&mut self, _: ThreadId, _: Life<()>) {}

    fn succession(&mut self, heir: Source, is_growth: bool) {
        let counts = self.0.entry(heir).or_default();
        counts.successions += 1;
        // A size class is no container.
        counts.growths += u64::from(is_growth && heir.group.is_kin_of(heir.group));
    }
}
