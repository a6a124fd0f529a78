//! Android's `memory_replay` logs.

mod lookahead;
mod record;

use std::collections::VecDeque;

use super::Importer;
use super::blocks::{Blocks, ImportOutput, Threads};
use crate::error::Result;
use crate::{Block, Gap, Origin, ThreadId};
use lookahead::{HeldCall, Lookahead};
use record::AndroidCall::{Alloc, Free, Realloc, ThreadDone};
use record::{AndroidLine, is_blank, parse};

/// How many lines late a racing thread may log its free.
const RACE_LINES: u64 = 1000;

#[derive(Default)]
pub(super) struct Android {
    blocks: Blocks<u64>,
    threads: Threads<u64>,
    start_ns: Option<u64>,
    races: VecDeque<Race>,
    /// Only for a log that has present bytes.
    lookahead: Option<Lookahead>,
}

/// An address that was logged as allocated while still live, so a free of it may be on its way.
struct Race {
    address: u64,
    winner: ThreadId,
    line: u64,
}

impl Importer for Android {
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let first = head.iter().find(|line| !is_blank(line));
        let Some(Ok(first)) = first.map(|line| parse(line)) else { return Ok(None) };
        let mut gaps = vec![Gap::Sites, Gap::Frames, Gap::Touches];
        gaps.extend(first.time_ns.is_none().then_some(Gap::Time));
        // The last line of the head may be cut.
        let mut records = head[..head.len() - 1].iter().filter_map(|line| parse(line).ok());
        let lookahead = records.any(|it| it.present_bytes.is_some()).then(Lookahead::default);
        let importer = Self { lookahead, ..Self::default() };
        let platform = Some("Android".to_owned());
        Ok(Some((Origin { platform, ..Origin::new("Android memory_replay", &gaps) }, importer)))
    }

    fn read_line(&mut self, line: &[u8], out: &mut ImportOutput<'_>) -> Result<()> {
        if is_blank(line) {
            return Ok(());
        }
        let AndroidLine { thread, op, time_ns, present_bytes, .. } = parse(line)?;
        let elapsed = time_ns.map(|now| now.saturating_sub(*self.start_ns.get_or_insert(now)));
        let time_ms = elapsed.unwrap_or(0) / 1_000_000;
        let call = HeldCall { line: out.warnings.line, thread, time_ms, op };
        if self.lookahead.is_none() && present_bytes.is_none() {
            return self.apply(call, out);
        }
        let lookahead = self.lookahead.get_or_insert_default();
        lookahead.push(call, present_bytes);
        if lookahead.is_full() {
            self.release_call(out)?;
        }
        Ok(())
    }

    fn release_call(&mut self, out: &mut ImportOutput<'_>) -> Result<bool> {
        let Some(call) = self.lookahead.as_mut().and_then(Lookahead::pop) else { return Ok(false) };
        // Warnings and errors must name the call's own line.
        let current = std::mem::replace(&mut out.warnings.line, call.line);
        self.apply(call, out)?;
        out.warnings.line = current;
        Ok(true)
    }

    fn finish(&mut self, out: &mut ImportOutput<'_>) -> Result<()> {
        if let Some(Lookahead { measured, .. }) = self.lookahead {
            out.builder.warnings.push(format!(
                "the log's present bytes give the touched bytes of {measured} of {} blocks; any \
                 others count as wholly written",
                out.builder.summary.allocations
            ));
        }
        Ok(())
    }

    fn is_whole(&self, line: &[u8]) -> bool {
        let Ok(AndroidLine { op, time_ns, end_ns, present_bytes, .. }) = parse(line) else {
            return is_blank(line);
        };
        match (self.start_ns, op) {
            // Present bytes can be any number, so a cut one cannot be told.
            (_, Free(_) | Realloc { .. }) if present_bytes.is_some() => false,
            // A cut time would lie before the start.
            (Some(start), ThreadDone) => time_ns >= Some(start),
            (Some(start), _) => end_ns >= Some(start),
            // Any address begins so.
            _ if line.ends_with(b" 0") => false,
            (None, ThreadDone) => true,
            (None, Free(address)) => self.blocks.is_whole_old(address),
            (None, _) => end_ns.is_some(),
        }
    }
}

impl Android {
    fn apply(&mut self, held: HeldCall, out: &mut ImportOutput<'_>) -> Result<()> {
        let HeldCall { thread, time_ms, op, .. } = held;
        out.builder.set_time(time_ms);
        if let ThreadDone = op {
            return self.threads.end(&thread, out.builder);
        }
        out.thread = self.threads.get(&thread, out.builder)?;
        match op {
            Free(old) | Realloc { new: 0, old, block: Block { size: 0, .. } } => {
                self.free(out, old)
            }
            // A null result is a failure, after which the old block lives on.
            Alloc { new: 0, .. } | Realloc { new: 0, .. } | ThreadDone => Ok(()),
            Alloc { new, block } => self.alloc(out, new, block),
            Realloc { new, old, block } if old == 0 || self.lost_race(out, old) => {
                self.alloc(out, new, block)
            }
            Realloc { new, old, block } => {
                if new != old {
                    self.watch_for_race(out, new);
                }
                self.blocks.realloc(out, &old, new, block)
            }
        }
    }

    fn alloc(&mut self, out: &mut ImportOutput<'_>, address: u64, block: Block) -> Result<()> {
        self.watch_for_race(out, address);
        self.blocks.alloc(out, address, block)
    }

    fn free(&mut self, out: &mut ImportOutput<'_>, address: u64) -> Result<()> {
        if address == 0 || self.lost_race(out, address) {
            return Ok(());
        }
        self.blocks.free(out, &address)
    }

    fn watch_for_race(&mut self, out: &ImportOutput<'_>, address: u64) {
        while self.races.front().is_some_and(|race| race.line + RACE_LINES < out.warnings.line) {
            self.races.pop_front();
        }
        if self.blocks.slot(&address).is_some() {
            self.races.push_back(Race { address, winner: out.thread, line: out.warnings.line });
        }
    }

    /// Whether this call ends a block that has already been replaced, and not its successor.
    fn lost_race(&mut self, out: &ImportOutput<'_>, address: u64) -> bool {
        let found = self.races.iter().position(|race| race.address == address);
        let race = found.and_then(|index| self.races.remove(index));
        race.is_some_and(|race| {
            race.winner != out.thread && out.warnings.line <= race.line + RACE_LINES
        })
    }
}
