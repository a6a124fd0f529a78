use crate::{Read, assert_refused, read};

#[test]
fn every_call_is_read() {
    let log = read(
        "7: malloc 0x10 100 1000000 1000050\n\
         7: calloc 0x20 3 10 2000000 2000050\n\
         8: memalign 0x40 64 0 3000000 3000050\n\
         8: realloc 0x50 0x10 200 4000000 4000050\n\
         8: realloc 0x60 0x0 5 5000000 5000050\n\
         7: free 0x0 6000000 6000050\n\
         7: free 0x20 7000000 7000050\n\
         8: thread_done 0x0 9000000\n",
    );
    assert_eq!(log.totals(), (5, 235, 205));
    let blocks = log.blocks();
    assert!(blocks[1].zeroed && !blocks[0].zeroed);
    assert_eq!(blocks[2].align.unwrap().bytes(), 64);
    assert_eq!((log.trace.summary().reallocs, log.trace.summary().duration_ms), (1, 8));
    assert!(log.trace.warnings().is_empty());
}

#[test]
fn failures_change_nothing_and_a_realloc_to_zero_frees() {
    let log = read(
        "1: malloc 0x10 8\n1: malloc 0x0 999\n1: realloc 0x0 0x10 999\n\
         1: malloc 0x20 4\n1: realloc 0x0 0x20 0\n",
    );
    assert_eq!(log.totals(), (2, 12, 8));
}

#[test]
fn a_reused_thread_id_is_a_new_thread() {
    let log = read("1: malloc 0x10 8\n1: thread_done 0x0\n1: free 0x10\n");
    assert_eq!((log.trace.summary().threads, log.trace.summary().peak_live_threads), (2, 1));
}

#[test]
fn a_late_free_ends_the_old_block_and_not_the_new() {
    let log = read("1: malloc 0x10 100\n2: malloc 0x10 7\n1: free 0x10\n");
    assert_eq!(log.totals(), (2, 100, 7));
    let same_thread = read("1: malloc 0x10 100\n1: malloc 0x10 7\n1: free 0x10\n");
    assert_eq!(same_thread.totals(), (2, 100, 0));
}

#[test]
fn a_bad_line_is_named() {
    assert_refused("1: malloc 0x10 8\n1: malloc 0x20 big\n", "t:2: expected a size in \"1: malloc");
    assert_refused("1: malloc 0x10 8\n1: mmap 0x20 8\n", "t:2: expected malloc, calloc");
}

fn touched(log: &Read) -> Vec<u64> {
    log.blocks().iter().map(|block| block.touched).collect()
}

#[test]
fn present_bytes_are_the_touched_bytes_of_the_block_that_ends() {
    let calls = [
        ("malloc 0x10 9000", ""),
        ("realloc 0x0 0x10 99999", "1"),
        ("realloc 0x10 0x10 20000", "4096"),
        ("calloc 0x20 1 100", ""),
        ("malloc 0x30 7000", ""),
        ("malloc 0x40 5000", ""),
        ("free 0x10", "8192"),
        ("free 0x20", "112"),
        ("free 0x30", "-1"),
    ];
    for layout in ["PRESENT", "PRESENT TIMES", "TIMES PRESENT"] {
        let lines = calls.iter().zip(1..).map(|((call, present), ms)| {
            let times = format!("{ms}000000 {ms}000050");
            format!("1: {call} {}\n", layout.replace("PRESENT", present).replace("TIMES", &times))
        });
        let log = read(lines.collect::<String>());
        assert_eq!(touched(&log), [4096, 8192, 100, 7000, 5000], "{layout}");
        assert_eq!(log.totals(), (5, 32_100, 5000));
        assert_eq!(log.trace.summary().duration_ms, if layout == "PRESENT" { 0 } else { 8 });
        assert!(matches!(log.trace.warnings(), [only] if only.contains("3 of 5 blocks")));
    }
}

#[test]
fn doubtful_present_bytes_are_not_used() {
    let race = read("1: malloc 0x10 100\n2: malloc 0x10 70\n1: free 0x10 0\n2: free 0x10 0\n");
    assert_eq!(touched(&race), [100, 70]);
    assert!(race.trace.warnings()[1].ends_with("(line 2)"));
    assert_eq!(touched(&read("1: malloc 0x10 9000\n1: free 0x20 0\n1: free 0x10 40")), [9000]);
}

#[test]
fn a_block_that_outlives_the_lookahead_counts_as_wholly_written() {
    let idle = "1: free 0x0\n".repeat((1 << 20) - 3);
    let log = read(format!(
        "1: free 0x0 0\n1: malloc 0x10 100\n1: malloc 0x20 200\n{idle}\
         1: free 0x20 2\n1: free 0x0\n1: free 0x10 1\n"
    ));
    assert_eq!((touched(&log), log.totals()), (vec![100, 2], (2, 300, 0)));
}
