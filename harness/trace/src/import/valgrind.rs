//! valgrind's `--trace-malloc=yes` logs: `--[TIME ]PID-- NAME(ARGUMENTS) = RESULT`.
//!
//! A call and its result are printed apart. If the thread is switched out between them, other calls
//! follow on the same line, and the result comes on a later one.

use std::collections::VecDeque;

use super::Importer;
use super::blocks::{Blocks, Call, SoleThread};
use super::fields::{Fields, digits, strip_hex_prefix};
use super::oddities::{Oddities, Oddity};
use crate::error::{Result, invalid};
use crate::ledger::Ledger;
use crate::{Align, Block, Gap, Origin};

/// No more calls than threads can await their results.
const MOST_PENDING: usize = 4096;

pub(super) struct Valgrind {
    pid: u64,
    thread: SoleThread,
    blocks: Blocks<u64>,
    pending: VecDeque<Request>,
}

/// A call whose result is a block.
struct Request {
    old: Option<u64>,
    block: Block,
}

enum Op {
    Request(Request),
    Free(u64),
    Nothing,
}

struct Prefixed<'a> {
    pid: u64,
    time_ms: Option<u64>,
    text: &'a [u8],
}

impl Importer for Valgrind {
    fn recognise(head: &[&[u8]]) -> Result<Option<(Origin, Self)>> {
        let mut messages = head.iter().filter_map(|line| prefixed(line, b"=="));
        let command = messages.clone().find_map(|line| line.text.strip_prefix(b"Command: "));
        let first_call = head.iter().find_map(|line| prefixed(line, b"--"));
        let Some(first) = first_call.or_else(|| messages.next()) else { return Ok(None) };
        let mut gaps = vec![Gap::Threads, Gap::Sites, Gap::Frames, Gap::Touches];
        gaps.extend(first.time_ms.is_none().then_some(Gap::Time));
        let command = command.map(|text| String::from_utf8_lossy(text).into_owned());
        let (thread, pending) = Default::default();
        let importer = Self { pid: first.pid, thread, blocks: Blocks::new(), pending };
        Ok(Some((Origin { command, ..Origin::new("valgrind", &gaps) }, importer)))
    }

    /// Lines with no prefix are the program's own output, which goes to the same stream.
    fn read_line(&mut self, line: &[u8], ledger: &mut Ledger, odd: &mut Oddities) -> Result<()> {
        let Some(Prefixed { pid, time_ms, mut text }) = prefixed(line, b"--") else {
            return Ok(());
        };
        if pid != self.pid {
            odd.note(Oddity::OtherProcess);
            return Ok(());
        }
        ledger.set_time(time_ms.unwrap_or(0));
        let call = &mut Call { thread: self.thread.get(ledger)?, ledger, odd };
        let mut latest = None;
        while let Some((op, rest)) =
            next_call(text).map_err(|what| Fields::new(line).expected(what))?
        {
            self.postpone(latest.take())?;
            match op {
                Op::Request(request) => latest = Some(request),
                Op::Free(0) | Op::Nothing => {}
                Op::Free(address) => self.blocks.free(call, &address)?,
            }
            text = rest;
        }
        // A result in decimal is a size, or the end of a realloc to nothing.
        let Some(result) = text.strip_prefix(b"= ").and_then(strip_hex_prefix) else {
            return self.postpone(latest);
        };
        let address =
            digits::<16>(result).ok_or_else(|| Fields::new(line).expected("an address"))?;
        match latest.or_else(|| self.pending.pop_front()).filter(|_| address != 0) {
            Some(Request { old: Some(old), block }) => {
                self.blocks.realloc(call, &old, address, block)
            }
            Some(Request { old: None, block }) => self.blocks.alloc(call, address, block),
            None => Ok(()),
        }
    }

    fn is_whole(&self, line: &[u8]) -> bool {
        let Some(Prefixed { mut text, .. }) = prefixed(line, b"--") else {
            return prefixed(line, b"==").is_some();
        };
        let mut last = None;
        while let Ok(Some((op, rest))) = next_call(text) {
            (last, text) = (Some(op), rest);
        }
        match text.strip_prefix(b"= ").and_then(strip_hex_prefix).and_then(digits::<16>) {
            Some(address) => self.blocks.is_whole_new(address),
            None => text.is_empty() && matches!(last, Some(Op::Free(_))),
        }
    }

