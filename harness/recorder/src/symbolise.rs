//! Gives call sites their functions, files and lines, once the game has ended.

use std::path::Path;

use addr2line::Loader;
use rustc_hash::FxHashMap;
use unheap_trace::{Name, Site, SiteId, Symbols};

use crate::elf::{self, Module};

/// The symbols with every site named and inlined frames added, and each old site's new number.
pub(super) fn symbolise(mut symbols: Symbols) -> (Symbols, Vec<SiteId>) {
    let mut sources: FxHashMap<Name, Source> = FxHashMap::default();
    let mut frames_at: FxHashMap<(Option<Name>, u64), Vec<Site>> = FxHashMap::default();
    let mut new_sites = Vec::new();
    for site in symbols.take_sites() {
        let frames = frames_at.entry((site.module, site.offset)).or_insert_with(|| {
            let Some(module) = site.module else { return vec![site] };
            let source = sources
                .entry(module)
                .or_insert_with(|| Source::open(symbols.text(module).as_ref()));
            source.frames(site, &mut symbols)
        });
        let mut caller = site.caller.map(|caller| new_sites[caller.index()]);
        for mut frame in frames.iter().rev().copied() {
            frame.caller = caller;
            caller = Some(symbols.add_site(frame));
        }
        new_sites.extend(caller);
    }
    (symbols, new_sites)
}

struct Source {
    module: Option<Module>,
    dwarf: Option<Loader>,
}

impl Source {
    fn open(path: &Path) -> Self {
        let module = Module::read(path);
        let debug_file = module.as_ref().and_then(|module| module.debug_file.clone());
        // No game edits the C library's lines, and unpacking them would be most of this pass.
        let is_wanted =
            !["libc.so.6", "ld-linux-x86-64.so.2"].iter().any(|name| path.ends_with(name));
        let dwarf =
            is_wanted.then(|| Loader::new(debug_file.as_deref().unwrap_or(path)).ok()).flatten();
        Self { module: debug_file.as_deref().and_then(Module::read).or(module), dwarf }
    }

    /// At least one frame, the innermost first.
    fn frames(&self, unnamed: Site, symbols: &mut Symbols) -> Vec<Site> {
        // The call is the instruction before the return address.
        let call = unnamed.offset.wrapping_sub(1);
        let mut frames = Vec::new();
        let mut found = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(call).ok());
        while let Some(Ok(Some(frame))) = found.as_mut().map(|found| found.next()) {
            let mut site = unnamed;
            site.function =
                frame.function.and_then(|name| Some(symbols.intern(&name.demangle().ok()?)));
            if let Some(location) = frame.location {
                site.file = location.file.map(|file| symbols.intern(file));
                site.line = location.line.unwrap_or(0);
            }
            frames.push(site);
        }
        let mut outermost = frames.pop().unwrap_or(unnamed);
        outermost.function = outermost.function.or_else(|| {
            Some(symbols.intern(&elf::demangle(&self.module.as_ref()?.function_at(call)?.name)))
        });
        frames.push(outermost);
        frames
    }
}
