//! The sections between a Tracy file's strings and its memory. Little in them is of use, but the file
//! has no offsets, so each must be walked.

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::version::Version;
use crate::error::Result;

/// Three references to strings, a line and a colour.
const SOURCE_LOCATION_BYTES: u64 = 3 * 9 + 4 + 4;
/// A time and a call stack.
const SAMPLE_BYTES: u64 = 8 + 3;
const MAX_ZONE_DEPTH: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Timeline {
    pub(super) is_fiber: bool,
    /// The time of its last zone or sample.
    pub(super) last_seen: i64,
}

/// By thread id.
pub(super) fn read(file: &mut Fields) -> Result<FxHashMap<u64, Timeline>> {
    skip_source_locations(file)?;
    skip_locks(file)?;
    // Messages: an id, a time, a reference to a string, a colour and a call stack.
    file.skip_table(8 + 8 + 9 + 4 + 3 + file.version.bytes_since(Version::MESSAGE_SEVERITIES, 2))?;
    // Zones' call stacks, texts, names and colours.
    file.skip_table(4 * 3)?;
    let threads = threads(file)?;
    skip_gpu_contexts(file)?;
    // Plots: their style, name and three totals, and then times with values.
    file.each(|file| file.skip(8 + 8 + 3 * 8).and_then(|()| file.skip_table(8 + 8)))?;
    Ok(threads)
}

fn skip_source_locations(file: &mut Fields) -> Result<()> {
    // Static ones by address, those addresses by number, dynamic ones, and counts of CPU and GPU zones.
    let tables = [8 + SOURCE_LOCATION_BYTES, 8, SOURCE_LOCATION_BYTES, 2 + 8, 2 + 8];
    tables.into_iter().try_for_each(|bytes| file.skip_table(bytes))
}

fn skip_locks(file: &mut Fields) -> Result<()> {
    let wider = file.version.bytes_since(Version::WIDE_LOCK_THREADS, 1);
    file.each(|file| {
        // An id, a name, a location, a kind, a flag and two times.
        file.skip(4 + 3 + 2 + 1 + 1 + 2 * 8)?;
        file.skip_table(8)?;
        file.skip(wider)?;
        // Events: a time, a location, a thread and a kind.
        file.skip_table(8 + 2 + 1 + wider + 1)
    })
}

fn threads(file: &mut Fields) -> Result<FxHashMap<u64, Timeline>> {
    let (stated_zones, _parents) = (file.u64()?, file.u64()?);
    let (mut threads, mut zones) = (FxHashMap::default(), 0_u64);
    file.each(|file| {
        let (id, stated, _kernel_samples) = (file.u64()?, file.u64()?, file.u64()?);
        let is_fiber = file.number::<1>()? != 0;
        file.skip(file.version.bytes_since(Version::GROUP_HINTS, 4))?;
        let (mut clock, mut last_seen) = (0, 0);
        let mut time =
            |file: &mut Fields| file.time(&mut clock).map(|it| last_seen = last_seen.max(it));
        let count = walk_zones::<4>(file, |file, edge| match edge {
            // A location, the start, and an index of extras.
            Edge::Start => file.skip(2).and_then(|()| time(file)).and_then(|()| file.skip(4)),
            Edge::End => time(file),
        })?;
        file.expect("zones on a thread", stated, count)?;
        zones += count;
        // Messages, and samples at context switches.
        file.skip_table(8)?;
        file.skip_table(SAMPLE_BYTES)?;
        clock = 0;
        file.each(|file| file.time(&mut clock).and_then(|_| file.skip(SAMPLE_BYTES - 8)))?;
        threads.insert(id, Timeline { is_fiber, last_seen: last_seen.max(clock) });
        Ok(())
    })?;
    file.expect("zones", stated_zones, zones)?;
    Ok(threads)
}

fn skip_gpu_contexts(file: &mut Fields) -> Result<()> {
    let (stated_zones, _parents) = (file.u64()?, file.u64()?);
    let has_notes = file.version >= Version::GPU_NOTES;
    let mut zones = 0_u64;
    file.each(|file| {
        // A thread and a flag. The count is only of the zones whose times came back.
        file.skip(8 + 1)?;
        zones = zones.wrapping_add(file.u64()?);
        // A period, a kind, a name and an overflow.
        file.skip(4 + 1 + 3 + 8)?;
        if has_notes {
            file.skip_table(8 + 3)?;
        }
        file.each(|file| {
            file.skip(8)?;
            // Both clocks at each edge; a location, a call stack and a thread; and a query.
            let skip = |file: &mut Fields, edge| match edge {
                Edge::Start => file.skip(2 * 8 + 2 + 3 + 2),
                Edge::End => file.skip(2 * 8 + 2 * u64::from(has_notes)),
            };
            walk_zones::<8>(file, skip).map(drop)
        })?;
        if has_notes {
            file.each(|file| file.skip(2).and_then(|()| file.skip_table(8 + 8)))?;
        }
        Ok(())
    })?;
    file.expect("GPU zones", stated_zones, zones)
}

/// A zone's children lie between its two parts.
#[derive(Clone, Copy)]
enum Edge {
    Start,
    End,
}

/// Counts a tree of zones, in which a count of children has `N` bytes.
fn walk_zones<const N: usize>(
    file: &mut Fields,
    mut read: impl FnMut(&mut Fields, Edge) -> Result<()>,
) -> Result<u64> {
    let (mut left, mut outer, mut count) = (file.number::<N>()?, Vec::new(), 0);
    loop {
        if left == 0 {
            let Some(siblings) = outer.pop() else { return Ok(count) };
            left = siblings;
            read(file, Edge::End)?;
        } else if outer.len() == MAX_ZONE_DEPTH {
            return Err(file.misread("its zones nest too deeply"));
        } else {
            read(file, Edge::Start)?;
            outer.push(left - 1);
            (left, count) = (file.number::<N>()?, count + 1);
        }
    }
}
