//! How many free bytes a shard may keep. That starts small, and grows by what the shard gave back
//! and soon wanted again. It shrinks once the shard's needs stop swinging so widely.

/// What any busy thread may keep, and the most that one can earn.
pub(super) const LEAST: usize = 128 << 10;
const MOST: usize = 32 << 20;
/// No shard keeps a block this long. Threads would each keep their own, and the shared lock takes
/// far less time than writing to it does.
pub(super) const SHARED_BLOCK: usize = 1 << 20;
/// The most that a shard fetches or gives back beyond its need, to save trips.
const MOST_EXTRA: usize = 1 << 20;
const MOST_UNDERSHOOT: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    limit: usize,
    least: usize,
    most: usize,
    /// In this window of frames: the bytes given back and not yet fetched again, and the range of
    /// the free bytes.
    given_back: usize,
    lowest: usize,
    highest: usize,
}

impl Allowance {
    pub(super) const NOTHING: Self =
        Self { limit: 0, least: 0, most: 0, given_back: 0, lowest: 0, highest: 0 };

    pub(super) fn in_heap_of(capacity: usize) -> Self {
        let least = LEAST.min(capacity / 256);
        Self { limit: least, least, most: MOST.min(capacity / 8), ..Self::NOTHING }
    }

    /// How many bytes to give back, if any.
    #[inline]
    pub(super) fn surplus(&mut self, free: usize, is_idle: bool) -> Option<usize> {
        (self.lowest, self.highest) = (self.lowest.min(free), self.highest.max(free));
        let limit = if is_idle { 0 } else { self.limit };
        (free > limit).then(|| free - limit + (limit / 2).min(MOST_UNDERSHOOT))
    }

    /// How many bytes to fetch along with a need. Only short extents come in large numbers. It is
    /// a multiple of the need, so that a run of one size leaves no scraps.
    pub(super) fn extra(&self, need: usize) -> usize {
        let earned = ((self.limit - self.least) / 4).min(MOST_EXTRA);
        let most = match need {
            SHARED_BLOCK.. => 0,
            _ if need < self.least / 4 => earned.max(self.least / 2),
            _ => earned,
        };
        most - most % need
    }

    pub(super) fn has_grown(&self) -> bool {
        self.limit > 8 * self.least
    }

    pub(super) fn gave_back(&mut self, bytes: usize) {
        self.given_back = self.given_back.saturating_add(bytes);
    }

    /// It fetched so many bytes, for a block or a slab of the given length.
    pub(super) fn fetched(&mut self, bytes: usize, need: usize) {
        if need < SHARED_BLOCK && bytes <= self.most {
            let again = bytes.min(self.given_back);
            self.given_back -= again;
            self.limit = (self.limit + again).min(self.most);
        }
    }

    pub(super) fn end_window(&mut self, free: usize) {
        let swing = self.highest.saturating_sub(self.lowest);
        self.limit = self.limit.min(swing.saturating_mul(4)).max(self.least);
        (self.given_back, self.lowest, self.highest) = (0, free, free);
    }
}
