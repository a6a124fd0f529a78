//! Groups a tally's classes, and ranks the groups.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use unheap_trace::Name;

use super::result::{Group, Measure, Site, Usage};
use super::tally::{Class, ClassTally};
use crate::shared::holders::BlockClass;
use crate::shared::result::{HolderKind, Location};
use crate::shared::sites::{Line, Owners};

pub(super) struct Ranker<'a> {
    pub(super) classes: &'a [ClassTally],
    pub(super) owners: &'a Owners,
    pub(super) by: Measure,
}

struct Sum<'a> {
    usage: Usage,
    largest: &'a ClassTally,
}

#[derive(PartialEq, Eq, Hash)]
enum SiteKey {
    Line(Line),
    /// The name of a range of sizes, or of a stack that shows only an allocator.
    Unknown(String),
}

impl<'a> Ranker<'a> {
    /// The game's own. The first `shown` come with their callers.
    pub(super) fn sites(&self, shown: usize) -> Vec<Site> {
        let owners = self.owners;
        let key = |&Class { block, .. }: &Class| match block.line(owners) {
            Some(_) if self.library(block).is_some() => None,
            Some(line) => Some(SiteKey::Line(line)),
            None => Some(SiteKey::Unknown(block.site_name(owners).name)),
        };
        let site = |(place, (key, Sum { usage, largest })): (usize, (SiteKey, Sum<'_>))| {
            let block = largest.class.block;
            let (kind, location) = match key {
                SiteKey::Line(line) => (HolderKind::Site, owners.location(line)),
                SiteKey::Unknown(function) => {
                    (block.site_name(owners).kind, Location { function, ..Location::default() })
                }
            };
            let callers = if place < shown { block.callers(owners) } else { Vec::new() };
            Site { kind, location, bytes: self.by.bytes_of(&usage), usage, callers }
        };
        self.rank(key).into_iter().enumerate().map(site).collect()
    }

    pub(super) fn libraries(&self) -> Vec<Group> {
        self.groups(|class| self.library(class.block).map(Some))
    }

    /// Empty if no block has such a name.
    pub(super) fn by_name(&self, name_of: impl Fn(&Class) -> Option<Name>) -> Vec<Group> {
        let groups = self.groups(|class| Some(name_of(class)));
        if groups.iter().any(|group| group.name.is_some()) { groups } else { Vec::new() }
    }

    pub(super) fn threads(&self, names: &[String]) -> Vec<Group> {
        let group = |(thread, sum): (u32, Sum<'_>)| Group {
            name: Some(names[thread as usize].clone()),
            usage: sum.usage,
        };
        self.rank(|class| Some(class.thread)).into_iter().map(group).collect()
    }

    fn library(&self, block: BlockClass) -> Option<Name> {
        self.owners.library_set_apart(block.site?)
    }

    fn groups(&self, key: impl Fn(&Class) -> Option<Option<Name>>) -> Vec<Group> {
        let text = |name| self.owners.symbols().text(name).to_owned();
        let group =
            |(name, sum): (Option<Name>, Sum<'_>)| Group { name: name.map(text), usage: sum.usage };
        self.rank(key).into_iter().map(group).collect()
    }

    /// A class with no key is left out. Equals stay in the order in which they first allocated.
    fn rank<Key: Eq + Hash>(&self, key: impl Fn(&Class) -> Option<Key>) -> Vec<(Key, Sum<'a>)> {
        let mut sums = FxHashMap::<Key, (usize, Sum<'a>)>::default();
        for (order, tally) in
            self.classes.iter().enumerate().filter(|(_, it)| it.usage != Usage::default())
        {
            let Some(key) = key(&tally.class) else { continue };
            let (_, sum) =
                sums.entry(key).or_insert((order, Sum { usage: Usage::default(), largest: tally }));
            sum.usage.add(&tally.usage);
            if self.by.of(&tally.usage) > self.by.of(&sum.largest.usage) {
                sum.largest = tally;
            }
        }
        let mut ranked = Vec::from_iter(sums);
        ranked.sort_by_key(|(_, (order, sum))| (Reverse(self.by.of(&sum.usage)), *order));
        ranked.into_iter().map(|(key, (_, sum))| (key, sum)).collect()
    }
}
