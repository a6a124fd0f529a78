//! The one function through which an engine reports, from `unheap.h` or from Rust.

use crate::log::{EventLog, RawBlock};
use crate::protocol::{flag, kind, marker};
use crate::report_kind as report;
use crate::thread::{CallOrigin, NestedCalls, ShimThread};
use crate::touch;

const LONGEST_NAME: usize = 256;

/// # Safety
/// The arguments must be what [`report`] says of the kind `what`.
#[unsafe(no_mangle)]
unsafe extern "C" fn unheap_record_report(what: u32, address: usize, size: usize, align: usize) {
    if cfg!(live) && !matches!(what, report::FRAME | report::LOADING | report::PLAY) {
        return;
    }
    let thread = ShimThread::current();
    let depth =
        if size == report::ONE_CALL { &thread.unrecorded_depth } else { &thread.ignore_depth };
    match what {
        report::IGNORE_BEGIN => return depth.update(|depth| depth + 1),
        report::IGNORE_END => return depth.update(|depth| depth.saturating_sub(1)),
        _ => {}
    }
    // Where one `Recorded` allocator lies within another, the outer one reports.
    if what & report::TRACK_PAGES != 0
        && matches!(thread.call_origin(), CallOrigin::Shim | CallOrigin::Ignored)
    {
        return;
    }
    let Some(log) = EventLog::open() else { return };
    let tracked_size = if what & report::TRACK_PAGES != 0 && log.tracks_pages() { size } else { 0 };
    let is_global =
        what & report::TRACK_PAGES != 0 || thread.call_origin() == CallOrigin::Allocator;
    let flags = flag::ENGINE | if is_global { 0 } else { flag::OWN_ALLOCATOR };
    let block = RawBlock { address, size, align, flags };
    let record_free = |kind| {
        log.record_free(kind, flag::ENGINE, address, touch::measure(log, address, tracked_size));
    };
    let record = |kind, value| {
        log.record(kind, [value, 0]);
    };
    let record_name = |kind, value| {
        // SAFETY: the engine passes a name and its length.
        log.record_bytes(unsafe {
            core::slice::from_raw_parts(address as _, size.min(LONGEST_NAME))
        });
        record(kind, value);
    };
    // A detoured function that reports its block must not make a second one.
    let record_block = |kind, block, fresh| {
        thread.nested.update(|nested| NestedCalls { was_reported: true, ..nested });
        log.record_block(kind, block, fresh);
    };
    // Memory that is not anonymous would not come back as zeros, so only junk is ever dropped.
    let nothing_fresh = Some(tracked_size..tracked_size);
    thread.unrecorded(|| match what & !report::TRACK_PAGES {
        report::FRAME => log.record_frame(marker::ENGINE),
        report::SCOPE_BEGIN => record(kind::SCOPE_BEGIN, 0),
        report::SCOPE_END => record(kind::SCOPE_END, 0),
        report::TAG_POP => record(kind::TAG_POP, 0),
        report::REALLOC_END => record_block(kind::REALLOC_END, block, nothing_fresh),
        report::REALLOC_BEGIN => record_free(kind::REALLOC_BEGIN),
        report::LOADING => record(kind::LOADING, 0),
        report::PLAY => record(kind::PLAY, 0),
        // A failed allocation is recorded too, so that its allocator's name goes no further.
        report::ALLOC => {
            record_block(kind::ALLOC, block, (address != 0).then_some(0..tracked_size))
        }
        _ if address == 0 => {}
        report::TAG_PUSH => record_name(kind::TAG_PUSH, 0),
        report::ALLOCATOR => record_name(kind::ALLOCATOR, align as u64),
        report::RESET => record_name(kind::RESET, 0),
        report::LEVEL => record_name(kind::LEVEL, 0),
        report::ALLOC_ZEROED => {
            let block = RawBlock { flags: block.flags | flag::ZEROED, ..block };
            record_block(kind::ALLOC, block, nothing_fresh);
        }
        report::FREE => record_free(kind::FREE),
        _ => {}
    });
}
