//! Groups threads by name, so that a game with a new thread for each job makes no more rows.

use rustc_hash::FxHashMap;
use unheap_trace::{Symbols, ThreadId};

use crate::shared::walk::entry;

const MOST_GROUPS: usize = 256;
const OTHERS: &str = "later threads";

#[derive(Default)]
pub(super) struct ThreadGroups {
    pub(super) names: Vec<String>,
    by_name: FxHashMap<String, u32>,
    by_thread: Vec<Option<u32>>,
}

impl ThreadGroups {
    #[inline]
    pub(super) fn of(&mut self, thread: ThreadId, symbols: &Symbols) -> u32 {
        let known = self.by_thread.get(thread.index()).copied().flatten();
        known.unwrap_or_else(|| self.add(thread.index(), symbols))
    }

    #[cold]
    fn add(&mut self, index: usize, symbols: &Symbols) -> u32 {
        let mut name = symbols.thread_name(index).map_or_else(|| index.to_string(), String::from);
        if self.names.len() >= MOST_GROUPS && !self.by_name.contains_key(&name) {
            name = OTHERS.into();
        }
        let group = *self.by_name.entry(name).or_insert_with_key(|name| {
            self.names.push(name.clone());
            self.names.len() as u32 - 1
        });
        *entry(&mut self.by_thread, index).insert(group)
    }
}
