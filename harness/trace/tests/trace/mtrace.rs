use crate::{assert_refused, read};

const LOG: &str = "= Start\n\
    @ ./my game [x]:[0x12ab] + 0x10 0x100\n\
    @ /lib/libstdc++.so.6:(_Znwm+1c)[0xa958c] + 0x20 0\n\
    @ ./g:[0x1] < 0x10\n@ ./g:[0x1] > 0x30 0x200\n\
    @ ./g:[0x2] + (nil) 0x4000000000000000\n@ ./g:[0x3] ! 0x30 0x4000000000000000\n\
    + 0x40 0x8\n- 0x30\n- 0x99\n= End\n";

#[test]
fn every_event_is_read() {
    let log = read(LOG);
    assert_eq!((log.totals(), log.trace.summary().reallocs), ((4, 0x208, 8), 1));
    let label = |block: usize| log.trace.symbols().label(log.blocks()[block].site.unwrap());
    assert_eq!([label(0), label(1)], ["./my game [x]+0x12ab", "_Znwm"]);
    assert_eq!(log.trace.warnings(), ["1 free of an unknown block was skipped (line 10)"]);
}

#[test]
fn a_killed_run_is_read_and_a_bad_line_is_named() {
    let cut = read("= Start\n+ 0x10 0x8\n+ 0x10 0x20\n@ ./g:[0x");
    assert_eq!((cut.totals(), cut.trace.warnings().len()), ((2, 0x20, 0x20), 2));
    assert_refused("= Start\n+ 0x10\n", "t:2: expected a size");
    assert_refused("= Start\nhello\n", "t:2: expected one of");
}

#[test]
fn no_call_is_skipped_in_silence() {
    for (lines, warning) in [
        ("< 0x10\n", "1 call has no result, and was skipped (line 3)"),
        ("< 0x10\n< 0x10\n> 0x20 0x8\n", "1 call has no result, and was skipped (line 3)"),
        ("> 0x20 0x8\n", "1 realloc of an unknown block was read as an allocation (line 3)"),
        ("= Start+ 0x20 0x8\n", "1 call was not understood, and was skipped (line 3)"),
        ("@ ./g:[0x1]\n", "1 call was not understood, and was skipped (line 3)"),
    ] {
        let log = read(format!("= Start\n+ 0x10 0x8\n{lines}"));
        assert_eq!(log.trace.warnings(), [warning]);
        assert_eq!(log.trace.partial_reasons().is_empty(), lines.starts_with('>'));
    }
}
