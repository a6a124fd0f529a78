//! Turns what went wrong in a recording into warnings, and into reasons why it is partial.

use unheap_trace::Summary;

use crate::detour::Detours;
use crate::detour::inlining::OperatorNew;
use crate::events::BlockTracker;
use crate::modules::Module;
use crate::protocol::problem;
use crate::{Options, REPORT_ITS_BLOCKS};

/// A trace is partial if it misses over one call in this many, and more than a few.
const CALLS_PER_MISS: u64 = 100;
const A_FEW_CALLS: u64 = 50;
/// Linux puts a program and its heap above this.
const LOWEST_POINTER: u64 = 1 << 46;
/// As a thread ends, an allocator frees what it made for itself while it served that thread.
const OWN_FREES_PER_THREAD: u64 = 8;

/// What went wrong while a process was recorded.
#[derive(Default)]
pub(crate) struct RecordingProblems {
    pub(crate) is_forked: bool,
    /// The game went on without the recorder.
    pub(crate) was_given_up: bool,
    /// Why a trace cannot hold the event that ended the recording.
    pub(crate) refused_event: Option<String>,
    /// Rust announced these. The compiler may also have removed them, so they prove nothing alone.
    pub(crate) unseen_allocations: u64,
    has_self_contained_rust_allocator: bool,
    has_failed_to_lock: bool,
}

impl RecordingProblems {
    pub(crate) fn note(&mut self, which: u64) {
        self.is_forked |= which == problem::FORKED;
        self.has_failed_to_lock |= which == problem::MLOCKALL_FAILED;
        self.has_self_contained_rust_allocator |= which == problem::SELF_CONTAINED_RUST_ALLOCATOR;
    }

    pub(crate) fn warnings(
        &self,
        blocks: &BlockTracker,
        summary: &Summary,
        detours: &Detours,
        options: &Options,
    ) -> Vec<String> {
        let BlockTracker { of_heap, of_engine, .. } = blocks;
        let counted = |count: u64, what: &str| (count > 0).then(|| format!("{count} {what}"));
        let if_so = |is_so: bool, warning: &str| is_so.then(|| warning.to_owned());
        let warnings = [
            if_so(
                self.is_forked,
                "the process was forked, and its trace lacks the blocks that it inherited; run a \
                 server in the foreground",
            ),
            options.frames.symbol().and_then(|name| detours.frame_warning(name)),
            if_so(
                detours.misses_libraries(),
                "the loader could not be followed, so libraries that were opened later mark no \
                 frames, and only their calls to malloc are recorded; record without a debugger",
            ),
            if_so(
                self.has_failed_to_lock,
                "the program's mlockall failed, perhaps because the recorder maps 64 MiB more into \
                 it; raise the limit with ulimit -l",
            ),
            counted(
                unknown_frees(blocks, summary) + of_engine.unknown_frees,
                "free(s) of blocks made out of sight were skipped",
            ),
            counted(
                of_heap.unseen_frees,
                "block(s) were freed out of sight, and count as live until their address was reused",
            ),
            counted(
                of_engine.unseen_frees,
                "allocation(s) of a live block were reported, so blocks count as live for too long; \
                 report each free, or mark an arena's reset with UNHEAP_RESET",
            ),
        ];
        warnings.into_iter().flatten().collect()
    }

    pub(crate) fn partial_reasons(&self, blocks: &BlockTracker, summary: &Summary) -> Vec<String> {
        let is_many = |missed| missed > A_FEW_CALLS.max(summary.allocations / CALLS_PER_MISS);
        // A child frees what it inherited.
        let unmatched = blocks.of_heap.unseen_frees
            + if self.is_forked { 0 } else { unknown_frees(blocks, summary) };
        let mut reasons = Vec::new();
        if self.was_given_up {
            reasons.push(format!(
                "the recorder stood still for 3 s, so the game went on without it after {} \
                 allocations; record again, and do not stop unheap",
                summary.allocations
            ));
        }
        if let Some(cause) = &self.refused_event {
            reasons.push(format!("the recording stopped early: {cause}"));
        }
        if summary.largest_block_bytes >= LOWEST_POINTER {
            reasons.push(
                "a block is too large to exist, so a pointer was taken for its size; give its \
                 allocator's parameters with --alloc-symbol"
                    .to_owned(),
            );
        }
        if self.has_self_contained_rust_allocator && is_many(self.unseen_allocations) {
            reasons.push(format!(
                "about {} allocations were missed, because the program's global allocator is \
                 inlined; wrap it in unheap_record::Recorded",
                self.unseen_allocations
            ));
        } else if is_many(unmatched) {
            reasons.push(format!(
                "{unmatched} blocks were made or freed out of sight, so some of an allocator's \
                 functions are inlined or unknown; name each with --alloc-symbol, --realloc-symbol \
                 or --free-symbol, or {REPORT_ITS_BLOCKS}"
            ));
        }
        reasons
    }
}

/// Libraries still call an `operator new` that the executable inlines, so it must have had little use.
pub(crate) fn inlined_new(modules: &[Module], blocks: &BlockTracker) -> Option<String> {
    const MUCH_USE: u64 = 1000;
    let module =
        modules.iter().find(|it| it.file.targets.operator_new == OperatorNew::NeverCalled)?;
    (blocks.suballocated < MUCH_USE).then(|| {
        format!(
            "{} has an operator new of its own, which is inlined; mark it noinline, or report its \
             blocks with unheap.h",
            module.name()
        )
    })
}

fn unknown_frees(blocks: &BlockTracker, summary: &Summary) -> u64 {
    let count = blocks.of_heap.unknown_frees;
    if count > summary.started_threads * OWN_FREES_PER_THREAD { count } else { 0 }
}
