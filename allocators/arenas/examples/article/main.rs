//! The cases in "Game++. Heap? Less", with the allocations that each way of writing them makes:
//!
//! `cargo run --release --example article [CASE]...`

mod cases;
#[cfg(test)]
mod tests;
mod tiny_heap;

use std::alloc::System;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use cases::Scenario;
use unheap_arenas::guard::{self, Guarded};

#[global_allocator]
static GLOBAL: Guarded<System> = Guarded::new(System);

fn main() {
    let names: Vec<String> = std::env::args().skip(1).collect();
    let is_wanted = |case: &str| names.is_empty() || names.iter().any(|name| case.contains(name));
    for mut case in cases::all().filter(|case| is_wanted(&case.name)) {
        println!("{}", case.name);
        let counts = count_allocations(&mut case);
        for (allocations, approach) in counts.into_iter().zip(&case.approaches) {
            println!("  {:<28}{allocations:>7} allocations", approach.name);
        }
    }
    if is_wanted("tiny heap") {
        println!("tiny heap\n{}", tiny_heap::fragment());
    }
}

/// Runs each approach once, and checks that all give the same answer.
fn count_allocations(case: &mut Scenario) -> Vec<u64> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
    fn wrap(work: &mut dyn FnMut()) {
        ALLOCATIONS.fetch_add(guard::count(work).1.allocations, Ordering::Relaxed);
    }
    let _turn = ONE_AT_A_TIME.lock();
    let (answers, counts): (Vec<u64>, Vec<u64>) = (case.approaches.iter_mut())
        .map(|approach| ((approach.run)(wrap, 1), ALLOCATIONS.swap(0, Ordering::Relaxed)))
        .unzip();
    assert!(answers.iter().all(|&answer| answer == answers[0]), "{}: {answers:?}", case.name);
    counts
}
