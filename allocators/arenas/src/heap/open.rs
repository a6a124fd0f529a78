//! A heap once it has its memory, and the upkeep that spans its shards: frames, the clock, and
//! holding the footprint's peak down.

use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

use super::backing::{Backing, Parts, Reservation};
use super::central::Central;
use super::extents::{OwnerId, Relaxed, ZoneId};
use super::shard::set::{AllLocks, Shards};
use super::shard::{CachePadded, LockedShard};
use crate::lock::{Guard, Lock};

/// The most extents that one call takes from an inbox: its own, or another shard's.
const MOST_COLLECTED: usize = 32;
const MOST_COLLECTED_FOR_ANOTHER: usize = 160;
/// Growth by so many bytes earns the time to take back one more hole from a shard.
const GROWTH_PER_HOLE: usize = 4096;
/// A shard's needs are judged over this many frames.
const SHARD_WINDOW: u32 = 64;
/// Until the heap is told of a frame, it counts one in each such time.
const TICK_MILLISECONDS: u64 = 16;
const LOCKS_PER_CLOCK_READING: u64 = 8;

pub(super) struct OpenHeap {
    pub(super) shards: Shards,
    /// The frames so far in the shards' window. Its lock keeps two frames from ending at once.
    window: CachePadded<Lock<u32>>,
    last_tick: AtomicU32,
    has_frames: AtomicBool,
    /// It is last, so that it outlives the rest.
    reservation: Option<Reservation>,
}

/// No other thread is inside the heap, past its own cache, while this lives.
pub(super) struct Frozen<'a> {
    _window: Guard<'a, u32>,
    _shards: AllLocks<'a>,
}

impl OpenHeap {
    /// # Safety
    /// As for [`Backing::divide`].
    #[cold]
    pub(super) unsafe fn new(backing: &Backing) -> Self {
        // SAFETY: the caller promises the same.
        let Parts { extents, dense, large, records, shards, reservation } =
            unsafe { backing.divide() };
        let capacity = dense.blocks.length() + large.blocks.length();
        let has_huge_pages = matches!(backing, Backing::Growing { huge_pages: true, .. });
        let central = Central::new(extents, [dense, large], records, has_huge_pages);
        let heap = Self {
            shards: Shards::new(extents, capacity, central, shards),
            window: CachePadded(Lock::new(0)),
            last_tick: AtomicU32::new(0),
            has_frames: AtomicBool::new(false),
            reservation,
        };
        heap.last_tick.set(heap.tick().unwrap_or(0));
        heap
    }

    /// Works in a shard, and then does the upkeep that must wait until its lock is free.
    #[inline]
    pub(super) fn with_shard<R>(
        &self,
        id: OwnerId,
        work: impl FnOnce(&mut LockedShard<'_>) -> R,
    ) -> R {
        let mut shard = self.shards.lock(id);
        let times_locked = shard.note_use();
        shard.collect(MOST_COLLECTED);
        let result = work(&mut shard);
        let (growth, overfull) = (shard.growth, shard.overfull);
        drop(shard);
        if let Some(mut other) = overfull.and_then(|id| self.shards.try_lock(id)) {
            other.collect(MOST_COLLECTED_FOR_ANOTHER);
        }
        if growth > 0 {
            self.hold_peak_down(growth);
        }
        if times_locked.is_multiple_of(LOCKS_PER_CLOCK_READING) {
            self.follow_clock();
        }
        result
    }

    pub(super) fn end_frame(&self, frame: &AtomicUsize) {
        let window = &mut *self.window.lock();
        let ends_window = pass_frames(window, 1);
        for mut shard in self.shards.ids().map(|id| self.shards.lock(id)) {
            // SAFETY: that frame ends now.
            unsafe { shard.expire_chunks(frame.get()) };
            tend(&mut shard, ends_window);
        }
        // Only now may a thread put a chunk in the slot that has just been emptied.
        frame.fetch_add(1, Ordering::Release);
        let central = &mut *self.shards.central();
        if !core::mem::replace(&mut central.retention.has_frames, true) {
            self.has_frames.store(true, Ordering::Relaxed);
        }
        central.pass_frames(1);
    }

    /// Returns the shards' free memory to the zones.
    pub(super) fn empty_shards(&self) {
        self.shards.ids().for_each(|id| self.shards.lock(id).give_everything_back());
    }

    pub(super) fn purge(&self) {
        const STEP: usize = 4 << 20;
        self.empty_shards();
        for which in ZoneId::ALL {
            // The count is fixed now, or threads that go on freeing could keep this loop running.
            let steps = self.shards.central().zone(which).purge_steps(STEP);
            for _ in (0..steps).take_while(|_| self.shards.central().zone(which).purge(STEP)) {
                #[cfg(feature = "std")]
                std::thread::yield_now();
            }
            self.shards.central().zone(which).trim();
        }
    }

    #[cfg_attr(not(all(unix, thread_caches)), expect(dead_code, reason = "only a fork needs it"))]
    pub(super) fn freeze(&self) -> Frozen<'_> {
        let _window = self.window.lock();
        Frozen { _window, _shards: self.shards.lock_all() }
    }

    /// The new pages are not yet written, so giving others back now keeps the peak where it was.
    #[cold]
    fn hold_peak_down(&self, growth: usize) {
        let shards = &self.shards;
        let has_surplus = shards.with_surplus().next().is_some();
        let mut wanted =
            if has_surplus { shards.central().reclaim_after_growth(growth) } else { 0 };
        for id in shards.with_surplus() {
            if let Some(mut shard) = (wanted > 0).then(|| shards.try_lock(id)).flatten() {
                shard.collect(MOST_COLLECTED);
                wanted -= wanted.min(shard.give_back(wanted, wanted / GROWTH_PER_HOLE + 1));
            }
        }
        shards.central().after_growth(shards.held_bytes(), growth);
    }

    /// Stands in for the frames of a program that marks none. It waits for no lock.
    #[inline(never)]
    fn follow_clock(&self) {
        let Some(tick) = self.tick().filter(|&tick| tick != self.last_tick.get()) else { return };
        let Some(mut window) = self.window.try_lock() else { return };
        // Another thread may have read the clock later, and come here first.
        let frames @ 1..=0x7fff_ffff = tick.wrapping_sub(self.last_tick.get()) else { return };
        self.last_tick.set(tick);
        let ends_window = pass_frames(&mut window, frames);
        for mut shard in self.shards.ids().filter_map(|id| self.shards.try_lock(id)) {
            tend(&mut shard, ends_window);
        }
        if let Some(mut central) = self.shards.central.try_lock() {
            central.times_locked += 1;
            central.pass_frames(frames);
        }
    }

    fn tick(&self) -> Option<u32> {
        let reservation =
            self.reservation.as_ref().filter(|_| !self.has_frames.load(Ordering::Relaxed))?;
        Some((reservation.memory.now()?.as_millis() as u64 / TICK_MILLISECONDS) as u32)
    }
}

/// Returns whether the shards' window ends.
fn pass_frames(window: &mut u32, frames: u32) -> bool {
    let ends_window = *window + frames >= SHARD_WINDOW;
    *window = if ends_window { 0 } else { *window + frames };
    ends_window
}

fn tend(shard: &mut LockedShard<'_>, ends_window: bool) {
    shard.collect(MOST_COLLECTED);
    if ends_window {
        shard.end_window();
        shard.offer_slabs();
    }
}
