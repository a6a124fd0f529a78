//! Deals a trace's events to real threads, a batch at a time.
//!
//! While threads take turns, a batch is one thread's. While they run at once, each call waits only
//! for the earlier calls on its block, and a batch ends where a lifetime does.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, Scope, ScopedJoinHandle};

use unheap_backends::{Lifetime, Request};
use unheap_trace::{Action, Event};

use super::calls::{Calls, Tested};
use super::judge::{BlockCall, Place, Stop};
use super::paint::work_for;
use super::stage::{Deed, Job, Stage};

const BATCH_JOBS: usize = 16 << 10;
const BATCH_ENDINGS: usize = 32;
/// About what it costs to wake a thread and wait for it.
const HAND_OVER_WORK: u64 = 100;
/// The lane of the conductor's own thread.
const OWN: usize = usize::MAX;

#[derive(Default)]
struct Lane<'scope> {
    jobs: Vec<Job>,
    open_scopes: u32,
    is_ending: bool,
    thread: Option<(Sender<Batch>, ScopedJoinHandle<'scope, ()>)>,
}

struct Batch {
    jobs: Vec<Job>,
    is_last: bool,
}

#[derive(Clone, Copy, Default)]
struct SlotPlan {
    turns: u32,
    is_live: bool,
    /// The lane whose scope the block must not outlive.
    scoped_by: Option<usize>,
}

pub(super) struct Conductor<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    stage: &'env Stage<'env>,
    tested: &'env dyn Tested,
    pub(super) calls: &'env mut dyn Calls,
    /// Whether the trace's first thread is the conductor's own.
    leads_first_thread: bool,
    lanes: BTreeMap<usize, Lane<'scope>>,
    /// The lanes that are in the batch.
    busy: Vec<usize>,
    queued: usize,
    endings: usize,
    done: (Sender<()>, Receiver<()>),
    slots: Vec<SlotPlan>,
    pub(super) events: u64,
    pub(super) work: u64,
    /// Why a thread could not be started.
    pub(super) obstacle: Option<io::Error>,
}

