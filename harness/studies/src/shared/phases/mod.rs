//! Finds loading, play and shutdown in a trace, or takes them from its marks or from `--frames`.

mod clock_marks;
mod infer;
mod marks;
mod pauses;
#[cfg(test)]
mod tests;
mod totals;

use std::cmp::min_by_key;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use clock_marks::ClockMarks;
use marks::PhaseMarks;
use pauses::Pause;
use totals::{Snapshots, Totals, TotalsCounter};
use unheap_replay::Selection;
use unheap_trace::{Action, Event, Gap, Trace};

use crate::shared::result::{Basis, Phase, Play, Stretch};
use crate::shared::text::parse_frames;

/// In a trace with more frames, play is found to within a few frames.
const FRAME_POINTS: usize = 1 << 14;
/// Few enough that the events between two points show what the game is doing.
const EVENT_POINTS: usize = 1 << 10;

/// What `--frames` asks to have judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameChoice {
    /// Play, as it is marked or found.
    #[default]
    Play,
    /// The whole trace.
    All,
    /// From one frame up to another, or else to the end of play.
    Range {
        /// The first frame.
        first: u64,
        /// One past the last.
        end: Option<u64>,
    },
}

impl FrameChoice {
    /// The frames that were given by number, if any.
    pub(crate) fn range(self) -> Option<Range<u64>> {
        let Self::Range { first, end } = self else { return None };
        Some(first..end.unwrap_or(u64::MAX))
    }
}

impl FromStr for FrameChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "play" => Ok(Self::Play),
            "all" => Ok(Self::All),
            range => match parse_frames(range) {
                Ok(Range { start: first, end: u64::MAX }) => Ok(Self::Range { first, end: None }),
                Ok(Range { start: first, end }) => Ok(Self::Range { first, end: Some(end) }),
                Err(_) => {
                    Err("write play, all, or a range like 100..500, which leaves out frame 500")
                }
            },
        }
    }
}

impl fmt::Display for FrameChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Play => out.write_str("play"),
            Self::All => out.write_str("all"),
            Self::Range { first, end: None } => write!(out, "{first}.."),
            Self::Range { first, end: Some(end) } => write!(out, "{first}..{end}"),
        }
    }
}

/// The phases of one trace.
pub(crate) struct Phases {
    /// Play as it was marked or found, whatever was chosen.
    pub(crate) found: Play,
    /// What was chosen. It judges nothing if the trace lacks those frames.
    pub(crate) chosen: Play,
    /// What a replay of the chosen part measures.
    pub(crate) selection: Selection,
}

/// Reads a trace to its end, and finds its phases.
pub(crate) fn find(trace: &mut Trace, choice: FrameChoice) -> Result<Phases, unheap_trace::Error> {
    let mut finder = PhaseFinder::new(choice);
    while let Some(batch) = trace.next_batch()? {
        batch.events.iter().for_each(|event| finder.add(event));
    }
    Ok(finder.finish(trace))
}

/// Takes a trace's events one by one.
pub(crate) struct PhaseFinder {
    choice: FrameChoice,
    counter: TotalsCounter,
    by_frame: Snapshots,
    by_event: Snapshots,
    marks: PhaseMarks,
    clock_marks: ClockMarks,
    /// Where the chosen range begins and ends, once the trace has got there.
    chosen_first: Option<Totals>,
    chosen_end: Option<Totals>,
}

