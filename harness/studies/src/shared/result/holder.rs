//! Who some blocks belong to.

use serde::{Deserialize, Serialize};
use unheap_report::{Cell, Table, cells};

/// A tag, a site or a range of sizes, with its blocks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub kind: HolderKind,
    pub name: String,
    /// The site's line, where sites are told apart by line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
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
    /// A site in a driver or a system library.
    Library,
}

impl HolderKind {
    pub(crate) fn name(self) -> &'static str {
        ["site", "size", "tag", "library"][self as usize]
    }

    /// A holder of this kind, as a sentence names it.
    pub(crate) fn in_words(self, name: &str) -> String {
        if self == Self::Size { format!("blocks of {name}") } else { name.to_owned() }
    }
}

impl Holder {
    pub(crate) fn table(heading: &str, holders: &[Holder]) -> Table {
        let mut table = Table::new(&[heading, "name", "blocks", "bytes"], 2).decided_by("bytes");
        for Holder { kind, name, place, blocks, bytes } in holders {
            let name = place.as_ref().map_or(name.clone(), |place| format!("{name} at {place}"));
            table.row(cells![kind.name(), name, Cell::count(*blocks), Cell::bytes(*bytes)]);
        }
        table
    }
}
