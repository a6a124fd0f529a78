//! What a child does with the work.

use std::backtrace::Backtrace;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::counter::{self, Counts};
use super::{Failure, Harm, stack};

#[derive(Clone, Copy)]
pub(super) enum AttemptTask {
    Check(Option<Failure>),
    /// Finds where the allocation with this number is made.
    Locate(u64),
}

pub(super) enum Outcome {
    Clean { allocations: u64 },
    Harmed(Harm),
    Located(String),
}

/// Those of any thread, since a panic in one often leads to a vaguer one in another.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Takes each of std's locks that an attempt may need. It never returns if another thread held one
/// at the fork.
pub(super) fn prepare() {
    panic::set_hook(Box::new(|info| {
        counter::uncounted(|| {
            let place = info.location().map(|place| format!(" ({place})")).unwrap_or_default();
            let message = info.payload().downcast_ref::<&str>().copied();
            let message = message.or(info.payload().downcast_ref::<String>().map(String::as_str));
            panics().push(format!("{}{place}", message.unwrap_or("no message")));
        });
    }));
    drop((io::stdout().lock(), io::stderr().lock(), Backtrace::force_capture()));
}

pub(super) fn perform(task: AttemptTask, work: &dyn Fn()) -> Outcome {
    let outcome = observe(None, work).and_then(|_| match task {
        AttemptTask::Check(failure) => check(failure, work),
        AttemptTask::Locate(allocation) => {
            let stack = counter::locate(allocation, || _ = survives(work));
            Ok(Outcome::Located(stack.map(stack::of_the_work).unwrap_or_default()))
        }
    });
    outcome.unwrap_or_else(Outcome::Harmed)
}

fn check(failure: Option<Failure>, work: &dyn Fn()) -> Result<Outcome, Harm> {
    let Counts { allocations, blocks, .. } = observe(failure, work)?;
    // The path of an error may have a lazy static of its own.
    if blocks > 0
        && let Counts { blocks: blocks @ 1.., bytes, .. } = observe(failure, work)?
    {
        return Err(Harm::Leak { blocks: blocks as u64, bytes: bytes.max(0) as u64 });
    }
    Ok(Outcome::Clean { allocations })
}

fn observe(failure: Option<Failure>, work: &dyn Fn()) -> Result<Counts, Harm> {
    let mut has_returned = false;
    let counts = counter::watch(failure, || has_returned = survives(work));
    let messages = std::mem::take(&mut *panics());
    if has_returned { Ok(counts) } else { Err(Harm::Panic(messages.join("; then "))) }
}

fn survives(work: &dyn Fn()) -> bool {
    panic::catch_unwind(AssertUnwindSafe(work)).is_ok()
}

fn panics() -> MutexGuard<'static, Vec<String>> {
    PANICS.lock().unwrap_or_else(PoisonError::into_inner)
}
