//! The filters of `top`, `advise`, `diff` and `fit`.
#![cfg(target_arch = "x86_64")]

use serde_json::json;

use crate::{Sandbox, columns};

const TAGGED: &str = "thread,op,id,size,tag
main,alloc,1,1000,world
job 1,alloc,2,200,ai
job 2,alloc,3,30,ai
main,alloc,4,4,
main,frame,,,
job 1,realloc,1,5000,
main,realloc,2,600,
main,free,3,,
main,frame,,,
";

#[test]
fn a_filtered_trace_has_just_the_chosen_blocks() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TAGGED);
    for (flags, allocations, peak, leaked) in [
        ("--tag AI", 3, 630, 600),
        ("--not-tag ai", 3, 5004, 5004),
        ("--tag ai --tag world --not-thread main", 3, 5230, 5000),
        // A block belongs to the thread that last resized it.
        ("--thread main", 3, 1004, 604),
        ("--thread job*", 3, 5230, 5000),
        ("--thread 2", 1, 30, 0),
        ("--tag ai --frames 1..2", 1, 630, 600),
    ] {
        let total = &sandbox.json(&format!("top t.csv {flags}"), 0)["total"];
        let found = [&total["allocations"], &total["peak_bytes"], &total["leaked_bytes"]];
        assert_eq!(found, [allocations, peak, leaked], "{flags}");
    }
    let fit = sandbox.json("fit t.csv -b tlsf --tag ai --frames 1..2", 0);
    assert_eq!([&fit["peak_live_bytes"], &fit["filter"]], [&json!(630), &json!("--tag ai")]);
}

#[test]
fn a_name_that_matches_nothing_is_refused_with_the_choices() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TAGGED);
    for (flags, message) in [
        ("--tag audio", "--tag audio: t.csv has no blocks of such a tag; choose ai or world"),
        ("--thread 7", "choose job 1, job 2 or main"),
        ("--module game", "t.csv names no modules"),
        ("--tag world --thread 2", "--thread 2 --tag world: no block of t.csv passes all"),
    ] {
        let (_, error) = sandbox.run(&format!("top t.csv {flags}"), 2);
        assert!(error.contains(message), "{error}");
    }
    let (_, warning) = sandbox.run("top t.csv --not-tag audio", 0);
    assert!(warning.contains("--not-tag audio: t.csv has no blocks of such a tag"), "{warning}");
}

#[test]
fn advice_is_for_the_games_own_code_unless_a_driver_is_asked_for() {
    let sandbox = Sandbox::with_holders();
    let advise =
        |flags: &str| sandbox.json(&format!("advise t.uht --frames 10..140 --top 1 {flags}"), 0);
    let own = advise("");
    assert_eq!(columns(&own["sites"], &["function", "allocations"])[0], json!(["think", 390]));
    assert!(!own["sites"].to_string().contains("draw"));
    assert_eq!(columns(&own["libraries"], &["allocations"]), json!([[1040]]));
    let driver = advise("--module libtoy*");
    assert_eq!(columns(&driver["sites"], &["function", "allocations"]), json!([["draw", 1040]]));
}

#[test]
fn a_driver_counts_in_a_verdict_until_it_is_left_out() {
    let sandbox = Sandbox::with_holders();
    sandbox.write("limit.toml", "[[limit]]\nallocations = 5\n");
    let fit = "fit t.uht -b tlsf --frames 10..140 --budget-file limit.toml";
    let over = sandbox.json(fit, 1);
    assert_eq!(
        columns(&over["frame_limits"][0]["holders"], &["kind", "name"])[0],
        json!(["library", "draw"])
    );
    assert_eq!(columns(&over["peak"]["holders"], &["place"])[1], json!(["source.c:22"]));
    sandbox.write("whole.json", over.to_string());
    sandbox.run(&format!("{fit} --system-libraries omit --json own.json"), 0);
    assert!(sandbox.run("diff whole.json own.json", 2).1.contains("different filters"));

    sandbox.record_holders("new.uht", 9000);
    sandbox.run("diff t.uht new.uht --thread main", 1);
    sandbox.run("diff t.uht new.uht --module libtoy_dri.so", 0);
}

#[test]
fn threads_with_only_ids_can_be_chosen_by_their_order() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "thread,op,id,size\n4711,alloc,1,1\n2,alloc,2,20\n4713,alloc,3,300\n");
    for (thread, bytes) in [("main", 1), ("0", 1), ("4711", 1), ("1", 20), ("2", 20), ("4713", 300)]
    {
        assert_eq!(
            sandbox.json(&format!("top t.csv --thread {thread}"), 0)["peak_live_bytes"],
            bytes
        );
    }
}

#[test]
fn a_budget_that_the_filters_leave_empty_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", TAGGED);
    sandbox.write("tag.toml", "[tags]\nworld = 10\n");
    sandbox.write("thread.toml", "[[limit]]\nthread = \"job 2\"\nallocations = 0\n");
    for (file, flags) in [("tag", "--tag ai"), ("thread", "--thread main")] {
        let (_, error) =
            sandbox.run(&format!("fit t.csv -b tlsf --budget-file {file}.toml {flags}"), 2);
        assert!(error.contains("the filters leave no block for"), "{error}");
    }
}

#[test]
fn a_filtered_diff_judges_a_part_that_has_changed_wholly() {
    let sandbox = Sandbox::new();
    for (name, audio_bytes) in [("old", 256), ("new", 512)] {
        let frame = |_| {
            let world = (1..20).map(|n| format!("alloc,1,{},world\nfree,1,,\n", n * 8));
            format!("{}alloc,1,{audio_bytes},audio\nfree,1,,\nframe,,,\n", String::from_iter(world))
        };
        sandbox.write(
            &format!("{name}.csv"),
            format!("op,id,size,tag\n{}", String::from_iter((0..100).map(frame))),
        );
    }
    assert!(sandbox.run("diff old.csv new.csv --tag audio", 1).0.contains("from 256 B to 512 B"));
    sandbox.run("diff old.csv new.csv --tag world", 0);
}

#[test]
fn a_tag_that_only_one_build_has_is_a_change() {
    let sandbox = Sandbox::new();
    for (name, frame) in [("t", "frame,,,\n"), ("frameless", "")] {
        let game = |more| {
            let rows = format!("alloc,a,8,ai\nfree,a,,\n{more}{frame}").repeat(50);
            format!("op,id,size,tag\n{rows}")
        };
        sandbox.write(&format!("{name}-old.csv"), game(""));
        sandbox.write(&format!("{name}-new.csv"), game("alloc,b,64,fx\nfree,b,,\n"));
        let diff = |arguments: &str, status| sandbox.run(&arguments.replace('@', name), status);
        assert!(diff("diff @-old.csv @-new.csv --tag fx", 1).0.contains("Worse: allocations"));
        assert!(diff("diff @-new.csv @-old.csv --tag fx", 0).0.contains("Better: allocations"));
        assert!(diff("diff @-old.csv @-new.csv --tag xf", 2).1.contains("choose ai or fx"));
    }
}
