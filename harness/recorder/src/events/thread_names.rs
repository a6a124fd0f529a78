//! The names that a game gives its threads.

use rustc_hash::FxHashMap;
use unheap_trace::{Symbols, ThreadId};

#[derive(Default)]
pub(crate) struct ThreadNames {
    /// The shim's number for each thread, in order of starting.
    started: Vec<(u32, ThreadId)>,
    /// The latest of each, by the shim's number.
    names: FxHashMap<u32, [u64; 2]>,
}

impl ThreadNames {
    pub(super) fn start(&mut self, number: u32, thread: ThreadId) {
        self.started.push((number, thread));
    }

    pub(crate) fn rename(&mut self, number: u32, padded_name: [u64; 2]) {
        self.names.insert(number, padded_name);
    }

    /// Once any thread has a name, the first is `main`, as filters and budget files call it.
    pub(crate) fn add_to(self, symbols: &mut Symbols) {
        for (place, (number, thread)) in self.started.into_iter().enumerate() {
            let name = match self.names.get(&number) {
                _ if place == 0 && !self.names.is_empty() => "main".into(),
                Some(padded) => {
                    String::from_utf8_lossy(padded.map(u64::to_le_bytes).as_flattened())
                        .into_owned()
                }
                None => continue,
            };
            let name = symbols.intern(name.trim_end_matches('\0'));
            symbols.name_thread(thread, name);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }
}
