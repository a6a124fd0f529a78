use crate::{Read, assert_refused, read};

#[test]
fn every_call_is_read() {
    let log = read(
        "==7== Command: ./game --fast\n\
         --7-- malloc(100) = 0xA0\n\
         --7-- realloc(0x0,20)malloc(20) = 0xB0\n\
         --7-- calloc(4611686018427387904,8)realloc(0xA0,300) = 0xC0\n\
         --7-- realloc(0xC0,999999) = 0x0\n\
         --7-- memalign(al 64, size 3) = 0x100\n\
         loading...--7-- _ZnwmSt11align_val_t(size 4, al 512) = 0x200\n\
         --7-- malloc_usable_size(0x200) = 4\n\
         --7-- realloc(0xB0,0)free(0xB0)\n--7--  = 0\n\
         the game's own output (with brackets)\n\
         --7-- _ZdlPvm(0x200)\n--7-- free(0x0)\n--7-- calloc(2,5) = 0xD0\n",
    );
    assert_eq!(log.totals(), (6, 327, 313));
    let aligns: Vec<_> =
        log.blocks().iter().filter_map(|block| Some(block.align?.bytes())).collect();
    assert_eq!(aligns, [64, 512]);
    assert!(log.blocks()[5].zeroed && log.trace.warnings().is_empty());
    assert_eq!(log.trace.origin().command.as_deref(), Some("./game --fast"));
}

#[test]
fn a_result_finds_its_call_after_a_thread_switch() {
    let log = read(
        "--7-- _Znwm(40)malloc(8) = 0xA0\n--7-- _Znam(5)free(0xA0)\n\
         --7--  = 0xB0\n--7--  = 0xC0\n--7-- _ZdlPv(0xB0)\n",
    );
    assert_eq!(log.totals(), (3, 45, 5));
}

#[test]
fn times_are_read_and_a_forked_child_is_left_out() {
    let log = read(
        "--00:00:00:01.500 7-- malloc(8) = 0xA0\n--00:00:00:01.600 9-- free(0xA0)\n\
         --00:00:01:01.750 7-- malloc(8) = 0xB0\n",
    );
    assert_eq!((log.totals(), log.trace.summary().duration_ms), ((2, 16, 16), 61_750));
    assert_eq!(log.trace.warnings(), ["1 line of another process was skipped (line 2)"]);
}

#[test]
fn a_damaged_call_and_a_log_with_none_are_named() {
    assert_refused("--7-- malloc(8) = 0xA0\n--7-- malloc(x) = 0xB0\n", "t:2: expected numbers");
    assert_refused("==7== Memcheck\n==7== Command: ./game\n", "t:2: the log has no calls");
}

/// A log of process 7, from lines without their prefix. Those that begin with `#` are messages.
fn log(lines: &str) -> String {
    let prefix = |line: &str| match line.strip_prefix('#') {
        Some(message) => format!("==7== {message}\n"),
        None => format!("--7-- {line}\n"),
    };
    lines.lines().map(prefix).collect()
}

#[track_caller]
fn read_clean(lines: &str) -> Read {
    let log = read(log(lines));
    assert_eq!([log.trace.warnings(), log.trace.partial_reasons()], [[""; 0]; 2]);
    log
}

fn sizes(log: &Read) -> Vec<u64> {
    log.blocks().iter().map(|block| block.size).collect()
}

#[test]
fn a_realloc_of_null_or_to_zero_may_stand_alone() {
    let log = read_clean(
        "realloc(0x0,100) = 0xA0\nrealloc(0x0,20) = 0xB0\nrealloc(0x0,0) = 0xC0\n\
         realloc(0xA0,0)realloc() with size 0\n#   at 0x48: realloc (vg.c:1)\n = 0x0\n\
         realloc(0xB0,0) = 0x0\nmalloc(5) = 0xD0\nrealloc(0xD0,0) = 0xE0",
    );
    assert_eq!((log.totals(), log.trace.summary().frees), ((5, 120, 0), 2));
}

#[test]
fn a_repeated_result_is_one_block() {
    let log = read_clean(
        "malloc(7)reallocarray(0x0,3,5) = 0xA0\n = 0xA0\n = 0xB0\n\
         reallocarray(0xA0,4611686018427387904,8) = 0\n\
         reallocarray(0xA0,4,5) = 0xC0\nmalloc(9) = 0xC0\n = 0xD0\n\
         reallocf(0xD0,11) = 0xE0\n = 0xE0\n\
         reallocarray(0xC0,0,5)reallocarray() with size 0\n = 0x0\n = 0x0",
    );
    assert_eq!((sizes(&log), log.totals()), (vec![15, 7, 20, 9, 11], (5, 38, 18)));
}

#[test]
fn alignments_and_sized_frees_need_no_labels() {
    let log = read_clean(
        "posix_memalign(0x1FF0, 64, 1) = 0x100\nposix_memalign(0x1FF0, 2, 99) = 0\n\
         memalign(24, 2) = 0x200\naligned_alloc(128, 3) = 0x300\n\
         _ZnwmSt11align_val_tRKSt9nothrow_t(99, 3)_ZnamSt11align_val_t(4, 256) = 0x400\n\
         zone_memalign(0x10, 512, 5) = 0x600\nmalloc_zone_free(0x10, 0x600)\nmallinfo2()\n\
         free_sized(0x100, 1)\nfree_aligned_sized(0x300, 3, 128)\n\
         _ZdaPvmSt11align_val_t(0x400, 4, 256)",
    );
    let aligns: Vec<_> = log.blocks().iter().map(|block| block.align.unwrap().bytes()).collect();
    assert_eq!((aligns, log.totals()), (vec![64, 32, 128, 256, 512], (5, 15, 2)));
}

