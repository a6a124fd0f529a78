//! The `.uhc` captures that a game writes by itself, through `unheap.h` or `unheap-record`.

mod chunks;
mod records;
mod stacks;

use std::num::NonZeroU16;

use chunks::Chunks;
use records::{Records, kind};
use rustc_hash::FxHashMap;
use stacks::{KnownSites, Stacks};

use super::limits::{ReadPosition, check_progress};
use super::reported::{Address, Report, ReportKind, Reported, Reports, with_forward_slashes};
use crate::builder::TraceBuilder;
use crate::error::{Cause, Result, invalid};
use crate::files::input::Input;
use crate::source::Source;
use crate::{Align, Block, Gap, Lifetime, Name, Origin, Phase, SiteId, Symbols};

/// The bits of the first record's flags.
const IS_RUST: u64 = 1;
const HAS_STACKS: u64 = 2;
const MAX_TAG_DEPTH: usize = 1024;
const MAX_THREADS: usize = 1 << 20;
const FIRST_THREAD: u64 = 1;
const CUT_OFF: &str = "the capture is cut off, as when the disk fills; copy it again, or capture \
    again with more room";
const UNFINISHED: &str = "the capture was never stopped; if the game crashed, only its last moment \
    is missing, but if a write callback failed, so is all that came after";

pub(super) fn recognises(head: &[u8]) -> bool {
    head.starts_with(&chunks::MAGIC[..4])
}

pub(super) fn open(input: Input) -> Result<(Origin, Box<dyn Source>)> {
    if !input.head().starts_with(&chunks::MAGIC) {
        return Err(damaged(
            "its first bytes are changed, as by writing or copying it in text mode",
        ));
    }
    let (mut chunks, mut records) = (Chunks::open(input)?, Records::default());
    if !chunks.next(&mut records.body)? || records.byte() != Some(kind::START) {
        return Err(damaged("its first record is missing"));
    }
    let origin = read_origin(&mut records)?;
    let (reading, known_sites, thread_names) = Default::default();
    Ok((origin, Reported::source(Capture { chunks, records, reading, known_sites, thread_names })))
}

fn read_origin(records: &mut Records) -> Result<Origin> {
    let flags = records.number()?;
    let platform = Some(records.text()?.into_owned()).filter(|name| name != "Linux");
    let command = Some(with_forward_slashes(records.bytes()?)).filter(|text| !text.is_empty());
    let gaps =
        if flags & HAS_STACKS == 0 { &[Gap::Sites, Gap::Touches][..] } else { &[Gap::Touches] };
    let has_rust_main = flags & IS_RUST != 0;
    Ok(Origin { command, platform, has_rust_main, ..Origin::new("in-game capture", gaps) })
}

#[derive(Default)]
struct ThreadState {
    tags: Vec<Name>,
    ignore_depth: u32,
    /// What was said of its next block.
    allocator: Option<Name>,
    lifetime: Lifetime,
}

/// What records leave for those after them.
#[derive(Default)]
struct Reading {
    thread: u64,
    time_ms: u64,
    address: u64,
    /// Of the next block.
    site: Option<SiteId>,
    threads: FxHashMap<u64, ThreadState>,
    stacks: Stacks,
    has_ended: bool,
}

struct Capture {
    chunks: Chunks,
    records: Records,
    reading: Reading,
    known_sites: KnownSites,
    thread_names: FxHashMap<u64, String>,
}

impl Capture {
    /// `None` for a record that only sets up later ones.
    fn read_record(&mut self, kind: u8, symbols: &mut Symbols) -> Result<Option<ReportKind>> {
        let Self { records, reading, known_sites, thread_names, .. } = self;
        let mut name = |records: &mut Records| records.text().map(|text| symbols.intern(&text));
        if reading.threads.len() > MAX_THREADS {
            return Err(damaged("it has too many threads"));
        }
        let thread = reading.threads.entry(reading.thread).or_default();
        match kind {
            kind::FRAME => return Ok(Some(ReportKind::Frame)),
            kind::SCOPE_BEGIN => return Ok(Some(ReportKind::ScopeBegin)),
            kind::SCOPE_END => return Ok(Some(ReportKind::ScopeEnd)),
            kind::RESET => return Ok(Some(ReportKind::Reset(name(records)?))),
            kind::LOADING => return Ok(Some(ReportKind::Phase(Phase::Loading))),
            kind::PLAY => return Ok(Some(ReportKind::Phase(Phase::Play))),
            kind::LEVEL => return Ok(Some(ReportKind::Phase(Phase::Level(name(records)?)))),
            kind::TAG_PUSH if thread.tags.len() == MAX_TAG_DEPTH => {
                return Err(invalid!(
                    "tags nest over {MAX_TAG_DEPTH} deep; pop each tag that is pushed"
                ));
            }
            kind::TAG_PUSH => thread.tags.push(name(records)?),
            kind::TAG_POP => _ = thread.tags.pop(),
            kind::IGNORE_BEGIN => thread.ignore_depth = thread.ignore_depth.saturating_add(1),
            kind::IGNORE_END => thread.ignore_depth = thread.ignore_depth.saturating_sub(1),
            kind::ALLOCATOR => {
                (thread.allocator, thread.lifetime) =
                    (Some(name(records)?), lifetime(records.number()?));
            }
            kind::THREAD_NAME => {
                _ = thread_names.insert(reading.thread, records.text()?.into_owned())
            }
            kind::START => _ = read_origin(records)?,
            kind::THREAD => reading.thread = records.number()?,
            kind::TIME => reading.time_ms = records.number()?,
            kind::STACK => {
                reading.site = reading.stacks.read_stack(records, known_sites, symbols)?
            }
            kind::MODULE => reading.stacks.read_module(records, known_sites, symbols)?,
            kind::END => reading.has_ended = true,
            _ => {
                let start = records.address(&mut reading.address)?;
                return read_call(kind, start, reading.site.take(), records, thread);
            }
        }
        Ok(None)
    }
}

