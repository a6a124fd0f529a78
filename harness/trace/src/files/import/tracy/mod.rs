//! Tracy's captures, from 0.11 on. Each module here reads some sections, in the order of [`open`].

mod fibers;
mod fields;
mod header;
mod merge;
mod names;
mod pools;
mod stacks;
mod strings;
mod timelines;
mod version;

use fibers::Fibers;
use fields::Fields;
use header::Header;
use merge::{Mark, Merge, Step};
use pools::{Pool, Pools};
use rustc_hash::{FxHashMap, FxHashSet};
use stacks::Stacks;
use strings::Strings;
use timelines::Timeline;

use super::reported::{Address, Report, ReportKind, Reported, Reports};
use crate::builder::TraceBuilder;
use crate::error::{Result, invalid};
use crate::files::input::Input;
use crate::source::Source;
use crate::{Block, Gap, Origin, Symbols};

const OLD_MAGICS: [&[u8]; 2] = [b"tlZ\x04", b"tZst"];
/// What Tracy calls the thread that runs `main`, unless the game names it.
const MAIN_THREAD: &str = "Main thread";
/// A pool with one of these in its name is not in the processor's memory.
const GPU_WORDS: [&str; 2] = ["gpu", "vram"];
const ON_DEMAND: &str = "Tracy captured on demand, so it lacks every block from before it connected; \
    build without TRACY_ON_DEMAND";

pub(super) fn recognises(head: &[u8]) -> bool {
    head.starts_with(&fields::MAGIC) || OLD_MAGICS.iter().any(|magic| head.starts_with(magic))
}

pub(super) fn open(input: Input) -> Result<(Origin, Box<dyn Source>)> {
    if !input.head().starts_with(&fields::MAGIC) {
        return Err(version::too_old("0.10 or older"));
    }
    let file = &mut Fields::open(input)?;
    let header = header::read(file)?;
    let strings = Strings::read(file)?;
    let timelines = timelines::read(file)?;
    let mut pools = Pools::read(file)?;
    let stacks = Stacks::read(file, &pools.stacks)?;
    let ids =
        pools.threads.iter().map(|&number| strings.thread_ids.get(usize::from(number)).copied());
    let ids: Option<FxHashSet<u64>> = ids.collect();
    let (fiber_ids, mut threads): (FxHashSet<_>, FxHashSet<_>) = ids
        .ok_or_else(|| file.misread("a block's thread is unknown"))?
        .into_iter()
        .partition(|id| timelines.get(id).is_some_and(|it| it.is_fiber));
    let fibers = Fibers::read(file, &fiber_ids)?;
    threads.extend(fibers.threads());

    let mut warnings = leave_out_gpu_pools(&mut pools.all, &strings);
    if pools.all.is_empty() {
        return Err(invalid!(
            "is a Tracy capture with no allocations; report them with TracyAlloc and TracyFree"
        ));
    }
    if let Some(name) = strings.literal(header.frames.name).filter(|_| header.frames.name != 0) {
        warnings
            .push(format!("there is no plain FrameMark, so the frames are those named '{name}'"));
    }
    if let count @ 1.. = fiber_ids.iter().filter(|&&id| !fibers.knows(id)).count() {
        warnings.push(format!(
            "{count} fiber(s) have no zone, so Tracy kept no record of their threads; each counts \
             as a thread"
        ));
    }
    let origin = origin(file, &header, &pools);
    let marks = marks(&header, threads, &timelines, &strings);
    let merge = Merge::start(&mut pools)?;
    let Header { start, is_on_demand, .. } = header;
    let tracy =
        Tracy { strings, pools, stacks, fibers, marks, merge, start, is_on_demand, warnings };
    Ok((origin, Reported::source(tracy)))
}

/// Returns a warning if there were any.
fn leave_out_gpu_pools(pools: &mut Vec<Pool>, strings: &Strings) -> Vec<String> {
    let name = |pool: &Pool| strings.literal(pool.name).unwrap_or("");
    let is_of_gpu =
        |pool: &mut Pool| GPU_WORDS.iter().any(|it| name(pool).to_lowercase().contains(it));
    let names = Vec::from_iter(pools.extract_if(.., is_of_gpu).map(|pool| name(&pool)));
    let warning =
        || format!("by its name, this is GPU memory, and was left out: {}", names.join(", "));
    Vec::from_iter((!names.is_empty()).then(warning))
}