#[test]
fn a_thread_switch_does_not_change_how_reallocs_are_read() {
    let old = read_clean(
        "realloc(0x0,1)malloc(1) = 0xA0\nrealloc(0x0,2)free(0xA0)\nmalloc(2) = 0xB0\n\
         malloc(3)free(0xB0)\n = 0xC0",
    );
    assert_eq!(sizes(&old), [1, 2, 3]);
    let new = read_clean("realloc(0x0,1) = 0xA0\nrealloc(0x0,2)malloc(2) = 0xB0\n = 0xC0");
    assert_eq!(sizes(&new), [1, 2, 2]);
}

#[test]
fn a_late_result_goes_to_the_call_that_could_return_it() {
    let log = read_clean(
        "malloc(1) = 0xA0\nrealloc(0xA0,0)memalign(256, 2)malloc(3)free(0x0)\n\
         = 0xB0\n = 0x100\n = 0x0\n\
         malloc(4)realloc(0xB0,5)Mismatched free() / delete / delete []\n = 0xC0\n = 0xD0",
    );
    assert_eq!((sizes(&log), log.totals().2), (vec![1, 3, 2, 5, 4], 11));
    let reused = read_clean("malloc(1) = 0xA0\nrealloc(0xA0,2)malloc(4) = 0xA0\n = 0xB0");
    assert_eq!(reused.totals(), (3, 6, 6));
}

#[test]
fn other_output_may_come_between_a_call_and_its_result() {
    let own = read("--7-- malloc(8)loading\nstill loading\n = 0xA0\n = 0xB0\n");
    assert_eq!((own.totals(), own.trace.warnings().len()), ((1, 8, 8), 0));
    let forked =
        read("--7-- malloc(8)--9-- free(0xF0)\n = 0xA0\n--9-- malloc(1)--7-- free(0xA0)\n");
    assert_eq!(forked.totals(), (1, 8, 0));
    assert!(forked.trace.warnings()[1].starts_with("2 calls share their lines"));
}

#[test]
fn no_call_is_skipped_in_silence() {
    let whole = log(&"malloc(8) = 0xA0\nfree(0xA0)\n".repeat(50));
    for (line, warning) in [
        ("--7-- alloc_2030(8) = 0xB0\n", "1 call was not understood, and was skipped"),
        ("malloc(8) = 0xB0\n", "1 call was not understood, and was skipped"),
        ("--7--  = 0x1000\n", "1 block has an address but no call to give its size"),
        ("--7-- malloc(8)free(0x0)\n", "1 call has no result, and was skipped"),
    ] {
        let rare = read(format!("{whole}{line}"));
        let [only] = rare.trace.warnings() else { panic!("{line}") };
        assert!(only.starts_with(warning) && only.ends_with("(line 101)"), "{only}");
        assert!(rare.trace.partial_reasons().is_empty());
        let common = read(format!("{whole}{line}{line}"));
        assert_eq!(common.trace.partial_reasons().len(), 1, "{line}");
    }
    read_clean("REDIR: 0x4b (libc.so.6:malloc) redirected\nsummarise(at = 0x1)\nmalloc(8) = 0xA0");
}

#[test]
fn the_summary_is_held_against_what_was_read() {
    let calls = "malloc(1000) = 0xA0\nfree(0xA0)\n".repeat(99) + "malloc(1000) = 0xA0";
    let ending = |live: &str, allocations: &str, bytes: &str| {
        let log = read(log(&format!(
            "{calls}\n#    in use at exit: {live} bytes in 1 blocks\n\
             #  total heap usage: {allocations} allocs, 99 frees, {bytes} bytes allocated"
        )));
        (log.trace.warnings().join("\n"), log.trace.partial_reasons().join("\n"))
    };
    assert_eq!(ending("1,000", "100", "100,000"), Default::default());
    let warning = "valgrind's summary counts 101 allocations where 100 were read, and 100010 bytes \
                   allocated where 100000 were read; the difference is at most 1%";
    assert_eq!(ending("1,000", "101", "100,010"), (warning.to_owned(), String::new()));
    for (warning, reason) in [
        ending("1,000", "102", "100,000"),
        ending("1,000", "100", "100,011"),
        ending("1,011", "100", "100,000"),
        ending("0", "100", "100,000"),
    ] {
        assert!(warning.is_empty() && reason.contains("record again"), "{reason}");
    }
}

#[test]
fn each_tool_has_its_own_way_to_count() {
    let calls = "malloc(0) = 0xA0\nmalloc(8) = 0xB0\nrealloc(0xB0,5000) = 0x0";
    let memcheck = "#in use at exit: 8 bytes in 2 blocks\n\
                    #total heap usage: 3 allocs, 1 frees, 5,008 bytes allocated";
    read_clean(&format!("{calls}\n{memcheck}"));
    let dhat = format!("{calls}\n#Total: 9 bytes in 2 blocks\n#At t-end: 9 bytes in 2 blocks");
    read_clean(&dhat);
    assert_eq!(read(log(&dhat.replace("9 bytes", "90 bytes"))).trace.partial_reasons().len(), 1);
    read_clean(&format!("{calls}\n#Total: 777 bytes in 70 blocks"));
    let of_child = read(log(calls) + &log(memcheck).replace('7', "9").replace("3 a", "30 a"));
    assert!(of_child.trace.partial_reasons().is_empty());
}

#[test]
fn an_exec_ends_every_block() {
    let log = read_clean(
        "#Command: ./start.sh\nmalloc(50) = 0xA0\nmalloc(50) = 0xB0\n#Command: ./game\n\
         malloc(8) = 0xA0\n#in use at exit: 8 bytes in 1 blocks\n\
         #total heap usage: 1 allocs, 0 frees, 8 bytes allocated",
    );
    assert_eq!(log.totals(), (3, 100, 8));
}
