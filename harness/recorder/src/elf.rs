//! What the launcher needs from executables and libraries.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, FileKind, Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};

pub(super) struct Function {
    pub(super) address: u64,
    pub(super) size: u64,
    /// As the linker knows it.
    pub(super) name: String,
}

pub(super) struct Module {
    /// By address.
    pub(super) functions: Vec<Function>,
    /// Where the distribution would keep its debugging information.
    pub(super) debug_file: Option<PathBuf>,
    /// The address that the file's first byte has, before any load bias.
    pub(super) base: u64,
}

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf<'_>) -> Option<T>) -> Option<T> {
    read(&Elf::parse(&ReadCache::new(File::open(path).ok()?)).ok()?)
}

impl Module {
    pub(super) fn read(path: &Path) -> Option<Self> {
        with_elf(path, |elf| {
            let symbols = elf.symbols().chain(elf.dynamic_symbols());
            let mut functions: Vec<_> = symbols
                .filter(|symbol| symbol.is_definition() && symbol.kind() == SymbolKind::Text)
                .filter_map(|symbol| {
                    let name = symbol.name().ok()?.to_owned();
                    Some(Function { address: symbol.address(), size: symbol.size(), name })
                })
                .collect();
            functions.sort_by_key(|function| function.address);
            let debug_file =
                elf.build_id().ok().flatten().and_then(<[u8]>::split_first).map(|(first, rest)| {
                    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
                    PathBuf::from(format!("/usr/lib/debug/.build-id/{first:02x}/{rest}.debug"))
                });
            let first = elf.segments().next()?;
            let base = first.address().wrapping_sub(first.file_range().0);
            Some(Self { functions, debug_file: debug_file.filter(|path| path.exists()), base })
        })
    }

    /// A stripped file lists only some functions, so the nearest one may not be the right one.
    pub(super) fn function_at(&self, address: u64) -> Option<&Function> {
        let before = &self.functions[..self.functions.partition_point(|f| f.address <= address)];
        before.last().filter(|function| address - function.address < function.size)
    }
}

pub(super) fn code_of(path: &Path, function: &Function) -> Option<Vec<u8>> {
    with_elf(path, |elf| {
        let code = |segment: object::read::elf::ElfSegment64<'_, '_, Endianness, _>| {
            segment.data_range(function.address, function.size).ok()?.map(<[u8]>::to_vec)
        };
        elf.segments().find_map(code)
    })
}

pub(super) fn demangle(name: &str) -> Cow<'_, str> {
    // A plain C name such as `i` would pass for a C++ type.
    if name.starts_with('_') { addr2line::demangle_auto(name.into(), None) } else { name.into() }
}

/// The file that a command names, by its path or on the `PATH`.
pub fn find_program(program: &OsStr) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Why the loader will not put the shim into a program, with the remedy.
pub(super) fn obstacle_to_preloading(program: &OsStr) -> Option<String> {
    const SET_ID: u32 = 0o6000;
    let path = find_program(program)?;
    let has_loader = |elf: &Elf<'_>| {
        Some(
            elf.elf_program_headers()
                .iter()
                .any(|header| header.p_type(elf.endian()) == object::elf::PT_INTERP),
        )
    };
    let (metadata, own) = (path.metadata().ok()?, Path::new("/proc/self").metadata().ok()?);
    let cause = match FileKind::parse(&ReadCache::new(File::open(&path).ok()?)).ok()? {
        FileKind::Elf32 => "is a 32-bit program; use a 64-bit build",
        _ if !with_elf(&path, has_loader)? => {
            "is statically linked; link it dynamically to the C library"
        }
        _ if metadata.mode() & SET_ID != 0
            && (metadata.uid(), metadata.gid()) != (own.uid(), own.gid()) =>
        {
            "is set-user-ID or set-group-ID; record a copy of it"
        }
        _ => return None,
    };
    Some(format!("{} {cause}", program.display()))
}