    fn finish(&mut self, _: &mut Oddities) -> Result<()> {
        let no_calls = || invalid!("the log has no calls; run valgrind with --trace-malloc=yes");
        self.thread.0.map(drop).ok_or_else(no_calls)
    }
}

impl Valgrind {
    fn postpone(&mut self, request: Option<Request>) -> Result<()> {
        self.pending.extend(request);
        if self.pending.len() > MOST_PENDING {
            return Err(invalid!("more than 4,096 calls have no result; record the log again"));
        }
        Ok(())
    }
}

/// Finds `--[DD:HH:MM:SS.mmm ]PID--`, or the same between other marks.
fn prefixed<'a>(line: &'a [u8], mark: &[u8; 2]) -> Option<Prefixed<'a>> {
    let mut starts = line
        .windows(3)
        .enumerate()
        .filter(|(_, three)| three.starts_with(mark) && three[2].is_ascii_digit());
    starts.find_map(|(start, _)| {
        let rest = &line[start + 2..];
        let (prefix, rest) = rest.split_at(memchr::memchr(mark[0], rest)?);
        let mut words = prefix.rsplitn(2, |&byte| byte == b' ');
        let pid = digits::<10>(words.next()?)?;
        let time_ms = match words.next() {
            Some(time) => Some(milliseconds(time)?),
            None => None,
        };
        Some(Prefixed { pid, time_ms, text: rest.strip_prefix(mark)?.trim_ascii() })
    })
}

fn milliseconds(time: &[u8]) -> Option<u64> {
    let mut parts = time.split(|byte| b":.".contains(byte)).zip([1, 24, 60, 60, 1000]);
    parts.try_fold(0_u64, |total, (part, scale)| {
        total.checked_mul(scale)?.checked_add(digits::<10>(part)?)
    })
}

/// The call that some text begins with, and the text after it. Anything else is `None`.
fn next_call(text: &[u8]) -> Result<Option<(Op, &[u8])>, &'static str> {
    let Some(open) = memchr::memchr(b'(', text) else { return Ok(None) };
    let name = &text[..open];
    let is_new = [&b"_Znw"[..], b"_Zna", b"__builtin_new", b"__builtin_vec_new"]
        .iter()
        .any(|n| name.starts_with(n));
    let is_delete = [&b"_Zdl"[..], b"_Zda", b"__builtin_"].iter().any(|n| name.starts_with(n));
    let name: &[u8] = match name {
        _ if is_new => b"malloc",
        _ if is_delete => b"free",
        b"memalign" | b"posix_memalign" | b"aligned_alloc" => b"malloc",
        b"cfree" => b"free",
        b"malloc" | b"calloc" | b"realloc" | b"free" | b"malloc_usable_size" => name,
        _ => return Ok(None),
    };
    let close = open + memchr::memchr(b')', &text[open..]).ok_or("a closing bracket")?;
    let (mut numbers, mut align) = (Vec::new(), None);
    for argument in text[open + 1..close].split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
        let value = argument.rsplit(|&byte| byte == b' ').next().unwrap_or(argument);
        let number = strip_hex_prefix(value)
            .map_or_else(|| digits::<10>(value), digits::<16>)
            .ok_or("numbers")?;
        match argument.starts_with(b"al ") {
            true => align = number.checked_next_power_of_two().and_then(Align::new),
            false => numbers.push(number),
        }
    }
    let request = |old, block| Op::Request(Request { old, block });
    let op = match (name, &numbers[..]) {
        (b"malloc", &[size]) => request(None, Block { align, ..Block::of(size) }),
        // A product that overflows gets no result.
        (b"calloc", &[count, size]) => count
            .checked_mul(size)
            .map_or(Op::Nothing, |size| request(None, Block { zeroed: true, ..Block::of(size) })),
        // These go on to a `malloc` or a `free` that is logged too.
        (b"realloc", [0, _] | [_, 0]) | (b"malloc_usable_size", _) => Op::Nothing,
        (b"realloc", &[old, size]) => request(Some(old), Block::of(size)),
        (b"free", &[address, ..]) => Op::Free(address),
        _ => return Err("other arguments"),
    };
    Ok(Some((op, text[close + 1..].trim_ascii_start())))
}
