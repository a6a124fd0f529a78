//! Names a finished trace's call stacks from debug files that were kept elsewhere.
//!
//! A file is known by the build id inside it. So every layout of a folder works, and no file of
//! another build can be taken for the right one.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use object::Object;
use rustc_hash::FxHashMap;
use unheap_trace::{Name, Site, SiteId, Symbols};
use walkdir::WalkDir;

use crate::elf;
use crate::events::symbolise::{DebugInfo, replace_sites};
use crate::program::file_name;

/// An executable or a library that has symbols, or the debugging information split from one.
#[derive(Clone, Debug)]
pub struct DebugFile {
    /// Where it is.
    pub path: PathBuf,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// Whether it has source lines, and not only the names of functions.
    pub has_lines: bool,
}

impl DebugFile {
    /// All of them in a folder and below it, by path. A file stands for itself.
    pub fn all_in(folder: &Path) -> io::Result<Vec<Self>> {
        let mut found = Vec::new();
        for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => found.extend(Self::read(entry.path())),
                Err(error) if error.depth() == 0 => {
                    return Err(error.into_io_error().unwrap_or(io::ErrorKind::Other.into()));
                }
                // A store of symbols often has links to builds that are gone.
                _ => {}
            }
        }
        Ok(found)
    }

    fn read(path: &Path) -> Option<Self> {
        elf::with_elf(&File::open(path).ok()?, |elf| {
            let (build_id, has_lines) = (elf::build_id(elf), elf.has_debug_symbols());
            let file = Self { path: path.to_owned(), build_id, has_lines };
            (has_lines || elf.symbol_table().is_some()).then_some(file)
        })
    }

    /// Whether its name says that it is for a module, as `game.debug` does for `game`.
    pub fn is_named_for(&self, module: &str) -> bool {
        let (own, wanted) = (file_name(&self.path), file_name(Path::new(module)));
        let stem = |name: &str| {
            let endings = [".debug", ".dbg", ".sym", ".debugsymbols", ".unstripped"];
            endings.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name).to_owned()
        };
        stem(&own) == wanted || Path::new(&wanted).file_stem().is_some_and(|it| *it == *stem(&own))
    }
}

/// Names the sites of some modules, each from its file, and adds inlined frames. Returns the site
/// that each old one's blocks get. The modules' sites must have no inlined frames yet.
pub fn add_names(symbols: &mut Symbols, files: &[(Name, &DebugFile)]) -> io::Result<Vec<SiteId>> {
    let mut frames = FxHashMap::<(Name, u64), Vec<Site>>::default();
    for &(module, file) in files {
        let debug_info = DebugInfo::open(&File::open(&file.path)?, symbols.text(module).as_ref());
        let sites = symbols.sites().iter().filter(|site| site.module == Some(module));
        for site in Vec::from_iter(sites.copied()) {
            frames.entry((module, site.offset)).or_insert_with(|| debug_info.frames(site, symbols));
        }
    }
    Ok(replace_sites(symbols, |_, site| frames.get(&(site.module?, site.offset))))
}
