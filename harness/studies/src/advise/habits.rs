//! How each group's buffers live and die.

use unheap_trace::{Action, Block, Event, ThreadId, Trace};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::shared::sites::{Owner};
use super::nesting::{Nesting, Ticket};
use super::lives::{Birth, Life, Lives, Reader, Resize};
use super::span::{Span};
use super::group::{Group, Grouping, Source};
use super::tally::{Tally};

pub(super) struct Observed {
    pub(super) by_group: FxHashMap<Group, Habits>,
    pub(super) by_stack: FxHashMap<Owner, Conduct>,
}

/// Which rules some buffers keep. Changed code would also run in loading, so all the run counts.
#[derive(Clone, Copy)]
pub(super) struct Conduct {
    pub(super) buffers: u64,
    pub(super) judged_buffers: u64,
    /// Those that were alive at the end of their frame.
    pub(super) outlive_frame: u64,
    pub(super) out_of_order: u64,
    least_bytes: u64,
    pub(super) most_bytes: u64,
}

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
    pub(super) conduct: Conduct,
    /// As `sizes`, and the most that were live at once, in all the run.
    pub(super) run_sizes: Tally,
    pub(super) run_peak_blocks: u64,
    /// Those that took the place of one that died in the span.
    pub(super) reuses: u64,
    /// Whether several threads allocate or free them.
    pub(super) is_shared: bool,
    /// What a bump allocator would hand out, in each frame in which it would.
    pub(super) frame_bytes: Tally,
    pub(super) peak_blocks: u64,
    pub(super) peak_bytes: u64,
    live_bytes: u64,
    live_blocks: u64,
    vacancies: u64,
    thread: Option<ThreadId>,
    /// A frame, and its bytes so far.
    bumped: (u64, u64),
}

struct Notes {
    frame: u64,
    is_in_span: bool,
    owner: Option<Owner>,
    ticket: Ticket,
    most_bytes: u64,
    growths: u64,
}

struct Observer<'a> {
    span: Span<'a>,
    grouping: &'a Grouping,
    groups: FxHashMap<Group, Habits>,
    stacks: FxHashMap<Owner, Conduct>,
    nesting: Nesting,
}

pub(super) fn observe(
    trace: Trace,
    grouping: &Grouping,
    copiers: &FxHashSet<Source>,
    span: Span<'_>,
) -> Result<Observed, unheap_trace::Error> {
    let (groups, stacks, nesting) = Default::default();
    let observer = Observer { span, grouping, groups, stacks, nesting };
    let mut lives = Lives::new(observer, grouping, copiers);
    lives.read(trace, |lives, event| lives.reader.span.admit(event))?;
    let mut observer = lives.reader;
    for Life { group, notes, .. } in lives.live.into_iter().flatten() {
        // A half ends in the middle of some lives.
        let is_in_order = observer.span.is_half;
        observer.close(group, &notes, notes.frame < observer.span.marks(), is_in_order);
    }
    let Observer { mut groups, stacks, .. } = observer;
    groups.retain(|_, habits| habits.calls() > 0);
    groups.values_mut().for_each(Habits::end_frame);
    Ok(Observed { by_group: groups, by_stack: stacks })
}

impl Observer<'_> {
    fn close(&mut self, group: Group, notes: &Notes, outlives_frame: bool, is_in_order: bool) {
        let conduct = Conduct {
            buffers: 1,
            judged_buffers: notes.is_in_span.into(),
            outlive_frame: outlives_frame.into(),
            out_of_order: (outlives_frame || !is_in_order).into(),
            least_bytes: notes.most_bytes,
            most_bytes: notes.most_bytes,
        };
        if let Some(owner) = notes.owner {
            let sum = self.stacks.entry(owner).or_default();
            *sum = sum.with(conduct);
        }
        let habits = self.groups.entry(group).or_default();
        habits.conduct = habits.conduct.with(conduct);
        habits.run_sizes.add(notes.most_bytes);
        (0..notes.growths).for_each(|_| habits.grown_sizes.add(notes.most_bytes));
        if notes.is_in_span {
            habits.sizes.add(notes.most_bytes);
        }
    }
}

