//! Figures on traces and plug-ins whose right answer is known. No test here has an upper bound on
//! a time: a busy machine can only make a planted stall longer.

use crate::{MIB, Sandbox, assert_within, number};

#[test]
fn footprint_is_what_was_touched_and_nothing_of_the_harness() {
    let sandbox = Sandbox::new();
    let small = (0..400_000).map(|n| format!("{},{},x,64", n / 50_000, ["alloc", "free"][n % 2]));
    let large = ["0,alloc,a,33554432,", "0,alloc,b,1073741824,8388608", "0,free,a"];
    sandbox.trace(small.chain(large.map(String::from)));
    let rows = sandbox.compare("t.csv -b null -b system --pass memory --no-huge-pages", 0);
    assert_within(&rows[0]["peak_footprint_bytes"], 0.0..=0.25 * MIB);
    assert_within(&rows[0]["page_faults"], 0.0..=50.0);
    assert_eq!(number(&rows[1]["peak_live_bytes"]), 1056.0 * MIB);
    assert_eq!(number(&rows[1]["peak_touched_bytes"]), 40.0 * MIB);
    assert_within(&rows[1]["peak_footprint_bytes"], 39.0 * MIB..=41.0 * MIB);
    assert_within(&rows[1]["end_footprint_bytes"], 7.0 * MIB..=9.0 * MIB);
    assert_within(&rows[1]["peak_committed_bytes"], 1056.0 * MIB..=1060.0 * MIB);
    assert_within(&rows[1]["fragmentation"], -0.03..=0.03);
}

