//! Says who some blocks belong to.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use unheap_report::{Unit, units};
use unheap_trace::{Block, Name, SiteId};

use crate::shared::result::{Holder, HolderKind, Location};
use crate::shared::sites::{Line, Owners};
use crate::shared::walk::TraceState;

const NAMED: usize = 5;
const CALLERS_KEPT: usize = 8;
/// Stands for a stack that shows nothing but an allocator.
const NO_CALLER: &str = "an unknown caller";

/// Blocks that are alike in all that says whose they are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BlockClass {
    pub(crate) site: Option<SiteId>,
    pub(crate) tag: Option<Name>,
    /// Where there is no site, the power of two that the size is within.
    size_log2: Option<u32>,
}

impl BlockClass {
    pub(crate) fn of(block: &Block) -> Self {
        let size_log2 = block.site.is_none().then(|| block.size.max(1).next_power_of_two().ilog2());
        Self { site: block.site, tag: block.tag, size_log2 }
    }

    pub(crate) fn site_name(&self, owners: &Owners) -> SiteName {
        let Some(site) = self.site else {
            let most = units::bytes(1 << self.size_log2.unwrap_or(0));
            return SiteName { kind: HolderKind::Size, name: format!("up to {most}") };
        };
        let name = owners.name(site).unwrap_or_else(|| NO_CALLER.into());
        let kind = owners.library_set_apart(site).map_or(HolderKind::Site, |_| HolderKind::Library);
        SiteName { kind, name }
    }

    /// The first few of its site's callers.
    pub(crate) fn callers(&self, owners: &Owners) -> Vec<Location> {
        let calls = self.site.into_iter().flat_map(|site| owners.owner_and_callers(site));
        calls.skip(1).take(CALLERS_KEPT).map(|call| owners.locate(call.site)).collect()
    }

    pub(crate) fn line(&self, owners: &Owners) -> Option<Line> {
        Some(owners.owner(self.site?)?.line)
    }
}

/// A function, or the range of sizes that stands in for one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteName {
    pub(crate) kind: HolderKind,
    pub(crate) name: String,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BlockCount {
    pub(crate) blocks: u64,
    pub(crate) bytes: u64,
}

impl BlockCount {
    pub(crate) fn in_unit(self, unit: Unit) -> u64 {
        if unit == Unit::Bytes { self.bytes } else { self.blocks }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.blocks += other.blocks;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// Some blocks, counted by class.
#[derive(Default)]
pub(crate) struct BlocksByClass(FxHashMap<BlockClass, BlockCount>);

impl BlocksByClass {
    pub(crate) fn live_at(state: &TraceState) -> Self {
        let mut live = Self::default();
        state.blocks.iter().flatten().for_each(|block| live.add(block));
        live
    }

    pub(crate) fn add(&mut self, block: &Block) {
        self.add_bytes(block, block.size);
    }

    /// Counts a block with other bytes than its own.
    pub(crate) fn add_bytes(&mut self, block: &Block, bytes: u64) {
        self.0.entry(BlockClass::of(block)).or_default().add(BlockCount { blocks: 1, bytes });
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (BlockClass, BlockCount)> {
        self.0.iter().map(|(&class, &count)| (class, count))
    }

    /// The few tags, sites and libraries' sites with the most bytes.
    pub(crate) fn largest(&self, owners: &Owners) -> Vec<Holder> {
        let (libraries, own) =
            self.by_line(owners).into_iter().partition(|it| it.kind == HolderKind::Library);
        let lists: [Vec<_>; 3] = [self.by_tag(owners), own, libraries];
        lists.into_iter().flat_map(|holders| holders.into_iter().take(NAMED)).collect()
    }

    /// Largest first. Sizes stand in for sites that are unknown.
    pub(crate) fn by_line(&self, owners: &Owners) -> Vec<Holder> {
        let place = |class: &BlockClass| owners.location(class.line(owners)?).place();
        self.group(|class| Some((class.site_name(owners), place(class))))
    }

    /// The same with a function's lines together, since they move from build to build.
    pub(crate) fn by_function(&self, owners: &Owners) -> Vec<Holder> {
        self.group(|class| Some((class.site_name(owners), None)))
    }

    fn by_tag(&self, owners: &Owners) -> Vec<Holder> {
        self.group(|class| {
            let name = owners.symbols().text(class.tag?).to_owned();
            Some((SiteName { kind: HolderKind::Tag, name }, None))
        })
    }

    /// `name_of` gives a class's name and its place in the code.
    fn group(
        &self,
        name_of: impl Fn(&BlockClass) -> Option<(SiteName, Option<String>)>,
    ) -> Vec<Holder> {
        let mut sums = BTreeMap::<_, BlockCount>::new();
        for (name, &count) in self.0.iter().filter_map(|(it, count)| Some((name_of(it)?, count))) {
            sums.entry(name).or_default().add(count);
        }
        let mut holders = Vec::new();
        for ((SiteName { kind, name }, place), BlockCount { blocks, bytes }) in sums {
            holders.push(Holder { kind, name, place, blocks, bytes });
        }
        holders.sort_by_key(|holder| Reverse(holder.bytes));
        holders
    }
}
