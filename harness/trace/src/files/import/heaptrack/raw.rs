//! Raw heaptrack files, which name blocks by address, and call sites by module and offset.

use std::collections::BTreeMap;

use super::{Strings, earlier, intern};
use crate::error::Result;
use crate::files::import::blocks::{Blocks, ImportOutput};
use crate::files::import::fields::Fields;
use crate::{Block, Name, Site, SiteId};

#[derive(Default)]
pub(super) struct Raw {
    blocks: Blocks<u64>,
    stacks: Vec<SiteId>,
    executable: Option<Name>,
    /// Loaded segments, by their first address.
    segments: BTreeMap<u64, LoadedSegment>,
}

struct LoadedSegment {
    module: Option<Name>,
    module_base: u64,
    length: u64,
}

impl Raw {
    #[inline]
    pub(super) fn read(
        &mut self,
        letter: u8,
        fields: &mut Fields<'_>,
        strings: Strings,
        out: &mut ImportOutput<'_>,
    ) -> Result<()> {
        match letter {
            b'+' => {
                let size = fields.hex("a size")?;
                let site = earlier(fields, &self.stacks, "a known stack")?.copied();
                if let address @ 1.. = fields.hex("an address")? {
                    self.blocks.alloc(out, address, Block { site, ..Block::of(size) })?;
                }
            }
            b'-' => match fields.hex("an address")? {
                0 => {}
                address => self.blocks.free(out, &address)?,
            },
            b't' => {
                let address = fields.hex("an address")?;
                let caller = earlier(fields, &self.stacks, "a known stack")?.copied();
                let site = Site { caller, ..self.locate(address) };
                self.stacks.push(out.builder.symbols.add_site(site));
            }
            b'x' => self.executable = Some(intern(out, strings.last(fields)?)),
            b'm' => self.read_module(fields, strings, out)?,
            _ => return Err(fields.expected("a line of a raw heaptrack file")),
        }
        fields.end()
    }

    /// Whether the fields of a `+` or a `-` that ends the file are all there.
    pub(super) fn is_whole(&self, sign: u8, fields: &mut Fields<'_>) -> bool {
        let mut numbers = std::iter::from_fn(|| fields.hex("").ok());
        match sign {
            b'+' => numbers.nth(2).is_some_and(|address| self.blocks.is_whole_new(address)),
            _ => numbers.next().is_some_and(|address| self.blocks.is_whole_old(address)),
        }
    }

    pub(super) fn table_bytes(&self) -> usize {
        size_of_val(&self.stacks[..]) + self.segments.len() * size_of::<(u64, LoadedSegment)>()
    }

    fn read_module(
        &mut self,
        fields: &mut Fields<'_>,
        strings: Strings,
        out: &mut ImportOutput<'_>,
    ) -> Result<()> {
        let module = match strings.inner(fields)? {
            b"-" => {
                self.segments.clear();
                return Ok(());
            }
            b"x" => self.executable,
            path => Some(intern(out, path)),
        };
        let module_base = fields.hex("a base address")?;
        while !fields.is_empty() {
            let start = module_base.wrapping_add(fields.hex("a segment's address")?);
            let length = fields.hex("a segment's length")?;
            self.segments.insert(start, LoadedSegment { module, module_base, length });
        }
        Ok(())
    }

    fn locate(&self, address: u64) -> Site {
        match self.segments.range(..=address).next_back() {
            Some((start, segment)) if address - start < segment.length => {
                let offset = address.wrapping_sub(segment.module_base);
                Site { module: segment.module, offset, ..Site::default() }
            }
            _ => Site { offset: address, ..Site::default() },
        }
    }
}
