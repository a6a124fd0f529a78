//! Replays every input in `corpora/fuzz` through its target.
#![cfg(test)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Refuses what `ci/fuzz.sh` has libFuzzer refuse, so that an input that filled memory fails here too.
struct Limited;

#[global_allocator]
static GLOBAL: Limited = Limited;

// SAFETY: every block is `System`'s.
unsafe impl GlobalAlloc for Limited {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= 256 << 20 {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

fn files_in(folder: &str) -> BTreeSet<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn replay(target: &str, run: fn(&[u8])) {
    let inputs = files_in(&format!("corpora/fuzz/{target}"));
    assert!(!inputs.is_empty(), "{target} has no inputs");
    for input in inputs {
        println!("{}", input.display());
        run(&fs::read(input).unwrap());
    }
}

macro_rules! targets {
    ($($target:ident),* $(,)?) => {
        const TARGETS: &[&str] = &[$(stringify!($target)),*];
        $(#[test]
        fn $target() {
            replay(stringify!($target), unheap_fuzz_subjects::$target::run);
        })*
    };
}

targets![budgets, containers, importers, lifetimes, uht];

#[test]
fn every_target_and_every_corpus_is_replayed() {
    for folder in ["fuzz/fuzz_targets", "corpora/fuzz"] {
        let files = files_in(folder);
        let names = files.iter().map(|file| file.file_stem().unwrap().to_str().unwrap());
        assert_eq!(names.collect::<BTreeSet<_>>(), TARGETS.iter().copied().collect(), "{folder}");
    }
}
