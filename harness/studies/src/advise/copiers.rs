//! Which containers grow by allocating, copying and freeing.
//!
//! One such step looks like any block being replaced by another. But a replacement is as often
//! smaller, or the same.

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::{Block, Slot, ThreadId, Trace};

use super::group::Source;
use super::lives::{Life, Lives, Reader, Resize};
use super::span::Span;
use crate::sites::Owners;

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
    owners: &Owners,
    mut span: Span,
) -> Result<FxHashSet<Source>, unheap_trace::Error> {
    let none = FxHashSet::default();
    let mut lives = Lives::new(Successions::default(), owners, &none);
    lives.read(trace, |_, event| span.admit(event))?;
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

    fn birth(&mut self, _: ThreadId, _: Slot, from: Source, _: &Block) {
        self.0.entry(from).or_default().blocks += 1;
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
