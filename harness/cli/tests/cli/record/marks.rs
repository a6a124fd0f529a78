//! What an engine says of its own allocators and phases.

use std::num::NonZeroU16;

use unheap_trace::{Action, Lifetime, Phase};

use super::Recorded;
use crate::Sandbox;

fn record(scene: &str) -> Recorded {
    Sandbox::with_marks(include_str!("../programs/arenas.c"))
        .record(&format!("--stacks -- ./game {scene}"), 0)
}

#[test]
fn blocks_have_their_allocator_and_lifetime_and_a_reset_frees_them() {
    let game = record("reset");
    let symbols = game.trace.symbols();
    let described = [100, 200, 5000, 78].map(|size| {
        let block = game.blocks(size)[0];
        (block.allocator.map(|name| symbols.text(name)), block.lifetime)
    });
    let expected = [
        (Some("frame"), Lifetime::Frames(NonZeroU16::MIN)),
        (Some("stack"), Lifetime::Scope),
        (Some("heap"), Lifetime::Heap),
        (Some("engine"), Lifetime::Heap),
    ];
    assert_eq!(described, expected);
    let summary = game.trace.summary();
    assert_eq!((summary.allocations, summary.declared), (222, 220));
    assert_eq!((summary.peak_live_bytes, summary.live_bytes), (5000 + 78 + 1000 + 200, 78));
    assert!(matches!(game.trace.warnings(), [only] if only.starts_with("2 block(s), 9.00 MiB")));
    assert_eq!(game.stack(100)[0], "main");

    let phases = game.events.iter().filter_map(|event| match event.action {
        Action::Phase(Phase::Level(name)) => Some(symbols.text(name).to_owned()),
        Action::Phase(phase) => Some(format!("{phase:?}")),
        _ => None,
    });
    assert_eq!(phases.collect::<Vec<_>>(), ["caves", "Loading", "Play"]);
}

#[test]
fn a_lifetime_that_was_not_kept_is_left_out() {
    let game = record("late");
    assert!(game.messages.contains("'frame' outlived their declared 1 frame(s)"));
    assert_eq!((game.trace.summary().allocations, game.trace.summary().declared), (222, 20));
}

#[test]
fn an_arena_that_is_never_reset_warns() {
    assert!(record("never").messages.contains("allocation(s) of a live block were reported"));
}

#[test]
fn a_detoured_function_that_reports_itself_counts_once() {
    let source = r#"#include <stdlib.h>
        #include "unheap.h"
        char pool[999];
        __attribute__((noipa)) void *_Znwm(size_t size) { UNHEAP_ALLOC(pool, size, 8); return pool; }
        __attribute__((noipa)) void _ZdlPv(void *block) { UNHEAP_FREE(block); }
        int main(void) { for (int n = 0; n < 100; n++) _ZdlPv(_Znwm(555)); return 0; }"#;
    let game = Sandbox::with_marks(source).record("-- ./game", 0);
    let summary = game.trace.summary();
    assert_eq!((game.blocks(555).len(), summary.frees, game.trace.warnings().len()), (100, 100, 0));
}

#[test]
fn a_reported_block_behind_a_header_counts_once() {
    let source = r#"#include <stdlib.h>
        #include "unheap.h"
        int main(void) { for (int n = 0; n < 100; n++) UNHEAP_ALLOC((char *)malloc(116) + 16, 100, 16); }"#;
    let game = Sandbox::with_marks(source).record("-- ./game", 0);
    assert_eq!((game.trace.summary().allocations, game.trace.summary().live_bytes), (100, 10_000));
}
