//! Behaviour under a hard cap on memory.

use unheap_backends::HeapSize;

use crate::protocol::Task;
use crate::{Error, Failure, Interrupted, Replay};

/// What a back end did when its memory ran out.
#[derive(Clone, Debug)]
pub struct Exhaustion {
    /// The cap: the one asked for, or a smaller fixed heap.
    pub cap_bytes: u64,
    /// How it failed, if it did not just return null.
    pub failure: Option<Failure>,
    /// The bytes of small blocks that it gave.
    pub delivered_bytes: u64,
    /// The bytes of large blocks that it gave once those were freed, if it got that far.
    pub recovered_bytes: Option<u64>,
}

impl Replay<'_> {
    /// Runs the back end out of memory. The result is `None` for one that no cap can hold, because
    /// its memory is not private to the process.
    pub fn exhaust(&self, cap_bytes: u64) -> Result<Option<Exhaustion>, Error> {
        if !self.traits().has_memory {
            return Ok(None);
        }
        let (cap_bytes, data_limit) = match self.spec.heap_bytes() {
            Some(heap) => (cap_bytes.min(heap as u64), None),
            None if self.traits().fixed_heap.is_some() => (cap_bytes, None),
            None => (cap_bytes, Some(cap_bytes + self.replayer.baseline.committed_bytes)),
        };
        // A linked allocator may have mapped a few MiB before the baseline was taken.
        let limit = cap_bytes + cap_bytes / 4 + (8 << 20);
        let heap = HeapSize::Exactly(cap_bytes as usize);
        let job = self.replayer.idle_job(Task::Exhaust { limit }, heap);
        let mut obtained = [0; 2];
        let ended =
            self.replayer.start(&self.spec, job, data_limit).and_then(|(mut session, _)| {
                let ended = session.resume();
                obtained = session.obtained();
                ended
            });
        let failure = match ended {
            Err(Interrupted::Failed(failure)) => Some(failure),
            // It opened before, so it is the cap that it declines.
            Ok(_) | Err(Interrupted::Error(Error::Rejected { .. })) => None,
            Err(Interrupted::Error(error)) => return Err(error),
        };
        let [delivered_bytes, recovered] = obtained;
        let recovered_bytes = (failure.is_none() || recovered > 0).then_some(recovered);
        let exhaustion = Exhaustion { cap_bytes, failure, delivered_bytes, recovered_bytes };
        Ok((delivered_bytes < limit).then_some(exhaustion))
    }
}
