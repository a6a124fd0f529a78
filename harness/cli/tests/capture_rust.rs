//! A Rust program's capture of itself, which must be the only one in its process.
#![cfg(test)]

use std::alloc::System;
use std::hint::black_box;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use unheap_record::{Capture, Recorded};
use unheap_trace::{Action, Trace};

/// The inner one must stay silent.
#[global_allocator]
static ALLOCATOR: Recorded<Recorded<System>> = Recorded(Recorded(System));

/// It grows on the heap that is being captured, until it is full.
#[derive(Clone)]
struct Disk {
    bytes: Arc<Mutex<Vec<u8>>>,
    room: usize,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut saved = self.bytes.lock().unwrap();
        let count = bytes.len().min(self.room - saved.len());
        saved.extend(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn grow_paths() {
    for _ in 0..20_000 {
        black_box(Vec::<u8>::with_capacity(7001)).reserve_exact(7002);
    }
}

fn capture(room: usize) -> (io::Result<()>, Trace) {
    let disk = Disk { bytes: Arc::default(), room };
    let capture = Capture::start(disk.clone()).unwrap();
    assert_eq!(Capture::start(io::sink()).unwrap_err().kind(), io::ErrorKind::ResourceBusy);
    std::thread::scope(|scope| {
        scope.spawn(grow_paths);
        let _tag = unheap_record::tag("ai");
        grow_paths();
    });
    unheap_record::frame();
    let stopped = capture.stop();
    (stopped, Trace::from_bytes("t", disk.bytes.lock().unwrap().clone()).unwrap())
}

#[test]
fn a_capture_has_each_call_once_and_a_full_disk_stops_only_it() {
    let (stopped, mut trace) = capture(usize::MAX);
    let (mut allocs, mut reallocs, mut tagged) = (0, 0, 0);
    while let Some(batch) = trace.next_batch().unwrap() {
        for event in batch.events {
            match event.action {
                Action::Alloc(_, block) if block.size == 7001 => {
                    (allocs, tagged) = (allocs + 1, tagged + u32::from(block.tag.is_some()));
                }
                Action::Realloc(_, block) if block.size == 7002 => reallocs += 1,
                _ => {}
            }
        }
    }
    assert_eq!((allocs, reallocs, tagged, trace.summary().frames), (40_000, 40_000, 20_000, 1));
    assert_eq!(trace.summary().largest_block_bytes, 7002);
    assert!(stopped.is_ok() && trace.is_of_rust_program() && trace.partial_reasons().is_empty());

    let (stopped, mut trace) = capture(100_001);
    trace.read_to_end().unwrap();
    assert!(stopped.is_err() && (1..80_000).contains(&trace.summary().allocations));
}
