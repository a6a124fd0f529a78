//! Recordings of small programs whose calls are known.
#![cfg(target_arch = "x86_64")]

mod allocators;
mod frames_and_sites;
mod harm;
mod launch;
mod marks;
mod pages;

use std::collections::HashMap;
use std::process::Command;

use unheap_trace::{Action, Block, Event, Trace};

use crate::Sandbox;

struct Recorded {
    trace: Trace,
    events: Vec<Event>,
    messages: String,
}

fn record_crate_file(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../record/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

impl Sandbox {
    fn with_game() -> Self {
        let sandbox = Self::new();
        sandbox.compile(
            include_str!("../programs/game.c"),
            "-O2 -g -fomit-frame-pointer -pthread -o game",
        );
        sandbox
    }

    fn with_marks(source: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("unheap.h", record_crate_file("include/unheap.h"));
        sandbox.compile(source, "-O1 -g -w -fno-builtin -pthread -DUNHEAP_ENABLE -o game");
        sandbox
    }

    fn with_quirks() -> Self {
        Self::with_marks(include_str!("../programs/quirks.c"))
    }

    fn with_host() -> Self {
        let sandbox = Self::new();
        sandbox.compile(include_str!("../programs/host.c"), "-o host");
        sandbox
    }

    #[track_caller]
    fn record(&self, arguments: &str, status: i32) -> Recorded {
        let (_, messages) = self.run(&format!("record -o t.uht {arguments}"), status);
        let (mut trace, mut events) =
            (Trace::open(self.0.path().join("t.uht")).unwrap(), Vec::new());
        while let Some(batch) = trace.next_batch().unwrap() {
            events.extend(batch.events);
        }
        Recorded { trace, events, messages }
    }
}

impl Recorded {
    /// Each has the most bytes that it had touched, since a busy machine may pause the game as it fills one.
    fn blocks(&self, size: u64) -> Vec<Block> {
        let (mut blocks, mut places) = (Vec::<Block>::new(), HashMap::new());
        for event in &self.events {
            match event.action {
                Action::Alloc(slot, block) | Action::Realloc(slot, block) => {
                    places.insert(slot, (block.size == size).then_some(blocks.len()));
                    blocks.extend((block.size == size).then_some(block));
                }
                Action::Touch(slot, touched) => {
                    if let Some(place) = places[&slot] {
                        blocks[place].touched = blocks[place].touched.max(touched);
                    }
                }
                _ => {}
            }
        }
        blocks
    }

    fn count(&self, action: Action) -> usize {
        self.events.iter().filter(|event| event.action == action).count()
    }

    fn stack(&self, size: u64) -> Vec<String> {
        let symbols = self.trace.symbols();
        let frames =
            std::iter::successors(self.blocks(size)[0].site, |&id| symbols.site(id).caller);
        frames.map(|id| symbols.label(id)).collect()
    }

    fn tag(&self, size: u64) -> &str {
        self.trace.symbols().text(self.blocks(size).last().unwrap().tag.unwrap())
    }
}

#[test]
fn every_entry_point_is_recorded_once() {
    let game = Sandbox::with_game().record("-- ./game entry_points", 0);
    let summary = game.trace.summary();
    assert_eq!((summary.allocations, summary.reallocs, summary.frees), (9, 2, 2));
    assert_eq!(summary.live_bytes, 7001 + 1006 + 1024 + 1008 + 1009);
    let aligns =
        [1003, 1006, 1024, 1008, 1009].map(|size| game.blocks(size)[0].align.map(|a| a.bytes()));
    assert_eq!(aligns, [None, Some(64), Some(128), Some(256), Some(4096)]);
    assert!(game.blocks(1002)[0].zeroed && game.trace.warnings().is_empty());
}

#[test]
fn racing_threads_keep_their_order_and_end_after_their_destructors() {
    let game = Sandbox::with_game().record("-- ./game threads", 0);
    assert_eq!(game.trace.warnings(), [""; 0]);
    assert_eq!((game.trace.summary().threads, game.count(Action::ThreadEnd)), (9, 8));
    assert_eq!((game.blocks(2002).len(), game.blocks(399).len()), (8, 8 * 333));
    assert!(
        game.trace.summary().peak_live_threads <= 5 && game.trace.summary().live_bytes < 12_000
    );
}

#[test]
fn touched_bytes_are_those_written_unless_switched_off() {
    let sandbox = Sandbox::with_game();
    let game = sandbox.record("-- ./game touches", 0);
    let written = [
        (4_000_001, 4_000_001),
        (4_000_002, 1_000_000),
        (4_000_004, 100_003),
        (4_000_005, 0),
        (4_000_006, 2_000_000),
    ];
    for (size, bytes) in written {
        let touched = game.blocks(size)[0].touched;
        assert!((bytes..bytes + 4 * 4096).contains(&touched), "{touched} of {size}");
    }
    let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    if kernel.split('.').take(2).map(|part| part.parse::<u32>().unwrap_or(0)).ge([6, 7]) {
        assert!([4_000_007, 4_000_008].iter().all(|&size| game.blocks(size)[0].touched < 4 * 4096));
    }
    assert_eq!(
        sandbox.record("--no-touch -- ./game touches", 0).blocks(4_000_005)[0].touched,
        4_000_005
    );
    assert_eq!(sandbox.json("stat t.uht", 0)["knows_touches"], false);
}

#[test]
fn stacks_need_no_frame_pointers_and_are_named() {
    let game = Sandbox::with_game().record("--stacks -- ./game stacks", 0);
    assert_eq!(game.stack(3001)[..5], ["inner", "inlined", "with_alloca", "outer", "main"]);
    let (symbols, site) = (game.trace.symbols(), game.blocks(3001)[0].site.unwrap());
    let line = include_str!("../programs/game.c").lines().nth(symbols.site(site).line as usize - 1);
    assert!(line.unwrap().contains("malloc(3001)"));
}

#[test]
fn present_calls_mark_one_frame_each_however_they_are_found() {
    let sandbox = Sandbox::with_game();
    sandbox.compile(include_str!("../programs/graphics.c"), "-shared -fPIC -o graphics.so");
    let game = sandbox.record("--stacks -- ./game graphics", 0);
    assert_eq!((game.trace.summary().frames, game.blocks(8001).len()), (4, 3));
    assert_eq!(game.stack(8001)[..3], ["glXSwapBuffers", "SDL_GL_SwapWindow", "draw"]);
}

#[test]
fn a_server_gets_frames_from_a_function_or_from_the_clock() {
    let sandbox = Sandbox::with_game();
    for function in ["tick", "usleep"] {
        let game = sandbox.record(&format!("--frame-symbol {function} -- ./game server"), 0);
        assert_eq!(game.trace.summary().frames, 10, "{}", game.messages);
    }
    let timed = sandbox.record("--frame-interval 5ms -- ./game server", 0);
    assert_eq!(timed.trace.summary().frames, u64::from(timed.trace.summary().duration_ms / 5));
    assert!(timed.trace.summary().frames > 0);
    let missing = sandbox.record("--frame-symbol tock -- ./game server", 0);
    assert!(missing.messages.contains("warning: tock marks no frames: no symbol has that name"));
}

#[test]
fn the_game_is_found_behind_a_launcher_and_apart_from_its_children() {
    let sandbox = Sandbox::with_game();
    for script in ["./game busy; exit 7", "(sleep 0.1; exec ./game busy) & exit 7"] {
        sandbox.write("launch", script);
        let game = sandbox.record("-- /bin/sh launch", 7);
        assert_eq!(game.blocks(4001).len(), 5000);
        assert!(game.messages.contains("/game (process") && game.messages.contains("--process"));
    }
    assert!(sandbox.record("--process sh -- /bin/sh launch", 7).blocks(4001).is_empty());
    assert!(
        sandbox
            .run("record --process doom -- /bin/sh launch", 2)
            .1
            .contains("no process is named doom")
    );
    let parent = sandbox.record("--stacks -- ./game forks", 0);
    assert_eq!((parent.blocks(5001).len(), parent.blocks(5002).len()), (0, 1000));
    assert_eq!(std::fs::read_dir(&sandbox.0).unwrap().count(), 4);
}

#[test]
fn a_daemon_is_recorded_to_its_end_and_its_gaps_are_named() {
    let game = Sandbox::with_game().record("-- ./game daemon", 0);
    assert_eq!(game.blocks(5004).len(), 5001);
    assert!(game.trace.warnings()[0].starts_with("the process was forked"));
    assert!(game.messages.contains("another game process made 3001 allocations"));
}

#[test]
fn a_game_that_dies_or_is_stopped_leaves_its_whole_trace() {
    let sandbox = Sandbox::with_game();
    for (scene, status) in [("9", 137), ("11", 139), ("2 recorder", 130), ("15 recorder", 143)] {
        let game = sandbox.record(&format!("-- ./game dies {scene}"), status);
        assert_eq!(game.blocks(6001).len(), 1000);
    }
}

#[test]
fn the_game_outlives_a_recorder_that_is_killed() {
    let sandbox = Sandbox::with_game();
    // The game holds the pipes, so this returns when it ends.
    sandbox
        .command("record -- ./game orphaned")
        .env("TMPDIR", sandbox.0.path())
        .assert()
        .interrupted();
    sandbox.read("finished");
}

#[test]
fn a_program_that_cannot_be_seen_into_is_named_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.compile("int main() {}", "-static -o static");
    let causes =
        [("./static", "./static is statically linked"), ("./none", "./none: cannot be run")];
    for (program, cause) in causes {
        let (_, messages) = sandbox.run(&format!("record -o t.uht -- {program}"), 2);
        assert!(messages.lines().last().unwrap().contains(cause), "{messages}");
    }
    assert!(!sandbox.0.path().join("t.uht").exists());
}

#[test]
fn the_c_example_reports_from_inside_and_compiles_away() {
    let sandbox = Sandbox::new();
    sandbox.write("unheap.h", record_crate_file("include/unheap.h"));
    let strict = "-O2 -Wall -Wextra -Wpedantic -Werror -o engine";
    sandbox.compile(
        &record_crate_file("examples/engine.c"),
        &format!("{strict} -DUNHEAP_ENABLE -no-pie"),
    );
    assert!(Command::new(sandbox.0.path().join("engine")).status().unwrap().success());
    let engine = sandbox.record("-- ./engine", 0);
    assert_eq!((engine.trace.summary().allocations, engine.trace.summary().frames), (120, 60));
    assert_eq!(
        (engine.tag(64), engine.tag(40), engine.count(Action::ScopeEnd)),
        ("particles", "ui", 60)
    );

    sandbox.compile(&record_crate_file("examples/engine.c"), strict);
    let program = std::fs::read(sandbox.0.path().join("engine")).unwrap();
    assert!(!program.windows(6).any(|word| word == b"unheap"));
}
