//! The totals with which memcheck and DHAT close a log, and our own count of the same.

use super::calls::AllocRequest;
use crate::builder::TraceBuilder;
use crate::files::import::fields::digits;
use crate::files::import::totals::{self, Total};

const CAUSE_AND_REMEDY: &str = "the log was filtered or mixed with other output, or the program \
    has blocks that valgrind gives no line or no size (from before a fork, from an annotated pool, \
    or from valloc); record again with --tool=dhat --log-file=NAME.%p, or with `unheap record`";

#[derive(Default)]
pub(super) struct ClosingSummary {
    read: AllocTotals,
    /// Memcheck counts these as allocations.
    failed_reallocs: AllocTotals,
    /// DHAT charges 1 byte for each.
    empty_blocks: u64,
    is_dhat: bool,
    stated: Option<AllocTotals>,
    stated_live_bytes: Option<u64>,
}

#[derive(Clone, Copy, Default)]
struct AllocTotals {
    allocations: u64,
    bytes: u64,
}

impl AllocTotals {
    /// Bytes wrap, as in valgrind's own counter.
    fn add(&mut self, allocations: u64, bytes: u64) {
        self.allocations += allocations;
        self.bytes = self.bytes.wrapping_add(bytes);
    }
}

impl ClosingSummary {
    pub(super) fn count(&mut self, request: &AllocRequest, address: u64) {
        let size = request.block.size;
        if address != 0 {
            self.read.add(1, size);
            self.empty_blocks += u64::from(size == 0);
        } else if request.old.is_some_and(|old| old != 0) && size.cast_signed() > 0 {
            self.failed_reallocs.add(1, size);
        }
    }

    pub(super) fn read_message(&mut self, text: &[u8]) {
        let Some(colon) = memchr::memchr(b':', text) else { return };
        let numbers = || text[colon + 1..].split(u8::is_ascii_whitespace).filter_map(number);
        let totals = |allocations: Option<u64>, bytes: Option<u64>| {
            Some(AllocTotals { allocations: allocations?, bytes: bytes? })
        };
        match &text[..colon] {
            b"in use at exit" => self.stated_live_bytes = numbers().next(),
            b"total heap usage" => self.stated = totals(numbers().next(), numbers().nth(2)),
            b"Total" => self.stated = totals(numbers().nth(1), numbers().next()),
            b"At t-end" => (self.stated_live_bytes, self.is_dhat) = (numbers().next(), true),
            _ => {}
        }
    }

    pub(super) fn check(&self, builder: &mut TraceBuilder) {
        // DHAT's other modes have a total too, but not of the heap, and they have no live bytes.
        let (Some(stated), Some(stated_live)) = (self.stated, self.stated_live_bytes) else {
            return;
        };
        let mut read = self.read;
        if !self.is_dhat {
            read.add(self.failed_reallocs.allocations, self.failed_reallocs.bytes);
        }
        // Any missing bytes may have been live at the peak.
        let scale = builder.summary.peak_live_bytes;
        let bytes = |unit, stated: u64, read: u64| {
            let is_charge = stated.checked_sub(read).is_some_and(|more| more <= self.empty_blocks);
            Total { unit, stated, read: if is_charge { stated } else { read }, scale }
        };
        let allocations = Total {
            unit: "allocations",
            stated: stated.allocations,
            read: read.allocations,
            scale: stated.allocations,
        };
        let totals = [
            allocations,
            bytes("bytes allocated", stated.bytes, read.bytes),
            bytes("bytes in use at exit", stated_live, builder.summary.live_bytes),
        ];
        totals::check(builder, "valgrind's summary", &totals, CAUSE_AND_REMEDY);
    }
}

fn number(word: &[u8]) -> Option<u64> {
    digits::<10>(&word.iter().copied().filter(|&byte| byte != b',').collect::<Vec<_>>())
}
