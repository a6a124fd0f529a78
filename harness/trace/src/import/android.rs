//! Android's `memory_replay` logs: `TID: OP RESULT ARGUMENTS [START_NS END_NS]`.

use std::collections::VecDeque;

use super::Importer;
use super::blocks::{Blocks, Call, Threads};
use super::fields::{Fields, digits};
use super::oddities::Oddities;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::{Align, Block, Gap, Origin, ThreadId};

/// How many lines late a racing thread may log its free.
const RACE_LINES: u64 = 1000;

pub(super) struct Android {
    blocks: Blocks<u64>,
    threads: Threads<u64>,
    start_ns: Option<u64>,
    races: VecDeque<Race>,
}

/// An address that was logged as allocated while still live, so a free of it may be on its way.
struct Race {
    address: u64,
    winner: ThreadId,
    line: u64,
}

enum Op {
    Alloc { new: u64, block: Block },
    Realloc { new: u64, old: u64, size: u64 },
    Free(u64),
    ThreadDone,
}

struct Record {
    thread: u64,
    op: Op,
    time_ns: Option<u64>,
    end_ns: Option<u64>,
}

impl Importer for Android {
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let first = head.iter().find(|line| !is_blank(line));
        let Some(Ok(first)) = first.map(|line| parse(line)) else { return Ok(None) };
        let mut gaps = vec![Gap::Sites, Gap::Frames, Gap::Touches];
        gaps.extend(first.time_ns.is_none().then_some(Gap::Time));
        let (blocks, threads) = (Blocks::new(), Threads::new());
        let importer = Self { blocks, threads, start_ns: None, races: VecDeque::new() };
        Ok(Some((Origin::new("Android memory_replay", &gaps), importer)))
    }

    fn read_line(&mut self, line: &[u8], ledger: &mut Ledger, odd: &mut Oddities) -> Result<()> {
        if is_blank(line) {
            return Ok(());
        }
        let Record { thread, op, time_ns, .. } = parse(line)?;
        if let Some(now) = time_ns {
            ledger.set_time(now.saturating_sub(*self.start_ns.get_or_insert(now)) / 1_000_000);
        }
        if let Op::ThreadDone = op {
            return self.threads.end(&thread, ledger);
        }
        let call = &mut Call { thread: self.threads.get(&thread, ledger)?, ledger, odd };
        match op {
            Op::Free(old) | Op::Realloc { new: 0, old, size: 0 } => self.free(call, old),
            // A null result is a failure, after which the old block lives on.
            Op::Alloc { new: 0, .. } | Op::Realloc { new: 0, .. } | Op::ThreadDone => Ok(()),
            Op::Alloc { new, block } => self.alloc(call, new, block),
            Op::Realloc { new, old: 0, size } => self.alloc(call, new, Block::of(size)),
            Op::Realloc { new, old, size } if self.lost_race(call, old) => {
                self.alloc(call, new, Block::of(size))
            }
            Op::Realloc { new, old, size } => {
                if new != old {
                    self.watch_for_race(call, new);
                }
                self.blocks.realloc(call, &old, new, Block::of(size))
            }
        }
    }

    fn is_whole(&self, line: &[u8]) -> bool {
        let Ok(Record { op, time_ns, end_ns, .. }) = parse(line) else { return is_blank(line) };
        match (self.start_ns, op) {
            // A cut time would lie before the start.
            (Some(start), Op::ThreadDone) => time_ns >= Some(start),
            (Some(start), _) => end_ns >= Some(start),
            // Any address begins so.
            _ if line.ends_with(b" 0") => false,
            (None, Op::ThreadDone) => true,
            (None, Op::Free(address)) => self.blocks.is_whole_old(address),
            (None, _) => end_ns.is_some(),
        }
    }
}

impl Android {
    fn alloc(&mut self, call: &mut Call<'_>, address: u64, block: Block) -> Result<()> {
        self.watch_for_race(call, address);
        self.blocks.alloc(call, address, block)
    }

    fn free(&mut self, call: &mut Call<'_>, address: u64) -> Result<()> {
        if address == 0 || self.lost_race(call, address) {
            return Ok(());
        }
        self.blocks.free(call, &address)
    }

    fn watch_for_race(&mut self, call: &Call<'_>, address: u64) {
        while self.races.front().is_some_and(|race| race.line + RACE_LINES < call.odd.line) {
            self.races.pop_front();
        }
        if self.blocks.slot(&address).is_some() {
            self.races.push_back(Race { address, winner: call.thread, line: call.odd.line });
        }
    }

    /// Whether this call ends a block that has already been replaced, and not its successor.
    fn lost_race(&mut self, call: &Call<'_>, address: u64) -> bool {
        let found = self.races.iter().position(|race| race.address == address);
        let race = found.and_then(|index| self.races.remove(index));
        race.is_some_and(|race| {
            race.winner != call.thread && call.odd.line <= race.line + RACE_LINES
        })
    }
}

fn is_blank(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#', ..])
}

fn parse(line: &[u8]) -> Result<Record> {
    let mut fields = Fields::new(line);
    let thread = fields.word().strip_suffix(b":").and_then(digits::<10>);
    let thread = thread.ok_or_else(|| fields.expected("a thread id and a colon"))?;
    let name = fields.word();
    let new = fields.hex("an address")?;
    let op = match name {
        b"malloc" => Op::Alloc { new, block: Block::of(fields.decimal("a size")?) },
        b"calloc" => {
            let size = fields.decimal("a count")?.saturating_mul(fields.decimal("a size")?);
            Op::Alloc { new, block: Block { zeroed: true, ..Block::of(size) } }
        }
        b"memalign" => {
            // Like the C library, round an odd alignment up.
            let align = fields.decimal("an alignment")?.checked_next_power_of_two();
            let align = align.and_then(Align::new);
            Op::Alloc { new, block: Block { align, ..Block::of(fields.decimal("a size")?) } }
        }
        b"realloc" => {
            Op::Realloc { new, old: fields.hex("an address")?, size: fields.decimal("a size")? }
        }
        b"free" => Op::Free(new),
        b"thread_done" => Op::ThreadDone,
        _ => return Err(fields.expected("malloc, calloc, memalign, realloc, free or thread_done")),
    };
    let mut time = || (!fields.is_empty()).then(|| fields.decimal("a time")).transpose();
    let (time_ns, end_ns) = (time()?, time()?);
    fields.end()?;
    Ok(Record { thread, op, time_ns, end_ns })
}
