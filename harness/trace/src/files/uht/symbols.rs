//! Symbol chunks: the names, sites, threads' names and build ids that are new since the last one.

use super::column::Column;
use super::damaged;
use crate::error::Result;
use crate::{Name, Site, SiteId, Symbols, ThreadId};

/// Names, then each site's caller, module, offset, function, file and line, then each named
/// thread's number and name, then each build's module and id.
pub(super) type SymbolColumns = [Column; 11];

const NAME_BYTES_PER_CHUNK: usize = 4 << 20;
/// The most names, sites, named threads or builds. Millions would pack into a few bytes.
const ENTRIES_PER_CHUNK: usize = 1 << 18;

/// How much of the table has been written.
#[derive(Default)]
pub(super) struct SymbolEncoder {
    names: usize,
    sites: usize,
    threads: usize,
    builds: usize,
}

impl SymbolEncoder {
    /// A chunk of what is not yet written, if anything is.
    pub(super) fn next_chunk(&mut self, symbols: &Symbols) -> Option<SymbolColumns> {
        if self.names == symbols.names.len()
            && self.sites == symbols.sites.len()
            && self.threads == symbols.threads.len()
            && self.builds == symbols.build_ids.len()
        {
            return None;
        }
        let mut columns = SymbolColumns::default();
        let [
            names,
            callers,
            modules,
            offsets,
            functions,
            files,
            lines,
            threads,
            thread_names,
            built,
            ids,
        ] = &mut columns;
        for (index, name) in symbols.names[self.names..].iter().enumerate() {
            if names.bytes.len() > NAME_BYTES_PER_CHUNK || index == ENTRIES_PER_CHUNK {
                // Sites and threads wait until all the names that they may use are written.
                return Some(columns);
            }
            names.put_bytes(name.as_bytes());
            self.names += 1;
        }
        for site in symbols.sites[self.sites..].iter().take(ENTRIES_PER_CHUNK) {
            self.sites += 1;
            callers.put(site.caller.map_or(0, |caller| self.sites as u64 - caller.number()));
            modules.put(site.module.map_or(0, Name::number));
            offsets.put(site.offset);
            functions.put(site.function.map_or(0, Name::number));
            files.put(site.file.map_or(0, Name::number));
            lines.put(site.line.into());
        }
        for named in symbols.threads[self.threads..].iter().take(ENTRIES_PER_CHUNK) {
            self.threads += 1;
            threads.put(named.thread.index() as u64);
            thread_names.put(named.name.number());
        }
        for build in symbols.build_ids[self.builds..].iter().take(ENTRIES_PER_CHUNK) {
            self.builds += 1;
            built.put(build.module.number());
            ids.put(build.id.number());
        }
        Some(columns)
    }
}

pub(super) fn decode(mut columns: SymbolColumns, symbols: &mut Symbols) -> Result<()> {
    let [
        names,
        callers,
        modules,
        offsets,
        functions,
        files,
        lines,
        threads,
        thread_names,
        built,
        ids,
    ] = &mut columns;
    let most_names = symbols.names.len() + ENTRIES_PER_CHUNK;
    let most_sites = symbols.sites.len() + ENTRIES_PER_CHUNK;
    let most_threads = symbols.threads.len() + ENTRIES_PER_CHUNK;
    let most_builds = symbols.build_ids.len() + ENTRIES_PER_CHUNK;
    while !names.is_spent() && symbols.names.len() < most_names {
        if symbols.intern(names.take_text()?).number() != symbols.names.len() as u64 {
            return Err(damaged("a name is repeated"));
        }
    }
    while !callers.is_spent() && symbols.sites.len() < most_sites {
        let caller = match callers.take()? {
            0 => None,
            back => symbols.site_numbered((symbols.sites.len() as u64 + 1).wrapping_sub(back)),
        };
        let site = Site {
            caller,
            module: name(modules.take()?, symbols)?,
            offset: offsets.take()?,
            function: name(functions.take()?, symbols)?,
            file: name(files.take()?, symbols)?,
            line: lines.take()? as u32,
        };
        symbols.add_site(site);
    }
    while !threads.is_spent() && symbols.threads.len() < most_threads {
        let latest = symbols.threads.last().map(|named| named.thread.0);
        let number = u32::try_from(threads.take()?).ok().filter(|&number| Some(number) > latest);
        let number = number.ok_or_else(|| damaged("its threads are named out of order"))?;
        symbols.name_thread(ThreadId(number), required_name(thread_names, symbols)?);
    }
    while !built.is_spent() && symbols.build_ids.len() < most_builds {
        symbols.add_build_id(required_name(built, symbols)?, required_name(ids, symbols)?);
    }
    let is_all_read = [names, callers, threads, built].iter().all(|column| column.is_spent());
    if is_all_read { Ok(()) } else { Err(damaged("a chunk has too many symbols")) }
}

fn required_name(column: &mut Column, symbols: &Symbols) -> Result<Name> {
    name(column.take()?, symbols)?.ok_or_else(|| damaged("a name is missing"))
}

#[inline]
pub(super) fn name(number: u64, symbols: &Symbols) -> Result<Option<Name>> {
    optional(number, symbols.name_numbered(number))
}

#[inline]
pub(super) fn site(number: u64, symbols: &Symbols) -> Result<Option<SiteId>> {
    optional(number, symbols.site_numbered(number))
}

#[inline]
fn optional<T>(number: u64, found: Option<T>) -> Result<Option<T>> {
    if number != 0 && found.is_none() { Err(damaged("a symbol is undefined")) } else { Ok(found) }
}
