//! Logs whose last line has no line end, because an editor stripped it or a program was killed.

use crate::read;

const RAW: &str = "v 10400 3\nx 1 g\nt 1 0\n+ 100 1 55a0\n+ 20 1 55b0\n";
const MTRACE: &str = "= Start\n+ 0x55a0 0x100\n@ ./g:[0x1] + 0x55b0 0x20\n";
const VALGRIND: &str = "--7-- malloc(256) = 0x55A0\n--7-- malloc(32) = 0x55B0\n";
const ANDROID: &str = "1: malloc 0x55a0 256\n1: malloc 0x55b0 32\n";
const TIMED: &str = "1: malloc 0x55a0 256 5000000 5000050\n";

fn interpreted() -> String {
    let classes: String = (1..=0x12).map(|size| format!("a {size:x} 0\n")).collect();
    format!("v 10400 3\n{classes}+ 1\n+ 11\n")
}

#[test]
fn a_line_that_can_be_told_whole_is_read_and_no_cut_of_it_is() {
    let interpreted = interpreted();
    for (log, last) in [
        (RAW, "- 55a0"),
        (RAW, "+ 4000 1 55c0"),
        (&interpreted, "+ 11"),
        (&interpreted, "- 11"),
        (MTRACE, "@ ./g:[0x2] - 0x55a0"),
        (MTRACE, "= End"),
        (VALGRIND, "--7-- free(0x55A0)"),
        (VALGRIND, "--7-- realloc(0x55A0,4000) = 0x55C0"),
        (ANDROID, "1: free 0x55a0"),
        (ANDROID, "1: thread_done 0x0"),
        (TIMED, "1: malloc 0x55c0 4000 9000000 9000050"),
        (TIMED, "1: thread_done 0x0 9000000"),
    ] {
        let unended = read(format!("{log}{last}"));
        assert_eq!(unended.events, read(format!("{log}{last}\n")).events, "{last}");
        assert_eq!(unended.trace.warnings(), [""; 0], "{last}");
        for cut in (1..last.len()).map(|length| &last[..length]) {
            let cut_log = read(format!("{log}{cut}"));
            assert_eq!(cut_log.events, read(log).events, "{cut}");
            let [only] = cut_log.trace.warnings() else { panic!("{cut}") };
            assert!(only.contains("cut off"), "{cut}");
        }
    }
}

#[test]
fn the_closing_lines_of_a_tool_need_no_line_end() {
    for (log, last) in [(RAW, "R 1a2"), (&interpreted(), "# ips: 12"), (VALGRIND, "==7== ERROR")] {
        assert_eq!(read(format!("{log}{last}")).trace.warnings(), [""; 0], "{last}");
    }
}

#[test]
fn a_line_that_ends_in_its_size_is_skipped_even_if_it_parses() {
    for (log, last) in [(MTRACE, "+ 0x55c0 0x40"), (ANDROID, "1: malloc 0x55c0 40")] {
        let cut = read(format!("{log}{last}"));
        assert_eq!(cut.totals(), (2, 288, 288));
        assert!(cut.trace.warnings()[0].ends_with("if that line is whole, end it with a newline"));
    }
}

#[test]
fn a_csv_row_that_ends_in_its_size_is_read_with_a_warning() {
    let csv = read("op,id,size\nalloc,a,40");
    assert_eq!(csv.totals(), (1, 40, 40));
    let warning = "line 2 has no line end, and was read; check that its last cell is whole";
    assert_eq!(csv.trace.warnings(), [warning]);
    assert_eq!(read("op,id,size\nalloc,a,40\nfree,a,").trace.warnings(), [""; 0]);
}
