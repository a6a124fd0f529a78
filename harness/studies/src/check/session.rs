//! One back end, the trials that it has been through, their findings, and its share of the time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use unheap_backends::{Api, HeapSize, Spec, Traits};
use unheap_check::editable::EditableTrace;
use unheap_check::oracle::{HEAPS, LeakThreshold, Refusal, Trial, TrialTotals};
use unheap_check::{Rule, Rules, Violation};
use unheap_replay::{Calls, TrialConfig, Verdict, available_memory};
use unheap_report::units;

use super::Options;
use super::findings::Findings;
use super::result::CheckedBackend;
use crate::shared::error::Error;
use crate::shared::progress::Progress;

/// Far more than a generated trace writes, or than a leak takes to confirm.
const LEAST_CAP: u64 = 1 << 30;
/// How long a finding that came late may still be shrunk for.
pub(super) const SHRINKING_OVERTIME: Duration = Duration::from_secs(3);
const BRIEF_TIMEOUT: Duration = Duration::from_millis(100);

/// A heap that the back end has been seen to accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TestedHeap {
    /// Its length, if it is fixed.
    pub(super) bytes: u64,
    /// The largest block that it serves when new, unless it grows.
    pub(super) largest: Option<u64>,
}

/// All that a trial depends on, besides its calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conditions {
    pub(super) api: Api,
    pub(super) heap: TestedHeap,
    pub(super) is_starved: bool,
    pub(super) at_once: bool,
    pub(super) effort: u64,
    pub(super) leak_threshold: LeakThreshold,
    pub(super) timeout: Duration,
}

/// Only the latest note on each is kept.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NoteTopic {
    Plateau,
    Unconfirmed,
    Cap,
    ShortHeap,
    Trace(String),
}

pub(super) struct CheckSession<'a> {
    pub(super) spec: &'a Spec,
    pub(super) options: &'a Options,
    progress: &'a dyn Progress,
    /// `None` if it does not survive being opened.
    traits: Option<Traits>,
    /// Shortest first.
    pub(super) heaps: Vec<TestedHeap>,
    /// The rules that the user waived, and those whose findings would hide others.
    pub(super) waived: Rules,
    /// Once a hang is known, no trial waits long for another.
    pub(super) knows_a_hang: bool,
    pub(super) start: Instant,
    pub(super) time: Duration,
    /// Growth that has been seen to stop, and so is no ground for suspicion.
    pub(super) cache_bytes: u64,
    /// How long the latest trial took.
    pub(super) last_trial: Duration,
    pub(super) findings: Findings,
    trials: u64,
    apis_tried: BTreeSet<Api>,
    totals: TrialTotals,
    pub(super) notes: BTreeMap<NoteTopic, String>,
}

impl<'a> CheckSession<'a> {
    /// Opens the back end once, to learn its traits and that it is what its name says.
    pub(super) fn new(
        spec: &'a Spec,
        options: &'a Options,
        progress: &'a dyn Progress,
    ) -> Result<Self, Error> {
        let mut session = Self {
            spec,
            options,
            progress,
            traits: None,
            heaps: Vec::new(),
            waived: options.waived.iter().copied().collect(),
            knows_a_hang: false,
            start: Instant::now(),
            time: options.time,
            cache_bytes: 0,
            last_trial: Duration::ZERO,
            findings: Findings::default(),
            trials: 0,
            apis_tried: BTreeSet::new(),
            totals: TrialTotals::default(),
            notes: BTreeMap::new(),
        };
        let plain = session.plain(TestedHeap { bytes: session.usual_heap_bytes(), largest: None });
        session.traits = session.trial_config(plain, 0, None).run(spec, Calls::Listed(&[]))?.traits;
        Ok(session)
    }

    pub(super) fn end(&self) -> Instant {
        self.start + self.time
    }

    pub(super) fn usual_heap_bytes(&self) -> u64 {
        self.spec.heap_bytes().map_or(HEAPS[HEAPS.len() - 1], |bytes| bytes as u64)
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.traits.as_ref().is_some_and(|traits| traits.fixed_heap.is_some())
    }

    /// Whether the heap's length is ours to choose.
    pub(super) fn has_any_heap(&self) -> bool {
        self.is_fixed() && self.spec.heap_bytes().is_none()
    }

    pub(super) fn is_thread_safe(&self) -> bool {
        self.traits.as_ref().is_some_and(|traits| traits.thread_safe)
    }

    /// The bytes that a heap holds, unless it grows.
    pub(super) fn room(&self, heap: TestedHeap) -> Option<u64> {
        self.is_fixed().then_some(heap.bytes).or(heap.largest)
    }

    /// The calls are made once, in order.
    pub(super) fn plain(&self, heap: TestedHeap) -> Conditions {
        let (leak_threshold, timeout) = (LeakThreshold::CERTAIN, self.options.timeout);
        Conditions {
            api: self.spec.apis()[0],
            heap,
            is_starved: false,
            at_once: false,
            effort: 0,
            leak_threshold,
            timeout,
        }
    }

