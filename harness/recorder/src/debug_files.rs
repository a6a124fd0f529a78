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

use crate::events::symbolise::{DebugInfo, replace_sites};
use crate::program::file_name;
use crate::{elf, windows_symbols};

/// An executable or a library that has symbols, or the debugging information split from one.
#[derive(Clone, Debug)]
pub struct DebugFile {
    /// Where it is.
    pub path: PathBuf,
    /// In hexadecimal.
    pub build_id: Option<String>,
    /// Whether it has source lines, and not only the names of functions.
    pub has_lines: bool,
    is_pdb: bool,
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
        let of_windows = |id: Option<Vec<u8>>, is_pdb| {
            let build_id = Some(elf::hexadecimal(&id?));
            Some(Self { path: path.to_owned(), build_id, has_lines: true, is_pdb })
        };
        let of_linux = elf::with_elf(&File::open(path).ok()?, |elf| {
            let (build_id, has_lines) = (elf::build_id(elf), elf.has_debug_symbols());
            let file = Self { path: path.to_owned(), build_id, has_lines, is_pdb: false };
            (has_lines || elf.symbol_table().is_some()).then_some(file)
        });
        of_linux
            .or_else(|| of_windows(windows_symbols::pdb_id(path), true))
            .or_else(|| of_windows(windows_symbols::executable_id(path), false))
    }

    /// Whether its name says that it is for a module, as `game.debug` does for `game`.
    pub fn is_named_for(&self, module: &str) -> bool {
        let (own, wanted) = (file_name(&self.path), file_name(Path::new(module)));
        let stem = |name: &str| {
            let endings = [".debug", ".dbg", ".sym", ".debugsymbols", ".unstripped", ".pdb"];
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
        let mut sites =
            Vec::from_iter(symbols.sites().iter().filter(|it| it.module == Some(module)).copied());
        sites.sort_unstable_by_key(|site| site.offset);
        sites.dedup_by_key(|site| site.offset);
        let named = if file.is_pdb {
            windows_symbols::frames_from_pdb(&file.path, &sites, symbols)?
        } else {
            let debug_info =
                DebugInfo::open(&File::open(&file.path)?, symbols.text(module).as_ref());
            sites.iter().map(|&site| debug_info.frames(site, symbols)).collect()
        };
        frames.extend(sites.iter().map(|site| (module, site.offset)).zip(named));
    }
    Ok(replace_sites(symbols, |_, site| frames.get(&(site.module?, site.offset))))
}