fn origin(file: &Fields, header: &Header, pools: &Pools) -> Origin {
    let mut gaps = vec![Gap::Alignment, Gap::Reallocs, Gap::Touches];
    gaps.extend(pools.stacks.is_empty().then_some(Gap::Sites));
    gaps.extend(header.frames.ends.is_empty().then_some(Gap::Frames));
    let platform = match header.system.split(' ').next() {
        _ if header.system.contains("Android") => Some("Android"),
        Some("Darwin") => Some(if header.system.contains("iOS") { "iOS" } else { "macOS" }),
        other => other.filter(|name| !["Linux", "unknown", ""].contains(name)),
    };
    Origin {
        command: Some(header.program.clone()).filter(|name| !name.is_empty()),
        platform: platform.map(String::from),
        ..Origin::new(&format!("Tracy {}", file.version), &gaps)
    }
}

/// Tracy does not say which thread marked a frame, so the main one does.
fn marks(
    header: &Header,
    threads: FxHashSet<u64>,
    timelines: &FxHashMap<u64, Timeline>,
    strings: &Strings,
) -> Vec<Mark> {
    let mut threads = Vec::from_iter(threads);
    threads.sort_unstable_by_key(|&id| (strings.thread_name(id) != Some(MAIN_THREAD), id));
    let main = threads.first().copied().unwrap_or(0);
    let alive = |thread, time| Mark { time, thread, is_frame: false };
    let last_seen =
        |&id: &u64| Some(alive(id, timelines.get(&id)?.last_seen)).filter(|it| it.time > 0);
    let frames = header.frames.ends.iter().map(|&time| Mark { time, thread: main, is_frame: true });
    let mut marks = Vec::from_iter(frames.chain(threads.iter().filter_map(last_seen)));
    marks.push(alive(main, i64::MIN));
    marks.sort_by_key(|mark| mark.time);
    marks
}

struct Tracy {
    strings: Strings,
    pools: Pools,
    stacks: Stacks,
    fibers: Fibers,
    marks: Vec<Mark>,
    merge: Merge,
    start: i64,
    is_on_demand: bool,
    warnings: Vec<String>,
}

impl Tracy {
    /// `None` for a failed call to the general heap, which a game may report like any other.
    fn address(&self, pool: usize, start: u64) -> Option<Address> {
        (start != 0 || self.pools.all[pool].name != 0)
            .then_some(Address { space: pool as u32, start })
    }

    fn thread(&self, number: u16, time: i64) -> u64 {
        self.fibers.thread_of(self.strings.thread_ids[usize::from(number)], time)
    }
}

impl Reports for Tracy {
    fn next(&mut self, symbols: &mut Symbols) -> Result<Option<Report>> {
        let (time, thread, kind) = match self.merge.next(&mut self.pools, &self.marks)? {
            None => return Ok(None),
            Some(Step::Mark(Mark { time, thread, is_frame })) => {
                (time, thread, is_frame.then_some(ReportKind::Frame))
            }
            Some(Step::Free(free)) => {
                let kind = self.address(free.pool, free.address).map(ReportKind::Free);
                (free.time, self.thread(free.thread, free.time), kind)
            }
            Some(Step::Alloc { time, pool, record }) => {
                let name = Some(self.pools.all[pool].name).filter(|&name| name != 0);
                let name = name.map(|name| self.strings.literal(name).unwrap_or("unnamed"));
                let block = Block {
                    site: self.stacks.site(record.stack, &self.strings, symbols),
                    allocator: name.map(|name| symbols.intern(name)),
                    ..Block::of(record.size)
                };
                let kind =
                    self.address(pool, record.address).map(|at| ReportKind::Alloc(at, block));
                (time, self.thread(record.allocating_thread, time), kind)
            }
        };
        let time_ms = time.saturating_sub(self.start).max(0) as u64 / 1_000_000;
        Ok(Some(Report { thread, time_ms, kind: kind.unwrap_or(ReportKind::Alive) }))
    }

    fn rewind(&mut self) -> Result<()> {
        Merge::start(&mut self.pools).map(|merge| self.merge = merge)
    }

    fn progress(&self) -> f64 {
        let blocks = self.pools.all.last().map_or(1, |pool| pool.records.end);
        self.merge.allocations as f64 / blocks as f64
    }

    fn thread_name(&self, thread: u64) -> Option<&str> {
        self.strings.thread_name(thread).map(|name| if name == MAIN_THREAD { "main" } else { name })
    }

    fn finish(&mut self, builder: &mut TraceBuilder) {
        builder.warnings.append(&mut self.warnings);
        builder.partial_reasons.extend(self.is_on_demand.then(|| ON_DEMAND.to_owned()));
    }
}
