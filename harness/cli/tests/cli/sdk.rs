//! `unheap sdk`. `ci/test-sdk.sh` tests what it writes in depth.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use assert_cmd::Command;

use crate::Sandbox;

#[test]
fn a_c_program_builds_on_the_sdk() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("sdk new/sdk", 0).0.contains("-DCMAKE_PREFIX_PATH=/"));
    let source = r#"
        #include <unheap.h>
        #include <unheap_arenas.h>
        #include <unheap_plugin.h>
        int main(void) {
            unheap_arena arena;
            unheap_arena_init(&arena, NULL, 0, unheap_system());
            return unheap_arena_alloc(&arena, 42, 1) ? unheap_arena_usage(&arena).used : 1;
        }"#;
    sandbox
        .compile(source, "-Inew/sdk/include -Lnew/sdk/lib -lunheap_arenas -pthread -ldl -o game");
    Command::new(sandbox.0.path().join("game")).assert().code(42);
}

#[test]
fn an_update_leaves_open_libraries_and_other_files_alone() {
    let sandbox = Sandbox::new();
    let path = |name: &str| sandbox.0.path().join(name);
    let header = || fs::metadata(path("include/unheap_arenas.h")).unwrap().ino();
    sandbox.run("sdk .", 0);
    sandbox.write("lib/libunheap_malloc.so", "an older version");
    sandbox.write("include/game.h", "the user's");
    let (mut in_use, unchanged) = (File::open(path("lib/libunheap_malloc.so")).unwrap(), header());

    sandbox.run("sdk .", 0);
    let mut still_seen = String::new();
    in_use.read_to_string(&mut still_seen).unwrap();
    assert_eq!(still_seen, "an older version");
    assert!(fs::read(path("lib/libunheap_malloc.so")).unwrap().starts_with(b"\x7fELF"));
    assert_eq!((header(), &*sandbox.read("include/game.h")), (unchanged, "the user's"));
}

#[test]
fn an_obstacle_is_named_before_any_file_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("lib", "in the way");
    assert!(sandbox.run("sdk lib", 2).1.contains("lib: is a file; name a folder"));
    assert!(sandbox.run("sdk .", 2).1.contains("cannot be written"));
    assert!(!sandbox.0.path().join("include/unheap_arenas.h").exists());
    assert_eq!(sandbox.read("lib"), "in the way");
}
