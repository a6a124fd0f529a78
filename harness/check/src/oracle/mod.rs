//! The oracle: it makes a trace's calls, and checks every rule.
//!
//! A *trial* plays the events, and frees what they leave. It repeats that for as long as it is told
//! to, or as the footprint grows. Then it ends the threads, and asks for its capacity back.

mod calls;
mod canary;
mod checker;
mod dispatcher;
mod executor;
mod fill;
mod growth;
mod shadow_map;
mod totals;
mod trial;

use unheap_trace::{Action, Event};

pub use crate::sizes::{HEAPS, STARVED_ROOM};
use crate::violation::{Rules, Violation};
pub use calls::AllocatorUnderTest;
pub use canary::Canary;
pub(crate) use fill::work_units;
pub use growth::LeakThreshold;
pub use totals::{Refusal, TrialTotals};
pub use trial::run;

/// The conditions of a trial. By default it plays the events once, in order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trial {
    /// As [`first_thread_ends`] says of the events.
    pub first_thread_ends: bool,
    /// Whether threads run at once. If not, they take turns in the trace's order.
    pub at_once: bool,
    /// The least work to do. A call is 1, and so are 256 bytes written. With 0 nothing is repeated.
    pub effort: u64,
    /// How much growth makes a leak.
    pub leak_threshold: LeakThreshold,
    /// The largest block that a bounded heap served when it was new.
    pub largest: Option<u64>,
    /// The bytes that the allocator can be expected to find.
    pub room: u64,
    /// A larger request counts as refused, and is not made, unless it is beyond any machine.
    pub most_bytes: Option<u64>,
    /// The rules that are not checked.
    pub waived: Rules,
}

/// Why a trial has no totals.
#[derive(Debug)]
pub enum TrialError {
    /// The allocator broke a rule.
    Broke(Violation),
    /// The system would not start a thread.
    NoThread(std::io::Error),
}

/// What the oracle is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Call the allocator.
    Calling,
    /// Read or write a live block.
    Touching,
}

/// The process that a trial runs in. The defaults suit one that is not the trial's alone.
pub trait TrialHost: Sync {
    /// Says where the trial is, in case it goes no further. Event 0 is any call that it has added.
    fn at(&self, _event: u64, _: Activity) {}

    /// A rule has been broken. The allocator may not survive the tidying up that follows this call.
    fn on_violation(&self, _: &Violation) {}

    /// The allocator has made its first block, so memory may now be limited.
    fn limit_memory(&self) {}

    /// The events are over, so any limit on memory must be lifted.
    fn lift_memory_limit(&self) {}

    /// The allocator's resident bytes. Without them, the pages that blocks have had are counted.
    fn footprint(&self) -> Option<u64> {
        None
    }
}

/// Passes all of a trace's events to a function, a batch at a time, whenever it is called.
pub type PlayEvents<'a> = dyn FnMut(&mut dyn FnMut(&[Event])) + 'a;

/// Whether the first thread ends among these events.
pub fn first_thread_ends(events: &[Event]) -> bool {
    events.iter().any(|event| event.action == Action::ThreadEnd && event.thread.index() == 0)
}

/// The largest size, up to `most`, that `is_served`, or 0.
pub fn largest_served<E>(
    most: u64,
    mut is_served: impl FnMut(u64) -> Result<bool, E>,
) -> Result<u64, E> {
    let (mut served, mut refused, mut size) = (0, most + 1, most);
    while refused - served > 1 {
        *(if is_served(size)? { &mut served } else { &mut refused }) = size;
        size = served.midpoint(refused);
    }
    Ok(served)
}
