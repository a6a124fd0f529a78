//! A Rust game that wraps a heap which also reports its own blocks.
#![cfg(all(test, target_arch = "x86_64"))]

mod global_allocator;

use unheap_arenas::{GlobalHeap, Heap};
use unheap_record::Recorded;

static HEAP: Heap = Heap::new();
#[global_allocator]
static ALLOCATOR: Recorded<GlobalHeap> = Recorded(GlobalHeap::new(&HEAP));
