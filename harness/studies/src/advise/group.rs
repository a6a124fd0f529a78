//! What advice is given for: a line of code, or else a tag, or else a range of sizes.

use rustc_hash::{FxHashMap, FxHashSet};
use unheap_report::units;
use unheap_trace::{Block, Name};

use super::result::AdviceTarget;
use super::served::HeapFilter;
use crate::shared::result::{HolderKind, Location};
use crate::shared::sites::{Element, Language, Line, Owner, Owners};

const CALLERS_KEPT: usize = 4;
/// Up to here a class is 16 bytes wide, so that a type's blocks have one to themselves.
const FINE_SIZES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Group {
    /// All of a line's blocks, but for those of its paths.
    Site(Line),
    /// A line when it is reached through the first `depth` callers of this stack.
    Path {
        line: Line,
        stack: usize,
        depth: usize,
    },
    Tag(Name),
    /// The largest size in the class.
    Size(u64),
}

/// Says which group each block is in.
pub(super) struct Grouping {
    pub(super) owners: Owners,
    pub(super) heap: HeapFilter,
    /// By stack.
    pub(super) paths: FxHashMap<usize, Group>,
    /// The containers that are known to grow by copying.
    pub(super) copiers: FxHashSet<Container>,
}

/// A group before any split, and which of the containers on its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Container {
    pub(super) group: Group,
    container: u32,
    grower: Option<u32>,
}

impl Container {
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
    pub(super) fn may_share_a_container_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Site(one), Self::Site(other)) => one.function() == other.function(),
            (Self::Tag(one), Self::Tag(other)) => one == other,
            _ => false,
        }
    }
}

impl Grouping {
    pub(super) fn owner(&self, block: &Block) -> Option<Owner> {
        self.owners.owner(block.site?)
    }

    pub(super) fn group(&self, block: &Block) -> Group {
        let path = self.owner(block).and_then(|owner| self.paths.get(&owner.stack));
        path.copied().unwrap_or_else(|| Container::of(block, &self.owners).group)
    }

    fn is_split(&self, site: Line) -> bool {
        self.paths.values().any(|group| matches!(*group, Group::Path { line, .. } if line == site))
    }

    /// `plain` is the language of a call stack that shows none.
    pub(super) fn language(&self, group: Group, plain: Language) -> Option<Language> {
        let stack = match group {
            Group::Site(line) => self.owners.busiest_stack(line),
            Group::Path { stack, .. } => stack,
            Group::Tag(_) | Group::Size(_) => return None,
        };
        Some(self.owners.language(stack).unwrap_or(plain))
    }

    pub(super) fn element(&self, group: Group) -> Option<Element> {
        match group {
            Group::Site(line) | Group::Path { line, .. } => self.owners.element(line),
            Group::Tag(_) | Group::Size(_) => None,
        }
    }

    pub(super) fn subject(&self, group: Group) -> AdviceTarget {
        let owners = &self.owners;
        let named = |kind, function| AdviceTarget {
            kind,
            location: Location { function, ..Location::default() },
            ..AdviceTarget::default()
        };
        let site = |line, stack, depth: usize| AdviceTarget {
            kind: HolderKind::Site,
            location: owners.location(line),
            callers: owners.caller_locations(stack).take(CALLERS_KEPT.max(depth)).collect(),
            required_callers: depth as u64,
            is_remainder: false,
        };
        match group {
            Group::Path { line, stack, depth } => site(line, stack, depth),
            Group::Site(line) => match site(line, owners.busiest_stack(line), 0) {
                whole if !self.is_split(line) => whole,
                whole => AdviceTarget { callers: Vec::new(), is_remainder: true, ..whole },
            },
            Group::Tag(tag) => named(HolderKind::Tag, owners.symbols().text(tag).to_owned()),
            Group::Size(most) => {
                let below = if most <= FINE_SIZES { most - 16 } else { most / 2 };
                let [least, most] = [below + 1, most].map(units::count);
                named(HolderKind::Size, format!("{least} to {most} bytes"))
            }
        }
    }
}
