//! Makes one call, and checks all that can be known of it.

use std::alloc::Layout;
use std::iter::once;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use unheap_backends::{Lifetime, Request};
use unheap_trace::{Action, Block};

use super::calls::{AllocatorUnderTest, ThreadCalls};
use super::fill::{self, FillPattern, Mismatch};
use super::shadow_map::{CheckedBlock, ShadowMap};
use super::{Activity, Trial, TrialHost};
use crate::sizes::{IMPOSSIBLE_BYTES, MAX_WRITTEN_BYTES};
use crate::violation::{Rule, Violation};

/// The slot of a block that tests the capacity.
const PROBE_SLOT: usize = usize::MAX;

/// The trial is over, and the checker has the reason.
#[derive(Clone, Copy)]
pub(super) struct Stop;

/// Which call is being made.
#[derive(Clone, Copy)]
pub(super) struct CallId {
    pub(super) event: u64,
    pub(super) slot: usize,
    /// Whether the oracle added the call after that event.
    pub(super) is_added: bool,
}

pub(super) struct Checker<'a> {
    pub(super) trial: &'a Trial,
    pub(super) host: &'a dyn TrialHost,
    pub(super) tested: &'a AllocatorUnderTest<'a>,
    shadow_map: Option<Mutex<ShadowMap>>,
    pub(super) violation: OnceLock<Violation>,
    pub(super) has_served: AtomicBool,
}

impl<'a> Checker<'a> {
    pub(super) fn new(
        trial: &'a Trial,
        host: &'a dyn TrialHost,
        tested: &'a AllocatorUnderTest<'a>,
    ) -> Self {
        let mut shadow_map = ShadowMap::default();
        shadow_map.pages = (trial.effort > 0 && host.footprint().is_none()).then(Default::default);
        let shadow_map = (!trial.at_once).then(|| Mutex::new(shadow_map));
        let (violation, has_served) = Default::default();
        Self { trial, host, tested, shadow_map, violation, has_served }
    }

