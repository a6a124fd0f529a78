//! Files of every released version must open for good. Never change a sample, or what it stands for.

use std::num::NonZeroU16;

use unheap_trace::build::LiveWriter;
use unheap_trace::{
    Action, Align, Block, Gap, Lifetime, MemorySample, Origin, Phase, ProcessMemory, Site,
};

use crate::{assert_same, read};

/// Every kind of event, column and symbol, in several chunks, with blocks both young and old.
fn what_version_1_holds() -> Vec<u8> {
    let mut origin = Origin::default();
    (origin.format, origin.gaps) = ("sample".into(), vec![Gap::Frames, Gap::Touches]);
    origin.command = Some("game --level é".into());
    let mut bytes = Vec::new();
    let mut writer = LiveWriter::new(&mut bytes, &origin).unwrap();
    let builder = &mut writer.builder;
    let (mut outer, mut inner) = (Site::default(), Site::default());
    (outer.module, outer.offset) = (Some(builder.symbols.intern("game")), 0x1234);
    inner.caller = Some(builder.symbols.add_site(outer));
    inner.function = Some(builder.symbols.intern("spawn"));
    (inner.file, inner.line) = (Some(builder.symbols.intern("npc.c")), 77);
    let site = Some(builder.symbols.add_site(inner));
    let block = |size, lifetime| {
        let mut block = Block::default();
        (block.size, block.touched, block.lifetime) = (size, size / 2, lifetime);
        block
    };
    let mut full = block(1 << 40, Lifetime::Heap);
    (full.align, full.zeroed, full.site) = (Align::new(4096), true, site);
    full.tag = Some(builder.symbols.intern("ai"));

    let [main, worker] = [(); 2].map(|()| builder.start_thread().unwrap());
    let old = [full, block(0, Lifetime::Heap)].map(|block| builder.alloc(main, block).unwrap());
    for frame in 0..40_000 {
        builder.set_time(frame * 16);
        builder.begin_scope(worker).unwrap();
        let scoped = builder.alloc(worker, block(24, Lifetime::Scope)).unwrap();
        let framed = builder.alloc(main, block(300, Lifetime::Frames(NonZeroU16::MIN))).unwrap();
        builder.realloc(main, framed, 20_000, 5000, site).unwrap();
        builder.free(main, scoped).unwrap();
        builder.end_scope(worker).unwrap();
        builder.free(worker, framed).unwrap();
        builder.frame(main).unwrap();
    }
    builder.end_thread(worker).unwrap();
    builder.free(main, old[1]).unwrap();
    builder.realloc(main, old[0], 100, 0, None).unwrap();
    writer.finish(&["a warning".into()]).unwrap();
    bytes
}

#[test]
fn version_1_opens() {
    let sample = read(&include_bytes!("version-1.uht")[..]);
    assert_eq!(sample.totals(), (120_003, (1 << 40) + 20_024, 100));
    assert_same(&sample, &read(what_version_1_holds()));
}

/// All that version 2 added: phases, touches, an engine's allocators, threads' names, partial reasons and
/// process memory.
fn what_version_2_holds() -> Vec<u8> {
    let mut origin = Origin::default();
    origin.format = "sample".into();
    let mut bytes = Vec::new();
    let mut writer = LiveWriter::new(&mut bytes, &origin).unwrap();
    let builder = &mut writer.builder;
    let [tag, pool, level] = ["ai", "pool", "forêt"].map(|name| builder.symbols.intern(name));
    let mut plain = Block::default();
    (plain.size, plain.tag) = (100, Some(tag));
    let mut pooled = plain;
    pooled.allocator = Some(pool);

    let [main, loader] = [(); 2].map(|()| builder.start_thread().unwrap());
    let name = builder.symbols.intern("loader");
    builder.symbols.name_thread(loader, name);
    builder.begin_phase(main, Phase::Level(level)).unwrap();
    builder.begin_phase(loader, Phase::Loading).unwrap();
    let [_, slot] = [plain, pooled].map(|block| builder.alloc(loader, block).unwrap());
    builder.frame(main).unwrap();
    builder.begin_phase(main, Phase::Play).unwrap();
    builder.realloc(main, slot, 300, 0, None).unwrap();
    builder.touch(loader, slot, 250).unwrap();
    builder.free(main, slot).unwrap();
    builder.alloc(main, plain).unwrap();

    let mut memory = ProcessMemory::default();
    memory.peak_bytes = 1 << 33;
    let usage = &mut memory.usage;
    (usage.heap_bytes, usage.stack_bytes, usage.static_bytes) = (1 << 32, 8192, 70_000);
    (usage.driver_and_jit_bytes, usage.unexplained_bytes) = (500_000, 3 << 30);
    memory.samples = vec![
        MemorySample { time_ms: 0, bytes: 4096 },
        MemorySample { time_ms: 70_000, bytes: 1 << 33 },
    ];
    builder.process_memory = Some(memory);
    builder.partial_reasons = vec!["a cause; a remedy".into(), "another".into()];
    writer.finish(&["a warning".into()]).unwrap();
    bytes
}

#[test]
fn version_2_opens() {
    let sample = read(&include_bytes!("version-2.uht")[..]);
    assert_same(&sample, &read(what_version_2_holds()));

    // A writer and a reader that both lost something would still agree.
    let text = |name| sample.trace.symbols().text(name);
    let allocators = sample.blocks().into_iter().map(|block| block.allocator.map(text));
    assert_eq!(Vec::from_iter(allocators), [None, Some("pool"), Some("pool"), None]);
    let phases = sample.events.iter().filter_map(|event| match event.action {
        Action::Phase(phase) => Some(phase),
        _ => None,
    });
    let phases = Vec::from_iter(phases);
    assert!(
        matches!(phases[..], [Phase::Level(name), Phase::Loading, Phase::Play] if text(name) == "forêt")
    );
    assert!(sample.events.iter().any(|event| matches!(event.action, Action::Touch(_, 250))));
    let names = [0, 1].map(|index| sample.trace.symbols().thread_name(index));
    assert_eq!(names, [None, Some("loader")]);
    assert_eq!(sample.trace.partial_reasons(), ["a cause; a remedy", "another"]);
    let ProcessMemory { peak_bytes, usage, samples, .. } = sample.trace.process_memory().unwrap();
    assert_eq!([*peak_bytes, usage.heap_bytes, samples[1].bytes], [1 << 33, 1 << 32, 1 << 33]);
    assert_eq!(usage.outside_heap_bytes(), 8192 + 70_000 + 500_000 + (3 << 30));
}