impl<'scope, 'env> Conductor<'scope, 'env> {
    pub(super) fn new(
        scope: &'scope Scope<'scope, 'env>,
        (stage, tested): (&'env Stage<'env>, &'env dyn Tested),
        calls: &'env mut dyn Calls,
        leads_first_thread: bool,
    ) -> Self {
        let (lanes, busy, slots, obstacle) = Default::default();
        let (queued, endings, events, work, done) = (0, 0, 0, 0, channel());
        Self {
            scope,
            stage,
            tested,
            calls,
            leads_first_thread,
            lanes,
            busy,
            queued,
            endings,
            done,
            slots,
            events,
            work,
            obstacle,
        }
    }

    /// Adds the next event of a valid trace to the batch.
    pub(super) fn take(&mut self, event: &Event) -> Result<(), Stop> {
        let is_folded = !self.tested.is_thread_safe();
        let lane = match event.thread.index() {
            index if is_folded || index == 0 && self.leads_first_thread => OWN,
            index => index,
        };
        let declared = |lifetime| match lifetime {
            unheap_trace::Lifetime::Frames(frames) => Lifetime::Frames(frames),
            // Several threads' scopes do not nest on one.
            unheap_trace::Lifetime::Scope if !is_folded => Lifetime::Scope,
            _ => Lifetime::Heap,
        };
        self.events += u64::from(event.action != Action::ThreadStart);
        match event.action {
            Action::Alloc(slot, block) => {
                let (size, align) = (block.size.max(1), block.align_or_natural().bytes());
                self.work += work_for(size, align);
                // Only a size of 0, made 1, can be too large for its alignment.
                let layout = Layout::from_size_align(size as usize, align as usize);
                let request = Request::new(layout.unwrap_or(Layout::new::<u8>()));
                let request = request.living(declared(block.lifetime));
                self.call(
                    lane,
                    slot.index(),
                    BlockCall::Alloc { request, zeroed: block.zeroed },
                    false,
                )
            }
            Action::Realloc(slot, block) => {
                self.work += work_for(block.size, 1);
                let (size, lifetime) = (block.size.max(1) as usize, declared(block.lifetime));
                self.call(lane, slot.index(), BlockCall::Realloc { size, lifetime }, false)
            }
            Action::Free(slot) => self.call(lane, slot.index(), BlockCall::Free, false),
            Action::Frame => self.end_frame(lane, false),
            Action::ScopeBegin if !is_folded => self.mark(lane, Deed::ScopeBegin, false),
            Action::ScopeEnd if !is_folded => self.mark(lane, Deed::ScopeEnd, false),
            Action::ThreadEnd if lane == OWN => self.end_scopes(lane),
            Action::ThreadEnd => self.end_thread(lane),
            _ => Ok(()),
        }
    }

    /// Frees what the trace has left live, and ends its scopes, so that it can be played again.
    pub(super) fn wind_up(&mut self) -> Result<(), Stop> {
        for slot in 0..self.slots.len() {
            if self.slots[slot].is_live {
                self.call(OWN, slot, BlockCall::Free, true)?;
            }
        }
        let in_scopes =
            self.lanes.iter().filter(|(_, lane)| lane.open_scopes > 0 && !lane.is_ending);
        let in_scopes: Vec<_> = in_scopes.map(|(&lane, _)| lane).collect();
        in_scopes.into_iter().try_for_each(|lane| self.end_scopes(lane))
    }

    /// Ends a frame that the trace does not have.
    pub(super) fn add_frame(&mut self) -> Result<(), Stop> {
        self.end_frame(OWN, true)
    }

    pub(super) fn end_threads(&mut self) -> Result<(), Stop> {
        self.flush()?;
        let others: Vec<_> = self.lanes.keys().copied().filter(|&lane| lane != OWN).collect();
        others.into_iter().try_for_each(|lane| self.end_thread(lane))?;
        self.flush()
    }

    /// Has the batch done, and waits for it.
    pub(super) fn flush(&mut self) -> Result<(), Stop> {
        (self.queued, self.endings) = (0, 0);
        self.stage.prepare(self.slots.len(), self.busy.len());
        let mut busy = std::mem::take(&mut self.busy);
        let others = || busy.iter().copied().filter(|&lane| lane != OWN);
        // Every thread starts before any has a job, so that none waits for one that could not.
        others().try_for_each(|lane| self.start_thread(lane))?;
        for index in others() {
            let lane = self.lanes.entry(index).or_default();
            let batch = Batch { jobs: std::mem::take(&mut lane.jobs), is_last: lane.is_ending };
            // A thread that is gone has panicked, and said that it is done.
            let _ = lane.thread.as_ref().map(|(batches, _)| batches.send(batch));
            self.work += HAND_OVER_WORK;
        }
        if let Some(own) = self.lanes.get_mut(&OWN).filter(|own| !own.jobs.is_empty()) {
            // SAFETY: the jobs follow the trace, and `call` and `end_frame` keep marks apart.
            self.stage.catching(|| drop(unsafe { self.stage.perform(self.calls, &own.jobs) }));
            own.jobs.clear();
        }
        for _ in others() {
            self.stage.go_on()?;
            let _ = self.done.1.recv();
        }
        self.stage.go_on()?;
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
        self.stage.go_on()
    }

    fn call(
        &mut self,
        lane: usize,
        slot: usize,
        call: BlockCall,
        is_added: bool,
    ) -> Result<(), Stop> {
        self.slots.resize(self.slots.len().max(slot + 1), SlotPlan::default());
        let plan = &mut self.slots[slot];
        let turn = plan.turns;
        plan.turns = turn.wrapping_add(1);
        plan.is_live = !matches!(call, BlockCall::Free);
        if let BlockCall::Alloc { request, .. } = call {
            plan.scoped_by = (request.lifetime == Lifetime::Scope).then_some(lane);
        }
        let is_in_anothers_scope = plan.scoped_by.is_some_and(|owner| owner != lane);
        let place = Place { event: self.events, slot, is_added };
        self.queue(lane, Job { place, deed: Deed::Block { call, turn } })?;
        if is_in_anothers_scope { self.flush() } else { Ok(()) }
    }

    fn end_frame(&mut self, lane: usize, is_added: bool) -> Result<(), Stop> {
        let at_once = self.stage.judge.trial.at_once;
        if at_once {
            self.flush()?;
        }
        self.mark(lane, Deed::Frame, is_added)?;
        if at_once { self.flush() } else { Ok(()) }
    }

    fn end_scopes(&mut self, lane: usize) -> Result<(), Stop> {
        let open = self.lanes.get(&lane).map_or(0, |lane| lane.open_scopes);
        (0..open).try_for_each(|_| self.mark(lane, Deed::ScopeEnd, true))
    }

    fn end_thread(&mut self, lane: usize) -> Result<(), Stop> {
        self.enlist(lane)?.is_ending = true;
        self.endings += 1;
        if self.endings == BATCH_ENDINGS { self.flush() } else { Ok(()) }
    }

    fn mark(&mut self, lane: usize, deed: Deed, is_added: bool) -> Result<(), Stop> {
        self.queue(lane, Job { place: Place { event: self.events, slot: 0, is_added }, deed })
    }

    fn queue(&mut self, lane: usize, job: Job) -> Result<(), Stop> {
        let lane = self.enlist(lane)?;
        match job.deed {
            Deed::ScopeBegin => lane.open_scopes += 1,
            Deed::ScopeEnd => lane.open_scopes -= 1,
            _ => {}
        }
        lane.jobs.push(job);
        self.work += 1;
        self.queued += 1;
        if self.queued == BATCH_JOBS { self.flush() } else { Ok(()) }
    }

    /// Puts a lane in the batch, after ending the batch if it cannot be in it.
    fn enlist(&mut self, index: usize) -> Result<&mut Lane<'scope>, Stop> {
        let is_anothers_turn =
            !self.stage.judge.trial.at_once && self.busy.first().is_some_and(|&busy| busy != index);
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
        let (stage, tested, done) = (self.stage, self.tested, self.done.0.clone());
        let (sender, batches) = channel();
        let serve = move || {
            let mut work = |calls: &mut dyn Calls| {
                for Batch { jobs, is_last } in &batches {
                    // SAFETY: as for the conductor's own jobs.
                    if unsafe { stage.perform(calls, &jobs) }.is_err() || is_last {
                        break;
                    }
                    let _ = done.send(());
                }
            };
            stage.catching(|| tested.with_calls(&mut work));
            let _ = done.send(());
        };
        match Builder::new().spawn_scoped(self.scope, serve) {
            Ok(handle) => lane.thread = Some((sender, handle)),
            Err(error) => self.obstacle = Some(error),
        }
        self.obstacle.as_ref().map_or(Ok(()), |_| Err(Stop))
    }
}
