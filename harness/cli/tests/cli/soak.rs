//! `unheap soak`, and the merging of its shards.

use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Sandbox, assert_ends, assert_within, number};

/// Soaks in the background until the saved result is as wanted, and then sends a signal. So no test
/// depends on how much gets done in a given time. Returns the exit status and the last result.
fn soak_until(
    sandbox: &Sandbox,
    arguments: &str,
    signal: &str,
    is_enough: impl Fn(&Value) -> bool,
) -> (Option<i32>, Value) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_unheap"));
    command
        .current_dir(&sandbox.0)
        .args(["soak", "--time", "10m", "--seed", "1", "--json", "s.json"]);
    let mut soak = command.args(arguments.split(' ')).stdout(Stdio::null()).spawn().unwrap();
    let saved = || serde_json::from_str::<Value>(&sandbox.read("s.json")).unwrap();
    let workers = loop {
        std::thread::sleep(Duration::from_millis(50));
        // A quick machine can take a leak to the runaway limit between two saves.
        if let Some(status) = soak.try_wait().unwrap() {
            let (result, row) = (saved(), &saved()["results"][0]);
            assert!(row["was_stopped"] == true && is_enough(row), "it ended first: {result:#}");
            std::fs::remove_file(sandbox.0.path().join("s.json")).unwrap();
            return (status.code(), result);
        }
        if sandbox.0.path().join("s.json").exists() && is_enough(&saved()["results"][0]) {
            let workers =
                std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", soak.id()));
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", soak.id())])
                .status()
                .unwrap();
            break workers.unwrap();
        }
    };
    let status = soak.wait().unwrap().code();
    assert!(!workers.is_empty());
    workers.split_whitespace().for_each(assert_ends);
    let result = saved();
    std::fs::remove_file(sandbox.0.path().join("s.json")).unwrap();
    (status, result)
}

pub(crate) fn after_laps(sandbox: &Sandbox, arguments: &str, laps: f64) -> Value {
    soak_until(sandbox, arguments, "TERM", |row| number(&row["laps"]) >= laps).1
}

/// Each of 200 frames replaces one of 50 units, and may leak a block.
pub(crate) fn write_game(sandbox: &Sandbox, leak_bytes: u64) {
    let loading =
        (0..50).map(|unit| format!("alloc,u{unit},3000,spawn\nalloc,t{unit},9000,load\n"));
    let frames = (0..200).map(|frame| {
        let leak =
            format!("alloc,l{frame},{leak_bytes},log_event\n").repeat(usize::from(leak_bytes > 0));
        format!("frame,,,\nfree,u{0},,\nalloc,u{0},3000,spawn\n{leak}", frame % 50)
    });
    sandbox.write(
        "t.csv",
        "op,id,size,site\n".to_owned() + &loading.chain(frames).collect::<String>(),
    );
}

