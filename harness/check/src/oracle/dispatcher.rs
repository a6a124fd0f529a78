//! Deals a trace's events to real threads, a batch at a time.
//!
//! While threads take turns, a batch is one thread's. While they run at once, each call waits only
//! for the earlier calls on its block, and a batch ends where a lifetime does.

use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use unheap_trace::{Action, Event, Lifetime, Slot};

use super::calls::ThreadCalls;
use super::checker::{CallId, Stop};
use super::executor::{Executor, QueuedCall};
use super::fill::work_units;

const BATCH_JOBS: usize = 16 << 10;
const BATCH_ENDINGS: usize = 32;
/// About what it costs to wake a thread and wait for it.
const HAND_OVER_WORK: u64 = 100;
/// The lane of the dispatcher's own thread.
const MAIN_LANE: usize = usize::MAX;

#[derive(Default)]
struct ThreadQueue<'scope> {
    jobs: Vec<QueuedCall>,
    open_scopes: u32,
    is_ending: bool,
    thread: Option<(Sender<JobBatch>, ScopedJoinHandle<'scope, ()>)>,
}

struct JobBatch {
    jobs: Vec<QueuedCall>,
    is_last: bool,
}

#[derive(Clone, Copy, Default)]
struct SlotPlan {
    turns: u32,
    is_live: bool,
    /// The lane whose scope the block must not outlive.
    scoped_by: Option<usize>,
}

pub(super) struct Dispatcher<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    executor: &'env Executor<'env>,
    pub(super) calls: &'env mut dyn ThreadCalls,
    /// Whether the trace's first thread is the dispatcher's own.
    runs_first_thread: bool,
    lanes: BTreeMap<usize, ThreadQueue<'scope>>,
    /// The lanes that are in the batch.
    busy: Vec<usize>,
    queued: usize,
    endings: usize,
    done_sender: Sender<()>,
    done: Receiver<()>,
    slots: Vec<SlotPlan>,
    pub(super) events: u64,
    pub(super) work: u64,
    /// Why a thread could not be started.
    pub(super) spawn_error: Option<io::Error>,
}

impl<'scope, 'env> Dispatcher<'scope, 'env> {
    pub(super) fn new(
        scope: &'scope Scope<'scope, 'env>,
        executor: &'env Executor<'env>,
        calls: &'env mut dyn ThreadCalls,
        runs_first_thread: bool,
    ) -> Self {
        let (done_sender, done) = channel();
        Self {
            scope,
            executor,
            calls,
            runs_first_thread,
            lanes: BTreeMap::new(),
            busy: Vec::new(),
            queued: 0,
            endings: 0,
            done_sender,
            done,
            slots: Vec::new(),
            events: 0,
            work: 0,
            spawn_error: None,
        }
    }

    /// Adds the next event of a valid trace to the batch.
    pub(super) fn take(&mut self, event: &Event) -> Result<(), Stop> {
        let is_single_threaded = !self.executor.checker.tested.is_thread_safe;
        let lane = match event.thread.index() {
            index if is_single_threaded || index == 0 && self.runs_first_thread => MAIN_LANE,
            index => index,
        };
        let mut action = event.action;
        // Several threads' scopes would not nest on one.
        let has_scopes = !is_single_threaded || event.thread.index() == 0;
        if let Action::Alloc(_, block) | Action::Realloc(_, block) = &mut action
            && !has_scopes
            && block.lifetime == Lifetime::Scope
        {
            block.lifetime = Lifetime::Heap;
        }
        self.events += u64::from(event.is_numbered());
        self.work += match action {
            Action::Alloc(_, block) => {
                work_units(block.size.max(1), block.align_or_natural().bytes())
            }
            Action::Realloc(_, block) => work_units(block.size, 1),
            _ => 0,
        };
        match action {
            Action::Alloc(slot, _) | Action::Realloc(slot, _) | Action::Free(slot) => {
                self.call(lane, slot.index(), action, false)
            }
            Action::Frame => self.end_frame(lane, false),
            Action::ScopeBegin | Action::ScopeEnd if has_scopes => self.mark(lane, action, false),
            Action::ThreadEnd if !has_scopes => Ok(()),
            Action::ThreadEnd if lane == MAIN_LANE => self.end_scopes(lane),
            Action::ThreadEnd => self.end_thread(lane),
            _ => Ok(()),
        }
    }

    /// Frees what the trace has left live, and ends its scopes, so that it can be played again.
    pub(super) fn free_leftovers(&mut self) -> Result<(), Stop> {
        for slot in 0..self.slots.len() {
            if self.slots[slot].is_live {
                self.call(MAIN_LANE, slot, Action::Free(Slot::new(slot)), true)?;
            }
        }
        let in_scopes =
            self.lanes.iter().filter(|(_, lane)| lane.open_scopes > 0 && !lane.is_ending);
        let in_scopes: Vec<_> = in_scopes.map(|(&lane, _)| lane).collect();
        in_scopes.into_iter().try_for_each(|lane| self.end_scopes(lane))
    }

    /// Ends a frame that the trace does not have.
    pub(super) fn add_frame(&mut self) -> Result<(), Stop> {
        self.end_frame(MAIN_LANE, true)
    }

    pub(super) fn end_threads(&mut self) -> Result<(), Stop> {
        self.flush()?;
        let others: Vec<_> = self.lanes.keys().copied().filter(|&lane| lane != MAIN_LANE).collect();
        others.into_iter().try_for_each(|lane| self.end_thread(lane))?;
        self.flush()
    }

