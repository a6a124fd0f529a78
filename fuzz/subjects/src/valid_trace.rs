//! What must hold of any trace that is read, whatever its format.

use std::collections::{HashMap, HashSet};

use unheap_trace::{Action, Error, Event, Trace};

/// A few compressed bytes can stand for any number of events. This many is enough for a block to
/// grow too old for `.uht` to name it by its age.
const MOST_EVENTS: usize = 80_000;

/// A trace that was read to its end, and found valid.
pub(crate) struct ValidTrace {
    pub(crate) trace: Trace,
    pub(crate) events: Vec<Event>,
}

impl ValidTrace {
    /// `None` if the file is refused, or too long to be worth the time.
    pub(crate) fn of(file: &[u8]) -> Option<Self> {
        Self::try_of(file).unwrap_or_else(|error| {
            assert!(error.to_string().starts_with("input:"), "no file is named in: {error}");
            None
        })
    }

    /// Converts a file that reads cleanly, and reads the result.
    pub(crate) fn of_converted(
        file: &[u8],
        write: impl FnOnce(&mut Trace, &mut Vec<u8>) -> Result<(), Error>,
    ) -> Self {
        let mut converted = Vec::new();
        let mut trace = Trace::from_bytes("input", file).expect("it opened before");
        write(&mut trace, &mut converted).expect("what can be read can be written");
        let copy = Self::try_of(&converted).expect("what was written can be read");
        copy.expect("the copy is no longer than the original")
    }

    fn try_of(file: &[u8]) -> Result<Option<Self>, Error> {
        let (mut trace, mut events) = (Trace::from_bytes("input", file)?, Vec::new());
        while let Some(batch) = trace.next_batch()? {
            events.extend_from_slice(batch.events);
            if events.len() > MOST_EVENTS {
                return Ok(None);
            }
        }
        let valid = Self { trace, events };
        valid.assert_valid();
        Ok(Some(valid))
    }

    /// `file` is what this was read from.
    pub(crate) fn assert_survives_uht(&self, file: &[u8]) {
        let copy = Self::of_converted(file, |trace, out| trace.write_uht(out));
        assert_eq!(copy.events, self.events);
        assert_eq!(copy.trace.origin(), self.trace.origin());
        assert_eq!(copy.trace.summary(), self.trace.summary());
        assert_eq!(copy.trace.symbols(), self.trace.symbols());
        assert_eq!(copy.trace.warnings(), self.trace.warnings());
        assert_eq!(copy.trace.partial_reasons(), self.trace.partial_reasons());
        assert_eq!(copy.trace.process_memory(), self.trace.process_memory());
    }

    /// A replay trusts all of this without looking.
    fn assert_valid(&self) {
        let summary = self.trace.summary();
        let (mut sizes, mut threads) = (HashMap::new(), HashSet::new());
        let (mut live_bytes, mut peak_bytes, mut now_ms) = (0, 0, 0);
        for &Event { thread, time_ms, action, .. } in &self.events {
            assert!(time_ms >= std::mem::replace(&mut now_ms, time_ms), "time goes back");
            assert!(match action {
                Action::ThreadStart => threads.insert(thread),
                Action::ThreadEnd => threads.remove(&thread),
                _ => threads.contains(&thread),
            });
            if let Action::Realloc(slot, _) | Action::Free(slot) = action {
                live_bytes -= sizes.remove(&slot).expect("the block is live");
            }
            if let Action::Alloc(slot, block) | Action::Realloc(slot, block) = action {
                assert_eq!(sizes.insert(slot, block.size), None, "the slot is taken");
                assert!((slot.index() as u64) < summary.peak_live_blocks);
                assert!(block.touched <= block.size);
                let [size, align] = [block.size, block.align_or_natural().bytes()];
                assert!(std::alloc::Layout::from_size_align(size as usize, align as usize).is_ok());
                live_bytes += block.size;
                peak_bytes = live_bytes.max(peak_bytes);
            }
        }
        assert_eq!((summary.live_bytes, summary.peak_live_bytes), (live_bytes, peak_bytes));
    }
}