#[test]
fn an_allocator_that_loses_blocks_is_growing() {
    let sandbox = Sandbox::with_fault("LEAKS_ONE_FREE_IN_100 -DGROWS");
    let arguments =
        "churn:frames=30,entities=1000 -b plugin:./faulty.so --budget 4GiB --junit j.xml";
    // A verdict that has only just been reached may be gone a lap later.
    let is_sure = |row: &Value| row["verdict"] == "growing" && number(&row["laps"]) >= 200.0;
    let (status, result) = soak_until(&sandbox, arguments, "INT", is_sure);
    let row = &result["results"][0];
    assert_eq!(
        (status, &result["is_complete"], &row["growth"]["cause"]),
        (Some(130), &json!(false), &json!("allocator"))
    );
    assert!(number(&row["growth"]["ns_until_budget"]) > 0.0);
    assert!(sandbox.read("j.xml").contains(r#"failures="1""#));
}

#[test]
fn a_leak_in_the_trace_is_told_from_creep_with_its_site_and_rate() {
    let sandbox = Sandbox::new();
    write_game(&sandbox, 1000);
    for (frames, per_lap) in [(" --frames all", 200e3), (" --frames 20..140", 120e3)] {
        let result = after_laps(&sandbox, &format!("t.csv -b system{frames}"), 100.0);
        let growth = &result["results"][0]["growth"];
        assert_eq!(
            (&growth["cause"], &result["traces"][0]["leaks"][0]["name"]),
            (&json!("trace"), &json!("log_event"))
        );
        assert_within(&growth["bytes_per_lap"], per_lap * 0.97..=per_lap * 1.05);
        // 1,000 bytes in each 16 ms.
        assert_within(&growth["bytes_per_hour"], 220e6..=236e6);
    }
}

#[test]
fn a_steady_game_is_stable_whole_or_in_part_and_keeps_its_live_bytes() {
    let sandbox = Sandbox::new();
    write_game(&sandbox, 0);
    // This one aborts if a block is freed twice, or with another size.
    sandbox.plugin("strict", &[]);
    for frames in ["", " --frames all", " --frames 20..140", " --frames 30..45"] {
        let result = after_laps(&sandbox, &format!("t.csv -b plugin:./strict.so{frames}"), 100.0);
        let row = &result["results"][0];
        assert_eq!(
            (&row["verdict"], &row["is_conclusive"]),
            (&json!("stable"), &json!(true)),
            "{frames}"
        );
        assert_eq!(result["traces"][0]["leaks"], json!([]));
        assert_within(
            &row["history"].as_array().unwrap().last().unwrap()["touched_bytes"],
            599e3..=601e3,
        );
    }
}

#[test]
fn threads_lifetimes_and_forced_ooms_go_on_through_laps_and_a_kill_loses_little() {
    let sandbox = Sandbox::new();
    sandbox.run("convert paths:frames=30,npcs=60 -o p.uht", 0);
    let arguments = "p.uht spikes:frames=20,npcs=100 --frames 7..19 -b arena --oom-every 2";
    let (status, result) =
        soak_until(&sandbox, arguments, "KILL", |row| number(&row["laps"]) >= 6.0);
    assert_eq!((status, &result["results"][0]["failure"]), (None, &Value::Null));
    assert!(number(&result["results"][0]["oom_episodes"]) >= 3.0);
}

#[test]
fn a_failure_gives_the_command_that_repeats_it() {
    for (fault, options, status, words) in [
        ("COUNTER_WRAPS", "", "invalid", "must keep its contents"),
        ("TRUSTS_MALLOC -DGROWS", "--oom-every 2", "crashed", "signal 11"),
        ("NONE -DGROWS", "--budget 100k", "oom", "over the budget"),
    ] {
        let sandbox = Sandbox::with_fault(fault);
        let soak = format!(
            "soak churn:frames=30,entities=1000 -b plugin:./faulty.so --seed 1 --time 5m {options}"
        );
        let row = sandbox.json(&soak, 1)["results"][0].clone();
        assert_eq!([&row["verdict"], &row["status"]], ["failed", status]);
        assert!(row["failure"]["detail"].as_str().unwrap().contains(words), "{row:#}");
        let again = row["command"].as_str().unwrap().replace('\'', "");
        let again = sandbox.json(again.strip_prefix("unheap ").unwrap(), 1)["results"][0].clone();
        assert_eq!(
            (&again["laps"], &again["failure"]["event"]),
            (&row["laps"], &row["failure"]["event"])
        );
    }
}

#[test]
fn shards_share_the_back_ends_and_are_merged() {
    let sandbox = Sandbox::new();
    for shard in 1..=3 {
        let soak = "soak churn -b system -b tlsf --time 1ms --seed 5";
        sandbox.run(&format!("{soak} --shard {shard}/3 --json {shard}.json"), 1);
    }
    let merged = sandbox.json("report 1.json 2.json 3.json --junit all.xml", 0);
    let rows = merged["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["backend"], row["seed"]]));
    assert_eq!(Value::from_iter(rows), json!([["system", 5], ["tlsf", 5], ["system", 1_000_005]]));
    assert!(sandbox.read("all.xml").contains(r#"tests="3""#));
    assert_eq!(sandbox.read("all.xml").matches(r#"type="too short""#).count(), 3);
    assert!(sandbox.run("report 1.json 3.json", 0).0.contains("this result has 1/3 and 3/3"));
    assert!(sandbox.run("soak churn --time 1s --shard 0/2", 2).1.contains("from 1/4"));
}

#[test]
fn a_spike_within_one_window_is_held_to_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.trace(["0,alloc,a,67108864,", "0,free,a,,"].map(String::from));
    let result =
        sandbox.json("soak t.csv -b system -b tlsf:heap=256MiB --budget 20MiB --time 5m", 1);
    assert_eq!([0, 1].map(|row| &result["results"][row]["status"]), [&json!("oom"); 2]);
}

#[test]
fn a_forced_oom_does_not_count_against_the_budget() {
    let arguments = "churn:frames=5 -b mimalloc --budget 64MiB --oom-every 2";
    assert_eq!(after_laps(&Sandbox::new(), arguments, 5.0)["results"][0]["failure"], Value::Null);
}

#[test]
fn a_rare_leak_beside_a_large_heap_is_growing() {
    let sandbox = Sandbox::new();
    let frame = |frame| match frame % 64 {
        63 => format!("alloc,s{frame},16000,autosave\nframe,,,\n"),
        _ => "alloc,t,8,tick\nfree,t,,\nframe,,,\n".to_owned(),
    };
    let frames: String = (0..256).map(frame).collect();
    sandbox.write("t.csv", format!("op,id,size,site\nalloc,w,99000000,world\nframe,,,\n{frames}"));
    let result = after_laps(&sandbox, "t.csv --frames 1.. -b system", 60.0);
    assert_eq!(result["results"][0]["growth"]["cause"], "trace");
    assert_eq!(result["traces"][0]["leaks"][0]["bytes"], 64_000);
}

#[test]
fn loading_is_played_once_and_shutdown_never() {
    let sandbox = Sandbox::new();
    let frames = "alloc,t,64\nfree,t,\nframe,,\n".repeat(50);
    let shutdown = "loading,,\nalloc,save,90000000\nfree,save,\nfree,level,\n";
    sandbox.write(
        "t.csv",
        format!("op,id,size\nloading,,\nalloc,level,500000\nframe,,\nplay,,\n{frames}{shutdown}"),
    );
    let result = after_laps(&sandbox, "t.csv -b system --budget 20MiB", 20.0);
    let (row, looped) = (&result["results"][0], &result["traces"][0]);
    assert_eq!([&looped["first_frame"], &looped["end_frame"]], [1, 51]);
    assert_eq!(row["verdict"], "stable");
    assert_eq!(number(&row["calls"]), 1.0 + 100.0 * number(&row["laps"]));
    sandbox.write("s.json", result.to_string());
    assert!(sandbox.run("report s.json", 0).0.contains("frames 1 to 50"));
}

#[test]
fn too_short_a_soak_is_no_pass() {
    let sandbox = Sandbox::new();
    let text = sandbox.run("soak churn -b system --time 1ms --json s.json --junit s.xml", 1).0;
    assert!(text.contains("Too short to judge") && text.contains("unheap soak churn -b"), "{text}");
    assert!(sandbox.read("s.xml").contains(r#"failures="1""#));
    assert_eq!(sandbox.run("report s.json --junit -", 0).0.matches("<failure").count(), 1);
}

#[test]
fn the_command_that_repeats_a_soak_works_for_any_name() {
    let sandbox = Sandbox::new();
    write_game(&sandbox, 1000);
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_unheap"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), env!("PATH"));
    for name in ["-x.uht", "it's a $game *.csv"] {
        sandbox.write(name, sandbox.read("t.csv"));
        let options =
            "soak -b system --time 5m --budget 100k --frames 20.. --accept-leak log_* --json - --";
        let first = sandbox.command(options).arg(name).output().unwrap().stdout;
        let first: Value = serde_json::from_slice(&first).unwrap();
        let line = format!("{} --json -", first["results"][0]["command"].as_str().unwrap());
        let mut shell = Command::new("sh");
        let again = shell.args(["-c", &line]).current_dir(&sandbox.0).env("PATH", &path);
        let again: Value = serde_json::from_slice(&again.output().unwrap().stdout).unwrap();
        assert_eq!(again["results"][0]["status"], "oom");
        assert_eq!(again["traces"][0]["first_frame"], 20);
        assert_eq!(again["traces"][0]["leaks"][0]["is_accepted"], true);
    }
}
