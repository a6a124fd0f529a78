//! Decides when free pages go back to the system. Each costs a system call now and a page fault
//! later, so it needs one of three reasons. Each method says how many bytes to give back now.

/// The least that is worth a system call.
pub(super) const STEP: usize = 256 << 10;
/// The most that one frame asks of a zone.
const FRAME_STEP: usize = 1 << 20;
/// Free pages that are always kept.
const SLACK: usize = 1 << 20;
/// Free pages that a program with no frames may keep, if it uses less than this.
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

/// The two heap-wide reasons: the footprint's peak, and a program with no frames.
pub(super) struct Retention {
    pub(super) peak_used: usize,
    /// Bytes in the chunks of scope and frame arenas, now and at their most.
    chunks: usize,
    peak_chunks: usize,
    /// What has gone back in this window of frames to hold the peak down.
    given_for_peak: usize,
    /// Or `None` before the first frame.
    frames: Option<u32>,
    /// The footprint from which a program with no frames has shrunk, and how much it has regrown.
    shrank_from: usize,
    regrown: usize,
}

impl Retention {
    pub(super) const NEW: Self = Self {
        peak_used: 0,
        chunks: 0,
        peak_chunks: 0,
        given_for_peak: 0,
        frames: None,
        shrank_from: 0,
        regrown: 0,
    };

    /// New pages must not push the footprint far past the most that was ever in use. Once a whole
    /// heap's worth has gone back for that reason, the program is alternating between sizes, so
    /// this stops.
    #[inline]
    pub(super) fn after_alloc(&mut self, totals: ZoneBytes, new_dirty: usize) -> usize {
        self.peak_used = self.peak_used.max(totals.used);
        if totals.dirty <= self.shrank_from {
            self.regrown = (self.regrown + new_dirty).min(self.shrank_from);
        }
        // The arenas' next burst will want its pages at once.
        let ceiling = self.peak_used + (self.peak_used / 16).max(SLACK) + self.peak_chunks;
        let excess = totals.dirty.saturating_sub(ceiling).min(new_dirty);
        if excess == 0 || totals.idle < STEP || self.given_for_peak >= self.peak_used {
            return 0;
        }
        self.given_for_peak += excess.max(STEP);
        excess.max(STEP)
    }

    /// With no frames to wait for, a heap that is mostly free shrinks as it is freed. But it may
    /// keep as many more pages as it has wanted again, so that a buffer which comes and goes is
    /// left alone.
    #[inline]
    pub(super) fn after_free(&mut self, totals: ZoneBytes, freed: usize) -> usize {
        let excess = totals.idle.saturating_sub(totals.used.max(FRAMELESS_SLACK + self.regrown));
        if excess == 0 || self.frames.is_some() {
            return 0;
        }
        self.shrank_from = self.shrank_from.max(totals.dirty);
        excess.min(freed).max(STEP)
    }

    pub(super) fn chunk_taken(&mut self, bytes: usize) {
        self.chunks += bytes;
        self.peak_chunks = self.peak_chunks.max(self.chunks);
    }

    pub(super) fn chunk_freed(&mut self, bytes: usize) {
        self.chunks -= bytes;
    }

    pub(super) fn end_frame(&mut self) {
        self.frames = Some(self.frames.map_or(0, |frames| (frames + 1) % IDLE_FRAMES));
        if self.frames == Some(0) {
            self.given_for_peak = 0;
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

    pub(super) fn after_frame(&mut self, totals: ZoneBytes) -> usize {
        self.observe(totals);
        self.frames_in_window += 1;
        // If the pages are wanted again, they are no longer surplus.
        self.surplus = self.surplus.min(self.least_idle_in_window);
        if self.frames_in_window == IDLE_FRAMES {
            *self = Self { surplus: self.least_idle_in_window, ..Self::NEW };
        }
        if self.surplus < SLACK + STEP { 0 } else { (self.surplus / 32).clamp(STEP, FRAME_STEP) }
    }

    pub(super) fn gave_back(&mut self, bytes: usize) {
        self.surplus -= bytes;
    }
}
