//! What the threads of a trial share, and how each does its jobs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, PoisonError, RwLock};

use unheap_trace::Action;

use super::Activity;
use super::calls::ThreadCalls;
use super::checker::{CallId, Checker, Stop};
use super::shadow_map::CheckedBlock;
use crate::violation::Rule;

#[derive(Clone, Copy)]
pub(super) struct QueuedCall {
    pub(super) id: CallId,
    pub(super) action: Action,
    /// A call on a block waits until this many have been made on its slot.
    pub(super) turn: u32,
}

#[derive(Default)]
struct SlotState {
    turn: AtomicU32,
    live: Mutex<Option<CheckedBlock>>,
}

pub(super) struct Executor<'a> {
    pub(super) checker: Checker<'a>,
    slots: RwLock<Vec<SlotState>>,
    /// How many more threads must wake before a race can start.
    awaited: AtomicUsize,
}

impl<'a> Executor<'a> {
    pub(super) fn new(checker: Checker<'a>) -> Self {
        Self { checker, slots: RwLock::default(), awaited: AtomicUsize::new(0) }
    }

    /// Makes ready for a batch of jobs on this many slots and threads.
    pub(super) fn prepare(&self, slots: usize, threads: usize) {
        let mut states = self.slots.write().unwrap_or_else(PoisonError::into_inner);
        states.resize_with(slots, SlotState::default);
        self.awaited.store(threads.min(2), Relaxed);
    }

    /// Does one thread's share of a batch.
    ///
    /// # Safety
    /// The batch must continue a valid trace, and must not have both a mark and, on another thread,
    /// a call on a block whose lifetime ends at that mark.
    pub(super) unsafe fn run_jobs(
        &self,
        calls: &mut dyn ThreadCalls,
        jobs: &[QueuedCall],
    ) -> Result<(), Stop> {
        let slots = self.slots.read().unwrap_or_else(PoisonError::into_inner);
        let _ = self.awaited.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        self.wait_until(|| self.awaited.load(Relaxed) == 0)?;
        for (index, &QueuedCall { id, action, turn }) in jobs.iter().enumerate() {
            let is_mark = matches!(action, Action::Frame | Action::ScopeBegin | Action::ScopeEnd);
            if is_mark || self.checker.trial.at_once && index % 64 == 0 {
                self.checker.host.at(if id.is_added { 0 } else { id.event }, Activity::Calling);
            }
            match action {
                // SAFETY: no job beside this one has a block that the frame outlives.
                Action::Frame => unsafe { calls.end_frame() },
                Action::ScopeBegin => calls.begin_scope(),
                Action::ScopeEnd => calls.end_scope(),
                _ => {
                    let slot = &slots[id.slot];
                    self.wait_until(|| slot.turn.load(Acquire) == turn)?;
                    let live = &mut slot.live.lock().unwrap_or_else(PoisonError::into_inner);
                    // SAFETY: the trace is valid, and the slot's earlier calls have been made.
                    unsafe { self.checker.call(calls, id, action, live)? };
                    slot.turn.store(turn.wrapping_add(1), Release);
                }
            }
        }
        Ok(())
    }

    /// Makes a verdict of a panic, so that no other thread waits for this one.
    pub(super) fn catch_panic(&self, work: impl FnOnce()) {
        let Err(panic) = catch_unwind(AssertUnwindSafe(work)) else { return };
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let _ = self.checker.broke(Rule::Crash, None, format!("it panicked with {text:?}"));
    }

    pub(super) fn check_not_stopped(&self) -> Result<(), Stop> {
        self.checker.violation.get().map_or(Ok(()), |_| Err(Stop))
    }

    /// Spins, since a thread that slept would wake too late to race.
    fn wait_until(&self, is_ready: impl Fn() -> bool) -> Result<(), Stop> {
        let mut spins = 0;
        while !is_ready() {
            self.check_not_stopped()?;
            spins += 1;
            if spins < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        Ok(())
    }
}
