//! `unheap confirm`. The game reads variables, so a back end's settings decide what it does.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::run::add_library;
use crate::{MIB, Sandbox, assert_ends, assert_within, number};

fn with_game() -> Sandbox {
    let sandbox = crate::run::with_game();
    add_library(&sandbox);
    sandbox
}

fn confirm(sandbox: &Sandbox, arguments: &str, status: i32) -> Value {
    serde_json::from_str(&sandbox.run(&format!("confirm --json - {arguments}"), status).0).unwrap()
}

fn column(result: &Value, key: &str) -> Value {
    result["results"].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_brief_peak_and_each_frame_are_measured_behind_a_launcher() {
    let sandbox = with_game();
    sandbox.write("launch.sh", "FRAMES=21 ./game; ls");
    let backends = "-b preload:own.so,MIB=90 -b preload:own.so,MIB=30";
    let options = "--for memory --frame-symbol end_frame --html r.html";
    let result = confirm(&sandbox, &format!("{backends} {options} -- sh launch.sh"), 0);
    assert_eq!(result["recommendation"]["backend"], "preload:own.so,MIB=30");
    assert_eq!((&result["process"], column(&result, "frames")), (&json!("game"), json!([20, 20])));
    assert!(number(&result["rounds"]) < 20.0);
    let row = &result["results"][1];
    assert_within(&row["peak_footprint_bytes"], 28.0 * MIB..=32.0 * MIB);
    assert!(number(&row["frame_ns"]["p50"]) >= 1e6 && number(&row["frame_ns"]["max"]) >= 60e6);
    assert!(
        number(&row["wall_ns"]) >= 80e6
            && number(&row["cpu_ns"]) > 0.0
            && number(&row["page_faults"]) > 0.0
    );
    assert_eq!(
        result["recommendation"]["ship"][0]["lines"][0],
        "LD_PRELOAD=$PWD/own.so MIB=30 ./game"
    );
    sandbox.write("r.json", result.to_string());
    assert!(sandbox.run("report r.json", 0).0.contains("cuts the peak by 6"));
}

#[test]
fn a_peak_is_right_beside_a_mapped_file_and_before_a_sudden_exit() {
    let sandbox = Sandbox::new();
    sandbox.compile(include_str!("programs/maps.c"), "-fno-builtin -o game");
    sandbox.write("pak", vec![1; 48 << 20]);
    for (steps, mib) in [
        ("spike wait map", 24.0),
        ("map unmap", 0.0),
        ("map unmap spike", 24.0),
        ("keep _exit", 24.0),
    ] {
        let result = confirm(&sandbox, &format!("-b system --runs 2 -- ./game {steps}"), 0);
        println!("{steps}");
        assert_within(
            &result["results"][0]["peak_footprint_bytes"],
            (mib - 3.0) * MIB..=(mib + 3.0) * MIB,
        );
    }
}

#[test]
fn a_back_end_on_which_the_game_quits_early_cannot_win() {
    let sandbox = with_game();
    let backends = "-b preload:own.so,FRAMES=500 -b preload:own.so,FRAMES=3";
    let result =
        confirm(&sandbox, &format!("--runs 3 {backends} --frame-symbol end_frame -- ./game"), 1);
    assert_eq!(column(&result, "status"), json!(["ok", "crashed"]));
    assert!(
        result["results"][1]["failure"]["detail"].as_str().unwrap().contains("quit after 2 frames")
    );
}

#[test]
fn a_helper_that_prepare_starts_is_not_the_game_and_ends_with_its_run() {
    let sandbox = with_game();
    sandbox.compile("int pause(void); int main(void) { return pause(); }", "-o server");
    let mut command = sandbox.command("confirm -b system --runs 1 --prepare");
    command
        .arg("./server & echo $! >> servers")
        .args(["--", "env", "FRAMES=400", "./game"])
        .assert()
        .success();
    sandbox.read("servers").lines().for_each(assert_ends);
}

#[test]
fn a_crash_or_a_hang_on_one_back_end_is_a_finding() {
    let sandbox = with_game();
    let confirm =
        |arguments: &str, status| confirm(&sandbox, &format!("--runs 2 {arguments}"), status);
    let result = confirm(
        "--timeout 3s -b system -b preload:own.so,CRASH=1 -b preload:own.so,HANG=1 -- ./game",
        1,
    );
    assert_eq!(column(&result, "status"), json!(["ok", "crashed", "timeout"]));
    assert!(result["results"][1]["failure"]["detail"].as_str().unwrap().contains("signal 11"));
    assert_eq!(result["recommendation"]["backend"], "system");
    sandbox.read("runs").lines().for_each(|pid| assert_ends(pid.trim()));

    sandbox.write("launch.sh", "./game; true");
    let result = confirm("-b system -b preload:own.so,CRASH=1 -- sh launch.sh", 1);
    assert_eq!(column(&result, "status"), json!(["ok", "crashed"]));
    let result = confirm("-b preload:own.so,STATUS=3 -b system -- ./game", 1);
    assert_eq!(result["recommendation"]["backend"], "system");

    let result = confirm("-b preload:own.so,CRASH=1 -b system -- sh launch.sh", 1);
    assert_eq!(column(&result, "status"), json!(["crashed", "ok"]));
    sandbox.write("runs", "");
    let result = confirm("-b system -b arena -- env CRASH_IN_RUN=1 ./game", 1);
    assert_eq!(column(&result, "status"), json!(["crashed", "ok"]));

    let failing = "--runs 1 -b system -b arena -- env STATUS=3 ./game";
    assert!(sandbox.run(&format!("confirm {failing}"), 2).1.contains("exited with status 3"));
    assert!(sandbox.run(&format!("confirm --exit-status 3 {failing}"), 0).0.contains("too few"));
}

#[test]
fn a_fork_that_does_the_work_is_the_game_and_a_helper_is_not_waited_for() {
    let sandbox = with_game();
    sandbox.write("helper.sh", "while true; do sleep 0.01; done & ./game");
    for command in ["FORK=1 ./game", "FORK=2 ./game", "sh helper.sh"] {
        let result =
            confirm(&sandbox, &format!("-b system --runs 2 -- env MIB=40 FRAMES=9 {command}"), 0);
        for run in result["results"][0]["runs"].as_array().unwrap() {
            assert_within(&run["peak_footprint_bytes"], 38.0 * MIB..=42.0 * MIB);
            assert!(number(&run["wall_ns"]) >= 68e6, "{command}");
        }
    }
}

#[test]
fn different_work_gets_a_warning_that_prepare_can_cure() {
    let sandbox = with_game();
    let command =
        "--runs 2 -b system -b system --frame-symbol end_frame -- env MORE_FRAMES=3 ./game";
    assert!(
        sandbox
            .run(&format!("confirm {command}"), 0)
            .1
            .contains("different work in each run: it had from")
    );
    sandbox.write("reset.sh", "rm runs");
    let mut prepared = sandbox.command("confirm --prepare");
    let output = prepared.arg("sh reset.sh").args(command.split(' ')).assert().success();
    assert!(!String::from_utf8_lossy(&output.get_output().stderr).contains("it had from"));
    assert!(
        sandbox
            .run(&format!("confirm --prepare false {command}"), 2)
            .1
            .contains("--prepare: it failed")
    );
}

#[test]
fn a_saved_comparison_gives_the_contenders_and_the_predictions() {
    let sandbox = with_game();
    sandbox.run("compare churn:frames=9 --runs 1 --pass time,memory -b system -b tlsf -b arena --json c.json", 0);
    let (out, errors) = sandbox.run("confirm --from c.json --runs 1 --json r.json -- ./game", 0);
    assert!(errors.contains("tlsf is left out") && out.contains("Replay against live"));
    assert!(errors.contains("The predictions are for `churn"), "{errors}");
    let [replay, live] =
        ["c.json", "r.json"].map(|it| serde_json::from_str::<Value>(&sandbox.read(it)).unwrap());
    assert_eq!(column(&live, "backend"), json!(["system", "arena"]));
    let peak = |row: usize| number(&replay["results"][row]["peak_footprint_bytes"]);
    assert_eq!(number(&live["results"][1]["predicted"]["peak_change_bytes"]), peak(2) - peak(0));
    assert!(
        sandbox
            .run("confirm --from r.json -- ./game", 2)
            .1
            .contains("give the JSON of tune or compare")
    );
    sandbox.run("confirm --from c.json --json c.json -- ./game", 2);
}

#[test]
fn an_interrupt_keeps_the_whole_rounds_and_leaves_no_game() {
    let sandbox = with_game();
    sandbox.write("launch.sh", "trap '' INT TERM; HANG_IN_RUN=7 setsid ./game & wait");
    let mut unheap = Command::new(env!("CARGO_BIN_EXE_unheap"));
    unheap.args("confirm -b system -b arena --json r.json -- sh launch.sh".split(' '));
    let mut unheap =
        unheap.current_dir(&sandbox.0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let runs = || std::fs::read_to_string(sandbox.0.path().join("runs")).unwrap_or_default();
    while runs().lines().count() < 7 {
        assert!(unheap.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    Command::new("kill").args(["-INT", &unheap.id().to_string()]).status().unwrap();
    assert_eq!(unheap.wait().unwrap().code(), Some(130));
    assert!(runs().lines().all(|pid| !std::fs::exists(format!("/proc/{}", pid.trim())).unwrap()));
    let result: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    assert_eq!((&result["rounds"], &result["is_interrupted"]), (&json!(2), &json!(true)));
    assert!(
        result["results"].as_array().unwrap().iter().all(|row| row["runs"]
            .as_array()
            .unwrap()
            .len()
            == 2)
    );
}
