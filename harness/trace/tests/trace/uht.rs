use std::fmt::Write;

use proptest::prelude::*;
use unheap_trace::Trace;

use crate::{Read, assert_refused, assert_same, read, seeded, to_csv, to_uht, try_read};

/// A thread, and a depth.
type Scope = (usize, u32);

/// A valid CSV trace with every kind of event and column, steered by arbitrary numbers.
fn any_trace() -> impl Strategy<Value = String> {
    let size = prop_oneof![0..300u64, 0..1u64 << 40];
    let step = (0..12u8, 0..4usize, size, any::<[u8; 4]>());
    prop::collection::vec(step, 0..300).prop_map(|steps| {
        let mut csv = "time_ns,thread,op,id,size,align,touched,site,tag,lifetime\n".to_owned();
        // Each live block's id, and the scope that it must not outlive or its last frame.
        let mut live: Vec<(usize, Option<Scope>, u64)> = Vec::new();
        let (mut depths, mut frame, mut time) = ([0u32; 4], 0, 0u64);
        for (id, (kind, thread, size, [a, b, c, d])) in steps.into_iter().enumerate() {
            time += u64::from(a.saturating_sub(200)) * 700_000;
            let mut row = |rest: String| writeln!(csv, "{time},{thread},{rest}").unwrap();
            let align = if b < 64 { String::new() } else { (1u64 << (b % 22)).to_string() };
            let touched = size >> (c % 3);
            let site = ["", "f", "\"g<a, \"\"b\"\">\""][usize::from(c) / 100];
            let mut free_all = |due: &dyn Fn(Option<Scope>, u64) -> bool, mark: &str| {
                let ended = live.extract_if(.., |&mut (_, scope, last)| due(scope, last));
                ended.for_each(|(id, ..)| row(format!("free,{id}")));
                row(mark.to_owned());
            };
            match kind {
                0 => {
                    free_all(&|_, last| last == frame, "frame");
                    frame += 1;
                }
                1 => {
                    row("scope_begin".into());
                    depths[thread] += 1;
                }
                2 if depths[thread] > 0 => {
                    free_all(&|scope, _| scope == Some((thread, depths[thread])), "scope_end");
                    depths[thread] -= 1;
                }
                3 if d < 64 => {
                    let is_own = |scope: Scope| scope.0 == thread;
                    free_all(&|scope, _| scope.is_some_and(is_own), "thread_end");
                    depths[thread] = 0;
                }
                4..=6 if !live.is_empty() => {
                    row(format!("free,{}", live.remove(usize::from(d) % live.len()).0));
                }
                7 if !live.is_empty() => {
                    let id = live[usize::from(d) % live.len()].0;
                    row(format!("realloc,{id},{size},,{touched},{site}"));
                }
                _ => {
                    let (lifetime, scope, last) = match u64::from(d % 8) {
                        0 if depths[thread] > 0 => {
                            ("scope".into(), Some((thread, depths[thread])), u64::MAX)
                        }
                        frames @ 1..=3 => (frames.to_string(), None, frame + frames - 1),
                        _ => (String::new(), None, u64::MAX),
                    };
                    let (op, tag) =
                        (["alloc", "calloc"][id % 2], ["", "ai", "é"][usize::from(a % 3)]);
                    row(format!("{op},{id},{size},{align},{touched},{site},{tag},{lifetime}"));
                    live.push((id, scope, last));
                }
            }
        }
        csv
    })
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_trace_survives_uht(csv in any_trace()) {
        let uht = to_uht(Trace::from_bytes("t", &*csv).unwrap());
        assert_same(&read(uht), &read(csv));
    }

    #[test]
    fn any_trace_survives_csv(csv in any_trace()) {
        assert_same(&read(to_csv(&*csv)), &read(csv));
    }

    #[test]
    fn a_flipped_bit_is_never_read_as_good(csv in any_trace(), place: prop::sample::Index, bit in 0..8) {
        let mut uht = to_uht(Trace::from_bytes("t", csv).unwrap());
        let place = place.index(uht.len());
        uht[place] ^= 1u8 << bit;
        prop_assert!(try_read(uht).is_err());
    }
}

/// Long enough for several chunks, and for blocks too old to be named by their age.
const LONG: &str = "churn:frames=700";

#[test]
fn a_long_trace_survives_and_a_cut_one_keeps_its_whole_chunks() {
    let uht = to_uht(Trace::workload(LONG).unwrap());
    let whole = Read::of(Trace::workload(LONG).unwrap()).unwrap();
    assert_same(&read(&uht[..]), &whole);

    let cut = read(&uht[..uht.len() * 3 / 4]);
    assert!(cut.events.len() >= 1 << 18 && whole.events.starts_with(&cut.events));
    assert!(matches!(cut.trace.warnings(), [only] if only.starts_with("the file is cut off")));
    assert_refused(&uht[..200], "t: is damaged (it is cut off before its first events)");
    assert_refused([&uht[..], b"x"].concat(), "t: is damaged (there is more");
}

#[test]
fn events_are_numbered_through_all_batches_as_csv_rows_are() {
    let (mut trace, mut numbers) = (Trace::workload("paths:frames=20").unwrap(), Vec::new());
    while let Some(batch) = trace.next_batch().unwrap() {
        numbers.extend(batch.numbered().map(|(number, _)| number));
    }
    let csv = to_csv(to_uht(Trace::workload("paths:frames=20").unwrap()));
    let rows = csv.lines().count() as u64 - 1;
    assert!(rows > 10_000 && numbers.into_iter().eq(1..=rows));
}

#[test]
fn warnings_and_gaps_survive() {
    let log = "1: malloc 0x10 8\n1: free 0x20\n";
    let converted = read(to_uht(Trace::from_bytes("t", log).unwrap()));
    assert_eq!(converted.trace.warnings().len(), 1);
    assert_same(&converted, &read(log));
}

#[test]
fn a_newer_version_is_named() {
    let mut uht = to_uht(Trace::workload("paths:frames=1").unwrap());
    uht[8] = 3;
    assert_refused(uht, "t: is .uht version 3, newer than version 2");
}

#[test]
fn a_partly_read_trace_is_not_written() {
    let mut trace = Trace::workload("churn").unwrap();
    trace.next_batch().unwrap();
    assert!(trace.write_uht(Vec::new()).unwrap_err().to_string().contains("partly read"));
}