    /// Has the batch done, and waits for it.
    pub(super) fn flush(&mut self) -> Result<(), Stop> {
        (self.queued, self.endings) = (0, 0);
        self.executor.prepare(self.slots.len(), self.busy.len());
        let mut busy = std::mem::take(&mut self.busy);
        let others = || busy.iter().copied().filter(|&lane| lane != MAIN_LANE);
        // Every thread starts before any has a job, so that none waits for one that could not.
        others().try_for_each(|lane| self.start_thread(lane))?;
        for index in others() {
            let lane = self.lanes.entry(index).or_default();
            let batch = JobBatch { jobs: std::mem::take(&mut lane.jobs), is_last: lane.is_ending };
            // A thread that is gone has panicked, and said that it is done.
            let _ = lane.thread.as_ref().map(|(batches, _)| batches.send(batch));
            self.work += HAND_OVER_WORK;
        }
        if let Some(own) = self.lanes.get_mut(&MAIN_LANE).filter(|own| !own.jobs.is_empty()) {
            // SAFETY: the jobs follow the trace, and `call` and `end_frame` keep marks apart.
            let run_own = || _ = unsafe { self.executor.run_jobs(self.calls, &own.jobs) };
            self.executor.catch_panic(run_own);
            own.jobs.clear();
        }
        for _ in others() {
            self.executor.check_not_stopped()?;
            let _ = self.done.recv();
        }
        self.executor.check_not_stopped()?;
        for index in others() {
            if self.lanes[&index].is_ending {
                let thread = self.lanes.remove(&index).and_then(|lane| lane.thread);
                // The allocator's own clean-up is over only once the thread is joined.
                thread.map(|(_, handle)| handle.join());
                self.work += 4 * HAND_OVER_WORK;
            }
        }
        busy.clear();
        self.busy = busy;
        self.executor.check_not_stopped()
    }

    fn call(
        &mut self,
        lane: usize,
        slot: usize,
        action: Action,
        is_added: bool,
    ) -> Result<(), Stop> {
        self.slots.resize(self.slots.len().max(slot + 1), SlotPlan::default());
        let plan = &mut self.slots[slot];
        let turn = plan.turns;
        plan.turns = turn.wrapping_add(1);
        plan.is_live = !matches!(action, Action::Free(_));
        if let Action::Alloc(_, block) = action {
            plan.scoped_by = (block.lifetime == Lifetime::Scope).then_some(lane);
        }
        let is_in_anothers_scope = plan.scoped_by.is_some_and(|owner| owner != lane);
        let id = CallId { event: self.events, slot, is_added };
        self.queue(lane, QueuedCall { id, action, turn })?;
        if is_in_anothers_scope { self.flush() } else { Ok(()) }
    }

    fn end_frame(&mut self, lane: usize, is_added: bool) -> Result<(), Stop> {
        let at_once = self.executor.checker.trial.at_once;
        if at_once {
            self.flush()?;
        }
        self.mark(lane, Action::Frame, is_added)?;
        if at_once { self.flush() } else { Ok(()) }
    }

    fn end_scopes(&mut self, lane: usize) -> Result<(), Stop> {
        let open = self.lanes.get(&lane).map_or(0, |lane| lane.open_scopes);
        (0..open).try_for_each(|_| self.mark(lane, Action::ScopeEnd, true))
    }

    fn end_thread(&mut self, lane: usize) -> Result<(), Stop> {
        self.join_batch(lane)?.is_ending = true;
        self.endings += 1;
        if self.endings == BATCH_ENDINGS { self.flush() } else { Ok(()) }
    }

    fn mark(&mut self, lane: usize, action: Action, is_added: bool) -> Result<(), Stop> {
        let id = CallId { event: self.events, slot: 0, is_added };
        self.queue(lane, QueuedCall { id, action, turn: 0 })
    }

    fn queue(&mut self, lane: usize, job: QueuedCall) -> Result<(), Stop> {
        let lane = self.join_batch(lane)?;
        match job.action {
            Action::ScopeBegin => lane.open_scopes += 1,
            Action::ScopeEnd => lane.open_scopes -= 1,
            _ => {}
        }
        lane.jobs.push(job);
        self.work += 1;
        self.queued += 1;
        if self.queued == BATCH_JOBS { self.flush() } else { Ok(()) }
    }

    /// Puts a lane in the batch, after ending the batch if it cannot be in it.
    fn join_batch(&mut self, index: usize) -> Result<&mut ThreadQueue<'scope>, Stop> {
        let is_anothers_turn = !self.executor.checker.trial.at_once
            && self.busy.first().is_some_and(|&busy| busy != index);
        if is_anothers_turn || self.lanes.get(&index).is_some_and(|lane| lane.is_ending) {
            self.flush()?;
        }
        let lane = self.lanes.entry(index).or_default();
        if lane.jobs.is_empty() {
            self.busy.push(index);
        }
        Ok(lane)
    }

    fn start_thread(&mut self, index: usize) -> Result<(), Stop> {
        let lane = self.lanes.entry(index).or_default();
        if lane.thread.is_some() {
            return Ok(());
        }
        let (executor, done) = (self.executor, self.done_sender.clone());
        let (sender, batches) = channel();
        let serve = move || {
            let mut work = |calls: &mut dyn ThreadCalls| {
                for JobBatch { jobs, is_last } in &batches {
                    // SAFETY: as for the dispatcher's own jobs.
                    if unsafe { executor.run_jobs(calls, &jobs) }.is_err() || is_last {
                        break;
                    }
                    let _ = done.send(());
                }
            };
            executor.catch_panic(|| executor.checker.tested.backend.with_calls(&mut work));
            let _ = done.send(());
        };
        match Builder::new().spawn_scoped(self.scope, serve) {
            Ok(handle) => lane.thread = Some((sender, handle)),
            Err(error) => self.spawn_error = Some(error),
        }
        self.spawn_error.as_ref().map_or(Ok(()), |_| Err(Stop))
    }
}
