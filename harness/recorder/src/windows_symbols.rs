//! Names for a Windows build: from its PDB, or from the DWARF that mingw leaves in the executable.

use std::fs::File;
use std::io;
use std::path::Path;

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{LittleEndian, Object, ReadCache, pe};
use pdb_addr2line::ContextPdbData;
use pdb_addr2line::pdb::PDB;
use unheap_trace::{Site, Symbols};

/// The id that a capture has for this PDB's module: its GUID as it lies in memory, and its age.
pub(crate) fn pdb_id(path: &Path) -> Option<Vec<u8>> {
    let mut pdb = PDB::open(File::open(path).ok()?).ok()?;
    let information = pdb.pdb_information().ok()?;
    // Tools that add to a PDB raise its other age.
    let age = pdb.debug_information().ok()?.age().unwrap_or(information.age);
    Some([&information.guid.to_bytes_le()[..], &age.to_le_bytes()].concat())
}

/// The same for an executable that has DWARF. With no PDB, it is its time stamp, checksum and size.
pub(crate) fn executable_id(path: &Path) -> Option<Vec<u8>> {
    fn id<'a, Headers: ImageNtHeaders>(bytes: &'a ReadCache<File>) -> Option<Vec<u8>> {
        let file = PeFile::<'a, Headers, _>::parse(bytes).ok().filter(Object::has_debug_symbols)?;
        if let Some(record) = file.pdb_info().ok()? {
            return Some([&record.guid()[..], &record.age().to_le_bytes()].concat());
        }
        let (header, optional) =
            (file.nt_headers().file_header(), file.nt_headers().optional_header());
        let words = [
            header.time_date_stamp.get(LittleEndian),
            optional.check_sum(),
            optional.size_of_image(),
        ];
        Some(words.map(u32::to_le_bytes).concat())
    }
    let bytes = &ReadCache::new(File::open(path).ok()?);
    id::<pe::ImageNtHeaders64>(bytes).or_else(|| id::<pe::ImageNtHeaders32>(bytes))
}

/// For each site, at least one frame, the innermost first.
pub(crate) fn frames_from_pdb(
    path: &Path,
    sites: &[Site],
    symbols: &mut Symbols,
) -> io::Result<Vec<Vec<Site>>> {
    let pdb = PDB::open(File::open(path)?).map_err(io::Error::other)?;
    let data = ContextPdbData::try_from_pdb(pdb).map_err(io::Error::other)?;
    let context = data.make_context().map_err(io::Error::other)?;
    let frames_of = |&unnamed: &Site| {
        // The call is the instruction before the return address.
        let found = context.find_frames((unnamed.offset as u32).wrapping_sub(1)).ok().flatten();
        let frames = found.into_iter().flat_map(|function| function.frames).map(|frame| {
            let mut site = unnamed;
            site.function = frame.function.map(|name| symbols.intern(&name));
            site.file = frame.file.map(|file| symbols.intern(&file.replace('\\', "/")));
            site.line = frame.line.unwrap_or(0);
            site
        });
        Some(Vec::from_iter(frames)).filter(|frames| !frames.is_empty()).unwrap_or(vec![unnamed])
    };
    Ok(sites.iter().map(frames_of).collect())
}
