//! A game's own crate, which knows unheap only as packages.

#[test]
fn an_arena_serves_a_frame() {
    let mut buffer = unheap_arenas::Buffer::<4096>::new();
    let frame = unheap_arenas::Arena::new(&mut buffer);
    assert_eq!(frame.alloc_fmt(format_args!("{} units", 667)), "667 units");
}

#[test]
fn the_oracle_passes_the_system_allocator() {
    let config = proptest::test_runner::Config::with_cases(4);
    proptest::proptest!(config, |(case in unheap_check::cases())| {
        unheap_check::Subject::global(&std::alloc::System).check(&case)?;
    });
}