    /// The same conditions, once for each way to call the back end.
    pub(super) fn with_each_api(
        &self,
        conditions: Conditions,
    ) -> impl Iterator<Item = Conditions> + use<> {
        self.spec.apis().iter().map(move |&api| Conditions { api, ..conditions })
    }

    /// An API's name, if the back end has another.
    pub(super) fn name_of(&self, api: Api) -> Option<String> {
        (self.spec.apis().len() > 1).then(|| api.name().to_owned())
    }

    pub(super) fn try_trace(
        &mut self,
        trace: &EditableTrace,
        conditions: Conditions,
        deadline: Option<Instant>,
    ) -> Result<Verdict, Error> {
        self.try_calls(Calls::Listed(trace.events()), trace.peak_bytes(), conditions, deadline)
    }

    /// `peak_bytes` is the most that the calls could have live.
    pub(super) fn try_calls(
        &mut self,
        calls: Calls<'_>,
        peak_bytes: u64,
        conditions: Conditions,
        deadline: Option<Instant>,
    ) -> Result<Verdict, Error> {
        self.progress.within_step(self.start.elapsed().div_duration_f64(self.time).min(1.0));
        let (config, start) = (self.trial_config(conditions, peak_bytes, deadline), Instant::now());
        let verdict = config.run(&self.spec.with_api(conditions.api), calls)?.verdict;
        self.apis_tried.insert(conditions.api);
        self.last_trial = start.elapsed();
        Ok(self.record(verdict, config.memory_cap, peak_bytes))
    }

    /// Counts a trial. Reaching the memory cap with little live becomes a broken rule.
    pub(super) fn record(&mut self, verdict: Verdict, memory_cap: u64, peak_bytes: u64) -> Verdict {
        self.trials += 1;
        let cap = units::bytes(memory_cap);
        match verdict {
            Verdict::Passed(totals) => self.totals.add(&totals),
            Verdict::Overflowed(event)
                if peak_bytes < memory_cap / 8 && !self.waived.contains(Rule::Footprint) =>
            {
                let detail = format!("it passed {cap} with {} live", units::bytes(peak_bytes));
                return Verdict::Broke(Violation::new(Rule::Footprint, detail, event));
            }
            Verdict::Overflowed(_) => {
                let note = format!("some trials were stopped at {cap} resident");
                self.notes.insert(NoteTopic::Cap, note + ", as when large blocks are filled");
            }
            _ => {}
        }
        verdict
    }

    pub(super) fn trial_config(
        &self,
        conditions: Conditions,
        peak_bytes: u64,
        deadline: Option<Instant>,
    ) -> TrialConfig {
        // A generated trace asks for far more than it writes.
        let written = if self.options.traces.is_empty() { 0 } else { peak_bytes };
        let Conditions { heap, is_starved, at_once, effort, leak_threshold, timeout, .. } =
            conditions;
        let timeout = if self.knows_a_hang { timeout.min(BRIEF_TIMEOUT) } else { timeout };
        let beyond_caches = |bytes: u64| bytes.max(2 * self.cache_bytes);
        let (bytes, bytes_at_the_end) =
            (beyond_caches(leak_threshold.bytes), beyond_caches(leak_threshold.bytes_at_the_end));
        let leak_threshold = LeakThreshold { bytes, bytes_at_the_end, ..leak_threshold };
        let room = if is_starved { 0 } else { self.room(heap).unwrap_or(LEAST_CAP) };
        let (largest, waived) = (heap.largest, self.waived);
        let trial =
            Trial { at_once, effort, leak_threshold, largest, room, waived, ..Trial::default() };
        let machine_cap = available_memory().map_or(u64::MAX, |bytes| bytes / 4 * 3);
        let memory_cap = written.saturating_mul(4).max(LEAST_CAP).min(machine_cap);
        let heap = HeapSize::Default(heap.bytes as usize);
        TrialConfig { trial, heap, is_starved, timeout, memory_cap, deadline }
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let refusals = self.totals.unexpected_refusals().map(|Refusal { size, align }| {
            format!("it refused alloc({size}, align {align}) while all but empty, which is legal")
        });
        let served_nothing = (self.totals.events > 0 && !self.totals.has_served)
            .then(|| "it served no request at all, so nothing was checked".to_owned());
        let notes = served_nothing.into_iter().chain(refusals).chain(self.notes.values().cloned());
        notes.map(|note| format!("{}: {note}", self.spec)).collect()
    }

    pub(super) fn summary(&self) -> CheckedBackend {
        let fixed = self.heaps.iter().filter(|_| self.is_fixed());
        CheckedBackend {
            backend: self.spec.to_string(),
            version: self.traits.as_ref().map(|traits| traits.version.clone()),
            thread_safe: self.traits.as_ref().map(|traits| traits.thread_safe),
            apis: self.apis_tried.iter().filter_map(|&api| self.name_of(api)).collect(),
            heaps_bytes: fixed.map(|heap| heap.bytes).collect(),
            trials: self.trials,
            events: self.totals.events,
            duration_ns: self.start.elapsed().as_nanos() as u64,
        }
    }
}
