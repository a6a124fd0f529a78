//! Launchers, daemons, and launches that fail.

use crate::Sandbox;

#[test]
fn the_game_is_kept_whatever_its_launcher_does() {
    let sandbox = Sandbox::with_quirks();
    let scripts = [
        "export LD_PRELOAD=libm.so.6; ./game play; true",
        "unset LD_PRELOAD; ./game play; true",
        "env -i ./game play; true",
        "for ((n = 0; n < 20000; n++)); do last=$n; done; ./game play; true",
        "./game daemon",
        "folder=$(dirname .); (sleep 2.5; ./game play) &",
    ];
    for script in scripts {
        sandbox.write("launch", script);
        let game = sandbox.record("-- bash launch", 0);
        assert_eq!((game.blocks(1001).len(), game.trace.summary().frames), (5000, 50), "{script}");
    }
    sandbox.write("launch", scripts[2]);
    assert_eq!(sandbox.record("--process game -- bash launch", 0).blocks(1001).len(), 5000);
}

#[test]
fn a_program_that_ran_unrecorded_is_named() {
    let sandbox = Sandbox::with_quirks();
    sandbox.compile("int main() {}", "-static -o sealed");
    let cause = "sealed ran unrecorded: it is statically linked";
    sandbox.write("launch", "./sealed; ./game play");
    assert!(sandbox.record("-- bash launch", 0).trace.warnings()[0].starts_with(cause));
    sandbox.write("launch", "./sealed; true");
    assert!(sandbox.run("record -- bash launch", 2).1.contains(cause));
}

#[test]
fn a_failed_launch_leaves_an_earlier_recording_as_it_was() {
    let sandbox = Sandbox::with_quirks();
    sandbox.record("-- ./game play", 0);
    let scripts =
        [("./no-game; exit $?", 127), ("ls; ./no-game; true", 2), ("./game none; exit 1", 1)];
    for (script, status) in scripts {
        sandbox.write("launch", script);
        let after = sandbox.record("-- bash launch", status);
        assert_eq!(after.blocks(1001).len(), 5000, "{script}");
        assert!(after.messages.contains("so the earlier t.uht is kept"));
        assert_eq!(sandbox.json("stat t.failed.uht", 0)["frames"], 0);
    }
    assert!(sandbox.record("-- ./game none", 0).blocks(1001).is_empty());
}

#[test]
fn the_game_is_told_from_its_helpers_by_its_memory() {
    let sandbox = Sandbox::with_quirks();
    sandbox.write("launch", "ls -l / >/dev/null; ./game frameless_pool; true");
    assert!(sandbox.record("-- bash launch", 0).trace.partial_reasons()[0].starts_with("100 MiB"));
    assert_eq!(sandbox.record("-- ./game autosave", 0).blocks(50 << 20).len(), 1);
}

#[test]
fn a_daemon_that_cannot_reach_the_recorder_makes_its_parents_trace_partial() {
    let game = Sandbox::with_quirks().record("-- ./game jailed_daemon", 0);
    assert!(game.trace.partial_reasons()[0].starts_with("a fork of game ran unrecorded"));
}
