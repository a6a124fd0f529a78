//! What a report gives up, and in which order, to keep within its size.

use crate::units::count;

const FULL_POINTS: usize = 2048;
const LEAST_POINTS: usize = 128;

#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The most points in a series, or boxes in a flame graph.
    pub(super) points: usize,
    /// The most rows in a table, items in a list, or cards in an article.
    pub(super) items: usize,
    /// How many articles are whole. The others have their verdict and their first card.
    pub(super) whole: usize,
    /// How many articles there are at all.
    pub(super) articles: usize,
}

impl Detail {
    /// From everything to next to nothing.
    pub(super) fn descending(articles: usize) -> impl Iterator<Item = Self> {
        let full = Self { points: FULL_POINTS, items: 1600, whole: articles, articles };
        std::iter::successors(Some(full), |&detail| {
            let Self { points, items, whole, articles } = detail;
            let fewer = |count: usize| count * 3 / 4;
            Some(match () {
                () if points > LEAST_POINTS => {
                    Self { points: points / 2, items: items / 2, ..detail }
                }
                () if whole > 0 => Self { whole: fewer(whole), ..detail },
                () if articles > 1 => Self { articles: fewer(articles), ..detail },
                () if items > 0 => Self { items: items / 2, ..detail },
                () => return None,
            })
        })
    }

    /// Tells the reader what was given up, if anything was.
    pub(super) fn omissions(self, all_articles: usize) -> Option<String> {
        const REMEDY: &str = "The JSON has everything, and a report of fewer results shows more.";
        let [whole, shown, all] =
            [self.whole, self.articles, all_articles].map(|n| count(n as u64));
        let cut = if self.articles < all_articles {
            format!("it has only the verdicts and first tables of {shown} of its {all} results")
        } else if self.whole == 0 && all_articles > 0 {
            "it has only the verdict and the first table of each result".to_owned()
        } else if self.whole < all_articles {
            format!("the charts and further tables end after result {whole} of {all}")
        } else if self.points < FULL_POINTS {
            "long tables are cut, and charts keep only their highest points and widest boxes"
                .to_owned()
        } else {
            return None;
        };
        Some(format!("To keep this file under 2 MB, {cut}. {REMEDY}"))
    }
}
