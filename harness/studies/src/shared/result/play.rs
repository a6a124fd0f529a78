//! Which part of a run a result judges. `docs/reference/results.md` gives each key's meaning.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use unheap_report::units::{count, counted, list};
use unheap_report::{Cell, Document, Table, cells};

/// More stretches than this are counted, and not listed.
const STRETCHES_NAMED: usize = 4;
const STRETCHES_TABULATED: usize = 20;

/// A run, cut into play and the stretches around it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Play {
    pub basis: Basis,
    /// Whether `--frame-interval` made the frames. What those hold depends on the machine.
    #[serde(default)]
    pub is_marked_by_clock: bool,
    /// How much of the judged time the game stood still.
    #[serde(default)]
    pub paused_ns: u64,
    /// The whole run, in order.
    pub stretches: Vec<Stretch>,
}

/// How play was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Basis {
    /// From what the game allocated.
    #[default]
    Trace,
    /// From the game's own marks.
    Marks,
    /// From `--frames`.
    Option,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    Loading,
    Play,
    Shutdown,
    /// Outside `--frames`.
    Skipped,
}

/// Consecutive events in one phase. A pair is the first, and one past the last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub phase: Phase,
    pub frames: Option<[u64; 2]>,
    pub events: [u64; 2],
    pub allocations: u64,
    pub frees: u64,
    pub bytes: u64,
    pub duration_ns: Option<u64>,
}

impl Stretch {
    pub(crate) fn frame_range(&self) -> Option<Range<u64>> {
        self.frames.map(|[first, end]| first..end)
    }

    /// Events are numbered from 1.
    pub(crate) fn event_range(&self) -> Range<u64> {
        self.events[0]..self.events[1]
    }

    /// In frames, or else in events.
    pub(crate) fn length(&self) -> u64 {
        let [first, end] = self.frames.unwrap_or(self.events);
        end.saturating_sub(first)
    }

    /// `60 to 599`, in frames or else in events.
    fn bounds(&self) -> String {
        match self.frames.unwrap_or(self.events) {
            [first, _] if self.length() <= 1 => count(first),
            [first, end] => format!("{} to {}", count(first), count(end - 1)),
        }
    }
}

impl Play {
    /// The stretches that are judged.
    pub(crate) fn judged(&self) -> impl DoubleEndedIterator<Item = &Stretch> + Clone {
        self.of(Phase::Play)
    }

    pub(crate) fn of(&self, phase: Phase) -> impl DoubleEndedIterator<Item = &Stretch> + Clone {
        self.stretches.iter().filter(move |stretch| stretch.phase == phase)
    }

    /// From the first judged frame to one past the last. Marked loading may lie between them.
    pub(crate) fn frames(&self) -> Option<Range<u64>> {
        Some(self.judged().next()?.frames?[0]..self.judged().next_back()?.frames?[1])
    }

    /// Whether the event with this number is judged.
    pub(crate) fn has_event(&self, event: u64) -> bool {
        let index = self.stretches.partition_point(|stretch| stretch.events[1] <= event);
        self.stretches.get(index).is_some_and(|stretch| stretch.phase == Phase::Play)
    }

    /// The count of judged frames, which is 0 in a trace with none.
    pub(crate) fn frame_count(&self) -> u64 {
        let framed = self.judged().filter(|stretch| stretch.frames.is_some());
        framed.map(Stretch::length).fold(0, u64::saturating_add)
    }

    /// How long the game took over all that is judged.
    pub(crate) fn duration_ns(&self) -> Option<u64> {
        self.judged()
            .try_fold(0, |sum: u64, stretch| Some(sum.saturating_add(stretch.duration_ns?)))
    }

    /// A sentence that says what was judged, and how that was chosen.
    pub(crate) fn describe(&self) -> String {
        let unit = if self.frames().is_some() { "frame" } else { "event" };
        let plural = if self.judged().map(Stretch::length).eq([1]) { "" } else { "s" };
        let place = match self.judged().count() as u64 {
            many if many > STRETCHES_NAMED as u64 => {
                counted(many, "separate range") + &format!(" of {unit}s")
            }
            _ => format!("{unit}{plural} {}", list(self.judged().map(Stretch::bounds), "and")),
        };
        match self.basis {
            Basis::Option => format!("Judged: {place}, from --frames."),
            Basis::Marks => format!("Judged: play, which the game marked as {place}."),
            Basis::Trace if self.stretches.len() == 1 => {
                format!("Judged: the whole run, {place}, which shows no loading or shutdown.")
            }
            Basis::Trace => format!("Judged: play, found at {place}."),
        }
    }

    /// Adds a section with a row for each stretch.
    pub(crate) fn tabulate(&self, document: &mut Document) {
        let unit = if self.frames().is_some() { "frames" } else { "events" };
        let header = ["phase", unit, "allocations", "frees", "bytes allocated", "duration"];
        let mut table = Table::new(&header, 1);
        for stretch in self.stretches.iter().take(STRETCHES_TABULATED) {
            table.row(cells![
                format!("{:?}", stretch.phase).to_lowercase(),
                Cell::figure(stretch.bounds(), stretch.events[0] as f64),
                Cell::count(stretch.allocations),
                Cell::count(stretch.frees),
                Cell::bytes(stretch.bytes),
                stretch.duration_ns.map(Cell::duration),
            ]);
        }
        let source = match self.basis {
            Basis::Trace => "found from what the game allocated",
            Basis::Marks => "as the game marked them",
            Basis::Option => "from --frames",
        };
        let all = self.stretches.len();
        let cut = (all > STRETCHES_TABULATED)
            .then(|| format!("; the first {STRETCHES_TABULATED} of {}", count(all as u64)));
        document.heading("Phases", format!("{source}{}", cut.unwrap_or_default()));
        document.table(table);
    }
}
