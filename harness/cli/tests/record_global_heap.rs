//! A Rust game that ships this project's heap.
#![cfg(all(test, target_arch = "x86_64"))]

mod global_allocator;

use unheap_arenas::{GlobalHeap, Heap};

static HEAP: Heap = Heap::new();
#[global_allocator]
static ALLOCATOR: GlobalHeap = GlobalHeap::new(&HEAP);
