//! Turns a capture's return addresses into offsets in its modules.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::damaged;
use super::records::Records;
use crate::error::Result;
use crate::files::import::reported::with_forward_slashes;
use crate::{Name, Site, SiteId, Symbols};

const MAX_DEPTH: usize = 64;
const MAX_RECENT_STACKS: usize = 1 << 17;
const MAX_MODULES: usize = 1 << 16;

struct Module {
    end: u64,
    /// What is taken from an address to get its offset.
    bias: u64,
    name: Name,
}

/// What holds in both readings.
#[derive(Default)]
pub(super) struct KnownSites {
    sites: FxHashMap<Site, SiteId>,
    builds: FxHashSet<[Name; 2]>,
}

#[derive(Default)]
pub(super) struct Stacks {
    /// By start.
    modules: BTreeMap<u64, Module>,
    /// The latest address at each depth, the innermost first.
    addresses: Vec<u64>,
    /// The stacks since the modules last changed. Most come again and again.
    recent: FxHashMap<Vec<u64>, Option<SiteId>>,
}

impl Stacks {
    pub(super) fn read_module(
        &mut self,
        records: &mut Records,
        known: &mut KnownSites,
        symbols: &mut Symbols,
    ) -> Result<()> {
        let (start, length, bias) = (records.number()?, records.number()?, records.number()?);
        let name = symbols.intern(&with_forward_slashes(records.bytes()?));
        let id: String = records.bytes()?.iter().map(|byte| format!("{byte:02x}")).collect();
        if !id.is_empty()
            && let id = symbols.intern(&id)
            && known.builds.insert([name, id])
        {
            symbols.add_build_id(name, id);
        }
        let end = start.saturating_add(length);
        if self
            .modules
            .get(&start)
            .is_some_and(|it| (it.end, it.bias, it.name) == (end, bias, name))
        {
            return Ok(());
        }
        // A library may be loaded where another was.
        while let Some((&other, _)) =
            self.modules.range(..end).next_back().filter(|it| it.1.end > start)
        {
            self.modules.remove(&other);
        }
        self.modules.insert(start, Module { end, bias, name });
        self.recent.clear();
        if self.modules.len() > MAX_MODULES {
            Err(damaged("it has too many modules"))
        } else {
            Ok(())
        }
    }

    pub(super) fn read_stack(
        &mut self,
        records: &mut Records,
        known: &mut KnownSites,
        symbols: &mut Symbols,
    ) -> Result<Option<SiteId>> {
        let depth = Some(records.number()? as usize).filter(|&depth| depth <= MAX_DEPTH);
        let depth = depth.ok_or_else(|| damaged("a call stack is too deep"))?;
        self.addresses.resize(MAX_DEPTH, 0);
        self.addresses[..depth].iter_mut().try_for_each(|it| records.address(it).map(drop))?;
        let stack = &self.addresses[..depth];
        if let Some(&innermost) = self.recent.get(stack) {
            return Ok(innermost);
        }
        let innermost = stack.iter().rev().fold(None, |caller, &address| {
            let module = self.modules.range(..=address).next_back().map(|(_, module)| module);
            let module = module.filter(|module| address < module.end);
            let offset = address.wrapping_sub(module.map_or(0, |it| it.bias));
            let site = Site { caller, module: module.map(|it| it.name), offset, ..Site::default() };
            Some(*known.sites.entry(site).or_insert_with(|| symbols.add_site(site)))
        });
        if self.recent.len() == MAX_RECENT_STACKS {
            self.recent.clear();
        }
        self.recent.insert(stack.to_vec(), innermost);
        Ok(innermost)
    }
}
