//! `.uhc` captures: a kept sample of each version, and records written out here.

use unheap_trace::{Action, Gap, Lifetime, Trace};

use crate::{Read, assert_refused, assert_same, read, to_uht, try_read};

/// Of `docs/guides/examples/engine.cpp`, built for Windows with stacks, and run for 3 frames.
const VERSION_1: &[u8] = include_bytes!("version-1.uhc");
const HOOKED: u8 = 0x80;

#[derive(Default)]
struct Records {
    body: Vec<u8>,
    address: u64,
}

impl Records {
    fn put(&mut self, kind: u8, numbers: &[u64]) -> &mut Self {
        self.body.push(kind);
        numbers.iter().for_each(|&it| _ = leb128::write::unsigned(&mut self.body, it).unwrap());
        self
    }

    fn named(&mut self, kind: u8, name: &str) -> &mut Self {
        self.put(kind, &[name.len() as u64]).body.extend(name.as_bytes());
        self
    }

    /// `at` is a distance from a likely address, or -1 for null.
    fn call(&mut self, kind: u8, at: i64, numbers: &[u64]) -> &mut Self {
        let address = if at < 0 { 0 } else { (1 << 40) + at as u64 };
        let step = address.wrapping_sub(std::mem::replace(&mut self.address, address)) as i64;
        self.put(kind, &[&[(step << 1 ^ step >> 63) as u64], numbers].concat())
    }

    fn alloc(&mut self, at: i64, size: u64) -> &mut Self {
        self.call(8, at, &[size, 0])
    }

    fn alloc_in(&mut self, allocator: &str, at: i64, size: u64, lifetime: u64) -> &mut Self {
        leb128::write::unsigned(&mut self.named(13, allocator).body, lifetime).unwrap();
        self.alloc(at, size)
    }

    fn free(&mut self, at: i64) -> &mut Self {
        self.call(10, at, &[])
    }

    fn read(&mut self) -> Read {
        let body = [b"\x20\0\x05Linux\0", &self.body[..], &[37]].concat();
        let words = [body.len() as u32, adler2::adler32_slice(&body)].map(u32::to_le_bytes);
        read([&VERSION_1[..12], words.as_flattened(), &body].concat())
    }
}

#[test]
fn version_1_opens_whole() {
    let capture = read(VERSION_1);
    let (origin, summary, symbols) =
        (capture.trace.origin(), capture.trace.summary(), capture.trace.symbols());
    assert_eq!(
        (origin.platform.as_deref(), &origin.gaps[..]),
        (Some("Windows"), &[Gap::Touches][..])
    );
    assert_eq!(
        (summary.allocations, summary.frees, summary.frames, summary.threads),
        (321, 321, 3, 3)
    );
    assert_eq!((summary.declared, summary.phase_marks), (60, 2));
    assert_eq!(symbols.thread_name(1), Some("paths"));
    assert!(symbols.text(symbols.build_ids()[0].module).ends_with("/engine.exe"));
    assert!(capture.blocks().iter().all(|block| block.site.is_some()));
    assert_same(&capture, &read(to_uht(Trace::from_bytes("t", VERSION_1).unwrap())));
}

#[test]
fn a_cut_capture_says_so_and_a_changed_one_is_refused() {
    let whole = read(VERSION_1).events;
    for length in (12..VERSION_1.len()).step_by(97) {
        let Ok(cut) = try_read(&VERSION_1[..length]) else { continue };
        let said = [cut.trace.partial_reasons(), cut.trace.warnings()].concat().concat();
        assert!(said.contains("is cut off") || said.contains("never stopped"), "{length}: {said}");
        assert!(cut.events.len() <= whole.len());
        let mut changed = VERSION_1.to_vec();
        changed[length] ^= 4;
        assert!(
            try_read(changed).is_err_and(|error| error.to_string().contains("damaged"))
                || length_field(length)
        );
    }
    assert_refused([&VERSION_1[..8], &[2, 0, 0, 0]].concat(), "t: is a capture of version 2");
    assert_refused(
        b"\x89UHC\r\r\n\x1a\r\n",
        "t: is a damaged capture (its first bytes are changed",
    );
}

/// A larger length there reads as a cut.
fn length_field(at: usize) -> bool {
    let next = |&start: &usize| {
        Some(start + 8 + u32::from_le_bytes(*VERSION_1[start..].first_chunk()?) as usize)
    };
    std::iter::successors(Some(12), next).any(|start| (start..start + 4).contains(&at))
}