#[test]
fn the_linked_mimalloc_does_not_switch_off_another_back_ends_huge_pages() {
    let sandbox = Sandbox::new();
    let source = "#include <stdlib.h>\n#include <sys/prctl.h>
        void *unheap_plugin_alloc(size_t size, size_t align) {
            int is_off = prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0);
            return is_off == atoi(getenv(\"IS_OFF\")) ? aligned_alloc(align, size) : NULL;
        }
        void unheap_plugin_free(void *block, size_t size, size_t align) { free(block); }";
    sandbox.compile(source, "-shared -fPIC -o p.so");
    sandbox.trace(["0,alloc,a,64,".to_owned()]);
    let compare = "compare t.csv --pass memory -b plugin:p.so,MIMALLOC_ALLOW_THP=0";
    sandbox.run(&format!("{compare},IS_OFF=0"), 0);
    sandbox.run(&format!("{compare},IS_OFF=1 --no-huge-pages"), 0);
    sandbox.run(&format!("{compare},IS_OFF=1"), 1);
}

#[test]
fn memory_taken_before_the_first_call_or_only_within_one_counts() {
    let sandbox = Sandbox::new();
    sandbox.trace(["0,alloc,a,8".into(), "0,alloc,b,8".into()]);
    let burst = "char *volatile p = malloc(64 << 20); explicit_bzero(p, 64 << 20)";
    sandbox.plugin("brief", &[&format!("ON_ALLOC=if (call == 1) {{ {burst}; free(p); }}")]);
    sandbox.plugin("early", &[&format!("ON_LOAD={burst}")]);
    let rows = sandbox.compare("t.csv -b plugin:brief.so -b plugin:early.so --pass memory", 0);
    assert_within(&rows[0]["peak_footprint_bytes"], 62.0 * MIB..=67.0 * MIB);
    assert_within(&rows[0]["end_footprint_bytes"], 0.0..=2.5 * MIB);
    assert_within(&rows[1]["end_footprint_bytes"], 63.0 * MIB..=67.0 * MIB);
}

#[test]
fn the_split_explains_the_footprints_peak_and_not_the_traces() {
    let sandbox = Sandbox::new();
    let filled = (0..65_536).map(|n| format!("0,alloc,{n},500"));
    let thinned = (0..65_536).filter(|n| n % 4 != 0).map(|n| format!("0,free,{n}"));
    sandbox.trace(filled.chain(thinned).chain([format!("0,alloc,big,{}", 16 << 20)]));
    let row = &sandbox.compare("t.csv -b system --pass memory --no-huge-pages", 0)[0];
    let split = &row["fragmentation_split"];
    assert_eq!(number(&split["touched_bytes"]), 16_384.0 * 500.0 + 16.0 * MIB);
    // glibc makes 504 bytes usable of each 500, in chunks of 512.
    assert_within(&split["rounding_bytes"], 16_384.0 * 4.0..=16_384.0 * 4.0 + 65_536.0);
    assert_within(&split["hole_bytes"], 24.0 * MIB..=24.25 * MIB);
    assert_within(&split["rest_bytes"], 0.0..=MIB);
}

#[test]
fn a_stall_is_found_by_event_and_frame_and_one_runs_noise_is_not() {
    let sandbox = Sandbox::new();
    let frame = |frame| (0..9).map(move |n| format!("0,alloc,{frame}-{n},{}", 100 + n));
    sandbox.trace((0..5).flat_map(|number| frame(number).chain(["0,frame".into()])));
    let once = r#"call == 3 && access("seen", F_OK) && fopen("seen", "w")"#;
    let faults = format!("ON_ALLOC=if (call == 21) spin(30e6); if ({once}) spin(200e6)");
    sandbox.plugin("stalls", &[&faults]);
    let row =
        &sandbox.compare("t.csv -b plugin:stalls.so --pass latency --frame-budget 25ms", 1)[0];
    let slowest = &row["slowest_calls"][0];
    assert_eq!([&slowest["event"], &slowest["frame"], &slowest["size"]], [23, 2, 102]);
    assert_eq!(slowest["ns"], row["latency_ns"]["max"]);
    assert!(number(&slowest["ns"]) >= 30e6 && number(&row["latency_runs_ns"][0]["max"]) >= 200e6);
    assert_eq!(
        [&row["frame_time"]["over_budget"], &row["frame_time"]["worst"][0]["frame"]],
        [1, 2]
    );
    assert_eq!(row["status"], "ok");
}

#[test]
fn time_is_summed_over_threads_and_divided_by_all_calls() {
    let sandbox = Sandbox::new();
    sandbox.trace(
        (0..400).flat_map(|n| [format!("{},alloc,{n},8", n % 4), format!("{},free,{n}", n % 4)]),
    );
    sandbox.plugin("slow", &["THREAD_SAFE", "ON_ALLOC=spin(20000)"]);
    let row = &sandbox.compare("t.csv -b plugin:slow.so --pass time --runs 2", 0)[0];
    assert!(number(&row["ns_per_op"]) >= 10_000.0 && number(&row["ns_per_op_touched"]) >= 10_000.0);
    assert_eq!(row["ns_per_op_spread"]["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn threads_are_real_unless_the_back_end_is_not_thread_safe() {
    let sandbox = Sandbox::new();
    let fails_on_fifth_thread = "ON_ALLOC=if (threads_seen() == 5) return NULL";
    sandbox.plugin("safe", &["THREAD_SAFE", fails_on_fifth_thread]);
    sandbox.plugin("unsafe", &["ON_ALLOC=if (threads_seen() > 1) abort()"]);
    let arguments = "paths:frames=5 -b plugin:safe.so -b plugin:unsafe.so --runs 1 --oom-cap 8MiB";
    let rows = sandbox.compare(arguments, 1);
    assert_eq!([&rows[0]["status"], &rows[1]["status"]], ["oom", "ok"]);
    assert!(
        sandbox.run(&format!("compare {arguments}"), 1).0.contains("plugin:unsafe.so (1 thread)")
    );
}

#[test]
fn every_free_gets_its_own_block_and_request_while_threads_come_and_go() {
    let sandbox = Sandbox::new();
    sandbox.trace((0..40_000).flat_map(|n| {
        let (maker, resizer, freer) = (n / 50 % 7, n / 30 % 5, n / 70 % 3);
        let rows = [
            Some(format!("{maker},calloc,{n},{}", n % 300)),
            (n >= 40).then(|| format!("{resizer},realloc,{},{}", n - 40, n % 2000)),
            (n >= 90).then(|| format!("{freer},free,{}", n - 90)),
            (n % 1000 == 999).then(|| format!("{maker},thread_end")),
        ];
        rows.into_iter().flatten()
    }));
    sandbox.plugin("strict", &["THREAD_SAFE"]);
    let rows = sandbox
        .compare("t.csv paths:frames=60 -b plugin:strict.so -b arena --runs 1 --oom-cap 8MiB", 0);
    assert_eq!(rows.len(), 4);
}

#[test]
fn options_reach_the_allocator() {
    let sandbox = Sandbox::new();
    let filled = (0..512).map(|n| format!("0,alloc,{n},65536"));
    sandbox.trace(filled.chain((0..512).map(|n| format!("0,free,{n}"))));
    let keeping =
        "-b system:trim_threshold=1GiB -b jemalloc:dirty_decay_ms=-1 -b mimalloc:purge_delay=-1";
    let returning = "-b system -b jemalloc:dirty_decay_ms=0 -b mimalloc:purge_delay=0";
    let rows = sandbox
        .compare(&format!("t.csv {keeping} {returning} --pass memory --runs 1 --no-huge-pages"), 0);
    rows[..3]
        .iter()
        .for_each(|row| assert_within(&row["end_footprint_bytes"], 31.0 * MIB..=40.0 * MIB));
    rows[3..].iter().for_each(|row| assert_within(&row["end_footprint_bytes"], 0.0..=8.0 * MIB));
    rows[..2].iter().for_each(|row| assert_within(&row["purged_footprint_bytes"], 0.0..=2.0 * MIB));
}

#[test]
fn a_paced_replay_keeps_to_the_clock_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "op,id,size,time_ns\nalloc,a,8,0\nalloc,b,8,1500000000\n");
    let arguments = "compare t.csv -b system -b arena --pass memory --runs 1 --timeout 1s";
    let began = std::time::Instant::now();
    assert!(
        sandbox.run(&format!("{arguments} --pace"), 0).0.contains("kept to the recorded speed")
    );
    assert!(began.elapsed().as_millis() >= 1500);
}

#[test]
fn a_range_of_frames_is_measured_on_the_heap_that_earlier_ones_left() {
    let sandbox = Sandbox::new();
    let frames = [
        "0,alloc,load,33554432\n0,alloc,kept,8388608\n0,free,load",
        "0,alloc,a,8",
        "0,alloc,b,8",
        "0,alloc,late,67108864",
    ];
    sandbox.trace(frames.map(|rows| format!("{rows}\n0,frame")));
    sandbox.plugin("stalls", &["ON_ALLOC=if (call == 1) spin(200e6); if (call == 4) spin(20e6)"]);
    let arguments = "t.csv -b plugin:stalls.so --frames 1..3 --pass time,latency,memory --runs 1";
    let row = &sandbox.compare(arguments, 0)[0];
    assert_eq!([&row["calls"], &row["peak_live_bytes"]], [2, (8 << 20) + 16]);
    assert_within(&row["peak_footprint_bytes"], 7.5 * MIB..=10.5 * MIB);
    assert_within(&row["page_faults"], 0.0..=50.0);
    assert_eq!([&row["slowest_calls"][0]["event"], &row["slowest_calls"][0]["frame"]], [7, 2]);
    assert_eq!(row["frame_time"]["worst"][0]["frame"], 2);
    assert!(number(&row["ns_per_op"]) >= 10e6);
}
