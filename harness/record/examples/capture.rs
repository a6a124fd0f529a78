//! A Rust game that writes a capture of itself, on any system and with no launcher.
//!
//! ```sh
//! cargo run --example capture
//! unheap stat game.uhc
//! ```

use std::alloc::System;
use std::fs::File;
use std::hint::black_box;
use std::{io, thread};

use unheap_record::{Capture, Recorded};

#[global_allocator]
static ALLOCATOR: Recorded<System> = Recorded(System);

#[inline(never)]
fn find_path() {
    let _tag = unheap_record::tag("ai");
    let mut path = Vec::<u8>::with_capacity(100);
    black_box(&mut path).reserve_exact(200);
}

fn main() -> io::Result<()> {
    let capture = Capture::start_with_stacks(File::create("game.uhc")?)?;
    let worker = thread::spawn(|| {
        unheap_record::thread_name("paths");
        (0..500).for_each(|_| find_path());
    });
    for _ in 0..60 {
        find_path();
        unheap_record::frame();
    }
    worker.join().expect("the worker does not panic");
    capture.stop()
}
