//! A heap's starting state. Some peaks depend on the few blocks that came before the game's own.

use std::alloc::Layout;

use unheap_backends::{Backend, Request};

const MOST_BLOCKS: u64 = 48;
/// Sizes go from 16 bytes up to twice this power of 2.
const LARGEST_LOG2: u64 = 12;

/// Leaves a few small blocks in the heap for good, which `start` picks. 0 picks none.
///
/// # Safety
/// `local` must be this thread's, and no other call may be under way.
pub(super) unsafe fn leave_blocks<B: Backend>(backend: &B, local: &mut B::Local<'_>, start: u64) {
    for size in sizes(start) {
        let layout = Layout::from_size_align(size as usize, 8).expect("the size is small");
        // SAFETY: the caller promises the rest, and the size is not 0.
        std::hint::black_box(unsafe { backend.alloc(local, Request::new(layout)) });
    }
}

fn sizes(start: u64) -> impl Iterator<Item = u64> {
    let mut state = start;
    // A linear congruential generator, whose high bits are good enough for this.
    let mut below = move |end: u64| {
        state = state.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (state >> 33) % end
    };
    let count = if start == 0 { 0 } else { 1 + below(MOST_BLOCKS) };
    (0..count).map(move |_| {
        let least = 1 << (4 + below(LARGEST_LOG2 - 3));
        least + below(least)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::sizes;

    #[test]
    fn each_start_has_its_own_small_blocks_and_the_first_has_none() {
        let starts = BTreeSet::from_iter((1..=100).map(|start| Vec::from_iter(sizes(start))));
        assert_eq!((starts.len(), sizes(0).count()), (100, 0));
        assert!(starts.iter().flatten().all(|size| (16..8192).contains(size)));
    }
}
