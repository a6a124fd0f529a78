//! The start of a Tracy file: the program, its machine, and its frames.

use super::fields::Fields;
use super::version::Version;
use crate::error::Result;

const MAX_TEXT_BYTES: u64 = 1 << 16;
/// The bit in a frame set's name that says that the display made it, and not the game.
const VSYNC: u64 = 1 << 63;

pub(super) struct Header {
    pub(super) program: String,
    /// As in `Windows 10.0.19045`.
    pub(super) system: String,
    /// Whether the client reported nothing until the profiler connected.
    pub(super) is_on_demand: bool,
    /// When the reports begin, in nanoseconds, as all times are.
    pub(super) start: i64,
    pub(super) frames: FrameSet,
}

#[derive(Default)]
pub(super) struct FrameSet {
    /// The id of a string, or 0 for plain `FrameMark`.
    pub(super) name: u64,
    pub(super) ends: Vec<i64>,
}

pub(super) fn read(file: &mut Fields) -> Result<Header> {
    // The queue's delay, 6 figures of the clock and the process, and the processor's kind.
    file.skip(8 - file.version.bytes_since(Version::NO_QUEUE_DELAY, 8) + 6 * 8 + 1 + 4 + 12)?;
    let is_on_demand = file.number::<1>()? != 0;
    let (_capture_name, program) = (text(file)?, text(file)?);
    // When it was captured, and when the program was built.
    file.skip(2 * 8)?;
    let host = text(file)?;
    let system = host.lines().find_map(|line| line.strip_prefix("OS: ")).unwrap_or("").to_owned();
    let topology_levels = if file.version >= Version::CPU_DIES { 3 } else { 2 };
    skip_topology(file, topology_levels)?;
    // A crash's thread, time, message and call stack.
    file.skip(3 * 8 + 4)?;
    let (start, frames) = frames(file, is_on_demand)?;
    skip_sections(file)?;
    Ok(Header { program, system, is_on_demand, start, frames })
}

fn text(file: &mut Fields) -> Result<String> {
    let mut bytes = Vec::new();
    file.text(&mut bytes, MAX_TEXT_BYTES)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Packages hold dies, which hold cores, which hold threads.
fn skip_topology(file: &mut Fields, levels: u8) -> Result<()> {
    match levels {
        0 => file.skip_table(4),
        _ => file.each(|file| file.skip(4).and_then(|()| skip_topology(file, levels - 1))),
    }
}

/// The plain frame marks, or else the longest set of named ones.
fn frames(file: &mut Fields, is_on_demand: bool) -> Result<(i64, FrameSet)> {
    let sets = file.u64()?;
    let mut chosen = frame_set(file)?;
    // Tracy adds marks for the program's start, the end of its own, and any late connection.
    let added = 2 + usize::from(is_on_demand);
    if sets == 0 || chosen.name != 0 || chosen.ends.len() < 2 {
        return Err(file.misread("its main frames are missing"));
    }
    let last_added = chosen.ends.drain(..added.min(chosen.ends.len())).next_back();
    let has_plain_marks = !chosen.ends.is_empty();
    for _ in 1..sets {
        let named = frame_set(file)?;
        if !has_plain_marks && named.name & VSYNC == 0 && named.ends.len() > chosen.ends.len() {
            chosen = named;
        }
    }
    Ok((last_added.filter(|_| is_on_demand).unwrap_or(0), chosen))
}

fn frame_set(file: &mut Fields) -> Result<FrameSet> {
    let (name, is_continuous) = (file.u64()?, file.number::<1>()? != 0);
    let (mut ends, mut clock) = (Vec::new(), 0);
    file.each(|file| {
        let start = file.time(&mut clock)?;
        let end = if is_continuous { start } else { file.time(&mut clock)? };
        // A frame that was still open has the end -1.
        ends.extend((end >= 0).then_some(end));
        // The index of its image.
        file.skip(4)
    })?;
    Ok(FrameSet { name, ends })
}

/// Named spans of time, each with two times of 6 bytes and a string.
fn skip_sections(file: &mut Fields) -> Result<()> {
    if file.version >= Version::SECTION_CATEGORIES {
        file.each(|file| file.skip(2).and_then(|()| file.skip_table(15)))?;
        return file.skip_table(2 + 3);
    }
    if file.version >= Version::SECTIONS { file.skip_table(15) } else { Ok(()) }
}
