//! What `unheap compare` concludes with no flags, and the phases that it rests on.

use serde_json::{Value, json};

use crate::{Sandbox, number};

impl Sandbox {
    /// Records `phases.c` as `NAME.uht`, for each pair of a name and its arguments.
    pub(crate) fn with_phases(recordings: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        let include = concat!(env!("CARGO_MANIFEST_DIR"), "/../record/include");
        std::os::unix::fs::symlink(include, sandbox.0.path().join("include")).unwrap();
        let flags = "-O1 -g -fno-builtin -DUNHEAP_ENABLE -Iinclude -o game";
        sandbox.compile(include_str!("programs/phases.c"), flags);
        for (name, arguments) in recordings {
            sandbox.run(&format!("record --stacks -o {name}.uht -- ./game {arguments}"), 0);
        }
        sandbox
    }
}

fn recommendation(result: &Value) -> &Value {
    &result["traces"][0]["recommendation"]["backend"]
}

#[test]
fn page_faults_count_against_a_frames_budget() {
    let sandbox = Sandbox::with_phases(&[("t", "spike")]);
    let row =
        &sandbox.compare("t.uht -b system --pass latency --frame-budget 2ms --no-huge-pages", 1)[0];
    assert!(number(&row["frame_time"]["over_budget"]) >= 4.0);
    let worst = row["frame_time_touched"]["worst"].as_array().unwrap();
    let mut frames: Vec<_> = worst[..4].iter().map(|it| it["frame"].as_u64().unwrap()).collect();
    frames.sort_unstable();
    assert_eq!(frames, [25, 75, 125, 175]);
    assert!(number(&worst[3]["ns"]) > 2e6);
}

#[test]
fn frees_at_exit_decide_nothing() {
    let sandbox = Sandbox::with_phases(&[("t", "shutdown")]);
    let stat = sandbox.json("stat t.uht", 0);
    assert_eq!(stat["play_frames"], json!([1, 200]));
    assert!(sandbox.run("stat t.uht", 0).0.contains("\n  shutdown  "));
    for frames in ["", "--frames 1.."] {
        let arguments = "t.uht -b system -b mimalloc --pass time,latency,memory --runs 5";
        let result = sandbox.json(&format!("compare {arguments} {frames}"), 0);
        assert_eq!(recommendation(&result), "system");
        assert!(result["traces"][0]["verdict"][0].as_str().unwrap().contains("keep it"));
        assert_eq!(result["results"][0]["calls"], 199 * 100);
        assert!(number(&result["results"][0]["peak_footprint_bytes"]) > 30e6);
    }
    let all = &sandbox.compare("t.uht -b system --pass latency --frames all", 0)[0];
    assert_eq!(number(&all["calls"]), number(&stat["allocations"]) + number(&stat["frees"]));
    assert_eq!(all["frame_time"]["series_ns"]["end"], 201);
}

#[test]
fn stat_counts_a_range_of_frames() {
    let sandbox = Sandbox::with_phases(&[("t", "shutdown")]);
    let (whole, part) =
        (sandbox.json("stat t.uht", 0), sandbox.json("stat t.uht --frames 100..", 0));
    assert_eq!([&part["allocations"], &part["frees"], &part["frames"]], [5000, 5000, 100]);
    assert_eq!(
        [&part["play_frames"], &part["peak_live_bytes"]],
        [&whole["play_frames"], &whole["peak_live_bytes"]]
    );
    assert_eq!(sandbox.json("stat t.uht --frames all", 0)["allocations"], whole["allocations"]);
    assert_eq!(sandbox.json("stat t.uht --frames play", 0)["frees"], 199 * 50);
    assert!(sandbox.run("stat t.uht --frames 900..", 2).1.contains("from 0 to 200"));
    sandbox.trace(["0,alloc,a,8".into()]);
    assert_eq!(sandbox.json("stat t.csv", 0)["play_frames"], Value::Null);
}