#[test]
fn a_pools_memory_does_not_count_beside_its_blocks() {
    let mut records = Records::default();
    records
        .call(HOOKED | 8, 0, &[1000, 0])
        .alloc_in("level", 0, 500, 0)
        .alloc_in("frame", 0, 10, 0);
    records.alloc_in("level", 500, 20, 0).named(14, "frame").free(0).free(500).call(
        HOOKED | 10,
        0,
        &[],
    );
    let capture = records.read();
    assert_eq!(capture.totals(), (2, 30, 0));
    assert!(
        matches!(capture.trace.warnings(), [only] if only.starts_with("2 block(s), 1500 bytes"))
    );
}

#[test]
fn an_ignored_block_is_left_out_with_its_free() {
    let mut records = Records::default();
    records.put(6, &[]).call(HOOKED | 8, 0, &[1000, 0]).alloc(5000, 7).put(7, &[]).call(
        HOOKED | 10,
        0,
        &[],
    );
    let capture = records.read();
    assert_eq!((capture.totals(), capture.trace.warnings().len()), ((1, 7, 7), 0));
}

#[test]
fn only_lifetimes_that_were_kept_remain() {
    let (mut records, scope) = (Records::default(), u32::MAX.into());
    records
        .alloc_in("kept", 0, 1, 1)
        .named(14, "kept")
        .alloc_in("late", 16, 2, 1)
        .put(1, &[])
        .free(16);
    records.put(2, &[]).alloc_in("stack", 32, 3, scope).free(32).alloc_in("escapes", 48, 4, scope);
    records
        .put(3, &[])
        .put(2, &[])
        .free(48)
        .put(3, &[])
        .put(3, &[])
        .alloc_in("unscoped", 64, 5, scope);
    let capture = records.alloc_in("leaks", 80, 6, 1).put(1, &[]).read();
    let declared = capture.blocks().into_iter().filter(|block| block.lifetime != Lifetime::Heap);
    assert_eq!(Vec::from_iter(declared.map(|block| block.size)), [1, 3]);
    assert_eq!(capture.trace.warnings().len(), 4);
}

#[test]
fn a_realloc_may_move_fail_free_or_cross_another_threads_call() {
    let mut records = Records::default();
    records.put(33, &[1]).alloc(0, 10).call(11, 0, &[]).put(33, &[2]).alloc(0, 1);
    records.put(33, &[1]).call(12, 100, &[20]).call(11, 100, &[]).call(12, -1, &[1 << 50]);
    records.call(11, -1, &[]).call(12, 200, &[300]).call(11, 200, &[]).call(12, -1, &[0]);
    let capture = records.alloc(-1, 1 << 50).free(-1).read();
    assert_eq!((capture.totals(), capture.trace.summary().reallocs), ((4, 321, 21), 1));
    assert_eq!(capture.trace.warnings(), [""; 0]);
}

#[test]
fn one_realloc_may_lie_within_another() {
    let mut records = Records::default();
    records.alloc(0, 10).alloc(100, 1).call(11, 0, &[]).call(11, 100, &[]).call(12, 200, &[2]);
    records.call(11, -1, &[]).call(12, 300, &[4]).call(12, 400, &[20]);
    let capture = records.free(200).free(300).free(400).read();
    assert_eq!((capture.totals(), capture.trace.summary().reallocs), ((5, 26, 0), 2));
}

#[test]
fn an_empty_block_may_share_its_address() {
    let capture = Records::default().alloc(0, 0).alloc(0, 8).free(0).free(0).read();
    assert_eq!((capture.totals(), capture.trace.warnings().len()), ((2, 8, 0), 0));
}

#[test]
fn zeros_in_place_of_the_end_are_a_cut() {
    let mut file = VERSION_1.to_vec();
    file[4096..].fill(0);
    assert!(read(file).trace.partial_reasons()[0].contains("is cut off"));
}

#[test]
fn short_threads_end_and_a_pool_of_workers_stays() {
    let mut records = Records::default();
    for thread in (1..5000).chain(5000..5004).chain(5000..5004) {
        records.put(33, &[thread]).alloc(0, 8).free(0);
    }
    let capture = records.read();
    let ends = capture.events.iter().filter(|event| event.action == Action::ThreadEnd).count();
    assert_eq!((capture.trace.summary().peak_live_threads, ends), (5, 4998));
}

#[test]
fn many_frees_of_unknown_blocks_make_it_partial() {
    let reasons = |frees| {
        let mut records = Records::default();
        (1..=frees).for_each(|at| _ = records.free(at));
        records.alloc(0, 8).read().trace.partial_reasons().len()
    };
    assert_eq!([reasons(50), reasons(51)], [0, 1]);
}
