//! Decides when free pages go back to the system. Each costs a system call now and a page fault
//! later, so it needs one of three reasons. Each method says how many bytes to give back now.

/// The least that is worth a system call.
pub(super) const STEP: usize = 256 << 10;
/// The most that one frame asks of a zone.
const FRAME_STEP: usize = 1 << 20;
/// The most frames that one call makes up for, where a clock stands in for them.
const MOST_FRAME_STEPS: u32 = 4;
/// Free pages that are always kept.
const SLACK: usize = 1 << 20;
/// Free pages that a program with no frames may keep for a while, however little it uses.
const FRAMELESS_SLACK: usize = 32 << 20;
/// Pages that stay free for this many frames are not needed.
const IDLE_FRAMES: u32 = 256;

#[derive(Clone, Copy)]
pub(super) struct ZoneBytes {
    /// Bytes in extents.
    pub(super) used: usize,
    /// Bytes in pages that may be resident.
    pub(super) dirty: usize,
    /// Dirty bytes that are free, in holes that are worth a system call.
    pub(super) idle: usize,
}

impl core::ops::Add for ZoneBytes {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            used: self.used + other.used,
            dirty: self.dirty + other.dirty,
            idle: self.idle + other.idle,
        }
    }
}

/// The bytes that the zones count as used, but that the shards hold free or for a short time.
#[derive(Clone, Copy, Default)]
pub(super) struct ShardBytes {
    /// Free now.
    pub(super) free: usize,
    /// The most that were ever in the chunks of scope and frame arenas.
    pub(super) peak_chunks: usize,
}

/// The two heap-wide reasons: the footprint's peak, and a program with no frames.
pub(super) struct Retention {
    pub(super) peak_used: usize,
    /// The same without the shards' free bytes, as seen whenever the footprint grew.
    peak_live: usize,
    peak_dirty: usize,
    /// What has gone back in this window of frames to hold the peak down: from the shards to the
    /// zones, and from the zones to the system.
    reclaimed_for_peak: usize,
    given_for_peak: usize,
    frames_in_window: u32,
    pub(super) has_frames: bool,
    /// The footprint from which a program with no frames has shrunk, and how much it has regrown.
    shrank_from: usize,
    regrown: usize,
}

impl Retention {
    pub(super) const NEW: Self = Self {
        peak_used: 0,
        peak_live: 0,
        peak_dirty: 0,
        reclaimed_for_peak: 0,
        given_for_peak: 0,
        frames_in_window: 0,
        has_frames: false,
        shrank_from: 0,
        regrown: 0,
    };

    #[inline]
    pub(super) fn on_alloc(&mut self, totals: ZoneBytes, new_dirty: usize) {
        self.peak_used = self.peak_used.max(totals.used);
        if totals.dirty <= self.shrank_from {
            self.regrown = (self.regrown + new_dirty).min(self.shrank_from);
        }
    }

    /// The footprint should not reach a new high while shards hold free bytes. Says how many to
    /// take from them. Once a whole heap's worth has been taken, the threads need them, so this
    /// stops.
    pub(super) fn reclaim_after_growth(&mut self, totals: ZoneBytes, new_dirty: usize) -> usize {
        if totals.dirty <= self.peak_dirty || self.reclaimed_for_peak >= self.peak_live {
            return 0;
        }
        self.reclaimed_for_peak += new_dirty.max(STEP);
        new_dirty.max(STEP)
    }

    /// New pages must not push the footprint far past the most that was ever in use. Once a whole
    /// heap's worth has gone back for that reason, the program is alternating between sizes, so
    /// this stops.
    pub(super) fn after_growth(
        &mut self,
        totals: ZoneBytes,
        shards: ShardBytes,
        new_dirty: usize,
    ) -> usize {
        self.peak_live = self.peak_live.max(totals.used.saturating_sub(shards.free));
        // The arenas' next burst will want its pages at once.
        let ceiling = self.peak_live + (self.peak_live / 32).max(SLACK) + shards.peak_chunks;
        let excess = totals.dirty.saturating_sub(ceiling).min(new_dirty);
        let gives = excess > 0 && totals.idle >= STEP && self.given_for_peak < self.peak_live;
        let bytes = if gives { excess.max(STEP) } else { 0 };
        self.given_for_peak += bytes;
        self.peak_dirty = self.peak_dirty.max(totals.dirty.saturating_sub(bytes));
        bytes
    }

    /// With no frames to wait for, a heap with much that is free shrinks as it is freed. But it may
    /// keep as many more pages as it has wanted again, so that a buffer which comes and goes is
    /// left alone.
    #[inline]
    pub(super) fn after_free(&mut self, totals: ZoneBytes, freed: usize) -> usize {
        let kept = (totals.used / 4).max(FRAMELESS_SLACK + self.regrown);
        let excess = totals.idle.saturating_sub(kept);
        if excess == 0 || self.has_frames {
            return 0;
        }
        self.shrank_from = self.shrank_from.max(totals.dirty);
        // What it may keep falls with its use, so it must give back more than was freed.
        excess.min(freed.saturating_mul(2)).max(STEP)
    }

    pub(super) fn pass_frames(&mut self, frames: u32) {
        self.frames_in_window = self.frames_in_window.saturating_add(frames);
        if self.frames_in_window >= IDLE_FRAMES {
            (self.frames_in_window, self.reclaimed_for_peak, self.given_for_peak) = (0, 0, 0);
        }
    }
}

/// The third reason: what was free in a zone through a whole window of frames goes back during the
/// next.
pub(super) struct Decay {
    frames_in_window: u32,
    least_idle_in_window: usize,
    surplus: usize,
}

impl Decay {
    pub(super) const NEW: Self =
        Self { frames_in_window: 0, least_idle_in_window: usize::MAX, surplus: 0 };

    #[inline]
    pub(super) fn observe(&mut self, totals: ZoneBytes) {
        self.least_idle_in_window = self.least_idle_in_window.min(totals.idle);
    }

    pub(super) fn after_frames(&mut self, frames: u32, totals: ZoneBytes) -> usize {
        self.observe(totals);
        self.frames_in_window = self.frames_in_window.saturating_add(frames);
        // If the pages are wanted again, they are no longer surplus.
        self.surplus = self.surplus.min(self.least_idle_in_window);
        if self.frames_in_window >= IDLE_FRAMES {
            *self = Self { surplus: self.least_idle_in_window, ..Self::NEW };
        }
        if self.surplus < SLACK + STEP {
            return 0;
        }
        let step = (self.surplus / 32).clamp(STEP, FRAME_STEP);
        (step * frames.min(MOST_FRAME_STEPS) as usize).min(self.surplus - SLACK)
    }

    pub(super) fn gave_back(&mut self, bytes: usize) {
        self.surplus -= bytes;
    }
}
