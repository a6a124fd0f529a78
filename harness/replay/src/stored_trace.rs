//! A trace made ready for many replays.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use unheap_backends::Api;
use unheap_trace::{Action, Event, Summary, Trace};

use crate::plan::{self, Order, PlanOptions, StoredPlan, Visit};
use crate::selection::Part;
use crate::{Error, Interrupted, Selection, os};

const LONG_EVENTS: u64 = 1_500_000;
/// To start and end a thread takes as long as to time this many calls.
const EVENTS_PER_THREAD: u64 = 200;

/// A private `.uht` copy of a trace. It decodes faster than any text log, works for a pipe, and
/// cannot change between runs. Having no name, it goes when the process does.
#[derive(Debug)]
pub struct StoredTrace {
    /// The functions through which its replays call a back end.
    pub api: Api,
    /// Whether the memory pass says which blocks pin the waste.
    pub finds_waste: bool,
    file: File,
    pub(crate) summary: Summary,
    pub(crate) selection: Selection,
    pub(crate) measured: MeasuredTotals,
    plans: Mutex<Plans>,
}

#[derive(Debug, Default)]
struct Plans {
    /// A plan is `None` if it was too long to store.
    whole: HashMap<PlanOptions, Option<Arc<StoredPlan>>>,
    /// By selection and slack.
    contention_samples: HashMap<(Selection, u64), Arc<StoredPlan>>,
}

/// The windows of one run.
pub(crate) enum Plan {
    Stored(Arc<StoredPlan>),
    /// Each window is planned as it is needed.
    Unmade(Box<Trace>, PlanOptions),
}

impl Plan {
    /// Calls `visit` with each window in turn, until it breaks off.
    pub(crate) fn play(self, visit: &mut Visit<'_>) -> Result<(), Interrupted> {
        match self {
            Self::Stored(stored) => stored.read(visit),
            Self::Unmade(trace, options) => plan::plan(*trace, &options, visit),
        }
    }
}

/// The totals of the events that are measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct MeasuredTotals {
    /// The allocations and frees that are timed.
    pub calls: u64,
    /// The most bytes live at once, whenever they were allocated.
    pub peak_live_bytes: u64,
    /// The same for touched bytes.
    pub peak_touched_bytes: u64,
    /// The same from the trace's start, since the frames before them are replayed too.
    pub needed_bytes: u64,
    /// The number of the last event.
    pub last_event: u64,
}

impl StoredTrace {
    /// Reads a whole trace, all of which is measured until [`Self::select`] says otherwise.
    pub fn new(trace: &mut Trace) -> Result<Self, Error> {
        Self::new_with(trace, |_| {})
    }

    /// The same, and shows its events to `visit` on the way.
    pub fn new_with(trace: &mut Trace, visit: impl FnMut(&[Event])) -> Result<Self, Error> {
        let stored = Self::written(|file| {
            let written = trace.write_uht_with(BufWriter::new(file), visit);
            written.map_err(|error| match error.write_error() {
                Some(cause) => Error::scratch(cause),
                None => error.into(),
            })?;
            Ok(*trace.summary())
        })?;
        Ok(Self { api: api_of(trace), ..stored })
    }

    /// The same for a trace that `write` makes, as `.uht`, and of which it returns the totals.
    pub fn written(write: impl FnOnce(&File) -> Result<Summary, Error>) -> Result<Self, Error> {
        let file = tempfile::tempfile().map_err(Error::scratch)?;
        let summary = write(&file)?;
        let Summary { peak_live_bytes, peak_touched_bytes, events, .. } = summary;
        let measured = MeasuredTotals {
            calls: summary.calls(),
            peak_live_bytes,
            peak_touched_bytes,
            needed_bytes: peak_touched_bytes,
            last_event: events,
        };
        let selection = Selection::of(0..u64::MAX);
        Ok(Self {
            api: Api::Malloc,
            finds_waste: false,
            file,
            summary,
            selection,
            measured,
            plans: Mutex::default(),
        })
    }

    /// Chooses what later replays measure.
    pub fn select(&mut self, selection: Selection) -> Result<(), Error> {
        if selection != self.selection {
            self.measured = measure(self.open()?, &selection)?;
            self.selection = selection;
        }
        Ok(())
    }

    /// The same for a selection of the whole trace, in which this many calls are known to be timed.
    pub fn select_timed(&mut self, timed: Vec<Range<u64>>, calls: u64) {
        (self.selection.timed, self.measured.calls) = (timed, calls);
    }

