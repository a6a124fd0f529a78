//! A trial from start to end, with the rules that take more than one call to break.

use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;

use super::checker::{Checker, Stop};
use super::dispatcher::Dispatcher;
use super::executor::Executor;
use super::growth::{Footprints, Trend};
use super::{Activity, AllocatorUnderTest, PlayEvents, Trial, TrialError, TrialHost, TrialTotals};
use crate::violation::Rule;

/// While threads run at once a frame's end stops them all, so few are added.
const WORK_PER_RACING_FRAME: u64 = 16 << 10;
/// Enough for a leak of a page in each to show as a rise.
const LEAST_REPEATS: u64 = 4;
/// An allocator may put off its frees for this long.
const FRAMES_TO_SETTLE: usize = 32;

/// Runs a trial. After a broken rule the allocator is left as it is, with its blocks.
///
/// # Safety
/// `play` must give the events of a valid trace, from its start. Until this returns, nothing else may
/// end the back end's frames, or call one that is not thread-safe.
pub unsafe fn run(
    tested: &AllocatorUnderTest<'_>,
    trial: &Trial,
    play: &mut PlayEvents<'_>,
    host: &dyn TrialHost,
) -> Result<TrialTotals, TrialError> {
    let trial = &Trial { at_once: trial.at_once && tested.is_thread_safe, ..*trial };
    let executor = Executor::new(Checker::new(trial, host, tested));
    let (mut events, mut spawn_error, mut footprints) = (0, None, Footprints::default());
    // The capacity is tried with new calls, once the first thread has given up its caches too.
    let mut phase = |work: &mut dyn FnMut(&mut TrialRun<'_, '_>) -> Result<(), Stop>,
                     runs_first_thread| {
        executor.catch_panic(|| {
            tested.backend.with_calls(&mut |calls| {
                std::thread::scope(|scope| {
                    let dispatcher = Dispatcher::new(scope, &executor, calls, runs_first_thread);
                    let mut run = TrialRun { dispatcher, checker: &executor.checker };
                    let _ = work(&mut run);
                    events += run.dispatcher.events;
                    spawn_error = run.dispatcher.spawn_error.take();
                });
            });
        });
        spawn_error.is_none() && executor.check_not_stopped().is_ok()
    };
    if phase(&mut |run| run.repeat(play, &mut footprints), !trial.first_thread_ends) {
        phase(&mut |run| run.check_capacity(), true);
    }
    let refusals = executor.checker.with_shadow_map(|map| map.totals).unwrap_or_default();
    let has_served = executor.checker.has_served.load(Relaxed);
    let totals = TrialTotals { events, growth: footprints.growth(), has_served, ..refusals };
    let broke = executor.checker.violation.into_inner().map(TrialError::Broke);
    broke.or(spawn_error.map(TrialError::NoThread)).map_or(Ok(totals), Err)
}

struct TrialRun<'scope, 'env> {
    dispatcher: Dispatcher<'scope, 'env>,
    checker: &'env Checker<'env>,
}

impl TrialRun<'_, '_> {
    fn repeat(
        &mut self,
        play: &mut PlayEvents<'_>,
        footprints: &mut Footprints,
    ) -> Result<(), Stop> {
        let trial = self.checker.trial;
        let mut work_at_frame = 0;
        for repeats in 1_u64.. {
            let mut played = Ok(());
            play(&mut |events| {
                played =
                    played.and_then(|()| events.iter().try_for_each(|it| self.dispatcher.take(it)));
            });
            played?;
            self.dispatcher.free_leftovers()?;
            if trial.effort == 0 {
                break;
            }
            // A trace with no calls must come to an end too.
            self.dispatcher.work += 1;
            if !trial.at_once || self.dispatcher.work - work_at_frame > WORK_PER_RACING_FRAME {
                self.dispatcher.add_frame()?;
                work_at_frame = self.dispatcher.work;
            }
            if repeats.is_power_of_two() {
                self.dispatcher.flush()?;
                if !self.is_growing(footprints, repeats)?
                    && self.dispatcher.work >= trial.effort
                    && repeats >= LEAST_REPEATS
                {
                    break;
                }
            }
        }
        self.dispatcher.flush()?;
        self.checker.host.lift_memory_limit();
        self.checker.host.at(0, Activity::Calling);
        self.dispatcher.end_threads()
    }

    fn is_growing(&self, footprints: &mut Footprints, repeats: u64) -> Result<bool, Stop> {
        let (Checker { trial, tested, .. }, work) = (self.checker, self.dispatcher.work);
        if trial.waived.contains(Rule::Footprint) {
            return Ok(false);
        }
        let footprint = self.footprint();
        // An allocator may wander through the whole of a bounded heap.
        let heap = tested.region.as_ref().map(|region| region.len() as u64).or(trial.largest);
        let allowed_growth =
            heap.unwrap_or(0) + 2 * (256 * (work / repeats)).min(trial.leak_threshold.bytes);
        let growth = match footprints.add(footprint, work, allowed_growth, trial.leak_threshold) {
            Trend::Flat => return Ok(false),
            Trend::Rising => return Ok(true),
            Trend::Leaking(growth) => growth,
        };
        self.checker.host.at(0, Activity::Calling);
        self.checker.tested.backend.purge();
        if self.footprint() < footprint.saturating_sub(growth / 2) {
            return Ok(false);
        }
        let (mib, each) =
            (growth as f64 / f64::from(1 << 20), growth as f64 / (repeats - 1) as f64);
        let detail = format!(
            "it grew by {mib:.1} MiB in {repeats} repeats, or {each:.*} bytes in each, with \
             everything freed between them",
            if each < 10.0 { 2 } else { 0 }
        );
        self.checker.broke(Rule::Footprint, None, detail).map(|()| false)
    }

    fn footprint(&self) -> u64 {
        let of_pages = || self.checker.with_shadow_map(|map| map.footprint());
        self.checker.host.footprint().or_else(of_pages).unwrap_or(0)
    }

    /// With nothing live and no other thread, asks again for what has been served before.
    fn check_capacity(&mut self) -> Result<(), Stop> {
        if self.checker.trial.waived.contains(Rule::Capacity) {
            return Ok(());
        }
        let served = self.checker.with_shadow_map(|map| map.served.clone()).unwrap_or_default();
        let largest = self.checker.trial.largest.filter(|&size| size > 0);
        let largest = largest.and_then(|size| Layout::from_size_align(size as usize, 8).ok());
        let when_new = largest.map(|layout| (layout, "when it was new"));
        let earlier = served.into_iter().map(|layout| (layout, "earlier"));
        for (layout, when) in when_new.into_iter().chain(earlier) {
            if self.serves(layout)? {
                continue;
            }
            (0..FRAMES_TO_SETTLE).try_for_each(|_| self.dispatcher.add_frame())?;
            self.dispatcher.flush()?;
            self.checker.tested.backend.purge();
            if !self.serves(layout)? {
                let (size, align) = (layout.size(), layout.align());
                let detail =
                    format!("it then refused alloc({size}, align {align}), which it served {when}");
                return self.checker.broke(Rule::Capacity, None, detail);
            }
        }
        Ok(())
    }

    fn serves(&mut self, layout: Layout) -> Result<bool, Stop> {
        // SAFETY: no layout that was served is empty, and the other threads have ended.
        unsafe { self.checker.serves(self.dispatcher.calls, layout) }
    }
}
