//! Tells the marks of `--frame-interval` from a game's own.

/// The intervals that would put every mark so far at its own millisecond.
pub(super) struct ClockMarks {
    least_ms: f64,
    most_ms: f64,
    /// Of the marks that fit them.
    count: u64,
    first_ms: Option<u32>,
}

impl ClockMarks {
    /// A game's own marks keep to no such grid for long, and not from its very start.
    const ENOUGH: u64 = 8;

    pub(super) fn new() -> Self {
        Self { least_ms: 1.0, most_ms: f64::INFINITY, count: 0, first_ms: None }
    }

    pub(super) fn add(&mut self, marks: u64, time_ms: u32) {
        // Marks that fell due before the game's first call are made at that call.
        if *self.first_ms.get_or_insert(time_ms) == time_ms {
            return;
        }
        self.least_ms = self.least_ms.max(f64::from(time_ms) / marks as f64);
        self.most_ms = self.most_ms.min((f64::from(time_ms) + 1.0) / marks as f64);
        self.count += 1;
    }

    pub(super) fn is_regular(&self) -> bool {
        self.count >= Self::ENOUGH && self.least_ms <= self.most_ms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_regular(time_ms: impl Fn(f64) -> f64) -> bool {
        let mut marks = ClockMarks::new();
        (1..100).for_each(|mark| marks.add(mark, time_ms(mark as f64) as u32));
        marks.is_regular()
    }

    #[test]
    fn only_a_grid_that_starts_with_the_run_is_the_clocks() {
        assert!(is_regular(|mark| mark * 16.0));
        assert!(is_regular(|mark| (mark * 16.6).max(40.0)));
        assert!(!is_regular(|mark| 300.0 + mark * 16.0));
        assert!(!is_regular(|mark| mark * 16.0 + mark % 3.0));
        assert!(!is_regular(|mark| mark / 10.0));
    }
}
