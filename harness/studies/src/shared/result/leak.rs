//! A site whose memory keeps growing in play.

use serde::{Deserialize, Serialize};
use unheap_report::units::{bytes, counted};
use unheap_report::{Cell, Table, cells, command_line};

use super::holder::Holder;

/// A site, with the blocks and the bytes that it gained in all the play that was judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leak {
    /// The site, or the range of sizes that stands in for one.
    #[serde(flatten)]
    pub holder: Holder,
    /// `None` in a trace with no frames.
    #[serde(default)]
    pub bytes_per_frame: Option<f64>,
    /// Whether `--accept-leak` named it, so that it is no finding.
    #[serde(default)]
    pub is_accepted: bool,
}

impl Leak {
    /// The site, as a sentence names it.
    pub(crate) fn site(&self) -> String {
        self.holder.kind.in_words(&self.holder.name)
    }

    /// As in `62.5 KiB in 1,000 blocks, or 64 B a frame`.
    pub(crate) fn amount(&self) -> String {
        let rate = self.rate().map(|rate| format!(", or {rate} a frame")).unwrap_or_default();
        format!("{} in {}{rate}", bytes(self.holder.bytes), counted(self.holder.blocks, "block"))
    }

    /// A sentence that says how to accept it.
    pub(crate) fn how_to_accept(&self) -> String {
        format!(
            "A ring or a cache that is still filling looks the same as a leak: if it has a limit, \
             add {}.",
            command_line(["--accept-leak", &self.holder.name])
        )
    }

    pub(crate) fn table(leaks: &[Leak]) -> Table {
        let mut table = Table::new(&["site", "verdict", "blocks", "bytes", "per frame"], 2);
        for leak in leaks {
            table.row(cells![
                leak.site(),
                if leak.is_accepted { "accepted" } else { "leak" },
                Cell::count(leak.holder.blocks),
                Cell::bytes(leak.holder.bytes),
                leak.rate(),
            ]);
        }
        table
    }

    fn rate(&self) -> Option<Cell> {
        self.bytes_per_frame.map(|rate| Cell::bytes(rate.round().max(1.0) as u64))
    }
}
