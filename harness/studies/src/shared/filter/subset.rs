//! Copies the blocks that a filter admits. Phases stay those of the whole trace.

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_replay::{Selection, StoredTrace};
use unheap_trace::{Action, Block, Event, Name, SiteId, ThreadId};

use super::Filter;
use super::patterns::{Miss, Patterns};
use crate::shared::error::Error;
use crate::shared::load::Unfiltered;
use crate::shared::phases::Phases;
use crate::shared::progress::Progress;
use crate::shared::result::Stretch;
use crate::shared::rewrite::{Rewrite, rewrite};
use crate::shared::sites::{Owners, file_name};
use crate::shared::walk::made_by;

struct Subset<'a> {
    filter: &'a Filter,
    owners: &'a Owners,
    /// In lower case.
    thread_names: FxHashSet<String>,
    threads: Admitted<'a, ThreadId>,
    tags: Admitted<'a, Option<Name>>,
    modules: Admitted<'a, Option<SiteId>>,
    /// The original's, with the copy's totals. `events` has only their count, as its end.
    stretches: Vec<Stretch>,
    /// One past the last event of each, in the original.
    ends: Vec<u64>,
    events: u64,
}

/// Patterns, and their answers so far.
struct Admitted<'a, Key> {
    patterns: Patterns<'a>,
    known: FxHashMap<Key, bool>,
}

impl<'a, Key: std::hash::Hash + Eq> Admitted<'a, Key> {
    fn new(noun: &'static str, wanted: &'a [String], unwanted: &'a [String]) -> Self {
        Self { patterns: Patterns::new(noun, wanted, unwanted), known: FxHashMap::default() }
    }

    fn has(&mut self, key: Key, ask: impl FnOnce(&mut Patterns<'a>) -> bool) -> bool {
        *self.known.entry(key).or_insert_with(|| ask(&mut self.patterns))
    }
}

/// Returns the copy and the flags that found nothing, and gives `phases` its events.
pub(crate) fn narrow(
    name: &str,
    Unfiltered { stored, owners, .. }: &Unfiltered,
    threads: u64,
    filter: &Filter,
    phases: &mut Phases,
    progress: &dyn Progress,
) -> Result<(StoredTrace, Vec<Miss>), Error> {
    let empty =
        |it: &Stretch| Stretch { events: [0; 2], allocations: 0, frees: 0, bytes: 0, ..*it };
    let mut subset = Subset {
        filter,
        owners,
        thread_names: (0..threads as usize)
            .filter_map(|it| Some(owners.symbols().thread_name(it)?.to_lowercase()))
            .collect(),
        threads: Admitted::new("thread", &filter.threads, &filter.not_threads),
        tags: Admitted::new("tag", &filter.tags, &filter.not_tags),
        modules: Admitted::new("module", &filter.modules, &filter.not_modules),
        stretches: phases.chosen.stretches.iter().map(empty).collect(),
        ends: phases.chosen.stretches.iter().map(|it| it.events[1]).collect(),
        events: 0,
    };
    let copy = rewrite(stored, owners.symbols().clone(), &mut subset)?;
    let patterns = [&subset.threads.patterns, &subset.tags.patterns, &subset.modules.patterns];
    let mut misses = Vec::from_iter(patterns.into_iter().flat_map(|it| it.misses(name, progress)));
    if subset.stretches.iter().all(|stretch| stretch.allocations == 0) {
        misses.push(Miss {
            flags: filter.flags().unwrap_or_default(),
            reason: format!("no block of {name} passes all of these; give fewer filters"),
            is_unknowable: false,
        });
    }
    subset.renumber(phases);
    Ok((copy, misses))
}

impl Subset<'_> {
    fn renumber(mut self, phases: &mut Phases) {
        let mut next = 1;
        for stretch in &mut self.stretches {
            stretch.events = [next, next + stretch.events[1]];
            next = stretch.events[1];
        }
        // A selection begins and ends where stretches do, or else runs to the trace's end.
        let count = |original: u64| match self.ends.binary_search(&original.saturating_add(1)) {
            Ok(index) => self.stretches[index].events[1] - 1,
            Err(_) if original == 0 || original == u64::MAX => original,
            Err(_) => self.events,
        };
        let Selection { events, timed } = &mut phases.selection;
        for range in timed.iter_mut().chain([events]) {
            *range = count(range.start)..count(range.end);
        }
        phases.selection.timed.retain(|range| !range.is_empty());
        phases.chosen.stretches = self.stretches;
    }
}

impl Rewrite for Subset<'_> {
    const KEEPS_ALL_BLOCKS: bool = false;

    fn block(&mut self, block: Block, thread: ThreadId) -> Option<Block> {
        let (owners, symbols) = (self.owners, self.owners.symbols());
        let by_thread = self.threads.has(thread, |patterns| {
            // A thread's own name wins over another's place in the order of starting.
            let number = thread.index().to_string();
            let by_order = (thread.index() == 0).then_some("main").into_iter().chain([&*number]);
            let by_order = by_order.filter(|name| !self.thread_names.contains(*name));
            patterns.admits(&Vec::from_iter(
                symbols.thread_name(thread.index()).into_iter().chain(by_order),
            ))
        });
        let tag = block.tag.map(|tag| symbols.text(tag));
        let by_tag = self.tags.has(block.tag, |patterns| patterns.admits(tag.as_slice()));
        let by_module = self.modules.has(block.site, |patterns| {
            let path = block.site.and_then(|site| owners.module(site)).map(|it| symbols.text(it));
            let names = Vec::from_iter(path.into_iter().flat_map(|path| [file_name(path), path]));
            let is_system = block.site.and_then(|site| owners.library_set_apart(site)).is_some();
            patterns.admits(&names) && !(is_system && self.filter.omits_system_libraries())
        });
        (by_thread && by_tag && by_module).then_some(block)
    }

    fn copied(&mut self, event: &Event, original: u64) {
        self.events += 1;
        let index = self.ends.partition_point(|&end| end <= original);
        let Some(stretch) = self.stretches.get_mut(index) else { return };
        stretch.events[1] += 1;
        stretch.frees += u64::from(matches!(event.action, Action::Free(_)));
        if let Some(block) = made_by(event) {
            stretch.allocations += 1;
            stretch.bytes = stretch.bytes.saturating_add(block.size);
        }
    }
}
