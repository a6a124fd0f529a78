//! Turns the shim's stacks into a tree of modules and offsets, and names them later.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use unheap_trace::{Name, Site, SiteId, Symbols};

use crate::events::symbolise::{DebugInfo, replace_sites};
use crate::modules::{Module, Modules};

#[derive(Default)]
pub(crate) struct SiteTree {
    known: FxHashMap<(Option<SiteId>, u64), SiteId>,
    by_stack: FxHashMap<u32, SiteId>,
    /// The modules whose sites have no names yet, by number.
    unnamed: BTreeMap<usize, UnsymbolisedModule>,
    /// For each site, its module's number. A path will not do, since a hot reload keeps that.
    modules: Vec<Option<usize>>,
    /// By module and offset, the innermost first.
    frames: FxHashMap<(usize, u64), Vec<Site>>,
}

struct UnsymbolisedModule {
    name: Name,
    path: PathBuf,
    /// Held open, in case a new build takes its path.
    file: Option<File>,
    offsets: Vec<u64>,
}

impl SiteTree {
    /// `data` holds return addresses, innermost first.
    pub(super) fn add_stack(
        &mut self,
        id: u32,
        data: &[u8],
        modules: &Modules,
        symbols: &mut Symbols,
    ) {
        let addresses = data.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
        let mut caller = None;
        for address in addresses.filter(|&address| address != 0).rev() {
            let known = self.known.get(&(caller, address)).copied();
            caller =
                known.or_else(|| Some(self.add(caller, address, modules.at(address), symbols)));
        }
        match caller {
            Some(innermost) => self.by_stack.insert(id, innermost),
            None => self.by_stack.remove(&id),
        };
    }

    fn add(
        &mut self,
        caller: Option<SiteId>,
        address: u64,
        module: Option<&Module>,
        symbols: &mut Symbols,
    ) -> SiteId {
        let mut site = Site::default();
        (site.caller, site.offset) = (caller, address.wrapping_sub(module.map_or(0, |it| it.bias)));
        if let Some(module) = module {
            let unnamed = self.unnamed.entry(module.number).or_insert_with(|| {
                let name = symbols.intern(&module.path.to_string_lossy());
                if let Some(id) = module.file.build_id.as_ref().map(|id| symbols.intern(id)) {
                    symbols.add_build_id(name, id);
                }
                let (path, file) = (module.path.clone(), module.open());
                UnsymbolisedModule { name, path, file, offsets: Vec::new() }
            });
            unnamed.offsets.push(site.offset);
            site.module = Some(unnamed.name);
        }
        self.modules.push(module.map(|module| module.number));
        let id = symbols.add_site(site);
        self.known.insert((caller, address), id);
        id
    }

    #[inline]
    pub(super) fn of_stack(&self, id: u32) -> Option<SiteId> {
        if id == 0 { None } else { self.by_stack.get(&id).copied() }
    }

    /// Names a module's sites now, since its file may be written over once it is unloaded.
    pub(crate) fn unload(&mut self, module: &Module, symbols: &mut Symbols) {
        self.known.retain(|(_, address), _| !module.range.contains(address));
        if let Some(unnamed) = self.unnamed.remove(&module.number) {
            self.name(module.number, unnamed, symbols);
        }
    }

    fn name(&mut self, number: usize, unnamed: UnsymbolisedModule, symbols: &mut Symbols) {
        let Some(file) = unnamed.file else { return };
        let debug_info = DebugInfo::open(&file, &unnamed.path);
        for offset in unnamed.offsets {
            let mut site = Site::default();
            (site.module, site.offset) = (Some(unnamed.name), offset);
            self.frames.entry((number, offset)).or_insert_with(|| debug_info.frames(site, symbols));
        }
    }

    /// Names every site and adds inlined frames. Returns the site that each old one's blocks get.
    pub(crate) fn symbolise(mut self, symbols: &mut Symbols) -> Vec<SiteId> {
        for (number, unnamed) in std::mem::take(&mut self.unnamed) {
            self.name(number, unnamed, symbols);
        }
        replace_sites(symbols, |index, site| self.frames.get(&(self.modules[index]?, site.offset)))
    }
}
