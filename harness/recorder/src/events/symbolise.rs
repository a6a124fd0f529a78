//! Gives a return address its functions, files and lines.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use unheap_trace::{Site, SiteId, Symbols};

use crate::elf;

/// One module's symbols and debugging information.
pub(crate) struct DebugInfo {
    /// By address.
    functions: Vec<FunctionRange>,
    dwarf: Option<Loader>,
}

struct FunctionRange {
    address: u64,
    size: u64,
    name: String,
}

impl DebugInfo {
    /// `file` is what was at `path` when it was loaded.
    pub(crate) fn open(file: &File, path: &Path) -> Self {
        let debug_path = elf::with_elf(file, elf::debug_file);
        let debug_file = debug_path.as_ref().and_then(|path| File::open(path).ok());
        let functions = elf::with_elf(debug_file.as_ref().unwrap_or(file), |elf| {
            let owned = |it: elf::ElfFunction<'_>| FunctionRange {
                address: it.address,
                size: it.size,
                name: it.name.to_owned(),
            };
            Some(elf::functions(elf).into_iter().map(owned).collect::<Vec<_>>())
        });
        let mut functions = functions.unwrap_or_default();
        functions.sort_by_key(|function| function.address);
        // No game edits the C library's lines, and unpacking them would be most of this pass.
        let is_wanted =
            !["libc.so.6", "ld-linux-x86-64.so.2"].iter().any(|name| path.ends_with(name));
        // The loader looks for split debugging information beside the path that it is given.
        let by_descriptor = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let current = by_descriptor.canonicalize().unwrap_or(by_descriptor);
        let dwarf = is_wanted.then(|| Loader::new(debug_path.unwrap_or(current)).ok()).flatten();
        Self { functions, dwarf }
    }

    /// A stripped file lists only some functions, so the nearest one may not be the right one.
    fn function_at(&self, address: u64) -> Option<&FunctionRange> {
        let before = &self.functions[..self.functions.partition_point(|f| f.address <= address)];
        before.last().filter(|function| address - function.address < function.size)
    }

    /// At least one frame, the innermost first.
    pub(crate) fn frames(&self, unnamed: Site, symbols: &mut Symbols) -> Vec<Site> {
        // The call is the instruction before the return address.
        let call = unnamed.offset.wrapping_sub(1);
        let mut frames = Vec::new();
        // A Windows executable's addresses begin at its preferred base, and all others at 0.
        let address = |dwarf: &Loader| call.wrapping_add(dwarf.relative_address_base());
        let mut found =
            self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(address(dwarf)).ok());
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
        let by_symbol = || Some(symbols.intern(&elf::demangle(&self.function_at(call)?.name)));
        outermost.function = outermost.function.or_else(by_symbol);
        frames.push(outermost);
        frames
    }
}

/// Puts named frames, the innermost first, in the place of each site that `frames` has them for.
/// Returns the site that each old one's blocks get.
pub(crate) fn replace_sites<'a>(
    symbols: &mut Symbols,
    frames: impl Fn(usize, &Site) -> Option<&'a Vec<Site>>,
) -> Vec<SiteId> {
    let mut innermost = Vec::new();
    for (index, site) in symbols.take_sites().into_iter().enumerate() {
        let mut caller = site.caller.map(|caller| innermost[caller.index()]);
        for mut frame in
            frames(index, &site).map_or(&[site][..], Vec::as_slice).iter().rev().copied()
        {
            frame.caller = caller;
            caller = Some(symbols.add_site(frame));
        }
        innermost.extend(caller);
    }
    let past_plumbing = |id: SiteId| {
        let mut stack = std::iter::successors(Some(id), |&id| symbols.site(id).caller);
        stack.find(|&id| !is_plumbing(symbols.site(id), symbols)).unwrap_or(id)
    };
    innermost.into_iter().map(past_plumbing).collect()
}

/// Whether a frame only passes an allocation on: it is Rust's way to its allocator, or one of ours.
fn is_plumbing(frame: &Site, symbols: &Symbols) -> bool {
    const FUNCTIONS: [&str; 7] = [
        "alloc::alloc::",
        "std::sys::alloc::",
        "__rust",
        "__rdl_",
        "unheap_report_",
        "unheap_record::",
        "unheap_arenas::",
    ];
    // A build with only line tables knows an inlined function by its last word, and by its file.
    const FILES: [&str; 7] = [
        "library/alloc/src/alloc.rs",
        "library/std/src/sys/alloc/",
        "/unheap.h",
        "harness/record/src/",
        "allocators/arenas/src/",
        "/unheap-record-0.",
        "/unheap-arenas-0.",
    ];
    let [function, file] =
        [frame.function, frame.file].map(|it| it.map_or("", |it| symbols.text(it)));
    FUNCTIONS.iter().any(|start| function.trim_start_matches('<').starts_with(start))
        || function.contains("GlobalAlloc>::")
        || FILES.iter().any(|part| file.contains(part)) && !file.contains("/examples/")
}
