//! Makes one call, and checks all that can be known of it.

use std::alloc::Layout;
use std::iter::once;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use unheap_backends::{Lifetime, Request};

use super::books::Books;
use super::calls::Calls;
use super::paint::{self, Paint};
use super::{Activity, Host, Trial};
use crate::sizes::{ABSURD, MODEST};
use crate::violation::{Rule, Violation};

/// A live block.
#[derive(Clone, Copy)]
pub(super) struct Block {
    start: NonNull<u8>,
    pub(super) request: Request,
    /// At least its size.
    pub(super) usable: usize,
    paint: Paint,
}

// SAFETY: only the thread whose turn it is at a block's slot reads or writes the block.
unsafe impl Send for Block {}

impl Block {
    pub(super) fn address(&self) -> usize {
        self.start.addr().get()
    }

    pub(super) fn size(&self) -> usize {
        self.request.layout.size()
    }

    /// The usable bytes that were not asked for. An arena poisons them for AddressSanitizer.
    fn slack(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        paint::parts(self.size()..if cfg!(asan) { self.size() } else { self.usable })
    }
}

/// The trial is over, and the judge has the reason.
pub(super) struct Stop;

/// A call on the block in a slot.
#[derive(Clone, Copy)]
pub(super) enum BlockCall {
    Alloc { request: Request, zeroed: bool },
    Realloc { size: usize, lifetime: Lifetime },
    Free,
}

/// Which call is being made.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) event: u64,
    pub(super) slot: usize,
    /// Whether the oracle added the call after that event.
    pub(super) is_added: bool,
}

pub(super) struct Judge<'a> {
    pub(super) trial: &'a Trial,
    pub(super) host: &'a dyn Host,
    pub(super) region: Option<Range<usize>>,
    books: Option<Mutex<Books>>,
    pub(super) verdict: OnceLock<Violation>,
    pub(super) has_served: AtomicBool,
}

impl<'a> Judge<'a> {
    pub(super) fn new(trial: &'a Trial, host: &'a dyn Host, region: Option<Range<usize>>) -> Self {
        let mut books = Books::default();
        books.pages = (trial.effort > 0 && host.footprint().is_none()).then(Default::default);
        let books = (!trial.at_once).then(|| Mutex::new(books));
        let (verdict, has_served) = Default::default();
        Self { trial, host, region, books, verdict, has_served }
    }

