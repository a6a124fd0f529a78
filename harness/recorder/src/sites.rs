//! Turns the shim's stacks into a tree of modules and offsets.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use unheap_trace::live::Ledger;
use unheap_trace::{Name, Site, SiteId};

use crate::process::Identity;

pub(super) struct Sites {
    executable: PathBuf,
    working_folder: PathBuf,
    /// Each module's name and load bias, by its end address.
    modules: BTreeMap<u64, (Name, u64)>,
    known: FxHashMap<(Option<SiteId>, u64), SiteId>,
    by_stack: FxHashMap<u32, SiteId>,
}

impl Sites {
    pub(super) fn new(identity: &Identity) -> Self {
        let working_folder =
            std::fs::read_link(format!("/proc/{}/cwd", identity.pid)).unwrap_or_default();
        let (modules, known, by_stack) = Default::default();
        Self { executable: identity.executable.clone(), working_folder, modules, known, by_stack }
    }

    /// `place` runs from the load bias to the end address.
    pub(super) fn add_module(&mut self, path: &str, place: Range<u64>, ledger: &mut Ledger) {
        let path = match Path::new(path) {
            _ if path.is_empty() => self.executable.clone(),
            relative => self.working_folder.join(relative),
        };
        let name = ledger.symbols.intern(&path.to_string_lossy());
        self.modules.insert(place.end, (name, place.start));
    }

    pub(super) fn forget_modules(&mut self) {
        self.modules.clear();
        self.known.clear();
    }

    /// `data` holds return addresses, innermost first.
    pub(super) fn add_stack(&mut self, id: u32, data: &[u8], ledger: &mut Ledger) {
        let addresses = data.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
        let mut caller = None;
        for address in addresses.filter(|&address| address != 0).rev() {
            caller = Some(*self.known.entry((caller, address)).or_insert_with(|| {
                let module = self.modules.range(address..).next().map(|(_, &module)| module);
                let module = module.filter(|&(_, bias)| bias <= address);
                let mut site = Site::default();
                (site.caller, site.module) = (caller, module.map(|(name, _)| name));
                site.offset = address - module.map_or(0, |(_, bias)| bias);
                ledger.symbols.add_site(site)
            }));
        }
        match caller {
            Some(innermost) => self.by_stack.insert(id, innermost),
            None => self.by_stack.remove(&id),
        };
    }

    #[inline]
    pub(super) fn of_stack(&self, id: u32) -> Option<SiteId> {
        if id == 0 { None } else { self.by_stack.get(&id).copied() }
    }
}
