//! Behaviour under a hard cap on memory.
//!
//! A sample of the game's play is repeated, and keeps more and more of its blocks until one is
//! refused. All are then freed, and the sample shows whether play can go on.

use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::HeapSize;
use unheap_trace::{Action, Slot};

use super::play_sample::{PlaySample, SampledBlock, SampledCall};
use crate::plan::{CELLS, Order, Planner, slack_for};
use crate::protocol::{ReplayJob, Task};
use crate::replay_worker::ReplayWorker;
use crate::{Error, Interrupted, Replay, RunFailure};

/// What a back end did when its memory ran out.
#[derive(Clone, Debug, Default)]
pub struct OomResult {
    /// The cap: the one asked for, or a smaller fixed heap.
    pub cap_bytes: u64,
    /// How it failed, if it did not just return null.
    pub failure: Option<RunFailure>,
    /// The most live bytes that it gave.
    pub delivered_bytes: u64,
    /// Whether it served all of the sample once those were freed, if it had done so before.
    pub can_play_on: Option<bool>,
    /// The most live bytes that it gave after that, if it got that far.
    pub recovered_bytes: Option<u64>,
}

impl Replay<'_> {
    /// Runs the back end out of memory. The result is `None` for one that no cap can hold, because
    /// its memory is not private to the process.
    pub fn run_out_of_memory(
        &self,
        sample: &PlaySample,
        cap_bytes: u64,
    ) -> Result<Option<OomResult>, Error> {
        if !self.traits().has_memory || sample.calls.is_empty() {
            return Ok(None);
        }
        let (cap_bytes, data_limit) = match self.spec.heap_bytes() {
            Some(heap) => (cap_bytes.min(heap as u64), None),
            None if self.traits().fixed_heap.is_some() => (cap_bytes, None),
            None => (cap_bytes, Some(cap_bytes + self.replayer.baseline.committed_bytes)),
        };
        let heap = HeapSize::Exactly(cap_bytes as usize);
        let idle = self.replayer.idle_job(Task::Exhaust);
        let job = ReplayJob { cells: CELLS, lanes: sample.threads, ..idle };
        let order = match self.traits().thread_safe {
            true => Order::Batched { slack: slack_for(cap_bytes) },
            false => Order::OneThread,
        };
        let mut result = OomResult { cap_bytes, ..OomResult::default() };
        let worker =
            ReplayWorker::start(&self.spec, heap, job, data_limit, &self.replayer.settings);
        let ended = worker.and_then(|worker| {
            OomRun::new(worker, order, sample, cap_bytes).run_out_twice(&mut result)
        });
        result.failure = match ended {
            Err(Interrupted::Failed(failure)) => Some(failure),
            // It opened before, so it is the cap that it declines.
            Ok(()) | Err(Interrupted::Error(Error::Rejected { .. })) => None,
            Err(Interrupted::Error(error)) => return Err(error),
        };
        Ok((result.delivered_bytes < limit_for(cap_bytes)).then_some(result))
    }
}

/// So many bytes show that no cap holds. A linked allocator may have mapped a few MiB before it.
fn limit_for(cap_bytes: u64) -> u64 {
    cap_bytes + cap_bytes / 4 + (8 << 20)
}

struct OomRun<'a> {
    worker: ReplayWorker,
    planner: Planner,
    sample: &'a PlaySample,
    cap_bytes: u64,
    /// The number of each of the sample's blocks, while it is live in this lap.
    numbers: Vec<Option<usize>>,
    spare_numbers: Vec<usize>,
    number_count: usize,
    /// The thread and the number of each block that earlier laps have left.
    kept: Vec<(usize, usize)>,
}

/// What becomes of one of the sample's blocks in a lap.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BlockUse {
    LeftOut,
    AsRecorded,
    Kept,
}

impl<'a> OomRun<'a> {
    fn new(worker: ReplayWorker, order: Order, sample: &'a PlaySample, cap_bytes: u64) -> Self {
        let mut planner = Planner::new(order);
        (0..sample.threads).for_each(|thread| planner.start_thread(thread));
        let (numbers, (spare_numbers, number_count, kept)) =
            (vec![None; sample.blocks.len()], Default::default());
        Self { worker, planner, sample, cap_bytes, numbers, spare_numbers, number_count, kept }
    }

