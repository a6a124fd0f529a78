//! Records a test's own executable, whose global allocator is the thing to be seen into.

use std::alloc::Layout;
use std::hint::black_box;
use std::process::Command;

use unheap_record::{Lifetime, NamedAllocator};
use unheap_trace::{Action, Trace};

const AS_GAME: &str = "UNHEAP_TEST_AS_GAME";

#[inline(never)]
fn spawn_units() {
    let mut units = Vec::new();
    for _ in 0..5000 {
        units.push(black_box(vec![1_u8; 7001]));
        let mut name = black_box(Vec::<u8>::with_capacity(7002));
        name.reserve_exact(7003);
        black_box(name);
    }
}

fn use_marks() {
    static ARENA: [u8; 7004] = [0; _];
    unheap_record::level("caves");
    unheap_record::loading();
    unheap_record::play();
    let scratch = NamedAllocator("scratch");
    scratch.alloc(ARENA.as_ptr(), Layout::for_value(&ARENA), Lifetime::Frames(1));
    scratch.reset();
    unheap_record::frame();
    let _scope = unheap_record::scope();
    scratch.alloc(ARENA.as_ptr(), Layout::for_value(&ARENA), Lifetime::Scope);
    scratch.free(ARENA.as_ptr());
}

#[test]
fn every_block_of_every_thread_is_recorded_once() {
    if std::env::var_os(AS_GAME).is_some() {
        use_marks();
        return std::thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(spawn_units))));
    }
    let folder = tempfile::tempdir().unwrap();
    let mut unheap = Command::new(env!("CARGO_BIN_EXE_unheap"));
    unheap.args(["record", "--stacks", "-o", "t.uht"]).arg(std::env::current_exe().unwrap());
    assert!(unheap.current_dir(&folder).env(AS_GAME, "").output().unwrap().status.success());

    let (mut trace, mut blocks) = (Trace::open(folder.path().join("t.uht")).unwrap(), Vec::new());
    while let Some(batch) = trace.next_batch().unwrap() {
        blocks.extend(batch.events.iter().filter_map(|event| match event.action {
            Action::Alloc(_, block) | Action::Realloc(_, block) => Some(block),
            _ => None,
        }));
    }
    let of_size = |size| blocks.iter().filter(move |block| block.size == size);
    assert_eq!([7001, 7002, 7003].map(|size| of_size(size).count()), [15_000; 3]);
    assert!(trace.summary().live_bytes < 100_000);
    assert_eq!((trace.warnings(), trace.partial_reasons()), (&[][..], &[][..]));

    let symbols = trace.symbols();
    assert_eq!((trace.summary().phase_marks, trace.summary().declared), (3, 2));
    assert!(of_size(7004).all(|block| symbols.text(block.allocator.unwrap()) == "scratch"));

    let site = symbols.site(of_size(7001).next().unwrap().site.unwrap());
    // A generic may be shared with a part of std that has no line numbers.
    let place = symbols.text(site.file.or(site.function).unwrap());
    assert!(place.contains("alloc/src/") || place.contains("alloc::raw_vec"), "{place}");
    assert!(!place.ends_with("/alloc.rs"), "{place}");
}
