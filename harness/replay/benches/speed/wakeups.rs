//! The least that keeping a trace's order could cost: its threads wake one another in that order,
//! and make no calls.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use unheap_trace::{Action, Trace};

use crate::Result;

/// The thread of each stretch of calls.
pub(crate) struct Turns(Vec<usize>);

impl Turns {
    pub(crate) fn of(mut trace: Trace) -> Result<Self> {
        let mut turns = Vec::new();
        while let Some(batch) = trace.next_batch()? {
            for event in batch.events {
                if let Action::Alloc(..) | Action::Realloc(..) | Action::Free(_) = event.action
                    && turns.last() != Some(&event.thread.index())
                {
                    turns.push(event.thread.index());
                }
            }
        }
        Ok(Self(turns))
    }

    pub(crate) fn hand_overs(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    /// The time of the hand-overs alone, once the threads exist.
    pub(crate) fn time_wakeups(&self) -> Duration {
        let mut turns_of = HashMap::<usize, Vec<usize>>::new();
        for (turn, &owner) in self.0.iter().enumerate() {
            turns_of.entry(owner).or_default().push(turn);
        }
        let (threads, now) = (OnceLock::<HashMap<usize, Thread>>::new(), AtomicUsize::new(0));
        let take = |turns: &[usize]| {
            let threads = threads.wait();
            for &turn in turns {
                while now.load(Ordering::Acquire) != turn {
                    thread::park();
                }
                now.store(turn + 1, Ordering::Release);
                if let Some(next) = self.0.get(turn + 1) {
                    threads[next].unpark();
                }
            }
        };
        let start = thread::scope(|scope| {
            let spawned = turns_of
                .iter()
                .map(|(&owner, turns)| (owner, scope.spawn(|| take(turns)).thread().clone()));
            threads.get_or_init(|| spawned.collect());
            Instant::now()
        });
        start.elapsed()
    }
}
