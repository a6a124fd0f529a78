//! Files of every released version must open for good. Never change a sample, or what it stands for.

use std::num::NonZeroU16;

use unheap_trace::live::LiveWriter;
use unheap_trace::{Align, Block, Gap, Lifetime, Origin, Site};

use crate::{assert_same, read};

/// Every kind of event, column and symbol, in several chunks, with blocks both young and old.
fn what_version_1_holds() -> Vec<u8> {
    let mut origin = Origin::default();
    (origin.format, origin.gaps) = ("sample".into(), vec![Gap::Frames, Gap::Touches]);
    origin.command = Some("game --level é".into());
    let mut bytes = Vec::new();
    let mut writer = LiveWriter::new(&mut bytes, &origin).unwrap();
    let ledger = &mut writer.ledger;
    let (mut outer, mut inner) = (Site::default(), Site::default());
    (outer.module, outer.offset) = (Some(ledger.symbols.intern("game")), 0x1234);
    inner.caller = Some(ledger.symbols.add_site(outer));
    inner.function = Some(ledger.symbols.intern("spawn"));
    (inner.file, inner.line) = (Some(ledger.symbols.intern("npc.c")), 77);
    let site = Some(ledger.symbols.add_site(inner));
    let block = |size, lifetime| {
        let mut block = Block::default();
        (block.size, block.touched, block.lifetime) = (size, size / 2, lifetime);
        block
    };
    let mut full = block(1 << 40, Lifetime::Heap);
    (full.align, full.zeroed, full.site) = (Align::new(4096), true, site);
    full.tag = Some(ledger.symbols.intern("ai"));

    let [main, worker] = [(); 2].map(|()| ledger.start_thread().unwrap());
    let old = [full, block(0, Lifetime::Heap)].map(|block| ledger.alloc(main, block).unwrap());
    for frame in 0..40_000 {
        ledger.set_time(frame * 16);
        ledger.begin_scope(worker).unwrap();
        let scoped = ledger.alloc(worker, block(24, Lifetime::Scope)).unwrap();
        let framed = ledger.alloc(main, block(300, Lifetime::Frames(NonZeroU16::MIN))).unwrap();
        ledger.realloc(main, framed, 20_000, 5000, site).unwrap();
        ledger.free(main, scoped).unwrap();
        ledger.end_scope(worker).unwrap();
        ledger.free(worker, framed).unwrap();
        ledger.frame(main).unwrap();
    }
    ledger.end_thread(worker).unwrap();
    ledger.free(main, old[1]).unwrap();
    ledger.realloc(main, old[0], 100, 0, None).unwrap();
    writer.finish(&["a warning".into()]).unwrap();
    bytes
}

#[test]
fn version_1_opens() {
    let sample = read(&include_bytes!("version-1.uht")[..]);
    assert_eq!(sample.totals(), (120_003, (1 << 40) + 20_024, 100));
    assert_same(&sample, &read(what_version_1_holds()));
}
