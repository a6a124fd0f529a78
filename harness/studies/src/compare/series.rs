//! A series of any length in a fixed amount of memory, with every spike kept.

use serde::{Deserialize, Serialize};

/// A series that would outgrow this has its neighbours merged.
const MOST_POINTS: u64 = 1024;

/// A figure for each event or frame in `first..end`, of which the highest in every `step` is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Series {
    pub first: u64,
    pub end: u64,
    pub step: u64,
    pub highest: Vec<u64>,
}

impl Series {
    /// Where each step begins, and its figure. `None` if the fields contradict one another.
    pub(crate) fn points(&self) -> Option<Vec<[u64; 2]>> {
        let length = self.end.checked_sub(self.first).filter(|_| self.step > 0)?;
        let point = |(index, &figure)| [self.first + index * self.step, figure];
        (length.div_ceil(self.step) == self.highest.len() as u64)
            .then(|| (0..).zip(&self.highest).map(|step: (u64, _)| point(step)).collect())
    }
}

/// Builds a [`Series`].
pub(super) struct SeriesBuilder(Series);

impl SeriesBuilder {
    /// The first figure will be that of this event or frame.
    pub(super) fn starting_at(first: u64) -> Self {
        Self(Series { first, end: first, step: 1, highest: Vec::new() })
    }

    #[inline]
    pub(super) fn push(&mut self, figure: u64) {
        let Series { first, end, step, highest } = &mut self.0;
        if *end - *first == MOST_POINTS * *step {
            *highest = highest.chunks(2).map(|pair| pair[0].max(pair[1])).collect();
            *step *= 2;
        }
        match highest.get_mut(((*end - *first) >> step.ilog2()) as usize) {
            Some(so_far) => *so_far = figure.max(*so_far),
            None => highest.push(figure),
        }
        *end += 1;
    }

    pub(super) fn finish(self) -> Series {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_is_the_highest_of_its_own_stretch() {
        for length in [1, 1024, 1025, 2048, 1_000_000] {
            let figures: Vec<u64> = (0..length).map(|n| n * 2_654_435_761 % 1_000_003).collect();
            let mut peaks = SeriesBuilder::starting_at(7);
            figures.iter().for_each(|&figure| peaks.push(figure));
            let Series { first, end, step, highest } = peaks.finish();
            assert_eq!([first, end], [7, 7 + length]);
            assert_eq!(step, length.div_ceil(MOST_POINTS).next_power_of_two());
            let stretches = figures.chunks(step as usize);
            assert!(highest.iter().eq(stretches.map(|stretch| stretch.iter().max().unwrap())));
        }
    }
}
