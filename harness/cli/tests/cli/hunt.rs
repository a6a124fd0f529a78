//! `unheap hunt`, on plug-ins whose worst cases are known.

use crate::{MIB, Sandbox, assert_within, number};

#[test]
fn the_footprint_found_is_the_one_that_compare_measures() {
    let sandbox = Sandbox::new();
    // It never reuses memory, so the worst trace fills its heap, and any longer one is refused.
    sandbox.plugin("bump", &["FIXED_HEAP"]);
    let backend = "-b plugin:bump.so,heap=16MiB";
    for file in ["t.uht", "t.csv"] {
        let hunt = format!("hunt {backend} --for fragmentation -o {file}");
        let found = sandbox.run_until(&hunt, ["4s", "1m"], 0, |found, _| {
            let refused_bytes = found["refusals"]["request_bytes"].as_u64();
            number(&found["fragmentation"]) >= 0.75 && refused_bytes >= Some(8)
        });
        assert_eq!(
            [&found["live_bound_bytes"], &found["peak_live_bytes"]].map(number),
            [8.0 * MIB; 2]
        );
        assert_within(&found["fragmentation"], 0.75..=1.1);

        let again = &sandbox.compare(&format!("{file} {backend} --pass memory"), 0)[0];
        let footprint = number(&found["peak_footprint_bytes"]);
        assert_within(&again["peak_footprint_bytes"], footprint - MIB..=footprint + MIB);
        assert_eq!(again["peak_touched_bytes"], found["peak_live_bytes"]);
        assert_eq!(sandbox.json(&format!("stat {file}"), 0)["events"], found["events"]);
    }
}

#[test]
fn a_stall_is_found_behind_a_slower_first_call() {
    let sandbox = Sandbox::new();
    sandbox.plugin("stalls", &["ON_ALLOC=spin(call == 1 ? 9000000 : call == 3 ? 3000000 : 0)"]);
    let hunt = "hunt -b plugin:stalls.so --for latency --live 1MiB -o t.csv";
    sandbox.run_until(hunt, ["4s", "1m"], 0, |found, report| {
        found["slowest_calls"][1]["ns"].as_u64() >= Some(3_000_000)
            && report.contains("That is its first call")
            && report.contains("unheap compare t.csv -b plugin:stalls.so --pass latency")
    });
}

#[test]
fn a_crash_is_a_finding_and_its_trace_is_shrunk() {
    let sandbox = Sandbox::new();
    sandbox.plugin("crash", &["ON_ALLOC=if (align > 16) abort()"]);
    let found = sandbox.json("hunt -b plugin:crash.so --for fragmentation --seed 1 -o t.uht", 1);
    assert_eq!([&found["status"], &found["finding"]], ["crashed", "died of signal 6 (aborted)"]);
    assert_eq!(found["events"], 1);
    let again = &sandbox.compare("t.uht -b plugin:crash.so --pass memory", 1)[0];
    assert_eq!(again["status"], "crashed");
}

#[test]
fn a_hang_is_a_finding() {
    let sandbox = Sandbox::new();
    sandbox.plugin("hang", &["ON_ALLOC=if (call == 2) for (;;) pause()"]);
    sandbox.run_until(
        "hunt -b plugin:hang.so --for latency -o t.uht",
        ["1s", "20s"],
        1,
        |_, report| report.contains("made no progress") && report.contains("--timeout 2s"),
    );
    assert!(number(&sandbox.json("stat t.uht", 0)["allocations"]) >= 2.0);
}

#[test]
fn a_broken_rule_is_a_finding_and_no_crash() {
    let sandbox = Sandbox::new();
    sandbox.plugin("askew", &["FIXED_HEAP", "ON_ALLOC=return (char *)take(size + 1, align) + 1"]);
    let hunt = "hunt -b plugin:askew.so --for latency --live 1MiB -o t.uht";
    sandbox.run_until(hunt, ["1s", "1m"], 1, |found, _| found["status"] == "invalid");
}

#[test]
fn what_cannot_be_hunted_is_an_error_with_a_remedy() {
    let sandbox = Sandbox::new();
    sandbox.plugin("refuses", &["ON_ALLOC=return NULL"]);
    sandbox.plugin("crawls", &["ON_ALLOC=usleep(300000)"]);
    for (arguments, remedy) in [
        ("-b system -o t.txt", "end the name in .uht or .csv"),
        ("-b system -o t.csv --json t.csv", "give each its own"),
        ("-b system -o t.uht --live 1k", "use 64KiB or more"),
        ("-b system -o t.uht --live 1000TiB", "keep to"),
        ("-b null -o t.uht", "name an allocator"),
        ("-b tlsf:heap=64k -o t.uht", "give it 128 KiB or more"),
        ("-b plugin:refuses.so -o t.uht --time 1s", "lower --live"),
        ("-b plugin:crawls.so -o t.uht --time 1s", "raise --time"),
    ] {
        let (out, error) =
            sandbox.run(&format!("hunt --for fragmentation --seed 1 {arguments}"), 2);
        assert!(out.is_empty() && error.contains(remedy), "{arguments}: {error}");
    }
}

#[test]
fn the_printed_command_works_for_any_file_name() {
    let sandbox = Sandbox::new();
    sandbox.plugin("crash", &["ON_ALLOC=abort()"]);
    for file in ["-x.uht".to_owned(), "it's  long ".repeat(12) + ".csv"] {
        let mut hunt = sandbox.command("hunt -b plugin:crash.so --for fragmentation --seed 1 -o");
        let first = hunt.arg(file).assert().code(1);
        sandbox.run_printed_command(first.get_output()).code(1);
    }
}
