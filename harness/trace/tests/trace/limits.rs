use std::fmt::Write;

use unheap_trace::Trace;

use crate::{assert_refused, read};

fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(row).fold("op,id,size,site,thread\n".to_owned(), |csv, row| csv + &row + "\n")
}

#[test]
fn a_stack_may_be_deep_but_not_endless() {
    let nested = |depth| {
        let mut log = "v 10400 3\ns 1 f\ni 10 1 1\n".to_owned();
        (0..depth).for_each(|caller| writeln!(log, "t 1 {caller:x}").unwrap());
        log + &format!("a 8 {depth:x}\n+ 0\n")
    };
    assert_eq!(read(nested(16_384)).totals(), (1, 8, 8));
    assert_refused(nested(16_385), "t:16390: a call stack is over 16384 frames deep");
}

#[test]
fn tables_must_fit_in_memory_and_events_need_not() {
    let within_a_mebibyte = |csv: String| {
        let mut trace = Trace::from_bytes("t", csv).unwrap();
        trace.limit_memory(1 << 20);
        trace.read_to_end().map_err(|error| error.to_string())
    };
    within_a_mebibyte(rows(50_000, |id| format!("alloc,{id},1,f,0\nfree,{id},,,0"))).unwrap();
    for csv in [
        rows(50_000, |id| format!("alloc,{id},1,f,0")),
        rows(50_000, |id| format!("alloc,1,1,f{id},0\nfree,1,,,0")),
        rows(50_000, |_| "frame,,,,0".into()),
        rows(50_000, |id| format!("alloc,1,1,,{id}\nfree,1,,,{id}\nthread_end,,,,{id}")),
    ] {
        assert!(within_a_mebibyte(csv).unwrap_err().contains("needs more than the 1 MiB"));
    }
}

#[test]
fn more_symbols_than_a_chunk_holds_are_written_in_several() {
    let names = (0..300_000).map(|name| format!("s 1 {name:x}\nt 0 0\n")).collect::<String>();
    let log = format!("v 10400 3\n{names}i 10 1 1\n{}a 8 1\n+ 0\n", "t 1 0\n".repeat(300_000));
    let (mut trace, mut uht) = (Trace::from_bytes("t", log).unwrap(), Vec::new());
    trace.write_uht(&mut uht).unwrap();
    assert!(read(uht).trace.symbols() == trace.symbols());
}
