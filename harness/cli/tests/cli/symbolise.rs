//! `unheap symbolise`.
#![cfg(target_arch = "x86_64")]

use serde_json::{Value, json};

use crate::{Sandbox, columns};

impl Sandbox {
    fn must(&self, script: &str) {
        assert!(self.shell(script).status().unwrap().success(), "{script}");
    }

    /// Records a stripped build as `t.uht`, and keeps the unstripped one as `full`.
    fn with_stripped_recording(flags: &str) -> Self {
        let sandbox = Self::new();
        sandbox.build_holders(flags);
        sandbox.must("cp game full && strip game");
        sandbox.run("record --stacks -o t.uht -- ./game 300 150 2000", 0);
        sandbox
    }

    fn sites(&self, trace: &str) -> Value {
        columns(
            &self.json(&format!("top {trace}"), 0)["sites"],
            &["function", "line", "bytes", "allocations"],
        )
    }
}

#[test]
fn names_added_later_are_those_of_a_recording_with_symbols() {
    // Optimised, so that frames are inlined.
    let sandbox = Sandbox::with_stripped_recording("-g -O2 -Wl,--build-id=0xabcdef12");
    assert!(sandbox.sites("t.uht")[0][0].as_str().unwrap().starts_with("game+0x"));
    sandbox.run("record --stacks -o full.uht -- ./full 300 150 2000", 0);
    let expected = sandbox.sites("full.uht");
    assert_eq!(expected[0], json!(["load_textures", 21, 3 << 20, 3]));
    for (folder, file) in [
        ("a/.build-id/ab", "cdef12.debug"),
        ("b/abcdef12", "debuginfo"),
        ("c/opt/game/.debug", "game.debug"),
    ] {
        let root = &folder[..1];
        sandbox.must(&format!(
            "mkdir -p {folder} && objcopy --only-keep-debug full {folder}/{file} && cp game t.uht {root} && ln -s gone {root}/link"
        ));
        sandbox.run(&format!("symbolise t.uht --symbols {root} -o named.uht"), 0);
        assert_eq!(sandbox.sites("named.uht"), expected, "{folder}");
    }
    let [mut before, mut after] =
        ["t", "named"].map(|name| sandbox.json(&format!("stat {name}.uht"), 0));
    (before["trace"], after["trace"]) = Default::default();
    assert_eq!(before, after);
}

#[test]
fn the_build_ids_outlast_an_excerpt() {
    let sandbox = Sandbox::new();
    sandbox.build_holders("-g -Wl,--build-id");
    sandbox.must("cp game full && strip --keep-symbol end_frame game");
    sandbox.record_holders("t.uht", 2000);
    sandbox.run("convert t.uht --frames 100..200 -o part.uht", 0);
    sandbox.run("symbolize part.uht --symbols full -o named.uht", 0);
    assert_eq!(sandbox.sites("named.uht")[2], json!(["explode", 39, 400_000, 2000]));
}

#[test]
fn a_file_that_may_be_of_another_build_is_refused() {
    for (flags, message) in [
        ("-g -Wl,--build-id=0x1111", "its build id is 2222, and the recorded game had 1111"),
        ("-g -Wl,--build-id=none", "the trace has no build id for game"),
    ] {
        let sandbox = Sandbox::with_stripped_recording(flags);
        sandbox.build_holders("-g -Wl,--build-id=0x2222");
        sandbox.must("mkdir symbols && mv game symbols/game.debug");
        let (_, error) = sandbox.run("symbolise t.uht --symbols symbols -o named.uht", 2);
        assert!(
            error.contains("symbols/game.debug is refused") && error.contains(message),
            "{error}"
        );
        assert!(!sandbox.0.path().join("named.uht").exists());
        let (_, error) = sandbox.run("symbolise t.uht --symbols missing -o named.uht", 2);
        assert!(error.contains("missing: cannot be read"), "{error}");
    }
}