    fn run_out_twice(mut self, result: &mut OomResult) -> Result<(), Interrupted> {
        let could_play = self.play()?;
        let filled = self.fill();
        result.delivered_bytes = self.worker.oom_counters().most_bytes.load(Relaxed);
        filled?;
        if result.delivered_bytes < limit_for(self.cap_bytes) {
            result.can_play_on = Some(self.play()?).filter(|_| could_play);
            let filled = self.fill();
            result.recovered_bytes = Some(self.worker.oom_counters().most_bytes.load(Relaxed));
            filled?;
        }
        Ok(())
    }

    /// Frees all that is kept, plays the sample once, and says whether nothing was refused.
    fn play(&mut self) -> Result<bool, Interrupted> {
        self.free_kept()?;
        self.worker.oom_counters().refusals.store(0, Relaxed);
        self.lap(|_| BlockUse::AsRecorded)?;
        self.free_kept()?;
        self.worker.oom_counters().most_bytes.store(0, Relaxed);
        Ok(self.worker.oom_counters().refusals.swap(0, Relaxed) == 0)
    }

    fn fill(&mut self) -> Result<(), Interrupted> {
        let (sample, limit) = (self.sample, limit_for(self.cap_bytes));
        let thinned_below = sample.thinning(self.cap_bytes);
        let (mut owed_bytes, mut turn, mut kept_bytes) = (0, 0_u64, 0);
        let mut flushed_bytes = self.cap_bytes / 2;
        while self.worker.oom_counters().refusals.load(Relaxed) == 0 && kept_bytes <= limit {
            self.lap(|block| {
                let SampledBlock { size, is_freed } = sample.blocks[block];
                owed_bytes += size;
                if owed_bytes < thinned_below || kept_bytes > limit {
                    return BlockUse::LeftOut;
                }
                (owed_bytes, turn) = (owed_bytes % thinned_below, turn + 1);
                // Some are freed as recorded, and leave holes. 5 shares no factor with most loops.
                if is_freed && turn.is_multiple_of(5) {
                    return BlockUse::AsRecorded;
                }
                kept_bytes += size;
                BlockUse::Kept
            })?;
            if kept_bytes >= flushed_bytes {
                flushed_bytes = kept_bytes + self.cap_bytes / 16;
                self.flush()?;
            }
        }
        self.flush()
    }

    fn lap(&mut self, mut use_of: impl FnMut(usize) -> BlockUse) -> Result<(), Interrupted> {
        let mut uses = vec![BlockUse::LeftOut; self.sample.blocks.len()];
        for &SampledCall { thread, block, step } in &self.sample.calls {
            if let Action::Alloc(..) = step {
                uses[block] = use_of(block);
                self.numbers[block] =
                    (uses[block] != BlockUse::LeftOut).then(|| self.take_number());
                let is_kept = uses[block] == BlockUse::Kept || !self.sample.blocks[block].is_freed;
                self.kept.extend(self.numbers[block].filter(|_| is_kept).map(|it| (thread, it)));
            }
            let step = match (self.numbers[block].map(Slot::new), step) {
                (Some(number), Action::Alloc(_, new)) => Action::Alloc(number, new),
                (Some(number), Action::Realloc(_, new)) => Action::Realloc(number, new),
                (Some(number), Action::Free(_)) if uses[block] != BlockUse::Kept => {
                    Action::Free(number)
                }
                _ => continue,
            };
            self.push(thread, step)?;
        }
        Ok(())
    }

    fn take_number(&mut self) -> usize {
        self.spare_numbers.pop().unwrap_or_else(|| {
            self.number_count += 1;
            self.number_count - 1
        })
    }

    fn free_kept(&mut self) -> Result<(), Interrupted> {
        for (thread, number) in std::mem::take(&mut self.kept) {
            self.push(thread, Action::Free(Slot::new(number)))?;
        }
        self.flush()
    }

    fn push(&mut self, thread: usize, step: Action) -> Result<(), Interrupted> {
        if let Action::Free(number) = step {
            self.spare_numbers.push(number.index());
        }
        self.planner.add(thread, step);
        if self.planner.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Interrupted> {
        self.worker.replay_planned(&mut self.planner)
    }
}
