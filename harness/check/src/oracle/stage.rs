//! What the threads of a trial share, and how each does its jobs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, PoisonError, RwLock};

use super::Activity;
use super::calls::Calls;
use super::judge::{Block, BlockCall, Judge, Place, Stop};
use crate::violation::Rule;

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) place: Place,
    pub(super) deed: Deed,
}

#[derive(Clone, Copy)]
pub(super) enum Deed {
    /// It must wait until this many calls have been made on its slot.
    Block {
        call: BlockCall,
        turn: u32,
    },
    Frame,
    ScopeBegin,
    ScopeEnd,
}

#[derive(Default)]
struct Cell {
    turn: AtomicU32,
    tenant: Mutex<Option<Block>>,
}

pub(super) struct Stage<'a> {
    pub(super) judge: Judge<'a>,
    cells: RwLock<Vec<Cell>>,
    /// How many more threads must wake before a race can start.
    awaited: AtomicUsize,
}

impl<'a> Stage<'a> {
    pub(super) fn new(judge: Judge<'a>) -> Self {
        Self { judge, cells: RwLock::default(), awaited: AtomicUsize::new(0) }
    }

    /// Makes ready for a batch of jobs on this many slots and threads.
    pub(super) fn prepare(&self, slots: usize, threads: usize) {
        self.cells
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .resize_with(slots, Cell::default);
        self.awaited.store(threads.min(2), Relaxed);
    }

    /// Does one thread's share of a batch.
    ///
    /// # Safety
    /// The batch must continue a valid trace, and a mark must have no job beside it that it ends
    /// the life of.
    pub(super) unsafe fn perform(&self, calls: &mut dyn Calls, jobs: &[Job]) -> Result<(), Stop> {
        let cells = self.cells.read().unwrap_or_else(PoisonError::into_inner);
        let _ = self.awaited.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        self.wait_until(|| self.awaited.load(Relaxed) == 0)?;
        for (index, &Job { place, deed }) in jobs.iter().enumerate() {
            let is_mark = !matches!(deed, Deed::Block { .. });
            if is_mark || self.judge.trial.at_once && index % 64 == 0 {
                self.judge.host.at(if place.is_added { 0 } else { place.event }, Activity::Calling);
            }
            match deed {
                Deed::Block { call, turn } => {
                    let cell = &cells[place.slot];
                    self.wait_until(|| cell.turn.load(Acquire) == turn)?;
                    let tenant = &mut cell.tenant.lock().unwrap_or_else(PoisonError::into_inner);
                    // SAFETY: the caller's promise, and the slot's earlier calls have been made.
                    unsafe { self.judge.call(calls, place, call, tenant)? };
                    cell.turn.store(turn.wrapping_add(1), Release);
                }
                // SAFETY: the caller's promise.
                Deed::Frame => unsafe { calls.end_frame() },
                Deed::ScopeBegin => calls.begin_scope(),
                Deed::ScopeEnd => calls.end_scope(),
            }
        }
        Ok(())
    }

    /// Makes a verdict of a panic, so that no other thread waits for this one.
    pub(super) fn catching(&self, work: impl FnOnce()) {
        let Err(panic) = catch_unwind(AssertUnwindSafe(work)) else { return };
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let _ = self.judge.broke(Rule::Crash, None, format!("it panicked with {text:?}"));
    }

    pub(super) fn go_on(&self) -> Result<(), Stop> {
        self.judge.verdict.get().map_or(Ok(()), |_| Err(Stop))
    }

    /// Spins, since a thread that slept would wake too late to race.
    fn wait_until(&self, is_ready: impl Fn() -> bool) -> Result<(), Stop> {
        let mut spins = 0;
        while !is_ready() {
            self.go_on()?;
            spins += 1;
            if spins < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        Ok(())
    }
}