impl Reader for Observer<'_> {
    type Notes = Notes;

    fn birth(&mut self, thread: ThreadId, Birth { group, from, block, .. }: &Birth) -> Notes {
        let habits = self.groups.entry(*group).or_default();
        habits.live_blocks += 1;
        habits.run_peak_blocks = habits.run_peak_blocks.max(habits.live_blocks);
        habits.change(&self.span, 0, block.size);
        habits.allocate(&self.span, block);
        let (frame, is_in_span) = (self.span.frame(), self.span.is_judged());
        if is_in_span {
            habits.reuses += u64::from(habits.vacancies > 0);
            habits.vacancies = habits.vacancies.saturating_sub(1);
            habits.is_shared |= *habits.thread.get_or_insert(thread) != thread;
        }
        let ticket = self.nesting.enter(thread, *from);
        let owner = self.grouping.owner(block);
        Notes { frame, is_in_span, owner, ticket, most_bytes: block.size, growths: 0 }
    }

    fn resize(&mut self, _: ThreadId, life: &mut Life<Notes>, to: &Block, how: Resize) {
        let habits = self.groups.entry(life.group).or_default();
        habits.change(&self.span, life.block.size, to.size);
        habits.allocate(&self.span, to);
        life.notes.most_bytes = life.notes.most_bytes.max(to.size);
        if self.span.is_judged() {
            habits.frees += u64::from(how != Resize::Realloc);
            if to.size > life.block.size {
                (habits.growths, life.notes.growths) = (habits.growths + 1, life.notes.growths + 1);
                habits.grown_by = Some(self.grouping.group(to));
            }
        }
    }

    fn death(&mut self, thread: ThreadId, Life { group, block, notes, .. }: Life<Notes>) {
        let habits = self.groups.entry(group).or_default();
        habits.live_blocks -= 1;
        habits.change(&self.span, block.size, 0);
        if self.span.is_judged() {
            (habits.frees, habits.vacancies) = (habits.frees + 1, habits.vacancies + 1);
            habits.is_shared |= *habits.thread.get_or_insert(thread) != thread;
        }
        let is_in_order = self.nesting.leave(thread, notes.ticket);
        self.close(group, &notes, notes.frame != self.span.frame(), is_in_order);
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

    fn change(&mut self, span: &Span<'_>, old_size: u64, new_size: u64) {
        self.live_bytes = self.live_bytes - old_size + new_size;
        if span.is_judged() {
            self.peak_blocks = self.peak_blocks.max(self.live_blocks);
            self.peak_bytes = self.peak_bytes.max(self.live_bytes);
        }
    }

    fn allocate(&mut self, span: &Span<'_>, block: &Block) {
        if span.is_judged() {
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
}

impl Default for Conduct {
    fn default() -> Self {
        let (buffers, judged_buffers, outlive_frame, out_of_order, most_bytes) = Default::default();
        Self {
            buffers,
            judged_buffers,
            outlive_frame,
            out_of_order,
            least_bytes: u64::MAX,
            most_bytes,
        }
    }
}

impl Conduct {
    pub(super) fn with(self, other: Self) -> Self {
        Self {
            buffers: self.buffers + other.buffers,
            judged_buffers: self.judged_buffers + other.judged_buffers,
            outlive_frame: self.outlive_frame + other.outlive_frame,
            out_of_order: self.out_of_order + other.out_of_order,
            least_bytes: self.least_bytes.min(other.least_bytes),
            most_bytes: self.most_bytes.max(other.most_bytes),
        }
    }

    pub(super) fn keeps_to_its_frame(&self) -> bool {
        self.outlive_frame == 0
    }

    pub(super) fn keeps_stack_order(&self) -> bool {
        self.out_of_order == 0
    }

    pub(super) fn is_one_size(&self) -> bool {
        is_one_size(self.least_bytes, self.most_bytes)
    }
}

/// Whether a pool of the larger size wastes little on the smaller.
pub(super) fn is_one_size(least: u64, most: u64) -> bool {
    most <= 16 || most.saturating_sub(least) <= most / 8
}

/// Where a bump allocator's cursor is after a block.
pub(super) fn bump(cursor: u64, block: &Block) -> u64 {
    let start = cursor.checked_next_multiple_of(block.align_or_natural().bytes());
    start.unwrap_or(u64::MAX).saturating_add(block.size.max(1))
}
