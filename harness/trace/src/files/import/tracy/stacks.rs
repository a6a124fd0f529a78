//! The call stacks of a Tracy file's allocations.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::Fields;
use super::names;
use super::strings::Strings;
use crate::error::Result;
use crate::files::import::reported::with_forward_slashes;
use crate::{Site, SiteId, Symbols};

/// The rest of a frame's id says whether it is an address, or a frame of a script.
const ADDRESS_BITS: u64 = (1 << 62) - 1;

/// The numbers are those of strings.
struct Function {
    name: u64,
    file: u64,
    line: u32,
}

#[derive(Default)]
struct Frame {
    module: u64,
    /// The innermost inlined one first.
    functions: Vec<Function>,
}

#[derive(Default)]
pub(super) struct Stacks {
    /// The ids of each one's frames, the innermost first.
    stacks: FxHashMap<u32, Vec<u64>>,
    frames: FxHashMap<u64, Frame>,
    innermost: FxHashMap<u32, Option<SiteId>>,
    /// By caller and frame.
    sites: FxHashMap<(Option<SiteId>, u64), SiteId>,
}

impl Stacks {
    /// Keeps only the wanted ones, since sampling adds millions.
    pub(super) fn read(file: &mut Fields, wanted: &FxHashSet<u32>) -> Result<Self> {
        let mut all = Self::default();
        for number in 1..=file.u64()? {
            let depth = file.number::<2>()?;
            let Some(number) = u32::try_from(number).ok().filter(|it| wanted.contains(it)) else {
                file.skip(8 * depth)?;
                continue;
            };
            let ids = (0..depth).map(|_| file.u64()).collect::<Result<Vec<_>>>()?;
            all.frames.extend(ids.iter().map(|&id| (id, Frame::default())));
            all.stacks.insert(number, ids);
        }
        file.expect("call stacks of blocks", wanted.len() as u64, all.stacks.len() as u64)?;
        file.each(|file| {
            let (id, count, module) = (file.u64()?, file.number::<1>()?, file.number::<3>()?);
            let function = |_| {
                let (name, source, line) =
                    (file.number::<3>()?, file.number::<3>()?, file.number::<4>()?);
                // The function's address.
                file.skip(8).map(|()| Function { name, file: source, line: line as u32 })
            };
            let functions = (0..count).map(function).collect::<Result<_>>()?;
            all.frames.entry(id).and_modify(|frame| *frame = Frame { module, functions });
            Ok(())
        })?;
        Ok(all)
    }

    pub(super) fn site(
        &mut self,
        stack: u32,
        strings: &Strings,
        symbols: &mut Symbols,
    ) -> Option<SiteId> {
        *self.innermost.entry(stack).or_insert_with(|| {
            self.stacks.get(&stack)?.iter().rev().fold(None, |caller, &id| {
                let add = || self.frames[&id].add_sites(id, caller, strings, symbols);
                Some(*self.sites.entry((caller, id)).or_insert_with(add))
            })
        })
    }
}

impl Frame {
    fn add_sites(
        &self,
        id: u64,
        caller: Option<SiteId>,
        strings: &Strings,
        symbols: &mut Symbols,
    ) -> SiteId {
        let known = |number| strings.numbered(number).filter(|text| !names::is_placeholder(text));
        let module = known(self.module).map(|path| symbols.intern(&with_forward_slashes(path)));
        let mut innermost = None;
        for &Function { name, file, line } in self.functions.iter().rev() {
            let Some(name) = known(name).and_then(names::function) else { continue };
            let function = Some(symbols.intern(&name));
            // With no line, the file is the module.
            let file = known(file).filter(|_| line > 0);
            let file = file.map(|path| symbols.intern(&with_forward_slashes(path)));
            let (caller, line) = (innermost.or(caller), file.map_or(0, |_| line));
            innermost =
                Some(symbols.add_site(Site { caller, module, offset: 0, function, file, line }));
        }
        let unnamed = Site { caller, module, ..Site::default() }.at_bare_address(id & ADDRESS_BITS);
        innermost.unwrap_or_else(|| symbols.add_site(unnamed))
    }
}