    /// Does nothing while threads run at once.
    pub(super) fn with_shadow_map<T>(&self, work: impl FnOnce(&mut ShadowMap) -> T) -> Option<T> {
        let shadow_map = self.shadow_map.as_ref()?;
        Some(work(&mut shadow_map.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Ends the trial, unless the rule is waived.
    pub(super) fn broke(&self, rule: Rule, event: Option<u64>, detail: String) -> Result<(), Stop> {
        if self.trial.waived.contains(rule) {
            return Ok(());
        }
        self.host.on_violation(self.violation.get_or_init(|| Violation::new(rule, detail, event)));
        Err(Stop)
    }

    /// Makes a call on a block, unless that block was refused.
    ///
    /// # Safety
    /// The calls on a slot must be those of a valid trace, in order, each on a thread that may.
    pub(super) unsafe fn call(
        &self,
        calls: &mut dyn ThreadCalls,
        id: CallId,
        action: Action,
        live: &mut Option<CheckedBlock>,
    ) -> Result<(), Stop> {
        let mut check = CallCheck { checker: self, calls, id };
        // SAFETY: the calls are in order, so a block in `live` is live, and has its last request.
        *live = unsafe {
            match (action, live.take()) {
                (Action::Alloc(_, block), _) => check.alloc(request_for(&block), block.zeroed)?,
                (Action::Realloc(_, block), Some(old)) => Some(check.realloc(old, &block)?),
                (Action::Free(_), Some(old)) => check.free(old).map(|()| None)?,
                (_, live) => live,
            }
        };
        Ok(())
    }

    /// Allocates a block and frees it, and says whether it was served.
    ///
    /// # Safety
    /// The layout must not be empty, and no other thread may be making calls.
    pub(super) unsafe fn serves(
        &self,
        calls: &mut dyn ThreadCalls,
        layout: Layout,
    ) -> Result<bool, Stop> {
        let id = CallId { event: 0, slot: PROBE_SLOT, is_added: true };
        let mut check = CallCheck { checker: self, calls, id };
        // SAFETY: the only thread frees the block that it has just made.
        unsafe {
            let Some(block) = check.alloc(Request::new(layout), false)? else { return Ok(false) };
            check.free(block).map(|()| true)
        }
    }

    fn may_ask_for(&self, layout: Layout) -> bool {
        let span = (layout.size() as u64).saturating_add(layout.align() as u64);
        self.trial.most_bytes.is_none_or(|most| span <= most)
            || layout.size() as u64 >= IMPOSSIBLE_BYTES
    }
}

fn request_for(block: &Block) -> Request {
    // Only a size of 0, made 1, can be too large for its alignment.
    let (size, align) = (block.size.max(1) as usize, block.align_or_natural().bytes() as usize);
    let layout = Layout::from_size_align(size, align).unwrap_or(Layout::new::<u8>());
    Request::new(layout).living(match block.lifetime {
        unheap_trace::Lifetime::Frames(frames) => Lifetime::Frames(frames),
        unheap_trace::Lifetime::Scope => Lifetime::Scope,
        _ => Lifetime::Heap,
    })
}

/// # Safety
/// In each unsafe method, a block must be live, and the calling thread must be free to use it.
struct CallCheck<'a> {
    checker: &'a Checker<'a>,
    calls: &'a mut dyn ThreadCalls,
    id: CallId,
}

impl CallCheck<'_> {
    unsafe fn alloc(
        &mut self,
        request: Request,
        zeroed: bool,
    ) -> Result<Option<CheckedBlock>, Stop> {
        if !self.checker.may_ask_for(request.layout) {
            return Ok(None);
        }
        self.report_activity(Activity::Calling);
        // SAFETY: the size is not 0, and a new block holds it.
        unsafe {
            let Some(start) = self.calls.alloc(request, zeroed) else {
                self.note_refused(request.layout);
                return Ok(None);
            };
            let block = self.check_placement(start, request)?;
            self.checker.with_shadow_map(|map| map.note_served(request.layout));
            let (zeros, all) = (FillPattern::ZERO, 0..block.size());
            if zeroed && block.size() as u64 <= 4 * MAX_WRITTEN_BYTES {
                self.expect(Rule::Zeroing, "", start, zeros, once(all))?;
            } else if zeroed {
                self.expect(Rule::Zeroing, "", start, zeros, fill::parts(all))?;
            }
            block.fill.apply(start, fill::parts(0..block.size()).chain(block.slack()));
            Ok(Some(block))
        }
    }

    unsafe fn realloc(&mut self, old: CheckedBlock, new: &Block) -> Result<CheckedBlock, Stop> {
        let size = new.size.max(1) as usize;
        let layout = Layout::from_size_align(size, old.request.layout.align()).ok();
        let Some(layout) = layout.filter(|&layout| self.checker.may_ask_for(layout)) else {
            return Ok(old);
        };
        let request = Request::new(layout).living(request_for(new).lifetime);
        let kept = || fill::parts(0..size.min(old.size()));
        // SAFETY: the old block is live. What is kept lies in both the old block and the new.
        unsafe {
            self.check_contents(&old)?;
            if size < old.size() {
                old.fill.apply(old.start, kept());
            }
            self.report_activity(Activity::Calling);
            let Some(start) = self.calls.realloc(old.start, old.request, request) else {
                self.note_refused(layout);
                self.report_activity(Activity::Touching);
                let (when, parts) = ("after a failed realloc, ", fill::parts(0..old.size()));
                self.expect(Rule::Realloc, when, old.start, old.fill, parts)?;
                old.fill.apply(old.start, fill::parts(0..old.size()));
                return Ok(old);
            };
            self.checker.with_shadow_map(|map| map.remove(&old));
            let block = self.check_placement(start, request)?;
            let when = if start == old.start { "resized in place, " } else { "after it moved, " };
            self.expect(Rule::Realloc, when, start, old.fill, kept())?;
            block.fill.apply(start, fill::parts(0..size).chain(block.slack()));
            Ok(block)
        }
    }

    unsafe fn free(&mut self, block: CheckedBlock) -> Result<(), Stop> {
        // SAFETY: the block is live, and has its last request.
        unsafe {
            self.check_contents(&block)?;
            self.checker.with_shadow_map(|map| map.remove(&block));
            self.report_activity(Activity::Calling);
            self.calls.free(block.start, block.request);
        }
        Ok(())
    }

    /// Checks where a new block lies, before any byte of it is touched.
    unsafe fn check_placement(
        &mut self,
        start: NonNull<u8>,
        request: Request,
    ) -> Result<CheckedBlock, Stop> {
        let (name, size, align) = (self.id, request.layout.size(), request.layout.align());
        if !self.checker.has_served.load(Relaxed) {
            self.checker.has_served.store(true, Relaxed);
            self.checker.host.limit_memory();
        }
        if let past @ 1.. = start.addr().get() % align {
            self.broke(Rule::Alignment, format!("{name} is {past} past a multiple of {align}"))?;
        }
        let fill = FillPattern::of_event(self.id.event);
        let mut block = CheckedBlock { start, request, usable: size, fill };
        self.check_bounds(&block, Rule::Containment, Rule::Overlap)?;
        // SAFETY: the block has just been made.
        let usable = unsafe { self.calls.usable_size(start, request) };
        match usable.filter(|_| !self.checker.trial.waived.contains(Rule::UsableSize)) {
            Some(usable) if usable < size => {
                let detail = format!("{name} of {size} bytes is said to hold {usable}");
                self.broke(Rule::UsableSize, detail)?;
            }
            Some(usable) if usable > size => {
                block.usable = usable;
                self.check_bounds(&block, Rule::UsableSize, Rule::UsableSize)?;
            }
            _ => {}
        }
        self.checker.with_shadow_map(|map| map.insert(self.id.slot, block));
        self.report_activity(Activity::Touching);
        Ok(block)
    }

    /// Checks that a block's usable bytes lie in the heap, and in no other block.
    fn check_bounds(
        &self,
        block: &CheckedBlock,
        outside: Rule,
        overlapping: Rule,
    ) -> Result<(), Stop> {
        let (name, start, length) = (self.id, block.address(), block.usable);
        let heap = self.checker.tested.region.clone().unwrap_or(0..isize::MAX as usize);
        if start < heap.start || start.checked_add(length).is_none_or(|end| end > heap.end) {
            let offset = start.wrapping_sub(heap.start) as isize;
            let detail = match self.checker.tested.region {
                Some(_) => format!("at offset {offset} of a heap of {}", heap.len()),
                None => "that run past the end of memory".to_owned(),
            };
            self.broke(outside, format!("{name} has {length} bytes {detail}"))?;
        }
        let overlapped = self.checker.with_shadow_map(|map| map.overlapping(block));
        let Some((slot, other)) = overlapped.flatten() else { return Ok(()) };
        let is_in_slack = start >= other.address() + other.size();
        let offset = start.wrapping_sub(other.address()) as isize;
        let others = if is_in_slack { other.usable } else { other.size() };
        self.broke(
            if is_in_slack { Rule::UsableSize } else { overlapping },
            format!("{name} has {length} bytes at offset {offset} of #{slot}, which has {others}"),
        )
    }

    /// Checks that a block is as it was left.
    unsafe fn check_contents(&self, block: &CheckedBlock) -> Result<(), Stop> {
        let CheckedBlock { start, fill, .. } = *block;
        self.report_activity(Activity::Touching);
        // SAFETY: the block is live, and holds its usable size.
        unsafe {
            self.expect(Rule::Contents, "", start, fill, fill::parts(0..block.size()))?;
            self.expect(Rule::UsableSize, "within its usable size, ", start, fill, block.slack())
        }
    }

    unsafe fn expect(
        &self,
        rule: Rule,
        when: &str,
        start: NonNull<u8>,
        fill: FillPattern,
        offsets: impl Iterator<Item = Range<usize>>,
    ) -> Result<(), Stop> {
        // SAFETY: the offsets are in a live block.
        let mismatch = unsafe { fill.first_mismatch(start, offsets) };
        let Some(Mismatch { offset, found, expected }) = mismatch else { return Ok(()) };
        let byte = format!("byte {offset} of {}", self.id);
        self.broke(rule, format!("{when}{byte} is {found:#04x} and not {expected:#04x}"))
    }

    fn note_refused(&self, layout: Layout) {
        if !self.id.is_added {
            self.checker.with_shadow_map(|map| map.note_refused(layout, self.checker.trial.room));
        }
    }

    fn report_activity(&self, activity: Activity) {
        // Racing threads would queue for the host's cache line.
        if !self.checker.trial.at_once {
            let CallId { event, is_added, .. } = self.id;
            self.checker.host.at(if is_added { 0 } else { event }, activity);
        }
    }

    fn broke(&self, rule: Rule, detail: String) -> Result<(), Stop> {
        self.checker.broke(rule, (!self.id.is_added).then_some(self.id.event), detail)
    }
}

/// Names the block that the call is about.
impl std::fmt::Display for CallId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.slot {
            PROBE_SLOT => f.write_str("a block made after the last event"),
            slot => write!(f, "#{slot}"),
        }
    }
}
