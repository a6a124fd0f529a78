//! Times the pools against `Box`, on the system allocator: `cargo bench --bench pool [CASE]...`

mod timing;

use std::hint::black_box;
use std::thread;

use unheap_arenas::{Pool, SharedPool};

const WAVE: usize = 1000;
/// Enough waves that starting a thread is a small part of its time.
const WAVES: usize = 100;

type Bullet = [f32; 12];

/// Makes waves of values, and drops each wave as a whole.
fn waves<H>(repeats: usize, make: impl Fn(Bullet) -> H) {
    let mut live = Vec::with_capacity(WAVE);
    for _ in 0..repeats * WAVES {
        live.extend((0..WAVE).map(|_| make(black_box([0.0; 12]))));
        black_box(&mut live).clear();
    }
}

fn on_threads(count: usize, work: impl Fn() + Sync) {
    thread::scope(|threads| (0..count).for_each(|_| _ = threads.spawn(&work)));
}

fn main() {
    println!("{:<28}{:>13}{:>13}{:>13}", "ns to make and drop", "Box", "SharedPool", "Pool");
    for (case, count) in [("one thread", 1), ("two threads", 2), ("eight threads", 8)] {
        if !timing::is_wanted(case) {
            continue;
        }
        let shared = SharedPool::with_capacity(count * WAVE);
        let own_pool = |repeats| {
            let pool = Pool::with_capacity(WAVE);
            waves(repeats, |bullet| pool.alloc(bullet));
        };
        let results = timing::measure(&mut [
            &mut |repeats| on_threads(count, || waves(repeats, Box::new)),
            &mut |repeats| on_threads(count, || waves(repeats, |bullet| shared.alloc(bullet))),
            &mut |repeats| on_threads(count, || own_pool(repeats)),
        ]);
        print!("{case:<28}");
        for result in &results {
            print!("{:>13.2}", result.nanoseconds / (count * WAVES * WAVE) as f64);
        }
        println!("   SharedPool is {:.2}× as fast as Box", 1.0 / results[1].ratio_to_first);
    }
}
