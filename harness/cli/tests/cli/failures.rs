//! Back ends that crash, hang or run out of memory.

use crate::{Sandbox, assert_within};

const SHORT: &str = "churn:frames=2,entities=100";

#[test]
fn a_failed_back_end_is_one_marked_row() {
    let sandbox = Sandbox::new();
    sandbox
        .plugin("crash", &[r#"ON_ALLOC=if (call == 5) { puts("bad list"); fflush(0); abort(); }"#]);
    sandbox.plugin("hang", &["ON_ALLOC=if (call == 7) for (;;) pause()"]);
    sandbox.plugin("stillborn", &["ON_LOAD=_exit(3)"]);
    let faulty = "-b plugin:crash.so -b plugin:hang.so -b plugin:stillborn.so -b tlsf:heap=4k";
    let arguments = format!("{SHORT} {faulty} -b system --runs 1 --timeout 1s --oom-cap 8MiB");
    let (table, _) = sandbox.run(&format!("compare {arguments} --json r.json"), 1);
    assert!(["CRASHED", "TIMEOUT", "OOM", "Ship system"].iter().all(|w| table.contains(w)));

    let saved: serde_json::Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    let rows = saved["results"].as_array().unwrap();
    let statuses: Vec<_> = rows.iter().map(|row| &row["status"]).collect();
    assert_eq!(statuses, ["crashed", "timeout", "crashed", "oom", "ok"]);
    assert_eq!([&rows[0]["failure"]["event"], &rows[1]["failure"]["event"]], [5, 7]);
    assert_eq!(
        rows[0]["failure"]["detail"],
        "died of signal 6 (aborted) after printing \"bad list\""
    );
    assert!(rows[..4].iter().all(|row| row["ns_per_op"].is_null() && row["latency_ns"].is_null()));
    assert!(rows[4]["ns_per_op"].is_f64() && rows[4]["peak_footprint_bytes"].is_u64());
}

#[test]
fn the_oom_pass_tells_outcomes_apart_and_is_no_finding() {
    let sandbox = Sandbox::new();
    sandbox.plugin("aborts", &["ON_EXHAUSTION=abort()"]);
    sandbox.plugin("hangs", &["ON_EXHAUSTION=for (;;) pause()"]);
    sandbox.plugin("bump", &["FIXED_HEAP"]);
    let backends =
        "-b plugin:aborts.so -b plugin:hangs.so -b plugin:bump.so,heap=16MiB -b system -b arena";
    let rows = sandbox
        .compare(&format!("{SHORT} {backends} -b null --pass oom --oom-cap 32MiB --timeout 1s"), 0);
    let outcomes: Vec<_> = rows[..5].iter().map(|row| &row["oom"]["outcome"]).collect();
    assert_eq!(outcomes, ["crashed", "hung", "refused", "refused", "refused"]);
    rows[..5].iter().for_each(|row| assert_within(&row["oom"]["delivered"], 0.8..=1.0));
    rows[3..5].iter().for_each(|row| assert_within(&row["oom"]["recovered"], 0.8..=1.0));
    assert_eq!(
        [&rows[2]["oom"]["recovered"], &rows[2]["oom"]["cap_bytes"]].map(crate::number),
        [0.0, 16.0 * crate::MIB]
    );
    assert!(rows[0]["oom"]["recovered"].is_null() && rows[5]["oom"].is_null());
    assert!(rows.iter().all(|row| row["status"] == "ok"));
}

#[test]
fn the_cap_is_filled_with_the_games_own_blocks_and_play_must_go_on() {
    let sandbox = Sandbox::new();
    sandbox.trace((0..100).map(|n| format!("{0},alloc,a,{1}\n{0},free,a", n % 3, 7001 + n % 2)));
    let own = "if (size != 7001 && size != 7002) abort()";
    let late_threads = "int seen = threads_seen(); if (call > 999 && seen != 3) abort()";
    sandbox.plugin("picky", &["THREAD_SAFE", &format!("ON_ALLOC={own}; {late_threads}")]);
    sandbox.plugin("bump", &["FIXED_HEAP"]);
    let arguments = "compare t.csv -b plugin:picky.so -b plugin:bump.so --pass oom --oom-cap 32MiB --json r.json";
    assert!(sandbox.run(arguments, 0).0.contains("could not serve play again"));
    let rows = &sandbox.json("report r.json", 0)["results"];
    assert_eq!([&rows[0]["oom"]["can_play_on"], &rows[1]["oom"]["can_play_on"]], [true, false]);
}

#[test]
fn a_slow_back_end_is_not_a_hung_one() {
    let sandbox = Sandbox::new();
    sandbox.trace((0..80).map(|n| format!("0,alloc,{n},8")));
    sandbox.plugin("slow", &["ON_ALLOC=usleep(15000)"]);
    let rows = sandbox.compare("t.csv -b plugin:slow.so --pass time --runs 1 --timeout 1s", 0);
    assert_eq!(rows[0]["status"], "ok");
}

#[test]
fn a_worker_dies_with_its_parent() {
    let sandbox = Sandbox::new();
    let report = r#"FILE *f = fopen("pid", "w"); fprintf(f, "%d", getpid()); fclose(f)"#;
    sandbox.plugin(
        "killer",
        &[&format!("ON_ALLOC={report}; kill(getppid(), SIGKILL); for (;;) pause()")],
    );
    sandbox.command(&format!("compare {SHORT} -b plugin:killer.so")).assert().interrupted();
    crate::assert_ends(&sandbox.read("pid"));
}
