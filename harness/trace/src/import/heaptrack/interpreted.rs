//! Interpreted heaptrack files, which have named call stacks but name a block only by its class:
//! its size and stack. A free is taken to end the youngest block of its class, which of the two
//! possible rules keeps footprints closer to the truth: see `ci/lifetimes.sh`.

use super::{Strings, earlier, intern};
use crate::error::Result;
use crate::import::blocks::Call;
use crate::import::fields::Fields;
use crate::import::oddities::Oddity;
use crate::{Block, Name, Site, SiteId, Slot};

/// Every stack through an address copies its frames, so with no limit memory would grow as the square
/// of the file's length.
const MAX_INLINED_FRAMES: usize = 1024;

#[derive(Default)]
pub(super) struct Interpreted {
    strings: Vec<Name>,
    /// The frames at each address: the innermost inlined one first.
    locations: Vec<Vec<Site>>,
    stacks: Vec<Option<SiteId>>,
    classes: Vec<Class>,
}

struct Class {
    size: u64,
    site: Option<SiteId>,
    live: Vec<Slot>,
}

impl Interpreted {
    #[inline]
    pub(super) fn read(
        &mut self,
        letter: u8,
        fields: &mut Fields<'_>,
        strings: Strings,
        call: &mut Call<'_>,
    ) -> Result<()> {
        match letter {
            b'+' => {
                let class = self.class(fields)?;
                let block = Block { site: class.site, ..Block::of(class.size) };
                class.live.push(call.ledger.alloc(call.thread, block)?);
            }
            b'-' => match self.class(fields)?.live.pop() {
                Some(slot) => call.ledger.free(call.thread, slot)?,
                None => call.odd.note(Oddity::UnknownFree),
            },
            b'a' => {
                let size = fields.hex("a size")?;
                self.classes.push(Class { size, site: self.stack(fields)?, live: Vec::new() });
            }
            b't' => {
                let frames = earlier(fields, &self.locations, "a known location")?;
                let mut caller = self.stack(fields)?;
                for frame in frames.into_iter().flatten().rev() {
                    caller = Some(call.ledger.symbols.add_site(Site { caller, ..*frame }));
                }
                self.stacks.push(caller);
            }
            b'i' => self.locations.push(self.location(fields)?),
            b's' => self.strings.push(intern(call, strings.last(fields)?)),
            _ => return Err(fields.expected("a line of an interpreted heaptrack file")),
        }
        fields.end()
    }

    #[inline]
    fn class(&mut self, fields: &mut Fields<'_>) -> Result<&mut Class> {
        const WHAT: &str = "a known allocation class";
        self.classes.get_mut(fields.hex(WHAT)? as usize).ok_or_else(|| fields.expected(WHAT))
    }

    fn stack(&self, fields: &mut Fields<'_>) -> Result<Option<SiteId>> {
        Ok(earlier(fields, &self.stacks, "a known stack")?.copied().flatten())
    }

    fn string(&self, fields: &mut Fields<'_>) -> Result<Option<Name>> {
        Ok(earlier(fields, &self.strings, "a known string")?.copied())
    }

    /// Reads `IP MODULE [FUNCTION [FILE LINE {FUNCTION FILE LINE}]]`.
    fn location(&self, fields: &mut Fields<'_>) -> Result<Vec<Site>> {
        // The address is no use without its module's base, which these files leave out.
        fields.hex("an address")?;
        let unnamed = Site { module: self.string(fields)?, ..Site::default() };
        let mut frames = Vec::new();
        while !fields.is_empty() {
            if frames.len() == MAX_INLINED_FRAMES {
                return Err(fields.expected("at most 1,024 frames at one address"));
            }
            let mut frame = Site { function: self.string(fields)?, ..unnamed };
            if !fields.is_empty() {
                frame.file = self.string(fields)?;
                frame.line = fields.hex("a line number")?.try_into().unwrap_or(0);
            }
            frames.push(frame);
        }
        Ok(if frames.is_empty() { vec![unnamed] } else { frames })
    }
}
