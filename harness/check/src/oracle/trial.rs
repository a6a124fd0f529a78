//! A trial from start to end, with the rules that take more than one call to break.

use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::Request;

use super::conductor::Conductor;
use super::growth::{Footprints, Trend};
use super::judge::{BlockCall, Judge, Place, Stop};
use super::stage::Stage;
use super::{Activity, Ending, Feed, Host, Tally, Tested, Trial};
use crate::violation::Rule;

/// While threads run at once a frame's end stops them all, so few are added.
const WORK_PER_RACING_FRAME: u64 = 16 << 10;
/// Enough for a leak of a page in each to show as a rise.
const LEAST_REPEATS: u64 = 4;
/// An allocator may put off its frees for this long.
const FRAMES_TO_SETTLE: usize = 32;

/// Runs a trial. After a broken rule the allocator is left as it is, with its blocks.
pub fn run(
    tested: &dyn Tested,
    trial: &Trial,
    feed: &mut dyn Feed,
    host: &dyn Host,
) -> Result<Tally, Ending> {
    let trial = &Trial { at_once: trial.at_once && tested.is_thread_safe(), ..*trial };
    let stage = Stage::new(Judge::new(trial, host, tested.region()));
    let (mut events, mut obstacle, mut footprints) = (0, None, Footprints::default());
    // The capacity is tried with new calls, once the first thread has given up its caches too.
    let mut phase = |work: &mut dyn FnMut(&mut Course<'_, '_>) -> Result<(), Stop>, leads| {
        stage.catching(|| {
            tested.with_calls(&mut |calls| {
                std::thread::scope(|scope| {
                    let conductor = Conductor::new(scope, (&stage, tested), calls, leads);
                    let mut course = Course { conductor, judge: &stage.judge, tested };
                    let _ = work(&mut course);
                    events += course.conductor.events;
                    obstacle = course.conductor.obstacle.take();
                });
            });
        });
        obstacle.is_none() && stage.go_on().is_ok()
    };
    let leads_first_thread = !feed.first_thread_ends();
    if phase(&mut |course| course.repeat(feed, &mut footprints), leads_first_thread) {
        phase(&mut |course| course.reclaim(), true);
    }
    let refusals = stage.judge.with_books(|books| (books.has_refused, books.surprises));
    let (has_refused, surprises) = refusals.unwrap_or_default();
    let has_served = stage.judge.has_served.load(Relaxed);
    match (stage.judge.verdict.into_inner(), obstacle) {
        (Some(violation), _) => Err(Ending::Broke(violation)),
        (None, Some(error)) => Err(Ending::NoThread(error)),
        (None, None) => {
            Ok(Tally { events, growth: footprints.growth(), has_served, has_refused, surprises })
        }
    }
}

struct Course<'scope, 'env> {
    conductor: Conductor<'scope, 'env>,
    judge: &'env Judge<'env>,
    tested: &'env dyn Tested,
}

impl Course<'_, '_> {
    fn repeat(&mut self, feed: &mut dyn Feed, footprints: &mut Footprints) -> Result<(), Stop> {
        let trial = self.judge.trial;
        let mut work_at_frame = 0;
        for repeats in 1_u64.. {
            while let Some(events) = feed.next() {
                events.iter().try_for_each(|event| self.conductor.take(event))?;
            }
            self.conductor.wind_up()?;
            if trial.effort == 0 {
                break;
            }
            // A trace with no calls must come to an end too.
            self.conductor.work += 1;
            if !trial.at_once || self.conductor.work - work_at_frame > WORK_PER_RACING_FRAME {
                self.conductor.add_frame()?;
                work_at_frame = self.conductor.work;
            }
            if repeats.is_power_of_two() {
                self.conductor.flush()?;
                if !self.is_growing(footprints, repeats)?
                    && self.conductor.work >= trial.effort
                    && repeats >= LEAST_REPEATS
                {
                    break;
                }
            }
        }
        self.conductor.flush()?;
        self.judge.host.relent();
        self.judge.host.at(0, Activity::Calling);
        self.conductor.end_threads()
    }

    fn is_growing(&self, footprints: &mut Footprints, repeats: u64) -> Result<bool, Stop> {
        let (Judge { trial, region, .. }, work) = (self.judge, self.conductor.work);
        if trial.waived.contains(Rule::Footprint) {
            return Ok(false);
        }
        let footprint = self.footprint();
        // An allocator may wander through the whole of a bounded heap.
        let heap = region.as_ref().map(|region| region.len() as u64).or(trial.largest);
        let excused = heap.unwrap_or(0) + 2 * (256 * (work / repeats)).min(trial.patience.bytes);
        let growth = match footprints.add(footprint, work, excused, trial.patience) {
            Trend::Flat => return Ok(false),
            Trend::Rising => return Ok(true),
            Trend::Leaking(growth) => growth,
        };
        self.judge.host.at(0, Activity::Calling);
        self.tested.purge();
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
        self.judge.broke(Rule::Footprint, None, detail).map(|()| false)
    }

    fn footprint(&self) -> u64 {
        let of_pages = || self.judge.with_books(|books| books.footprint());
        self.judge.host.footprint().or_else(of_pages).unwrap_or(0)
    }

    /// With nothing live and no other thread, asks again for what has been served before.
    fn reclaim(&mut self) -> Result<(), Stop> {
        if self.judge.trial.waived.contains(Rule::Capacity) {
            return Ok(());
        }
        let served = self.judge.with_books(|books| books.served.clone()).unwrap_or_default();
        let largest = self.judge.trial.largest.filter(|&size| size > 0);
        let largest = largest.and_then(|size| Layout::from_size_align(size as usize, 8).ok());
        let when_new = largest.map(|layout| (layout, "when it was new"));
        for (layout, when) in when_new.into_iter().chain(served.into_iter().map(|l| (l, "earlier")))
        {
            if self.serves(layout)? {
                continue;
            }
            (0..FRAMES_TO_SETTLE).try_for_each(|_| self.conductor.add_frame())?;
            self.conductor.flush()?;
            self.tested.purge();
            if !self.serves(layout)? {
                let (size, align) = (layout.size(), layout.align());
                let detail =
                    format!("it then refused alloc({size}, align {align}), which it served {when}");
                return self.judge.broke(Rule::Capacity, None, detail);
            }
        }
        Ok(())
    }

    fn serves(&mut self, layout: Layout) -> Result<bool, Stop> {
        let place = Place { event: 0, slot: Place::PROBE, is_added: true };
        let (alloc, mut tenant) =
            (BlockCall::Alloc { request: Request::new(layout), zeroed: false }, None);
        // SAFETY: one block, which is not empty, is made and freed on the only thread.
        unsafe {
            self.judge.call(self.conductor.calls, place, alloc, &mut tenant)?;
            let is_served = tenant.is_some();
            self.judge.call(self.conductor.calls, place, BlockCall::Free, &mut tenant)?;
            Ok(is_served)
        }
    }
}