/// The address 0 is a failure, or a null pointer.
fn read_call(
    kind: u8,
    start: u64,
    site: Option<SiteId>,
    records: &mut Records,
    thread: &mut ThreadState,
) -> Result<Option<ReportKind>> {
    let (is_hooked, kind) = (kind & kind::HOOKED != 0, kind & !kind::HOOKED);
    let at = Address { space: is_hooked.into(), start };
    let mut block = || {
        let mut block =
            Block { site, tag: thread.tags.last().copied(), ..Block::of(records.number()?) };
        if !is_hooked {
            (block.allocator, block.lifetime) =
                (thread.allocator.take(), std::mem::take(&mut thread.lifetime));
        }
        Ok::<_, Cause>(block)
    };
    let report = match kind {
        kind::FREE => ReportKind::Free(at),
        kind::REALLOC_BEGIN => return Ok(Some(ReportKind::ReallocBegin(at))),
        kind::REALLOC_END => return Ok(Some(ReportKind::ReallocEnd(at, block()?))),
        kind::ALLOC | kind::ALLOC_ZEROED => {
            let (block, zeroed) = (block()?, kind == kind::ALLOC_ZEROED);
            let block = Block { zeroed, align: Align::new(records.number()?), ..block };
            match is_hooked && thread.ignore_depth > 0 {
                true => ReportKind::IgnoredAlloc(at),
                false => ReportKind::Alloc(at, block),
            }
        }
        _ => return Err(damaged("a record is of no known kind")),
    };
    Ok((start != 0).then_some(report))
}

fn lifetime(number: u64) -> Lifetime {
    let frames = u16::try_from(number).ok().and_then(NonZeroU16::new).map(Lifetime::Frames);
    frames.unwrap_or(if number == u32::MAX.into() { Lifetime::Scope } else { Lifetime::Heap })
}

impl Reports for Capture {
    fn next(&mut self, symbols: &mut Symbols) -> Result<Option<Report>> {
        let mut idle = ReadPosition::default();
        loop {
            let Some(kind) = self.records.byte() else {
                check_progress(ReadPosition::default(), idle)?;
                super::limits::check_tables(symbols, 0)?;
                self.records.at = 0;
                if !self.chunks.next(&mut self.records.body)? {
                    return Ok(None);
                }
                idle.bytes += self.records.body.len() as u64;
                continue;
            };
            if self.reading.has_ended {
                return Err(damaged("there is more after its end"));
            }
            if let Some(kind) = self.read_record(kind, symbols)? {
                let Reading { thread, time_ms, .. } = self.reading;
                return Ok(Some(Report { thread, time_ms, kind }));
            }
        }
    }

    fn rewind(&mut self) -> Result<()> {
        (self.records, self.reading) = Default::default();
        self.chunks.rewind()
    }

    fn progress(&self) -> f64 {
        self.chunks.progress()
    }

    fn thread_name(&self, thread: u64) -> Option<&str> {
        let is_main = thread == FIRST_THREAD && !self.thread_names.is_empty();
        self.thread_names.get(&thread).map(String::as_str).or(is_main.then_some("main"))
    }

    fn finish(&mut self, builder: &mut TraceBuilder) {
        match (self.reading.has_ended, self.chunks.is_cut_off) {
            (true, _) => {}
            (false, true) => builder.partial_reasons.push(CUT_OFF.to_owned()),
            (false, false) => builder.warnings.push(UNFINISHED.to_owned()),
        }
    }
}

#[cold]
fn damaged(what: &str) -> Cause {
    invalid!("is a damaged capture ({what}); copy or capture it again")
}
