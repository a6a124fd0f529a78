//! Whether a buffer could have been on the stack: it is freed soon, on its own thread, and after
//! any later one from its site.

use rustc_hash::FxHashMap;
use unheap_trace::ThreadId;

use super::group::Container;

/// The most buffers that its site may make while it lives. Many more are a list being built.
const NESTED: u64 = 8;
/// The most that its whole thread may.
const SHORT: u64 = 256;

#[derive(Clone, Copy)]
pub(super) struct NestingEntry {
    thread: ThreadId,
    from: Container,
    /// The counts of its thread's and its container's allocations, with this one.
    of_thread: u64,
    of_container: u64,
}

#[derive(Default)]
struct ContainerNesting {
    allocations: u64,
    /// A bit for each of the latest buffers that lives, the youngest lowest.
    live: u32,
}

#[derive(Default)]
struct ThreadNesting {
    allocations: u64,
    nests: FxHashMap<Container, ContainerNesting>,
}

#[derive(Default)]
pub(super) struct Nesting(FxHashMap<ThreadId, ThreadNesting>);

impl Nesting {
    pub(super) fn enter(&mut self, id: ThreadId, from: Container) -> NestingEntry {
        let thread = self.0.entry(id).or_default();
        let nest = thread.nests.entry(from).or_default();
        thread.allocations += 1;
        (nest.allocations, nest.live) = (nest.allocations + 1, nest.live << 1 | 1);
        let (of_thread, of_container) = (thread.allocations, nest.allocations);
        NestingEntry { thread: id, from, of_thread, of_container }
    }

    /// Says whether it kept to stack order.
    pub(super) fn leave(&mut self, id: ThreadId, entry: NestingEntry) -> bool {
        let Some(thread) = self.0.get_mut(&entry.thread) else { return false };
        let nest = thread.nests.entry(entry.from).or_default();
        let younger = nest.allocations - entry.of_container;
        if younger > NESTED {
            return false;
        }
        nest.live &= !(1 << younger);
        let is_on_top = nest.live & ((1 << younger) - 1) == 0;
        is_on_top && id == entry.thread && thread.allocations - entry.of_thread <= SHORT
    }

    pub(super) fn end_thread(&mut self, id: ThreadId) {
        self.0.remove(&id);
    }
}