#[test]
fn marked_loading_in_the_middle_is_not_timed() {
    let sandbox = Sandbox::new();
    let frames = |count| "0,alloc,a,8\n0,free,a\n0,frame\n".repeat(count);
    let level = "0,loading\n0,alloc,level,99\n0,frame\n0,play\n";
    sandbox.trace([format!("0,play\n{}{level}{}", frames(20), frames(20))]);
    sandbox.plugin("stalls", &["ON_ALLOC=if (size == 99) spin(50e6)"]);
    let arguments = "compare t.csv -b plugin:stalls.so --pass time,latency --runs 1";
    let row = &sandbox.json(arguments, 0)["results"][0];
    assert_eq!([&row["calls"], &row["frame_time"]["series_ns"]["highest"][20]], [80, 0]);
    assert!(number(&row["loading_ns"]) >= 50e6);
    assert!(row["slowest_calls"].as_array().unwrap().iter().all(|call| call["size"] != 99));
    assert!(sandbox.run(arguments, 0).0.contains("marked as frames 0 to 19 and 21 to 40"));
}

#[test]
fn play_with_no_calls_keeps_what_the_game_has() {
    let sandbox = Sandbox::new();
    sandbox.trace([format!("0,alloc,a,1000000\n{}", "0,frame\n".repeat(50))]);
    let result = sandbox.json("compare t.csv -b system -b arena --oom-cap 8MiB", 0);
    assert_eq!(recommendation(&result), "system");
    assert!(result["traces"][0]["verdict"][1].as_str().unwrap().contains("gets no calls"));
}

#[test]
fn a_stall_in_play_is_a_reason_to_change() {
    let sandbox = Sandbox::new();
    sandbox.plugin("stalls", &["ON_ALLOC=if (call == 60000) spin(100e6)"]);
    let result =
        sandbox.json("compare churn:frames=100 -b plugin:stalls.so -b system --pass latency", 0);
    assert_eq!(result["traces"][0]["recommendation"]["decided_by"], "stalls");
    assert_eq!(recommendation(&result), "system");
}

#[test]
fn a_back_end_that_overlaps_blocks_is_a_finding_in_any_pass() {
    let sandbox = Sandbox::new();
    let resets =
        "static size_t base; base = base ? base : cursor; if (call % 500 == 0) cursor = base";
    sandbox.plugin("frame", &["FIXED_HEAP", &format!("ON_ALLOC={resets}")]);
    for pass in ["time --runs 1", "memory"] {
        let arguments =
            format!("compare spikes:frames=20 -b plugin:frame.so -b arena --pass {pass}");
        let result = sandbox.json(&arguments, 1);
        assert_eq!(
            [&result["results"][0]["status"], recommendation(&result)],
            ["invalid", "arena"]
        );
        assert_eq!(result["results"][0]["fragmentation"], Value::Null);
    }
}

#[test]
fn when_all_are_over_the_budget_the_verdict_says_so() {
    let result = Sandbox::new()
        .json("compare churn:frames=5 -b system -b arena --pass memory --budget 64k", 1);
    assert_eq!(*recommendation(&result), Value::Null);
    let headline = result["traces"][0]["verdict"][0].as_str().unwrap();
    assert!(headline.starts_with("Every back end is over the budget of 64.0 KiB"), "{headline}");
}

#[test]
fn the_verdict_comes_first_with_one_table_that_fits_the_terminal() {
    let sandbox = Sandbox::new();
    let arguments = "compare churn:frames=20 -b system -b arena --runs 1 --oom-cap 8MiB";
    let (brief, _) = sandbox.run(&format!("{arguments} --json r.json --markdown r.md"), 0);
    assert_eq!(brief.matches("  back end ").count(), 1);
    assert!(brief.find("Verdict").unwrap() < brief.find("  back end ").unwrap());
    assert_eq!(sandbox.run("report r.json --details", 0).0.matches("  back end ").count(), 9);
    assert_eq!(sandbox.read("r.md").matches("| back end |").count(), 9);
    for columns in [40, 60, 80] {
        let narrow =
            sandbox.command("report r.json --details").env("COLUMNS", columns.to_string()).unwrap();
        let narrow = String::from_utf8(narrow.stdout).unwrap();
        assert!(narrow.lines().all(|line| line.chars().count() <= columns), "{narrow}");
    }
}