    /// Does nothing while threads run at once.
    pub(super) fn with_books<T>(&self, work: impl FnOnce(&mut Books) -> T) -> Option<T> {
        let books = self.books.as_ref()?;
        Some(work(&mut books.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Ends the trial, unless the rule is waived.
    pub(super) fn broke(&self, rule: Rule, event: Option<u64>, detail: String) -> Result<(), Stop> {
        if self.trial.waived.contains(rule) {
            return Ok(());
        }
        self.host.stop(self.verdict.get_or_init(|| Violation::new(rule, detail, event)));
        Err(Stop)
    }

    /// Makes the call, unless it is on a block that was refused.
    ///
    /// # Safety
    /// The calls on a slot must be those of a valid trace, in order, each on a thread that may.
    pub(super) unsafe fn call(
        &self,
        calls: &mut dyn Calls,
        place: Place,
        call: BlockCall,
        tenant: &mut Option<Block>,
    ) -> Result<(), Stop> {
        let mut hearing = Hearing { judge: self, calls, place };
        // SAFETY: the caller's promise, and a tenant is live and has its last request.
        *tenant = unsafe {
            match (call, tenant.take()) {
                (BlockCall::Alloc { request, zeroed }, _) => hearing.alloc(request, zeroed)?,
                (BlockCall::Realloc { size, lifetime }, Some(old)) => {
                    Some(hearing.realloc(old, size, lifetime)?)
                }
                (BlockCall::Free, Some(old)) => hearing.free(old).map(|()| None)?,
                (_, None) => None,
            }
        };
        Ok(())
    }

    fn may_ask_for(&self, layout: Layout) -> bool {
        let span = (layout.size() as u64).saturating_add(layout.align() as u64);
        span <= self.trial.most_bytes || layout.size() as u64 >= ABSURD
    }
}

/// In each unsafe method, a block must be live, and the calling thread must be free to use it.
struct Hearing<'a> {
    judge: &'a Judge<'a>,
    calls: &'a mut dyn Calls,
    place: Place,
}

impl Hearing<'_> {
    unsafe fn alloc(&mut self, request: Request, zeroed: bool) -> Result<Option<Block>, Stop> {
        if !self.judge.may_ask_for(request.layout) {
            return Ok(None);
        }
        self.announce(Activity::Calling);
        // SAFETY: the size is not 0, and a new block holds it.
        unsafe {
            let Some(start) = self.calls.alloc(request, zeroed) else {
                self.note_refused(request.layout);
                return Ok(None);
            };
            let block = self.admit(start, request)?;
            self.judge.with_books(|books| books.note_served(request.layout));
            if zeroed && block.size() as u64 <= 4 * MODEST {
                self.expect(Rule::Zeroing, "", start, Paint::ZERO, once(0..block.size()))?;
            } else if zeroed {
                self.expect(Rule::Zeroing, "", start, Paint::ZERO, paint::parts(0..block.size()))?;
            }
            block.paint.apply(start, paint::parts(0..block.size()).chain(block.slack()));
            Ok(Some(block))
        }
    }

    unsafe fn realloc(
        &mut self,
        old: Block,
        size: usize,
        lifetime: Lifetime,
    ) -> Result<Block, Stop> {
        let layout = Layout::from_size_align(size, old.request.layout.align()).ok();
        let Some(layout) = layout.filter(|&layout| self.judge.may_ask_for(layout)) else {
            return Ok(old);
        };
        let request = Request::new(layout).living(lifetime);
        let kept = || paint::parts(0..size.min(old.size()));
        // SAFETY: the caller's promise. What is kept lies in both the old block and the new.
        unsafe {
            self.inspect(&old)?;
            if size < old.size() {
                old.paint.apply(old.start, kept());
            }
            self.announce(Activity::Calling);
            let Some(start) = self.calls.realloc(old.start, old.request, request) else {
                self.note_refused(layout);
                self.announce(Activity::Touching);
                let (when, parts) = ("after a failed realloc, ", paint::parts(0..old.size()));
                self.expect(Rule::Realloc, when, old.start, old.paint, parts)?;
                old.paint.apply(old.start, paint::parts(0..old.size()));
                return Ok(old);
            };
            self.judge.with_books(|books| books.strike(&old));
            let block = self.admit(start, request)?;
            let when = if start == old.start { "resized in place, " } else { "after it moved, " };
            self.expect(Rule::Realloc, when, start, old.paint, kept())?;
            block.paint.apply(start, paint::parts(0..size).chain(block.slack()));
            Ok(block)
        }
    }

    unsafe fn free(&mut self, block: Block) -> Result<(), Stop> {
        // SAFETY: the caller's promise.
        unsafe {
            self.inspect(&block)?;
            self.judge.with_books(|books| books.strike(&block));
            self.announce(Activity::Calling);
            self.calls.free(block.start, block.request);
        }
        Ok(())
    }

    /// Checks where a new block lies, before any byte of it is touched.
    unsafe fn admit(&mut self, start: NonNull<u8>, request: Request) -> Result<Block, Stop> {
        let (address, size, align) =
            (start.addr().get(), request.layout.size(), request.layout.align());
        let name = Name(self.place);
        if !self.judge.has_served.load(Relaxed) {
            self.judge.has_served.store(true, Relaxed);
            self.judge.host.starve();
        }
        if !address.is_multiple_of(align) {
            let past = address % align;
            self.broke(Rule::Alignment, format!("{name} is {past} past a multiple of {align}"))?;
        }
        let mut block =
            Block { start, request, usable: size, paint: Paint::of_event(self.place.event) };
        self.locate(&block, Rule::Containment, Rule::Overlap)?;
        // SAFETY: the block has just been made.
        let usable = unsafe { self.calls.usable_size(start, request) };
        match usable.filter(|_| !self.judge.trial.waived.contains(Rule::UsableSize)) {
            Some(usable) if usable < size => {
                self.broke(
                    Rule::UsableSize,
                    format!("{name} of {size} bytes is said to hold {usable}"),
                )?;
            }
            Some(usable) if usable > size => {
                block.usable = usable;
                self.locate(&block, Rule::UsableSize, Rule::UsableSize)?;
            }
            _ => {}
        }
        self.judge.with_books(|books| books.enter(self.place.slot, block));
        self.announce(Activity::Touching);
        Ok(block)
    }

    /// Checks that a block's usable bytes lie in the heap, and in no other block.
    fn locate(&self, block: &Block, outside: Rule, overlapping: Rule) -> Result<(), Stop> {
        let (name, start, length) = (Name(self.place), block.address(), block.usable);
        let heap = self.judge.region.clone().unwrap_or(0..isize::MAX as usize);
        if start < heap.start || start.checked_add(length).is_none_or(|end| end > heap.end) {
            let offset = start.wrapping_sub(heap.start) as isize;
            let detail = match self.judge.region {
                Some(_) => format!("at offset {offset} of a heap of {}", heap.len()),
                None => "that run past the end of memory".to_owned(),
            };
            self.broke(outside, format!("{name} has {length} bytes {detail}"))?;
        }
        let Some((slot, other)) =
            self.judge.with_books(|books| books.in_the_way_of(block)).flatten()
        else {
            return Ok(());
        };
        let is_in_slack = start >= other.address() + other.size();
        let offset = start.wrapping_sub(other.address()) as isize;
        let others = if is_in_slack { other.usable } else { other.size() };
        self.broke(
            if is_in_slack { Rule::UsableSize } else { overlapping },
            format!("{name} has {length} bytes at offset {offset} of #{slot}, which has {others}"),
        )
    }

    /// Checks that a block is as it was left.
    unsafe fn inspect(&self, block: &Block) -> Result<(), Stop> {
        let Block { start, paint, .. } = *block;
        self.announce(Activity::Touching);
        // SAFETY: the caller's promise.
        unsafe {
            self.expect(Rule::Contents, "", start, paint, paint::parts(0..block.size()))?;
            self.expect(Rule::UsableSize, "within its usable size, ", start, paint, block.slack())
        }
    }

    unsafe fn expect(
        &self,
        rule: Rule,
        when: &str,
        start: NonNull<u8>,
        paint: Paint,
        offsets: impl Iterator<Item = Range<usize>>,
    ) -> Result<(), Stop> {
        // SAFETY: the offsets are in a live block.
        let Some((offset, found, expected)) = (unsafe { paint.blemish(start, offsets) }) else {
            return Ok(());
        };
        let name = Name(self.place);
        self.broke(
            rule,
            format!("{when}byte {offset} of {name} is {found:#04x} and not {expected:#04x}"),
        )
    }

    fn note_refused(&self, layout: Layout) {
        if !self.place.is_added {
            self.judge.with_books(|books| books.note_refused(layout, self.judge.trial.room));
        }
    }

    fn announce(&self, activity: Activity) {
        // Racing threads would queue for the host's cache line.
        if !self.judge.trial.at_once {
            let Place { event, is_added, .. } = self.place;
            self.judge.host.at(if is_added { 0 } else { event }, activity);
        }
    }

    fn broke(&self, rule: Rule, detail: String) -> Result<(), Stop> {
        self.judge.broke(rule, (!self.place.is_added).then_some(self.place.event), detail)
    }
}

/// The block that a call is about.
#[derive(Clone, Copy)]
struct Name(Place);

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Place { slot: Place::PROBE, .. } => f.write_str("a block made after the last event"),
            Place { slot, .. } => write!(f, "#{slot}"),
        }
    }
}

impl Place {
    /// The slot of a block that tests the capacity.
    pub(super) const PROBE: usize = usize::MAX;
}