impl PhaseFinder {
    pub(crate) fn new(choice: FrameChoice) -> Self {
        let starts_at_0 = matches!(choice, FrameChoice::Range { first: 0, .. });
        Self {
            choice,
            counter: TotalsCounter::default(),
            by_frame: Snapshots::new(FRAME_POINTS),
            by_event: Snapshots::new(EVENT_POINTS),
            marks: PhaseMarks::default(),
            clock_marks: ClockMarks::new(),
            chosen_first: starts_at_0.then(Totals::default),
            chosen_end: None,
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, event: &Event) {
        if !event.is_numbered() {
            return;
        }
        let now = self.counter.add(event);
        match event.action {
            Action::Frame => {
                self.by_frame.add(now.totals.frames, now);
                self.marks.frame(now.totals);
                self.clock_marks.add(now.totals.frames, event.time_ms);
                if let FrameChoice::Range { first, end } = self.choice {
                    let at = |frame| (frame == Some(now.totals.frames)).then_some(now.totals);
                    self.chosen_first = self.chosen_first.or(at(Some(first)));
                    self.chosen_end = self.chosen_end.or(at(end));
                }
            }
            Action::Phase(phase) => self.marks.phase(phase, now.totals),
            _ => {}
        }
        self.by_event.add(now.totals.events, now);
    }

    /// The trace must have been read to its end.
    pub(crate) fn finish(self, trace: &Trace) -> Phases {
        let mut end = self.counter.now.totals;
        let has_frames = end.frames > 0;
        let last_mark = self.marks.frame_start;
        // What follows the last mark is a frame too.
        end.frames += u64::from(has_frames && end.calls() > last_mark.calls());
        let is_marked_by_clock =
            trace.origin().format == "unheap record" && self.clock_marks.is_regular();
        let marked = self.marks.last_play_mark();
        let by_events = || infer::among_events(&self.by_event.points, marked, end);
        let by_frames = || infer::among_frames(&self.by_frame.points, marked, last_mark, end);
        let inferred = match has_frames {
            // Events give the same start however fast the machine was.
            true if is_marked_by_clock => {
                let (coarse, fine) = (by_frames(), by_events());
                let span =
                    fine.map(|it| it.start..min_by_key(it.end, coarse.end, |end| end.events));
                span.and_then(|span| self.by_frame.within(span)).unwrap_or(coarse)
            }
            true => by_frames(),
            false => by_events().unwrap_or(Totals::default()..end),
        };
        let (basis, spans) = match self.marks.play(&inferred, has_frames) {
            Some(spans) => (Basis::Marks, spans),
            None => (Basis::Trace, vec![inferred]),
        };
        let series = if has_frames { &self.by_frame } else { &self.by_event };
        let run = WholeTrace {
            end,
            pauses: pauses::find(&series.points),
            has_frames,
            is_marked_by_clock,
            has_clock: !trace.origin().gaps.contains(&Gap::Time),
        };
        let found = run.cut(basis, &spans);
        let end_of_play = spans.last().map_or(end, |span| span.end);

        let (chosen, events) = match (self.choice, self.chosen_first) {
            (FrameChoice::Play, _) => (found.clone(), 0..u64::MAX),
            (FrameChoice::All, _) => {
                (run.cut(Basis::Option, &[Totals::default()..end]), 0..u64::MAX)
            }
            (FrameChoice::Range { end: last, .. }, Some(first)) if has_frames => {
                let is_open = last != Some(end.frames) && first.events < end_of_play.events;
                let span =
                    first..self.chosen_end.unwrap_or(if is_open { end_of_play } else { end });
                let events = first.events..self.chosen_end.map_or(u64::MAX, |end| end.events);
                (run.cut(Basis::Option, &[span]), events)
            }
            (FrameChoice::Range { .. }, _) => (run.cut(Basis::Option, &[]), 0..u64::MAX),
        };
        let timed = chosen.judged().map(|it| it.events[0] - 1..it.events[1] - 1).collect();
        Phases { found, chosen, selection: Selection { events, timed } }
    }
}

/// A whole trace, to be cut into stretches.
struct WholeTrace {
    end: Totals,
    pauses: Vec<Pause>,
    has_frames: bool,
    has_clock: bool,
    is_marked_by_clock: bool,
}

impl WholeTrace {
    fn cut(&self, basis: Basis, spans: &[Range<Totals>]) -> Play {
        let [before, after] = match basis {
            Basis::Option => [Phase::Skipped; 2],
            Basis::Trace | Basis::Marks => [Phase::Loading, Phase::Shutdown],
        };
        let (mut stretches, mut done) = (Vec::new(), Totals::default());
        for span in spans {
            stretches.extend(self.stretch(before, done..span.start));
            stretches.extend(self.stretch(Phase::Play, span.clone()));
            done = span.end;
        }
        // Threads that end after the last mark make no shutdown.
        if self.end.calls() > done.calls() || self.end.frames > done.frames {
            stretches.extend(self.stretch(after, done..self.end));
        }
        let mut play =
            Play { basis, is_marked_by_clock: self.is_marked_by_clock, paused_ns: 0, stretches };
        let is_judged = |pause: &&Pause| pause.events.iter().all(|&event| play.has_event(event));
        let judged = self.pauses.iter().filter(is_judged);
        play.paused_ns = judged.map(|pause| u64::from(pause.ms) * 1_000_000).sum();
        play
    }

    fn stretch(&self, phase: Phase, Range { start, end }: Range<Totals>) -> Option<Stretch> {
        let ms = end.time_ms.saturating_sub(start.time_ms);
        (end.events > start.events).then(|| Stretch {
            phase,
            frames: self.has_frames.then_some([start.frames, end.frames]),
            events: [start.events + 1, end.events + 1],
            allocations: end.allocations - start.allocations,
            frees: end.frees - start.frees,
            bytes: end.bytes - start.bytes,
            duration_ns: self.has_clock.then_some(u64::from(ms) * 1_000_000),
        })
    }
}
