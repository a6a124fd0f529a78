//! The records in a capture's chunks. `docs/reference/capture.md` specifies them.

use super::damaged;
use crate::error::Result;

pub(super) mod kind {
    pub(crate) const FRAME: u8 = 1;
    pub(crate) const SCOPE_BEGIN: u8 = 2;
    pub(crate) const SCOPE_END: u8 = 3;
    pub(crate) const TAG_PUSH: u8 = 4;
    pub(crate) const TAG_POP: u8 = 5;
    pub(crate) const IGNORE_BEGIN: u8 = 6;
    pub(crate) const IGNORE_END: u8 = 7;
    pub(crate) const ALLOC: u8 = 8;
    pub(crate) const ALLOC_ZEROED: u8 = 9;
    pub(crate) const FREE: u8 = 10;
    pub(crate) const REALLOC_BEGIN: u8 = 11;
    pub(crate) const REALLOC_END: u8 = 12;
    pub(crate) const ALLOCATOR: u8 = 13;
    pub(crate) const RESET: u8 = 14;
    pub(crate) const LOADING: u8 = 15;
    pub(crate) const PLAY: u8 = 16;
    pub(crate) const LEVEL: u8 = 17;
    pub(crate) const THREAD_NAME: u8 = 18;
    pub(crate) const START: u8 = 32;
    pub(crate) const THREAD: u8 = 33;
    pub(crate) const TIME: u8 = 34;
    pub(crate) const STACK: u8 = 35;
    pub(crate) const MODULE: u8 = 36;
    pub(crate) const END: u8 = 37;
    /// Added to a block's kinds by a hook of the whole heap, such as `operator new`.
    pub(crate) const HOOKED: u8 = 0x80;
}

const MAX_TEXT_BYTES: u64 = 4096;

/// One chunk's body, and the place in it.
#[derive(Default)]
pub(super) struct Records {
    pub(super) body: Vec<u8>,
    pub(super) at: usize,
}

impl Records {
    #[inline]
    pub(super) fn byte(&mut self) -> Option<u8> {
        self.body.get(self.at).copied().inspect(|_| self.at += 1)
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<u64> {
        let mut rest = &self.body[self.at..];
        let number =
            leb128::read::unsigned(&mut rest).map_err(|_| damaged("a number is cut off"))?;
        self.at = self.body.len() - rest.len();
        Ok(number)
    }

    /// Moves an address on by a stored difference.
    #[inline]
    pub(super) fn address(&mut self, previous: &mut u64) -> Result<u64> {
        let zigzag = self.number()?;
        *previous = previous.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
        Ok(*previous)
    }

    pub(super) fn bytes(&mut self) -> Result<&[u8]> {
        let length = Some(self.number()?).filter(|&length| length <= MAX_TEXT_BYTES);
        let bytes = length.and_then(|length| self.body[self.at..].get(..length as usize));
        bytes.inspect(|bytes| self.at += bytes.len()).ok_or_else(|| damaged("a name is cut off"))
    }

    pub(super) fn text(&mut self) -> Result<std::borrow::Cow<'_, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}
