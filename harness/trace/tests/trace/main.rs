//! Tests of the trace crate, through its public interface.
#![cfg(test)]

mod android;
mod bombs;
mod capture;
mod compression;
mod csv;
mod endings;
mod excerpts;
mod heaptrack;
mod limits;
mod mtrace;
mod released;
mod thread_names;
mod tracy;
mod uht;
mod valgrind;
mod workloads;

use proptest::test_runner::{Config, RngSeed};
use unheap_trace::{Action, Block, Event, Trace};

/// A trace that has been read to its end.
struct Read {
    trace: Trace,
    events: Vec<Event>,
}

impl Read {
    fn of(mut trace: Trace) -> Result<Self, unheap_trace::Error> {
        let mut events = Vec::new();
        while let Some(batch) = trace.next_batch()? {
            events.extend(batch.events);
        }
        Ok(Self { trace, events })
    }

    /// Allocations, peak live bytes, and live bytes at the end.
    fn totals(&self) -> (u64, u64, u64) {
        let summary = self.trace.summary();
        (summary.allocations, summary.peak_live_bytes, summary.live_bytes)
    }

    fn blocks(&self) -> Vec<Block> {
        let block = |event: &Event| match event.action {
            Action::Alloc(_, block) | Action::Realloc(_, block) => Some(block),
            _ => None,
        };
        self.events.iter().filter_map(block).collect()
    }
}

fn try_read(bytes: impl Into<Vec<u8>>) -> Result<Read, unheap_trace::Error> {
    Read::of(Trace::from_bytes("t", bytes)?)
}

fn read(bytes: impl Into<Vec<u8>>) -> Read {
    try_read(bytes).unwrap()
}

fn to_uht(mut trace: Trace) -> Vec<u8> {
    let mut bytes = Vec::new();
    trace.write_uht(&mut bytes).unwrap();
    bytes
}

fn to_csv(bytes: impl Into<Vec<u8>>) -> String {
    let mut csv = Vec::new();
    Trace::from_bytes("t", bytes).unwrap().write_csv(&mut csv).unwrap();
    String::from_utf8(csv).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl Into<Vec<u8>>, beginning: &str) {
    let error = try_read(bytes).err().expect("an error").to_string();
    assert!(error.starts_with(beginning), "{error}");
}

#[track_caller]
fn assert_same(a: &Read, b: &Read) {
    assert!(a.events == b.events);
    assert_eq!(a.trace.symbols(), b.trace.symbols());
    assert_eq!(a.trace.summary(), b.trace.summary());
    assert_eq!(a.trace.origin(), b.trace.origin());
    assert_eq!(a.trace.warnings(), b.trace.warnings());
    assert_eq!(a.trace.partial_reasons(), b.trace.partial_reasons());
    assert_eq!(a.trace.process_memory(), b.trace.process_memory());
    assert_eq!(a.trace.pool_bytes(), b.trace.pool_bytes());
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
