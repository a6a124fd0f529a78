//! Panics on purpose. They bypass the panic hook, in which libFuzzer would end the process.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

struct OnPurpose;

pub(crate) fn unwind() -> ! {
    resume_unwind(Box::new(OnPurpose))
}

/// `None` if `work` called [`unwind`]. Any other panic is a fault, and goes on.
pub(crate) fn caught<R>(work: impl FnOnce() -> R) -> Option<R> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => Some(result),
        Err(payload) if payload.is::<OnPurpose>() => None,
        Err(payload) => resume_unwind(payload),
    }
}
