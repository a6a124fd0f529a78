//! A game that writes its own capture, through `unheap.h`.

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::{Sandbox, columns, number};

fn build(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("unheap.h", unheap_record::C_HEADER);
    let flags = format!("-O1 -g -std=c99 -Wall -Wextra -Werror -pthread -o game {flags}");
    sandbox.compile(include_str!("programs/captured.c"), flags.trim_end());
    sandbox
}

/// Returns its standard error.
fn play(sandbox: &Sandbox, script: &str) -> String {
    let played = Command::new("sh").args(["-c", script]).current_dir(&sandbox.0).assert().success();
    String::from_utf8_lossy(&played.get_output().stderr).into_owned()
}

fn totals(stat: &Value) -> Value {
    columns(&json!([stat]), &["allocations", "frees", "frames", "threads", "is_partial"])[0].clone()
}

#[test]
fn threads_that_trade_blocks_stay_in_order_and_a_fork_adds_nothing() {
    let sandbox = build("");
    for (script, file) in
        [("./game", "unheap.uhc"), ("UNHEAP_CAPTURE_FILE=f.uhc ./game fork", "f.uhc")]
    {
        play(&sandbox, script);
        let stat = sandbox.json(&format!("stat {file}"), 0);
        assert_eq!(totals(&stat), json!([150_000, 149_999, 100, 2, false]));
        assert_eq!(
            [&stat["warnings"], &stat["platform"], &stat["allocators"]],
            [&json!([]), &json!(null), &json!([])]
        );
    }
    let threads = &sandbox.json("top unheap.uhc --by allocations", 0)["threads"];
    assert_eq!(
        columns(threads, &["name", "allocations"]),
        json!([["main", 100_000], ["worker", 50_000]])
    );
}

#[test]
fn a_killed_game_leaves_every_frame() {
    let sandbox = build("");
    play(&sandbox, "! ./game kill");
    let stat = sandbox.json("stat unheap.uhc", 0);
    assert_eq!(totals(&stat), json!([150_000, 149_999, 100, 2, false]));
    assert!(stat["warnings"][0].as_str().unwrap().contains("never stopped"));
}

#[test]
fn a_full_disk_stops_the_capture_and_not_the_game() {
    let sandbox = build("");
    assert!(
        play(&sandbox, "UNHEAP_CAPTURE_FILE=/dev/full ./game").contains("the capture has stopped")
    );
    assert!(play(&sandbox, "UNHEAP_CAPTURE_FILE=no/folder ./game").contains("there is no capture"));
    assert!(play(&sandbox, "ulimit -f 401; ./game").contains("the capture has stopped"));
    let stat = sandbox.json("stat unheap.uhc", 0);
    assert!((1000.0..150_000.0).contains(&number(&stat["allocations"])));
    assert_eq!(stat["is_partial"], true);
    assert!(
        play(&sandbox, "mkfifo pipe; UNHEAP_CAPTURE_FILE=pipe ./game 5<>pipe")
            .contains("is a pipe")
    );
    play(&sandbox, "./game close");
    assert_eq!(sandbox.read("save"), "");
}

#[test]
fn stacks_are_named_from_the_build_and_a_recording_takes_the_captures_place() {
    let sandbox = build("-DUNHEAP_CAPTURE_STACKS=8 -Wl,--build-id");
    play(&sandbox, "./game");
    sandbox.run("symbolise unheap.uhc --symbols game -o t.uht", 0);
    let top = sandbox.json("top t.uht --by allocations --wrapper game_alloc", 0);
    assert_eq!(
        columns(&top["sites"], &["function", "allocations"]),
        json!([["spawn_sparks", 150_000]])
    );

    play(&sandbox, "rm unheap.uhc");
    sandbox.run("record -o r.uht -- ./game", 0);
    assert_eq!(sandbox.json("stat r.uht", 0)["frames"], 100);
    assert!(!sandbox.0.path().join("unheap.uhc").exists());
}

#[test]
fn a_console_gives_its_own_output_and_clock_and_results_say_what_carries_over() {
    let sandbox = build("-DCONSOLE");
    play(&sandbox, "./game > c.uhc");
    let stat = sandbox.json("stat c.uhc", 0);
    assert_eq!(totals(&stat), json!([150_000, 149_999, 100, 2, false]));
    assert_eq!(
        [&stat["platform"], &stat["duration_ns"], &stat["largest_block_bytes"]],
        [&json!("Handheld"), &json!(1_600_000_000), &json!(24)]
    );

    let trace = &sandbox.json("compare c.uhc -b system -b arena --pass memory", 0)["traces"][0];
    let headline = trace["verdict"][0].as_str().unwrap();
    assert!(
        headline.starts_with("Of these") && headline.contains("nothing about the heap of Handheld"),
        "{headline}"
    );
    assert_eq!(trace["recommendation"]["ship"], json!([]));
    for command in ["fit c.uhc -b system", "advise c.uhc"] {
        assert!(sandbox.run(command, 0).0.contains("The trace is from Handheld"), "{command}");
    }
}
