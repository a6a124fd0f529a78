//! Has several replays take short turns on the machine.
//!
//! A shared machine changes speed by a third or more, for seconds at a time. Replays that follow one
//! another would each meet another speed. Replays that advance together meet the same.

use std::panic::resume_unwind;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Long beside the time that it takes to warm a cache again.
const TURN: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(crate) struct Interleaver {
    jobs: Mutex<Vec<Job>>,
    changed: Condvar,
}

/// The first in the list is the one that runs.
struct Job {
    thread: ThreadId,
    /// How far it is through its trace.
    event: u64,
    turn_began: Instant,
}

/// Ends a job's turns, even if it panics.
struct Leave<'a>(&'a Interleaver);

impl Drop for Leave<'_> {
    fn drop(&mut self) {
        let mut jobs = self.0.jobs();
        jobs.remove(0);
        self.0.give_turn(&mut jobs);
    }
}

impl Interleaver {
    /// Does the jobs, each on its own thread, and only one at any moment.
    pub(crate) fn run<T: Send, F: FnOnce() -> T + Send>(&self, jobs: Vec<F>) -> Vec<T> {
        thread::scope(|scope| {
            let mut listed = self.jobs();
            let spawn = |job: F| {
                let thread = scope.spawn(move || {
                    self.wait_for_turn(self.jobs());
                    let _leave = Leave(self);
                    job()
                });
                listed.push(Job {
                    thread: thread.thread().id(),
                    event: 0,
                    turn_began: Instant::now(),
                });
                thread
            };
            let threads = Vec::from_iter(jobs.into_iter().map(spawn));
            drop(listed);
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    /// Says how far the running job has come. If another's turn is due, waits for its own next turn,
    /// and holds what `pause` gives meanwhile.
    pub(crate) fn reached<G>(&self, event: u64, pause: impl FnOnce() -> G) {
        let mut jobs = self.jobs();
        let [job, others @ ..] = &mut jobs[..] else { return };
        job.event = event;
        if job.turn_began.elapsed() >= TURN && others.iter().any(|other| other.event < event) {
            let _paused = pause();
            self.give_turn(&mut jobs);
            self.wait_for_turn(jobs);
        }
    }

    /// The one that is furthest behind goes next.
    fn give_turn(&self, jobs: &mut [Job]) {
        jobs.sort_by_key(|job| job.event);
        self.changed.notify_all();
    }

    fn wait_for_turn(&self, jobs: MutexGuard<'_, Vec<Job>>) {
        let waited = self.changed.wait_while(jobs, |jobs| jobs[0].thread != thread::current().id());
        waited.unwrap_or_else(PoisonError::into_inner)[0].turn_began = Instant::now();
    }

    fn jobs(&self) -> MutexGuard<'_, Vec<Job>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_job_that_is_furthest_behind_goes_next() {
        let (interleaver, log) = (&Interleaver::default(), &Mutex::new(String::new()));
        let job = |(name, stride): (char, usize)| {
            move || {
                for event in (stride..=6).step_by(stride) {
                    log.lock().unwrap().push(name);
                    thread::sleep(TURN);
                    interleaver.reached(event as u64, || ());
                }
                name
            }
        };
        assert_eq!(interleaver.run([('a', 3), ('b', 1)].map(job).into()), ['a', 'b']);
        assert_eq!(*log.lock().unwrap(), "abbbbabb");
    }

    #[test]
    fn a_job_that_panics_leaves_none_waiting() {
        let job = |fails: bool| move || assert!(!fails);
        assert!(
            std::panic::catch_unwind(|| Interleaver::default().run([true, false].map(job).into()))
                .is_err()
        );
    }
}
