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
pub(super) struct Totals {
    /// Bytes in extents.
    pub(super) used: usize,
    /// Bytes in pages that may be resident.
    pub(super) dirty: usize,
}

impl Totals {
    #[inline]
    pub(super) fn idle(self) -> usize {
        self.dirty.saturating_sub(self.used)
    }
}

/// The reasons that concern the whole heap.
pub(super) struct Retention {
    pub(super) peak_used: usize,
    pub(super) has_frames: bool,
}

impl Retention {
    pub(super) const NEW: Self = Self { peak_used: 0, has_frames: false };

    /// New pages must not push the footprint far past the most that was ever in use.
    #[inline]
    pub(super) fn after_alloc(&mut self, totals: Totals, new_dirty: usize) -> usize {
        self.peak_used = self.peak_used.max(totals.used);
        let ceiling = self.peak_used + (self.peak_used / 16).max(SLACK);
        match totals.dirty.saturating_sub(ceiling).min(new_dirty) {
            0 => 0,
            excess => excess.max(STEP),
        }
    }

    /// With no frames to wait for, a heap that is mostly free shrinks as it is freed.
    #[inline]
    pub(super) fn after_free(&self, totals: Totals, freed: usize) -> usize {
        match totals.idle().saturating_sub(totals.used.max(FRAMELESS_SLACK)) {
            excess if excess == 0 || self.has_frames => 0,
            excess => excess.min(freed).max(STEP),
        }
    }
}

/// What was free in a zone through a whole window of frames goes back during the next.
pub(super) struct Decay {
    frames_in_window: u32,
    least_idle_in_window: usize,
    surplus: usize,
}

impl Decay {
    pub(super) const NEW: Self =
        Self { frames_in_window: 0, least_idle_in_window: usize::MAX, surplus: 0 };

    #[inline]
    pub(super) fn observe(&mut self, totals: Totals) {
        self.least_idle_in_window = self.least_idle_in_window.min(totals.idle());
    }

    pub(super) fn after_frame(&mut self, totals: Totals) -> usize {
        self.observe(totals);
        self.frames_in_window += 1;
        // If the pages are wanted again, they are no longer surplus.
        self.surplus = self.surplus.min(self.least_idle_in_window);
        if self.frames_in_window == IDLE_FRAMES {
            *self = Self { surplus: self.least_idle_in_window, ..Self::NEW };
        }
        if self.surplus < SLACK + STEP {
            return 0;
        }
        let bytes = (self.surplus / 32).clamp(STEP, FRAME_STEP);
        self.surplus -= bytes;
        bytes
    }
}
