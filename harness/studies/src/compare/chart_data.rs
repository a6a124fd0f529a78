//! The parts of a comparison that charts are drawn from. None grows with the trace.

use serde::{Deserialize, Serialize};

use crate::shared::result::CallTree;
use crate::shared::series::Series;

/// The call stacks behind a comparison's figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallTrees {
    /// At the peak of live bytes, and in play.
    pub heap: Vec<CallTree>,
    /// For each back end.
    pub waste: Vec<CallTree>,
    pub worst_frames: Vec<CallTree>,
}

/// What a trace asks of any back end, within the measured frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Profile {
    /// By event, as is `touched_bytes`.
    pub live_bytes: Series,
    pub touched_bytes: Series,
    pub frame_allocations: Option<Series>,
    /// Each frame that is among the worst of some back end.
    pub slow_frames: Vec<FrameLoad>,
    pub sizes: Vec<HistogramBin>,
    pub lifetime_unit: LifetimeUnit,
    pub lifetimes: Vec<HistogramBin>,
    pub unfreed: Amount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Amount {
    pub allocations: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrameLoad {
    pub frame: u64,
    #[serde(flatten)]
    pub amount: Amount,
}

/// The allocations whose size, or lifetime, is in `least..=most`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HistogramBin {
    pub least: u64,
    pub most: u64,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LifetimeUnit {
    Frames,
    Events,
}

/// The pages in which a live block was touched, in order of address and in cells of equally many.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PageMap {
    /// All the pages together. The last cell has what the others leave of this.
    pub bytes: u64,
    pub cell_bytes: u64,
    pub touched_bytes: Vec<u64>,
}

impl PageMap {
    /// How full each cell is, in whole percent, with cells of a multiple of their saved size.
    /// `None` if the fields contradict one another.
    pub(crate) fn percents(&self, cell_bytes: u64) -> Option<Vec<u8>> {
        let merged = cell_bytes.checked_div(self.cell_bytes)?;
        let is_sound = merged > 0
            && cell_bytes.is_multiple_of(self.cell_bytes)
            && self.bytes.div_ceil(self.cell_bytes) == self.touched_bytes.len() as u64;
        let percent = |(index, cells): (u64, &[u64])| {
            let room = cell_bytes.min(self.bytes - index * cell_bytes);
            let touched: f64 = cells.iter().map(|&bytes| bytes as f64).sum();
            (100.0 * touched / room as f64).min(100.0) as u8
        };
        is_sound
            .then(|| (0..).zip(self.touched_bytes.chunks(merged as usize)).map(percent).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_last_cell_is_as_full_as_its_own_pages() {
        let map = PageMap { bytes: 5000, cell_bytes: 2000, touched_bytes: vec![2000, 500, 900] };
        assert_eq!(map.percents(2000), Some(vec![100, 25, 90]));
        assert_eq!(map.percents(4000), Some(vec![62, 90]));
        assert_eq!(map.percents(3000), None);
        assert_eq!(PageMap { bytes: 9000, ..map }.percents(2000), None);
    }
}
