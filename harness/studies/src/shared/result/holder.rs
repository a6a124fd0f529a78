//! Who some blocks belong to.

use serde::{Deserialize, Serialize};
use unheap_report::Table;
use unheap_report::units::{bytes, count};

/// A tag, a site or a range of sizes, with its blocks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub kind: HolderKind,
    pub name: String,
    pub blocks: u64,
    /// As requested.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HolderKind {
    #[default]
    Site,
    Size,
    Tag,
}

impl HolderKind {
    pub(crate) fn name(self) -> &'static str {
        ["site", "size", "tag"][self as usize]
    }

    /// A holder of this kind, as a sentence names it.
    pub(crate) fn in_words(self, name: &str) -> String {
        if self == Self::Size { format!("blocks of {name}") } else { name.to_owned() }
    }
}

impl Holder {
    pub(crate) fn table(heading: &str, holders: &[Holder]) -> Table {
        let mut table = Table::new(&[heading, "", "blocks", "bytes"], 2);
        for Holder { kind, name, blocks, bytes: size } in holders {
            table.row([kind.name().into(), name.clone(), count(*blocks), bytes(*size)]);
        }
        table
    }
}
