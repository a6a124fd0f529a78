//! The one function through which an engine reports, from `unheap.h` or from Rust.

use crate::log::{Block, Log};
use crate::protocol::{flag, kind, marker};
use crate::report_kind as report;
use crate::thread::{Caller, Inner, Thread};
use crate::touch;

const LONGEST_NAME: usize = 256;

#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_record_report(what: u32, address: usize, size: usize, align: usize) {
    let thread = Thread::current();
    let depth = if size == report::ONE_CALL { &thread.quiet_depth } else { &thread.ignore_depth };
    match what {
        report::IGNORE_BEGIN => return depth.update(|depth| depth + 1),
        report::IGNORE_END => return depth.update(|depth| depth.saturating_sub(1)),
        _ => {}
    }
    // Where one `Recorded` allocator lies within another, the outer one reports.
    if what & report::TRACK_PAGES != 0 && matches!(thread.caller(), Caller::Shim | Caller::Ignored)
    {
        return;
    }
    let Some(log) = Log::open() else { return };
    let tracked_size = if what & report::TRACK_PAGES != 0 && log.tracks_pages() { size } else { 0 };
    let is_global = what & report::TRACK_PAGES != 0 || thread.caller() == Caller::Allocator;
    let flags = flag::ENGINE | if is_global { 0 } else { flag::OWN_ALLOCATOR };
    let block = Block { address, size, align, flags };
    let ends = |kind| {
        log.write(
            [kind, 0, flag::ENGINE],
            0,
            [address as u64, touch::measure(log, address, tracked_size)],
        );
    };
    let note = |kind, value| {
        log.note(kind, [value, 0]);
    };
    let named = |kind, value| {
        // SAFETY: the engine passes a name and its length.
        log.data(unsafe { core::slice::from_raw_parts(address as _, size.min(LONGEST_NAME)) });
        note(kind, value);
    };
    // A detoured function that reports its block must not make a second one.
    let made = |kind, block, fresh| {
        thread.inner.update(|inner| Inner { was_reported: true, ..inner });
        log.made(kind, block, fresh);
    };
    // Memory that is not anonymous would not come back as zeros, so only junk is ever dropped.
    let nothing_fresh = Some(tracked_size..tracked_size);
    thread.quietly(|| match what & !report::TRACK_PAGES {
        report::FRAME => note(kind::FRAME, marker::ENGINE),
        report::SCOPE_BEGIN => note(kind::SCOPE_BEGIN, 0),
        report::SCOPE_END => note(kind::SCOPE_END, 0),
        report::TAG_POP => note(kind::TAG_POP, 0),
        report::REALLOC_END => made(kind::REALLOC_END, block, nothing_fresh),
        report::REALLOC_BEGIN => ends(kind::REALLOC_BEGIN),
        report::LOADING => note(kind::LOADING, 0),
        report::PLAY => note(kind::PLAY, 0),
        // A failed allocation is recorded too, so that its allocator's name goes no further.
        report::ALLOC => made(kind::ALLOC, block, (address != 0).then_some(0..tracked_size)),
        _ if address == 0 => {}
        report::TAG_PUSH => named(kind::TAG_PUSH, 0),
        report::ALLOCATOR => named(kind::ALLOCATOR, align as u64),
        report::RESET => named(kind::RESET, 0),
        report::LEVEL => named(kind::LEVEL, 0),
        report::ALLOC_ZEROED => {
            made(kind::ALLOC, Block { flags: block.flags | flag::ZEROED, ..block }, nothing_fresh);
        }
        report::FREE => ends(kind::FREE),
        _ => {}
    });
}
