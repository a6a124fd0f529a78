//! The game runs as it would without the recorder, or the user is told why not.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::Sandbox;

const UNHEAP: &str = env!("CARGO_BIN_EXE_unheap");

#[test]
fn a_collector_may_suspend_a_thread_inside_the_shim() {
    let sandbox = Sandbox::with_quirks();
    sandbox.run("record -o t.uht -- ./game collector", 0);
    let (stat, mutations) = (sandbox.json("stat t.uht", 0), sandbox.read("mutations"));
    let pairs = 10 + 8 * 550_000 + mutations.parse::<u64>().unwrap();
    let [allocations, frees] = ["allocations", "frees"].map(|key| stat[key].as_u64().unwrap());
    // The C library adds a thread's block, and two for the file.
    assert_eq!((allocations, frees), (pairs + 3, pairs + 2));
    assert_eq!(stat["warnings"], serde_json::json!([]));
}

#[test]
fn calls_that_are_lost_while_the_recorder_is_stopped_make_the_trace_partial() {
    let game = Sandbox::with_quirks().record("-- ./game stops_recorder", 0);
    assert!(game.trace.partial_reasons()[0].starts_with("the recorder stood still"));
}

#[test]
fn a_sandbox_that_kills_the_game_is_named_with_a_remedy_that_works() {
    let sandbox = Sandbox::with_quirks();
    let messages = sandbox.record("-- ./game sandboxed", 159).messages;
    assert!(messages.contains("SIGSYS") && messages.contains("--no-touch"));
    assert_eq!(sandbox.record("--no-touch -- ./game sandboxed", 0).blocks(100_001).len(), 10);
}

#[test]
fn a_failed_mlockall_is_named() {
    let game = Sandbox::with_quirks().record("-- ./game locked", 3);
    assert!(game.messages.contains("mlockall failed") && game.messages.contains("ulimit -l"));
}

#[test]
fn a_signal_reaches_the_game_once() {
    let sandbox = Sandbox::with_quirks();
    for scene in ["signals_group", "signals_recorder"] {
        let mut unheap = Command::new(UNHEAP);
        unheap.current_dir(&sandbox.0).args(["record", "./game", scene]).process_group(0);
        assert_eq!(unheap.output().unwrap().status.code(), Some(1), "{scene}");
    }
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let sandbox = Sandbox::with_quirks();
    for traps in ["", "trap '' INT", "trap '' PIPE CHLD"] {
        let [alone, recorded] = ["", &format!("'{UNHEAP}' record")].map(|wrapper| {
            let mut bash = Command::new("bash");
            bash.current_dir(&sandbox.0)
                .args(["-c", &format!("{traps}\nexec {wrapper} ./game ignores")]);
            bash.output().unwrap().status.code()
        });
        assert_eq!(recorded, alone, "{traps}");
        assert!(traps.is_empty() || alone != Some(0));
    }
}

#[test]
fn a_full_disk_stops_the_recording_and_not_the_game() {
    let sandbox = Sandbox::with_game();
    let game = sandbox.record("-- ./game flood", 0);
    sandbox.read("finished");
    let allocations = game.trace.summary().allocations;
    assert!((100_000..1_500_000).contains(&allocations));
    let counted = unheap_report::units::counted(allocations, "allocation");
    assert!(game.messages.contains(&format!(": {counted},")), "{}", game.messages);
    assert!(game.messages.contains("partial: the recording stopped early"));
    assert_eq!(game.trace.partial_reasons().len(), 1);

    sandbox.record("-- ./game busy", 0);
    assert_eq!(sandbox.record("-- ./game flood", 2).blocks(4001).len(), 5000);
    let no_room = sandbox.record("-- ./game flood 5000", 2);
    assert!(no_room.messages.contains("no event reached the disk"), "{}", no_room.messages);
    assert_eq!(no_room.blocks(4001).len(), 5000);
}
