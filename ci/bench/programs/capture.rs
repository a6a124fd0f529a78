//! Usage: capture THREADS CALLS     The same as `capture.cpp` for Rust. It captures if UNHEAP_CAPTURE_FILE is set.

use std::alloc::System;
use std::time::Instant;
use std::{env, fs, hint, thread};

#[global_allocator]
static ALLOCATOR: unheap_record::Recorded<System> = unheap_record::Recorded(System);

fn churn(calls: u64, marks_frames: bool) {
    let (mut blocks, mut random) = (vec![Vec::<u8>::new(); 1024], 1_u32);
    for call in (0..calls).step_by(2) {
        random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        blocks[random as usize >> 22] =
            hint::black_box(Vec::with_capacity(16 + (random as usize >> 8) % 500));
        if marks_frames && call % (1 << 14) == 0 {
            unheap_record::frame();
        }
    }
}

fn main() {
    let file =
        env::var_os("UNHEAP_CAPTURE_FILE").map(|path| fs::File::create(path).expect("a file"));
    let _capture = file.map(|file| unheap_record::Capture::start(file).expect("a capture"));
    let [threads, calls] =
        [1, 2].map(|at| env::args().nth(at).and_then(|it| it.parse().ok()).expect("a number"));
    let start = Instant::now();
    thread::scope(|scope| {
        (0..threads).for_each(|index| _ = scope.spawn(move || churn(calls, index == 0)))
    });
    println!("{}", start.elapsed().as_nanos() as f64 / calls as f64);
}
