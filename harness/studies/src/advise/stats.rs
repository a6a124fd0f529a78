//! The sizes and lifetimes of each group's buffers.

use rustc_hash::FxHashMap;
use unheap_trace::{Action, Block, Event, ThreadId, Trace};

use super::buffers::{Buffer, BufferTracker, BufferVisitor, NewBlock, Resize};
use super::group::{Group, Grouping};
use super::histogram::SparseHistogram;
use super::nesting::{Nesting, NestingEntry};
use super::span::JudgedSpan;
use crate::shared::sites::Owner;

#[derive(Default)]
pub(super) struct AllStats {
    pub(super) by_group: FxHashMap<Group, SiteStats>,
    pub(super) by_stack: FxHashMap<Owner, RuleCounts>,
}

/// Which rules some buffers keep. Changed code would also run in loading, so all the run counts.
#[derive(Clone, Copy, Default)]
pub(super) struct RuleCounts {
    pub(super) buffers: u64,
    pub(super) judged_buffers: u64,
    /// Those that were alive at the end of their frame.
    pub(super) outlive_frame: u64,
    pub(super) out_of_order: u64,
    least_bytes: u64,
    pub(super) most_bytes: u64,
}

/// The counts are of calls in the span, and of buffers allocated in it.
#[derive(Default)]
pub(super) struct SiteStats {
    /// Reallocs and copies count.
    pub(super) allocations: u64,
    pub(super) frees: u64,
    pub(super) bytes: u64,
    pub(super) growths: u64,
    /// Each buffer's largest size.
    pub(super) sizes: SparseHistogram,
    /// The same for each buffer that grew, once for each time that it did.
    pub(super) grown_sizes: SparseHistogram,
    /// The site of the latest growth.
    pub(super) grown_by: Option<Group>,
    pub(super) rule_counts: RuleCounts,
    /// As `sizes`, and the most that were live at once, in all the run.
    pub(super) run_sizes: SparseHistogram,
    pub(super) run_peak_blocks: u64,
    /// Those that took the place of one that was freed in the span.
    pub(super) reuses: u64,
    /// Whether several threads allocate or free them, and their strictest alignment, in all the run.
    pub(super) is_shared: bool,
    pub(super) most_align: u64,
    /// What a bump allocator would hand out, in each frame in which it would.
    pub(super) frame_bytes: SparseHistogram,
    pub(super) peak_blocks: u64,
    pub(super) peak_bytes: u64,
    live_bytes: u64,
    live_blocks: u64,
    freed_not_reused: u64,
    thread: Option<ThreadId>,
    arena: ArenaCursor,
}

struct BufferStats {
    frame: u64,
    is_in_span: bool,
    owner: Option<Owner>,
    entry: NestingEntry,
    most_bytes: u64,
    growths: u64,
}

struct StatsCollector<'a> {
    span: JudgedSpan<'a>,
    grouping: &'a Grouping,
    all: AllStats,
    nesting: Nesting,
}

pub(super) fn collect(
    trace: Trace,
    grouping: &Grouping,
    span: JudgedSpan<'_>,
) -> Result<AllStats, unheap_trace::Error> {
    let collector =
        StatsCollector { span, grouping, all: AllStats::default(), nesting: Nesting::default() };
    let mut buffers = BufferTracker::new(collector, grouping);
    buffers.read(trace, |buffers, event| buffers.visitor.span.admit(event))?;
    let mut collector = buffers.visitor;
    for Buffer { group, state, .. } in buffers.live.into_iter().flatten() {
        // A buffer that is live when a half ends may yet be freed in order.
        let is_in_order = collector.span.is_half;
        collector.close(group, &state, collector.span.marks(), is_in_order);
    }
    collector.all.by_group.retain(|_, stats| stats.calls() > 0);
    collector.all.by_group.values_mut().for_each(SiteStats::end_frame);
    Ok(collector.all)
}

impl StatsCollector<'_> {
    /// Counts a buffer that is freed in `frame`, or is still live then.
    fn close(&mut self, group: Group, state: &BufferStats, frame: u64, is_in_order: bool) {
        let outlives_frame = state.frame < frame;
        let rule_counts = RuleCounts {
            buffers: 1,
            judged_buffers: state.is_in_span.into(),
            outlive_frame: outlives_frame.into(),
            out_of_order: (outlives_frame || !is_in_order).into(),
            least_bytes: state.most_bytes,
            most_bytes: state.most_bytes,
        };
        if let Some(owner) = state.owner {
            let sum = self.all.by_stack.entry(owner).or_default();
            *sum = sum.with(rule_counts);
        }
        let stats = self.all.by_group.entry(group).or_default();
        stats.rule_counts = stats.rule_counts.with(rule_counts);
        stats.run_sizes.add(state.most_bytes);
        (0..state.growths).for_each(|_| stats.grown_sizes.add(state.most_bytes));
        if state.is_in_span {
            stats.sizes.add(state.most_bytes);
        }
    }
}

