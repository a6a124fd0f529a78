//! `BoundedPath`, given the points 0, 1, 2 and so on, which show where each one came from.

use unheap_arenas::collections::BoundedPath;

use super::ModelPair;
use crate::choices::Choices;

#[derive(Default)]
pub(super) struct PathPair<const N: usize> {
    path: BoundedPath<usize, N>,
    given: usize,
}

impl<const N: usize> PathPair<N> {
    fn gaps(&self) -> Vec<usize> {
        let gap = |pair: &[usize]| pair[1].checked_sub(pair[0]).expect("the points are in order");
        self.path.windows(2).map(gap).collect()
    }
}

impl<const N: usize> ModelPair for PathPair<N> {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let count = choices.below(200);
        match choices.below(8) {
            0 => {
                self.path.clear();
                self.given = 0;
            }
            1 => {
                *self = Self { path: (0..count).collect(), given: count };
                let gaps = self.gaps();
                assert_eq!(self.path.len(), count.min(N));
                assert!(gaps.iter().all(|gap| gaps.iter().all(|other| gap.abs_diff(*other) <= 1)));
            }
            // A filter hides the length.
            2 => *self = Self { path: (0..count).filter(|_| true).collect(), given: count },
            3 => {
                self.path.extend(self.given..self.given + count);
                self.given += count;
            }
            _ => {
                self.path.push(self.given);
                self.given += 1;
            }
        }
    }

    fn assert_same(&self) {
        let (path, given) = (&self.path, self.given);
        assert_eq!((path.full_len(), path.is_resampled()), (given, given > N));
        if given <= N {
            return assert!(path.iter().copied().eq(0..given));
        }
        assert_eq!((path.first(), path.last()), (Some(&0), Some(&(given - 1))));
        assert!(path.len() > N / 2, "{path:?} wastes its room");
        // The last gap is still growing, and so may be short.
        let gaps = self.gaps();
        let shortest = gaps[..gaps.len() - 1].iter().min().unwrap_or(&given);
        assert!(gaps.iter().all(|gap| (1..=2 * shortest).contains(gap)), "{path:?} is uneven");
    }
}
