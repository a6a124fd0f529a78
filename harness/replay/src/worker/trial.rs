//! The worker's end of a trial.

use std::convert::Infallible;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::{Backend, Visitor};
use unheap_check::Violation;
use unheap_check::oracle::{Activity, AllocatorUnderTest, TrialError, TrialHost, run};
use unheap_trace::Event;

use super::channel::ParentChannel;
use crate::os::process;
use crate::shared::status;
use crate::trial::protocol::TrialState;

/// What a starved back end may still map: enough to get going, and soon spent.
const HEADROOM_BYTES: u64 = 8 << 20;

impl Visitor for &ParentChannel<TrialState> {
    type Output = Infallible;

    fn visit<B: Backend>(self, backend: &B) -> Infallible {
        let Some(tested) = AllocatorUnderTest::new(backend) else {
            let reason = "its blocks are only addresses, which cannot be checked; choose another";
            self.stop(status::REJECTED, |reply| reply.text.set(reason))
        };
        self.amend_reply(|reply| reply.traits.set(&backend.traits()));
        self.at(0, Activity::Calling);
        // SAFETY: the parent gives a valid trace's events, and only the oracle calls the back end.
        match unsafe { run(&tested, &self.job.trial, &mut |take| self.play_events(take), self) } {
            Ok(totals) => self.stop(status::DONE, |reply| reply.body.set_totals(&totals)),
            Err(TrialError::Broke(violation)) => {
                self.stop(status::VIOLATED, |reply| reply.set_violation(&violation))
            }
            Err(TrialError::NoThread(error)) => self.give_up(&error),
        }
    }
}

impl TrialHost for ParentChannel<TrialState> {
    fn at(&self, event: u64, activity: Activity) {
        let state = self.state();
        state.event.store(event, Relaxed);
        state.is_touching.store((activity == Activity::Touching).into(), Relaxed);
        self.heartbeat();
    }

    fn on_violation(&self, violation: &Violation) {
        self.stop(status::VIOLATED, |reply| reply.set_violation(violation));
    }

    fn limit_memory(&self) {
        if self.job.is_starved {
            process::limit_data(self.memory().committed + HEADROOM_BYTES)
                .unwrap_or_else(|error| self.give_up(&error));
        }
    }

    fn lift_memory_limit(&self) {
        if self.job.is_starved {
            process::limit_data(u64::MAX).unwrap_or_else(|error| self.give_up(&error));
        }
    }

    fn footprint(&self) -> Option<u64> {
        self.statm.read().ok().map(|bytes| bytes.anonymous)
    }
}

impl ParentChannel<TrialState> {
    fn play_events(&self, take: &mut dyn FnMut(&[Event])) {
        let state = self.state();
        loop {
            if !self.job.is_whole {
                // No other thread is at work between batches.
                self.exchange(status::WANTS_EVENTS);
            }
            let count = state.count.load(Relaxed) as usize;
            // SAFETY: the parent wrote this many, and leaves them until it is asked for more.
            take(unsafe { slice::from_raw_parts(state.events.get().cast(), count) });
            if self.job.is_whole || count == 0 {
                return;
            }
        }
    }
}
