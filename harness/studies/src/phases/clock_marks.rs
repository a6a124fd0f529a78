//! Tells the marks of `--frame-interval` from a game's own.

/// The intervals that would put every mark so far at its own millisecond.
pub(super) struct ClockMarks {
    least_ms: f64,
    most_ms: f64,
    marks: u64,
}

impl ClockMarks {
    /// A game's own marks keep to no such grid for long, and not from its very start.
    const ENOUGH: u64 = 8;

    pub(super) fn new() -> Self {
        Self { least_ms: 1.0, most_ms: f64::INFINITY, marks: 0 }
    }

    pub(super) fn add(&mut self, marks: u64, time_ms: u32) {
        self.least_ms = self.least_ms.max(f64::from(time_ms) / marks as f64);
        self.most_ms = self.most_ms.min((f64::from(time_ms) + 1.0) / marks as f64);
        self.marks = marks;
    }

    pub(super) fn is_regular(&self) -> bool {
        self.marks >= Self::ENOUGH && self.least_ms <= self.most_ms
    }
}