    /// What replays measure now.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// The totals of the measured frames.
    pub fn measured(&self) -> MeasuredTotals {
        self.measured
    }

    /// Whether it is long enough for passes to take samples of it.
    pub fn is_long(&self) -> bool {
        self.measured.last_event + EVENTS_PER_THREAD * self.summary.started_threads > LONG_EVENTS
    }

    /// Whether it has frame marks.
    pub fn has_frames(&self) -> bool {
        self.summary.frames > 0
    }

    /// The most threads that are alive at once.
    pub fn peak_threads(&self) -> u64 {
        self.summary.peak_live_threads
    }

    /// Gives back the disk space that speeds up further replays.
    pub fn drop_plans(&self) {
        *self.plans() = Plans::default();
    }

    /// Makes a plan, and stores it for later runs if there is room.
    pub(crate) fn plan(&self, order: Order, is_paced: bool) -> Result<Plan, Interrupted> {
        // With one thread, every order has the same plan.
        let order = if self.summary.started_threads == 1 { Order::OneThread } else { order };
        let options = PlanOptions { order, is_paced, selection: self.selection.clone() };
        let stored = match self.plans().whole.entry(options.clone()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let made = StoredPlan::of(self.open()?, self.measured.last_event, &options)?;
                place.insert(made.map(Arc::new)).clone()
            }
        };
        Ok(match stored {
            Some(stored) => Plan::Stored(stored),
            None => Plan::Unmade(Box::new(self.open()?), options),
        })
    }

    /// The sample that the contention pass plans with this slack, which back ends share.
    pub(crate) fn contention_sample(
        &self,
        slack: u64,
        plan: impl FnOnce() -> Result<StoredPlan, Interrupted>,
    ) -> Result<Arc<StoredPlan>, Interrupted> {
        let key = (self.selection.clone(), slack);
        if let Some(known) = self.plans().contention_samples.get(&key) {
            return Ok(Arc::clone(known));
        }
        let made = Arc::new(plan()?);
        self.plans().contention_samples.insert(key, Arc::clone(&made));
        Ok(made)
    }

    /// The length of a fixed heap for which the user gave none.
    pub fn default_heap_bytes(&self) -> u64 {
        self.summary.peak_live_bytes.saturating_mul(2).max(64 << 20)
    }

    fn plans(&self) -> MutexGuard<'_, Plans> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads it from the start.
    pub fn open(&self) -> Result<Trace, Error> {
        Ok(Trace::open(os::file::path_of(&self.file))?)
    }
}

/// The functions that the game of a trace, read to its end, could call an allocator through. No
/// source says which C++ frees gave a size, so only a Rust game is taken to give any.
pub fn api_of(trace: &Trace) -> Api {
    if trace.is_of_rust_program() { Api::Rust } else { Api::Malloc }
}

#[derive(Clone, Copy, Default)]
struct BlockBytes {
    size: u64,
    touched: u64,
}

fn measure(mut trace: Trace, selection: &Selection) -> Result<MeasuredTotals, Error> {
    let mut measured = MeasuredTotals::default();
    let (mut by_slot, mut live, mut touched) = (Vec::new(), 0, 0);
    let (mut part, mut part_end) = selection.part_after(0);
    while let Some(batch) = trace.next_batch()? {
        for (number, event) in batch.numbered() {
            if let Action::Alloc(slot, _)
            | Action::Realloc(slot, _)
            | Action::Free(slot)
            | Action::Touch(slot, _) = event.action
            {
                by_slot.resize(by_slot.len().max(slot.index() + 1), BlockBytes::default());
                let old = by_slot[slot.index()];
                let new = match event.action {
                    Action::Alloc(_, new) | Action::Realloc(_, new) => {
                        BlockBytes { size: new.size, touched: new.touched }
                    }
                    Action::Touch(_, touched) => BlockBytes { touched, ..old },
                    _ => BlockBytes::default(),
                };
                by_slot[slot.index()] = new;
                (live, touched) = (live - old.size + new.size, touched - old.touched + new.touched);
                measured.calls +=
                    u64::from(part == Part::Timed && !matches!(event.action, Action::Touch(..)));
            }
            measured.last_event = number;
            measured.needed_bytes = measured.needed_bytes.max(touched);
            if number == part_end {
                (part, part_end) = selection.part_after(part_end);
            }
            if part != Part::LeadIn {
                measured.peak_live_bytes = measured.peak_live_bytes.max(live);
                measured.peak_touched_bytes = measured.peak_touched_bytes.max(touched);
            }
            if number == selection.events.end {
                return Ok(measured);
            }
        }
    }
    Ok(measured)
}
