//! A Tracy file's content, which is cut into blocks and dealt in turn to several compressed streams.

use std::fmt;
use std::io::Read;

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

use super::version::Version;
use crate::error::{Cause, Result, invalid};
use crate::files::input::Input;

pub(crate) const MAGIC: [u8; 4] = *b"tr\xfdP";
const BLOCK_BYTES: usize = 64 << 10;
/// A block that does not compress grows a little.
const MAX_PACKED_BYTES: u64 = 2 * BLOCK_BYTES as u64;
/// Every record has a time stamp, so no capture packs nearly so well.
const MAX_RATIO: u64 = 1000;
const UNCHECKED_BYTES: u64 = 16 << 20;

enum Stream {
    /// With its previous block, which the next may refer to.
    Lz4(Vec<u8>),
    Zstd(Decoder<'static>),
}

pub(super) struct Fields {
    pub(super) version: Version,
    input: Input,
    streams: Vec<Stream>,
    blocks: u64,
    packed_bytes: u64,
    block: Vec<u8>,
    at: usize,
}

impl Fields {
    /// Reads up to the version, and refuses one whose layout is unknown.
    pub(super) fn open(mut input: Input) -> Result<Self> {
        let mut header = [0; MAGIC.len() + 2];
        input.read_exact(&mut header).map_err(|_| cut_off())?;
        let [.., packing, count] = header;
        let stream = |_| match packing {
            0 => Ok(Stream::Lz4(Vec::new())),
            1 => Ok(Stream::Zstd(Decoder::new()?)),
            _ => Err(invalid!("is a Tracy file that is packed in a new way; update unheap")),
        };
        let streams = (0..count.max(1)).map(stream).collect::<Result<_>>()?;
        let (version, blocks, packed_bytes, block, at) = Default::default();
        let mut fields = Self { version, input, streams, blocks, packed_bytes, block, at };
        let [b't', b'r', b'a', b'c', b'y', version @ ..] = fields.bytes::<8>()? else {
            return Err(damaged("it has no header"));
        };
        fields.version = Version::readable(version)?;
        Ok(fields)
    }

    /// For a value that cannot be right.
    #[cold]
    pub(super) fn misread(&self, what: impl fmt::Display) -> Cause {
        invalid!(
            "is a file of Tracy {}, but {what}; it is damaged, or that version has a layout that \
             this release does not know, so capture again or update unheap",
            self.version
        )
    }

    /// Holds one of the file's own counts against what was read.
    pub(super) fn expect(&self, what: &str, stated: u64, read: u64) -> Result<()> {
        if stated == read {
            return Ok(());
        }
        Err(self.misread(format_args!("it counts {stated} {what} where {read} were read")))
    }

    #[inline]
    pub(super) fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        if let Some(whole) = self.block[self.at..].first_chunk() {
            self.at += N;
            return Ok(*whole);
        }
        let mut filled = 0;
        self.pass(N as u64, |part| {
            bytes[filled..][..part.len()].copy_from_slice(part);
            filled += part.len();
        })?;
        Ok(bytes)
    }

    /// An unsigned number of `N` bytes.
    #[inline]
    pub(super) fn number<const N: usize>(&mut self) -> Result<u64> {
        Ok(number(&self.bytes::<N>()?))
    }

    #[inline]
    pub(super) fn u64(&mut self) -> Result<u64> {
        self.number::<8>()
    }

    /// Moves a clock on by a stored difference.
    #[inline]
    pub(super) fn time(&mut self, clock: &mut i64) -> Result<i64> {
        *clock = clock.wrapping_add(i64::from_le_bytes(self.bytes()?));
        Ok(*clock)
    }

    /// Appends a length and that many bytes.
    pub(super) fn text(&mut self, text: &mut Vec<u8>, most_bytes: u64) -> Result<()> {
        match self.u64()? {
            length if length <= most_bytes => self.pass(length, |part| text.extend(part)),
            length => Err(self.misread(format_args!("it has a text of {length} bytes"))),
        }
    }

    #[inline]
    pub(super) fn skip(&mut self, bytes: u64) -> Result<()> {
        self.pass(bytes, |_| {})
    }

    /// Skips a count, and as many records of a fixed length.
    pub(super) fn skip_table(&mut self, record_bytes: u64) -> Result<()> {
        let count = self.u64()?;
        self.skip(count.saturating_mul(record_bytes))
    }

    /// Reads a count, and as many records.
    pub(super) fn each(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        (0..self.u64()?).try_for_each(|_| read(self))
    }

    #[inline]
    fn pass(&mut self, mut bytes: u64, mut visit: impl FnMut(&[u8])) -> Result<()> {
        loop {
            let rest = &self.block[self.at..];
            let part = &rest[..bytes.min(rest.len() as u64) as usize];
            visit(part);
            (self.at, bytes) = (self.at + part.len(), bytes - part.len() as u64);
            if bytes == 0 {
                return Ok(());
            }
            self.next_block()?;
        }
    }

    #[cold]
    fn next_block(&mut self) -> Result<()> {
        let mut packed = Vec::new();
        self.input.by_ref().take(4).read_to_end(&mut packed)?;
        // Only the last block is short.
        if self.blocks > 0 && self.block.len() < BLOCK_BYTES {
            return Err(self.misread("it ends too soon"));
        }
        let length = number(&packed);
        if length > MAX_PACKED_BYTES {
            return Err(damaged("a block is too long"));
        }
        if packed.len() < 4
            || self.input.by_ref().take(length).read_to_end(&mut packed)? < length as usize
        {
            return Err(cut_off());
        }
        let turn = (self.blocks % self.streams.len() as u64) as usize;
        self.streams[turn]
            .unpack(&packed[4..], &mut self.block)
            .ok_or_else(|| damaged("a block is corrupt"))?;
        (self.blocks, self.packed_bytes, self.at) =
            (self.blocks + 1, self.packed_bytes + length, 0);
        if self.blocks * BLOCK_BYTES as u64 > UNCHECKED_BYTES + MAX_RATIO * self.packed_bytes {
            return Err(invalid!(
                "unpacks to over {MAX_RATIO} times its size; check that it is a capture"
            ));
        }
        Ok(())
    }
}

impl Stream {
    fn unpack(&mut self, packed: &[u8], block: &mut Vec<u8>) -> Option<()> {
        block.resize(BLOCK_BYTES, 0);
        match self {
            Self::Lz4(previous) => {
                let length = lz4_flex::block::decompress_into_with_dict(packed, block, previous);
                block.truncate(length.ok()?);
                previous.clone_from(block);
            }
            Self::Zstd(decoder) => {
                let (mut input, mut output) =
                    (InBuffer::around(packed), OutBuffer::around(&mut block[..]));
                decoder
                    .run(&mut input, &mut output)
                    .ok()
                    .filter(|_| input.pos() == packed.len())?;
                let length = output.pos();
                block.truncate(length);
            }
        }
        Some(())
    }
}

/// Little-endian, in at most 8 bytes.
#[inline]
pub(super) fn number(bytes: &[u8]) -> u64 {
    let mut whole = [0; 8];
    whole[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(whole)
}

fn cut_off() -> Cause {
    invalid!("is a Tracy file that is cut off; copy or save it again")
}

fn damaged(what: &str) -> Cause {
    invalid!("is a damaged Tracy file ({what}); copy or save it again")
}
