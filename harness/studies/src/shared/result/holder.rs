//! Who some blocks belong to.

use serde::{Deserialize, Serialize};
use unheap_report::units::{bytes, count};
use unheap_report::{Table};

/// A tag, a site or a range of sizes, with its blocks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    /// `tag`, `site` or `size`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its blocks.
    pub blocks: u64,
    /// Their requested bytes.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Site,
    Tag,
    Size,
}

impl Holder {
pub(crate) fn table(heading: &str, holders: &[Holder]) -> Table {
    let mut table = Table::new(&[heading, "", "blocks", "bytes"], 2);
    for Holder { kind, name, blocks, bytes: size } in holders {
        table.row([kind.clone(), name.clone(), count(*blocks), bytes(*size)]);
    }
    table
}
}
