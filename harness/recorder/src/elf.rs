//! What the recorder reads from executables and libraries.

use std::borrow::Cow;
use std::fs::File;
use std::mem::offset_of;
use std::ops::Range;
use std::path::PathBuf;

use object::elf::Sym64;
use object::read::elf::{ElfFile64, ProgramHeader, SectionHeader, Sym};
use object::{
    Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, ReadCache,
    RelocationTarget, StringTable, elf,
};

pub(crate) type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<&'a File>>;

pub(crate) fn with_elf<T>(file: &File, read: impl FnOnce(&Elf<'_>) -> Option<T>) -> Option<T> {
    read(&Elf::parse(&ReadCache::new(file)).ok()?)
}

pub(crate) struct ElfFunction<'a> {
    /// As the linker knows it.
    pub(crate) name: &'a str,
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Whether the compiler may have seen every call, and so have changed its parameters.
    pub(crate) is_internal: bool,
    /// Where its dynamic symbol holds its address, if this is one.
    pub(crate) export_address: Option<u64>,
}

impl ElfFunction<'_> {
    /// Whether the compiler made it from a part of a function, or for some of its calls.
    pub(crate) fn is_clone(&self) -> bool {
        [".cold", ".part.", ".isra.", ".constprop."].iter().any(|mark| self.name.contains(mark))
    }
}

/// Those of both symbol tables, so an exported one may come twice.
pub(crate) fn functions<'a>(elf: &Elf<'a>) -> Vec<ElfFunction<'a>> {
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let mut functions = Vec::new();
    let tables = [(elf.elf_symbol_table(), false), (elf.elf_dynamic_symbol_table(), true)];
    for (table, is_dynamic) in tables {
        // Read whole, since a large game has a million names.
        let text =
            sections.section(table.string_section()).and_then(|it| it.data(endian, elf.data()));
        let (Ok(text), Ok(section)) = (text, sections.section(table.section())) else { continue };
        let names = StringTable::new(text, 0, text.len() as u64);
        let values = section.sh_addr(endian) + offset_of!(Sym64<Endianness>, st_value) as u64;
        let defined = table.iter().enumerate().filter(|(_, symbol)| {
            symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(endian)
        });
        functions.extend(defined.filter_map(|(index, symbol)| {
            Some(ElfFunction {
                name: str::from_utf8(symbol.name(endian, names).ok()?).ok()?,
                address: symbol.st_value(endian),
                size: Some(symbol.st_size(endian)).filter(|&size| size > 0)?,
                is_internal: symbol.is_local() && symbol.st_visibility() == elf::STV_DEFAULT,
                export_address: is_dynamic.then(|| values + (index * size_of_val(symbol)) as u64),
            })
        }));
    }
    functions
}

/// A part of the file that is loaded.
pub(crate) struct LoadSegment {
    /// Before the load bias.
    pub(crate) range: Range<u64>,
    pub(crate) offset: u64,
    pub(crate) is_code: bool,
}

pub(crate) fn segments(elf: &Elf<'_>) -> Vec<LoadSegment> {
    let segment = |segment: object::read::elf::ElfSegment64<'_, '_, Endianness, _>| LoadSegment {
        range: segment.address()..segment.address().saturating_add(segment.size()),
        offset: segment.file_range().0,
        is_code: segment.permissions().executable(),
    };
    elf.segments().map(segment).collect()
}

/// The bytes at some addresses, without reading the rest of their segment.
pub(crate) fn bytes_at(elf: &Elf<'_>, range: Range<u64>) -> Option<Vec<u8>> {
    let mut segments = segments(elf).into_iter();
    let segment = segments.find(|it| it.range.start <= range.start && range.end <= it.range.end)?;
    let offset = segment.offset + (range.start - segment.range.start);
    let bytes = object::ReadRef::read_bytes_at(elf.data(), offset, range.end - range.start);
    bytes.ok().map(<[u8]>::to_vec)
}

/// The name that other modules know a library by.
pub(crate) fn soname(elf: &Elf<'_>) -> Option<String> {
    let table = elf.elf_section_table().dynamic_table(elf.endian(), elf.data()).ok()?;
    let entry = table.iter().find(|entry| entry.tag == elf::DT_SONAME)?;
    Some(String::from_utf8_lossy(table.string(entry).ok()?).into_owned())
}

/// The addresses that the loader fills with a function's own.
pub(crate) fn pointers_to(elf: &Elf<'_>, name: &str) -> Option<Vec<u64>> {
    let symbol = elf.dynamic_symbol_table()?.symbols().find(|it| it.name() == Ok(name))?;
    let target = RelocationTarget::Symbol(symbol.index());
    let wanted = elf.dynamic_relocations()?.filter(|(_, relocation)| relocation.target() == target);
    Some(wanted.map(|(address, _)| address).collect())
}

/// In hexadecimal.
pub(crate) fn build_id(elf: &Elf<'_>) -> Option<String> {
    elf.build_id().ok()?.map(hexadecimal)
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Where the distribution keeps a file's debugging information, if that is installed.
pub(crate) fn debug_file(elf: &Elf<'_>) -> Option<PathBuf> {
    let id = build_id(elf)?;
    let (first, rest) = id.split_at_checked(2)?;
    let path = PathBuf::from(format!("/usr/lib/debug/.build-id/{first}/{rest}.debug"));
    path.exists().then_some(path)
}

/// The first of some texts that is among a file's constants.
pub(crate) fn find_text<'t>(elf: &Elf<'_>, texts: &[&'t str]) -> Option<&'t str> {
    let constants = elf.section_by_name(".rodata")?.data().ok()?;
    texts.iter().copied().find(|text| memchr::memmem::find(constants, text.as_bytes()).is_some())
}

pub(crate) fn has_loader(elf: &Elf<'_>) -> bool {
    elf.elf_program_headers().iter().any(|header| header.p_type(elf.endian()) == elf::PT_INTERP)
}

pub(crate) fn demangle(name: &str) -> Cow<'_, str> {
    // A plain C name such as `i` would pass for a C++ type.
    if name.starts_with('_') { addr2line::demangle_auto(name.into(), None) } else { name.into() }
}
