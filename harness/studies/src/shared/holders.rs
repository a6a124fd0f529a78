//! Says who some blocks belong to.

use std::collections::{BTreeMap};
use std::cmp::{Reverse};

use unheap_report::{units};
use unheap_trace::{Block, Name, SiteId};
use rustc_hash::{FxHashMap};

use crate::shared::sites::{Owners};
use crate::shared::result::{Holder};

const NAMED: usize = 5;
/// Stands for a stack that shows nothing but an allocator.
const NO_CALLER: &str = "an unknown caller";

/// Blocks that are alike in all that says whose they are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    site: Option<SiteId>,
    tag: Option<Name>,
    /// Where there is no site, the power of two that the size is within.
    size_log2: Option<u32>,
}

impl Class {
    pub(crate) fn of(block: &Block) -> Self {
        let size_log2 = block.site.is_none().then(|| block.size.max(1).next_power_of_two().ilog2());
        Self { site: block.site, tag: block.tag, size_log2 }
    }

    pub(crate) fn site_name(&self, owners: &Owners) -> SiteName {
        match self.site {
            Some(site) => SiteName {
                kind: "site",
                name: owners.name(site).unwrap_or_else(|| NO_CALLER.into()),
            },
            None => {
                let most = units::bytes(1 << self.size_log2.unwrap_or(0));
                SiteName { kind: "size", name: format!("up to {most}") }
            }
        }
    }
}

/// A function, or the range of sizes that stands in for one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SiteName {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
}

/// Counts of blocks and of their bytes.
#[derive(Default)]
pub(crate) struct Holdings(FxHashMap<Class, (u64, u64)>);

impl Holdings {
    pub(crate) fn add(&mut self, block: &Block) {
        let (blocks, bytes) = self.0.entry(Class::of(block)).or_default();
        (*blocks, *bytes) = (*blocks + 1, bytes.saturating_add(block.size));
    }

    /// The few tags and the few sites with the most bytes.
    pub(crate) fn largest(&self, owners: &Owners) -> Vec<Holder> {
        let [tags, sites] = [self.by_tag(owners), self.by_site(owners)];
        [tags, sites].into_iter().flat_map(|holders| holders.into_iter().take(NAMED)).collect()
    }

    /// Largest first. Sizes stand in for sites that are unknown.
    pub(crate) fn by_site(&self, owners: &Owners) -> Vec<Holder> {
        self.group(|class| {
            let SiteName { kind, name } = class.site_name(owners);
            Some((kind, name))
        })
    }

    fn by_tag(&self, owners: &Owners) -> Vec<Holder> {
        self.group(|class| Some(("tag", owners.symbols().text(class.tag?).to_owned())))
    }

    fn group(&self, name_of: impl Fn(&Class) -> Option<(&'static str, String)>) -> Vec<Holder> {
        let mut sums = BTreeMap::<_, (u64, u64)>::new();
        for (name, (blocks, bytes)) in
            self.0.iter().filter_map(|(c, sums)| Some((name_of(c)?, sums)))
        {
            let sum = sums.entry(name).or_default();
            *sum = (sum.0 + blocks, sum.1.saturating_add(*bytes));
        }
        let holder = |((kind, name), (blocks, bytes)): ((&str, String), _)| Holder {
            kind: kind.to_owned(),
            name,
            blocks,
            bytes,
        };
        let mut holders: Vec<_> = sums.into_iter().map(holder).collect();
        holders.sort_by_key(|holder| Reverse(holder.bytes));
        holders
    }
}
