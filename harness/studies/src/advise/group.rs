//! What advice is given for: a line of code, or else a tag, or else a range of sizes.

use unheap_report::advise::{Kind, Location, Subject};
use unheap_report::units;
use unheap_trace::{Block, Name};

use crate::sites::{Line, Owners};

const CALLERS_KEPT: usize = 4;
/// Up to here a class is 16 bytes wide, so that a type's blocks have one to themselves.
const FINE_SIZES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Group {
    Site(Line),
    Tag(Name),
    /// The largest size in the class.
    Size(u64),
}

/// A group, and which of the containers on its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub(super) group: Group,
    container: u32,
    grower: Option<u32>,
}

impl Source {
    pub(super) fn of(block: &Block, owners: &Owners) -> Self {
        let owner = block.site.and_then(|site| owners.owner(site));
        let group = match (owner, block.tag) {
            (Some(owner), _) => Group::Site(owner.line),
            (_, Some(tag)) => Group::Tag(tag),
            _ if block.size <= FINE_SIZES => Group::Size(block.size.max(1).next_multiple_of(16)),
            _ => Group::Size(block.size.next_power_of_two()),
        };
        let (container, grower) = owner.map_or((0, None), |it| (it.container, it.grower));
        Self { group, container, grower }
    }

    /// Whether both came through one function that grows buffers, from wherever it was called.
    pub(super) fn shares_a_grower_with(self, other: Self) -> bool {
        self.grower.is_some() && self.grower == other.grower
    }
}

impl Group {
    /// Whether one container could have blocks in both.
    pub(super) fn is_kin_of(self, other: Self) -> bool {
        match (self, other) {
            (Self::Site(one), Self::Site(other)) => one.function() == other.function(),
            (Self::Tag(one), Self::Tag(other)) => one == other,
            _ => false,
        }
    }

    pub(super) fn subject(self, owners: &Owners) -> Subject {
        let named = |kind, function| Subject {
            kind,
            location: Location { function, ..Location::default() },
            callers: Vec::new(),
        };
        match self {
            Self::Site(line) => Subject {
                kind: Kind::Site,
                location: owners.location(line),
                callers: owners.callers(line).take(CALLERS_KEPT).collect(),
            },
            Self::Tag(tag) => named(Kind::Tag, owners.symbols().text(tag).to_owned()),
            Self::Size(most) => {
                let below = if most <= FINE_SIZES { most - 16 } else { most / 2 };
                let [least, most] = [below + 1, most].map(units::count);
                named(Kind::Size, format!("{least} to {most} bytes"))
            }
        }
    }
}
