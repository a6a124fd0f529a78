//! What a trial that broke no rule has seen.

/// The totals of one trial, or of several.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrialTotals {
    /// The events that were played, with their repeats.
    pub events: u64,
    /// The bytes by which the footprint rose after the first repeat, before it stopped.
    pub growth: u64,
    /// Whether any request was served.
    pub has_served: bool,
    /// Whether any was refused while threads took turns.
    pub has_refused: bool,
    /// The least that a heap refused while all but empty, with an alignment that `malloc` gives.
    pub plain_refusal: Option<Refusal>,
    /// The same, with a greater alignment.
    pub over_aligned_refusal: Option<Refusal>,
}

/// A request that was answered with null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Refusal {
    pub align: u64,
    pub size: u64,
}

impl TrialTotals {
    /// Adds the totals of another trial.
    pub fn add(&mut self, other: &Self) {
        self.events += other.events;
        self.growth = self.growth.max(other.growth);
        self.has_served |= other.has_served;
        self.has_refused |= other.has_refused;
        other.unexpected_refusals().for_each(|refusal| self.keep_if_least(refusal));
    }

    /// The plain refusal, and then the over-aligned one.
    pub fn unexpected_refusals(&self) -> impl Iterator<Item = Refusal> {
        self.plain_refusal.into_iter().chain(self.over_aligned_refusal)
    }

    pub(super) fn keep_if_least(&mut self, new: Refusal) {
        let least =
            if new.align > 16 { &mut self.over_aligned_refusal } else { &mut self.plain_refusal };
        *least = least.iter().copied().chain([new]).min_by_key(|it| (it.size + it.align, it.align));
    }
}