impl BufferVisitor for StatsCollector<'_> {
    type State = BufferStats;

    fn allocated(&mut self, thread: ThreadId, new: &NewBlock) -> BufferStats {
        let NewBlock { group, from, block, .. } = new;
        let stats = self.all.by_group.entry(*group).or_default();
        stats.live_blocks += 1;
        stats.most_align = stats.most_align.max(block.align_or_natural().bytes());
        stats.run_peak_blocks = stats.run_peak_blocks.max(stats.live_blocks);
        stats.change(&self.span, 0, block.size);
        stats.allocate(&self.span, block);
        let (frame, is_in_span) = (self.span.frame(), self.span.is_judged());
        if is_in_span {
            stats.reuses += u64::from(stats.freed_not_reused > 0);
            stats.freed_not_reused = stats.freed_not_reused.saturating_sub(1);
        }
        stats.is_shared |= *stats.thread.get_or_insert(thread) != thread;
        let entry = self.nesting.enter(thread, *from);
        let owner = self.grouping.owner(block);
        BufferStats { frame, is_in_span, owner, entry, most_bytes: block.size, growths: 0 }
    }

    fn resize(&mut self, _: ThreadId, buffer: &mut Buffer<BufferStats>, to: &Block, how: Resize) {
        let stats = self.all.by_group.entry(buffer.group).or_default();
        stats.change(&self.span, buffer.block.size, to.size);
        stats.allocate(&self.span, to);
        buffer.state.most_bytes = buffer.state.most_bytes.max(to.size);
        if self.span.is_judged() {
            stats.frees += u64::from(how != Resize::Realloc);
            if to.size > buffer.block.size {
                stats.growths += 1;
                buffer.state.growths += 1;
                stats.grown_by = Some(self.grouping.group(to));
            }
        }
    }

    fn freed(&mut self, thread: ThreadId, Buffer { group, block, state, .. }: Buffer<BufferStats>) {
        let stats = self.all.by_group.entry(group).or_default();
        stats.live_blocks -= 1;
        stats.change(&self.span, block.size, 0);
        if self.span.is_judged() {
            (stats.frees, stats.freed_not_reused) = (stats.frees + 1, stats.freed_not_reused + 1);
        }
        stats.is_shared |= *stats.thread.get_or_insert(thread) != thread;
        let is_in_order = self.nesting.leave(thread, state.entry);
        self.close(group, &state, self.span.frame(), is_in_order);
    }

    fn mark(&mut self, event: &Event, _: &mut [Option<Buffer<BufferStats>>]) {
        if event.action == Action::ThreadEnd {
            self.nesting.end_thread(event.thread);
        }
    }
}

impl SiteStats {
    pub(super) fn buffers(&self) -> u64 {
        self.sizes.count()
    }

    pub(super) fn calls(&self) -> u64 {
        self.allocations + self.frees
    }

    fn change(&mut self, span: &JudgedSpan<'_>, old_size: u64, new_size: u64) {
        self.live_bytes = self.live_bytes - old_size + new_size;
        if span.is_judged() {
            self.peak_blocks = self.peak_blocks.max(self.live_blocks);
            self.peak_bytes = self.peak_bytes.max(self.live_bytes);
        }
    }

    fn allocate(&mut self, span: &JudgedSpan<'_>, block: &Block) {
        if span.is_judged() {
            self.allocations += 1;
            self.bytes = self.bytes.saturating_add(block.size);
            if self.arena.frame != span.frame() {
                self.end_frame();
            }
            self.arena = self.arena.after(block, span.frame());
        }
    }

    fn end_frame(&mut self) {
        if let bytes @ 1.. = std::mem::take(&mut self.arena.bytes) {
            self.frame_bytes.add(bytes);
        }
    }
}

impl RuleCounts {
    pub(super) fn with(self, other: Self) -> Self {
        if self.buffers == 0 {
            return other;
        }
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

/// How full a frame arena would be.
#[derive(Clone, Copy, Default)]
pub(super) struct ArenaCursor {
    frame: u64,
    pub(super) bytes: u64,
}

impl ArenaCursor {
    pub(super) fn after(self, block: &Block, frame: u64) -> Self {
        let used = if frame == self.frame { self.bytes } else { 0 };
        let start = used.checked_next_multiple_of(block.align_or_natural().bytes());
        Self { frame, bytes: start.unwrap_or(u64::MAX).saturating_add(block.size.max(1)) }
    }
}
