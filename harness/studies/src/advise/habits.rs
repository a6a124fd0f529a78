//! How each group's buffers live and die.

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_trace::{Action, Block, Event, Slot, ThreadId, Trace};

use super::group::{Group, Source};
use super::lives::{Life, Lives, Reader, Resize};
use super::nesting::{Nesting, Ticket};
use super::span::Span;
use super::tally::Tally;
use crate::sites::Owners;

/// A span is cut into this many, to see whether live bytes rise.
pub(super) const PARTS: usize = 8;

/// The counts are of calls in the span, and of buffers born in it.
#[derive(Default)]
pub(super) struct Habits {
    /// Reallocs and copies count.
    pub(super) allocations: u64,
    pub(super) frees: u64,
    pub(super) bytes: u64,
    pub(super) growths: u64,
    /// Each buffer's largest size.
    pub(super) sizes: Tally,
    /// The same for each buffer that grew, once for each time that it did.
    pub(super) grown_sizes: Tally,
    /// The site of the latest growth.
    pub(super) grown_by: Option<Group>,
    /// Those that were alive at the end of their frame.
    pub(super) escapes: u64,
    pub(super) in_stack_order: u64,
    /// Those that took the place of one that died in the span.
    pub(super) reuses: u64,
    /// Whether several threads allocate or free them.
    pub(super) is_shared: bool,
    /// What a bump allocator would hand out, in each frame in which it would.
    pub(super) frame_bytes: Tally,
    pub(super) peak_blocks: u64,
    pub(super) peak_bytes: u64,
    /// The least live bytes in each part.
    pub(super) floors: Vec<u64>,
    pub(super) live_bytes: u64,
    live_blocks: u64,
    vacancies: u64,
    thread: Option<ThreadId>,
    /// A frame, and its bytes so far.
    bumped: (u64, u64),
}

struct Notes {
    frame: u64,
    is_in_span: bool,
    ticket: Ticket,
    most_bytes: u64,
    growths: u64,
}

struct Observer<'a> {
    span: Span,
    owners: &'a Owners,
    groups: FxHashMap<Group, Habits>,
    nesting: Nesting,
}

pub(super) fn observe(
    trace: Trace,
    owners: &Owners,
    copiers: &FxHashSet<Source>,
    span: Span,
) -> Result<FxHashMap<Group, Habits>, unheap_trace::Error> {
    let (groups, nesting) = Default::default();
    let mut lives = Lives::new(Observer { span, owners, groups, nesting }, owners, copiers);
    lives.read(trace, |lives, event| lives.reader.span.admit(event))?;
    let Observer { span, mut groups, .. } = lives.reader;
    for Life { group, notes, .. } in lives.live.into_iter().flatten() {
        let has_escaped = span.has_frames && notes.frame < span.whole.end;
        groups.entry(group).or_default().close(&notes, has_escaped);
    }
    groups.retain(|_, habits| habits.allocations > 0);
    for habits in groups.values_mut() {
        habits.end_frame();
        habits.floors.resize(PARTS, habits.live_bytes);
    }
    Ok(groups)
}

impl Reader for Observer<'_> {
    type Notes = Notes;

    fn birth(&mut self, thread: ThreadId, _: Slot, from: Source, block: &Block) -> Notes {
        let habits = self.groups.entry(from.group).or_default();
        habits.live_blocks += 1;
        habits.change(&self.span, 0, block.size);
        habits.allocate(&self.span, block);
        let (frame, is_in_span) = (self.span.frame(), self.span.has_begun());
        if is_in_span {
            habits.reuses += u64::from(habits.vacancies > 0);
            habits.vacancies = habits.vacancies.saturating_sub(1);
            habits.is_shared |= *habits.thread.get_or_insert(thread) != thread;
        }
        let ticket = self.nesting.enter(thread, from);
        Notes { frame, is_in_span, ticket, most_bytes: block.size, growths: 0 }
    }

    fn resize(&mut self, _: ThreadId, life: &mut Life<Notes>, to: &Block, how: Resize) {
        let habits = self.groups.entry(life.group).or_default();
        habits.change(&self.span, life.block.size, to.size);
        habits.allocate(&self.span, to);
        life.notes.most_bytes = life.notes.most_bytes.max(to.size);
        if self.span.has_begun() {
            habits.frees += u64::from(how != Resize::Realloc);
            if to.size > life.block.size {
                (habits.growths, life.notes.growths) = (habits.growths + 1, life.notes.growths + 1);
                habits.grown_by = Some(Source::of(to, self.owners).group);
            }
        }
    }

    fn death(&mut self, thread: ThreadId, Life { group, block, notes, .. }: Life<Notes>) {
        let habits = self.groups.entry(group).or_default();
        habits.live_blocks -= 1;
        habits.change(&self.span, block.size, 0);
        if self.span.has_begun() {
            (habits.frees, habits.vacancies) = (habits.frees + 1, habits.vacancies + 1);
            habits.is_shared |= *habits.thread.get_or_insert(thread) != thread;
        }
        let has_escaped = notes.frame != self.span.frame();
        let is_in_order = self.nesting.leave(thread, notes.ticket) && !has_escaped;
        habits.close(&notes, has_escaped);
        habits.in_stack_order += u64::from(notes.is_in_span && is_in_order);
    }

    fn mark(&mut self, event: &Event, _: &mut [Option<Life<Notes>>]) {
        if event.action == Action::ThreadEnd {
            self.nesting.end_thread(event.thread);
        }
    }
}

impl Habits {
    pub(super) fn buffers(&self) -> u64 {
        self.sizes.count()
    }

    pub(super) fn calls(&self) -> u64 {
        self.allocations + self.frees
    }

    fn change(&mut self, span: &Span, old_size: u64, new_size: u64) {
        let before = self.live_bytes;
        self.live_bytes = before - old_size + new_size;
        if span.has_begun() {
            self.peak_blocks = self.peak_blocks.max(self.live_blocks);
            self.peak_bytes = self.peak_bytes.max(self.live_bytes);
            let part = span.part(PARTS);
            self.floors.resize(self.floors.len().max(part.map_or(PARTS, |part| part + 1)), before);
            if let Some(part) = part {
                self.floors[part] = self.floors[part].min(self.live_bytes);
            }
        }
    }

    fn allocate(&mut self, span: &Span, block: &Block) {
        if span.has_begun() {
            self.allocations += 1;
            self.bytes = self.bytes.saturating_add(block.size);
            if self.bumped.0 != span.frame() {
                self.end_frame();
            }
            self.bumped = (span.frame(), bump(self.bumped.1, block));
        }
    }

    fn end_frame(&mut self) {
        if let bytes @ 1.. = std::mem::take(&mut self.bumped.1) {
            self.frame_bytes.add(bytes);
        }
    }

    fn close(&mut self, notes: &Notes, has_escaped: bool) {
        (0..notes.growths).for_each(|_| self.grown_sizes.add(notes.most_bytes));
        if notes.is_in_span {
            self.sizes.add(notes.most_bytes);
            self.escapes += u64::from(has_escaped);
        }
    }
}

/// Where a bump allocator's cursor is after a block.
pub(super) fn bump(cursor: u64, block: &Block) -> u64 {
    let start = cursor.checked_next_multiple_of(block.align_or_natural().bytes());
    start.unwrap_or(u64::MAX).saturating_add(block.size.max(1))
}
