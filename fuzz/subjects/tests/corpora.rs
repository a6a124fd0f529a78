//! Replays every input in `corpora/fuzz` through its target.
#![cfg(test)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use unheap_fuzz_subjects::backends::{self, LibraryTarget};

/// Refuses what `ci/fuzz.sh` has libFuzzer refuse, so that an input that filled memory fails here too.
struct LimitedSystem;

#[global_allocator]
static GLOBAL: LimitedSystem = LimitedSystem;

// SAFETY: every block is `System`'s.
unsafe impl GlobalAlloc for LimitedSystem {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= 256 << 20 {
            return std::ptr::null_mut();
        }
        // SAFETY: by the trait's contract, the size is not 0.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is live, and `alloc` got it from `System` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn files_in(folder: &str) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(in_repository(folder));
    let entries = entries.unwrap_or_else(|error| panic!("{folder}: {error}"));
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn replay(corpus: &str, run: impl Fn(&[u8])) {
    let inputs = files_in(&format!("corpora/fuzz/{corpus}"));
    assert!(!inputs.is_empty(), "{corpus} has no inputs");
    for input in inputs {
        println!("{}", input.display());
        run(&fs::read(input).unwrap());
    }
}

macro_rules! targets {
    (with their own corpora: $($own:ident),*; with the cases: $($backend:ident),*) => {
        const TARGETS: &[&str] = &[$(stringify!($own),)* $(stringify!($backend),)* "plugin", "preload"];
        const CORPORA: &[&str] = &[$(stringify!($own),)* "cases"];
        $(#[test]
        fn $own() {
            replay(stringify!($own), unheap_fuzz_subjects::$own::run);
        })*
        $(#[test]
        fn $backend() {
            replay("cases", backends::$backend);
        })*
    };
}

targets! {
    with their own corpora: budgets, captures, containers, importers, lifetimes, uht;
    with the cases: arena, heap, jemalloc, mimalloc, pools, system, tlsf
}

fn replay_on_plugin(trait_macro: &str) {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzzed-{trait_macro}.so"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-D", trait_macro, "-o"]).arg(&library);
    let status = cc.arg(in_repository("harness/cli/tests/cli/programs/plugin.c")).status();
    assert!(status.unwrap().success());
    let plugin = LibraryTarget::open(&format!("plugin:{}", library.display())).unwrap();
    replay("cases", |input| plugin.run(input));
}

#[test]
fn plugin() {
    replay_on_plugin("THREAD_SAFE");
}

#[test]
fn preload() {
    let malloc = LibraryTarget::open("preload:libc.so.6").unwrap();
    replay("cases", |input| malloc.run(input));
}

#[test]
#[should_panic = "capacity must come back"]
fn a_plugin_that_never_reuses_its_heap_fails() {
    replay_on_plugin("FIXED_HEAP");
}

#[test]
fn a_library_that_is_no_plugin_is_refused() {
    let error = LibraryTarget::open("plugin:libc.so.6").err().unwrap().to_string();
    assert!(error.starts_with("it has no unheap_plugin_alloc"), "{error}");
}

#[test]
fn every_target_and_every_corpus_is_replayed() {
    for (folder, expected) in [("fuzz/fuzz_targets", TARGETS), ("corpora/fuzz", CORPORA)] {
        let files = files_in(folder);
        let names = files.iter().map(|file| file.file_stem().unwrap().to_str().unwrap());
        assert_eq!(names.collect::<BTreeSet<_>>(), expected.iter().copied().collect(), "{folder}");
    }
}

#[test]
fn every_case_is_taken_for_one() {
    replay("cases", |input| assert!(unheap_check::Case::from_fuzzer(input).is_some()));
}
