//! Opens a trace for a command that takes a part of it, and the whole by default.

use std::ops::Range;
use std::sync::Arc;

use unheap_replay::StoredTrace;
use unheap_trace::Trace;

use crate::shared::error::Error;
use crate::shared::load::{NO_FRAME_MARKS, check_frames};
use crate::shared::phases;
use crate::shared::phases::FrameChoice;
use crate::shared::progress::{Progress, open};
use crate::shared::result::Stat;

/// Just the chosen frames. The blocks that they inherit are allocated first, as loading.
pub fn excerpt(
    name: &str,
    choice: FrameChoice,
    progress: &Arc<dyn Progress>,
) -> Result<Trace, Error> {
    cut(name, choice, progress, |frames| frames)
}

/// From the trace's start to the end of the chosen frames.
pub(crate) fn up_to_end_of(
    name: &str,
    choice: FrameChoice,
    progress: &Arc<dyn Progress>,
) -> Result<Trace, Error> {
    cut(name, choice, progress, |frames| 0..frames.end)
}

fn cut(
    name: &str,
    choice: FrameChoice,
    progress: &Arc<dyn Progress>,
    widen: fn(Range<u64>) -> Range<u64>,
) -> Result<Trace, Error> {
    let mut trace = open(name, progress)?;
    if choice == FrameChoice::All {
        return Ok(trace);
    }
    // Play is known only at a trace's end, and a pipe cannot be read twice.
    let copy = StoredTrace::new(&mut trace)?;
    let play = phases::find(&mut copy.open()?, choice)?.chosen;
    let frames = play.frames();
    let marks = trace.summary().frames;
    let stat = Stat { trace: name.to_owned(), frames: marks, play: Some(play), ..Stat::default() };
    check_frames(&stat, choice)?;
    let frames = frames.ok_or_else(|| Error::unsuitable(name, NO_FRAME_MARKS))?;
    Ok(copy.open()?.only_frames(widen(frames))?)
}
