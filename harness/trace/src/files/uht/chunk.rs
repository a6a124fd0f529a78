//! Chunks: framing, checksums and compression.

use std::io::{self, Read, Write};

use super::column::Column;
use super::damaged;
use crate::error::Result;

/// The most that a chunk may hold, stored or unpacked.
const MAX_CHUNK_BYTES: usize = 64 << 20;
const MAX_COLUMNS: usize = 64;
const HEADER_BYTES: usize = 13;
const ZSTD_LEVEL: i32 = 3;

/// What a chunk holds. A reader skips lower-case kinds that it does not know.
pub(super) mod kind {
    pub(crate) const ORIGIN: u8 = b'O';
    pub(crate) const SYMBOLS: u8 = b'S';
    pub(crate) const EVENTS: u8 = b'E';
    pub(crate) const END: u8 = b'Z';
}

pub(super) struct Chunk {
    pub(super) kind: u8,
    columns: Vec<Column>,
}

impl Chunk {
    /// The first `N` columns. Any more are a later release's, and safe to ignore. Any that an
    /// earlier release did not write are empty.
    pub(super) fn columns<const N: usize>(self) -> [Column; N] {
        let mut columns = self.columns.into_iter();
        std::array::from_fn(|_| columns.next().unwrap_or_default())
    }
}

pub(super) struct ChunkWriter<W> {
    pub(super) out: W,
    compressor: zstd::bulk::Compressor<'static>,
    count: u64,
}

impl<W: Write> ChunkWriter<W> {
    pub(super) fn new(out: W) -> io::Result<Self> {
        Ok(Self { out, compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?, count: 0 })
    }

    pub(super) fn write(&mut self, kind: u8, columns: &[Column]) -> io::Result<()> {
        let mut body = Column::default();
        for column in columns {
            body.put(column.bytes.len() as u64);
            match &column.packed {
                Some(packed) => body.put_bytes(packed),
                None => body.put_bytes(&self.compressor.compress(&column.bytes)?),
            }
        }
        let mut header = vec![kind];
        header.extend((body.bytes.len() as u32).to_le_bytes());
        header.extend(crc32fast::hash(&body.bytes).to_le_bytes());
        header.extend(header_checksum(self.count, &header).to_le_bytes());
        self.count += 1;
        self.out.write_all(&header)?;
        self.out.write_all(&body.bytes)
    }
}

pub(super) struct ChunkReader<R> {
    pub(super) input: R,
    decompressor: zstd::bulk::Decompressor<'static>,
    count: u64,
}

impl<R: Read> ChunkReader<R> {
    pub(super) fn new(input: R) -> Result<Self> {
        Ok(Self { input, decompressor: zstd::bulk::Decompressor::new()?, count: 0 })
    }

    /// The next chunk, or `None` where the file stops before the end of one.
    pub(super) fn read(&mut self) -> Result<Option<Chunk>> {
        let Some(header) = read_exactly(&mut self.input, HEADER_BYTES)? else { return Ok(None) };
        let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| header[at + i]));
        let bad_checksum = || damaged(&format!("chunk {} fails its checksum", self.count + 1));
        if word(9) != header_checksum(self.count, &header[..9]) {
            return Err(bad_checksum());
        }
        let length = within(word(1).into(), MAX_CHUNK_BYTES)?;
        let Some(body) = read_exactly(&mut self.input, length)? else { return Ok(None) };
        if word(5) != crc32fast::hash(&body) {
            return Err(bad_checksum());
        }
        self.count += 1;
        Ok(Some(Chunk { kind: header[0], columns: self.unpack(Column::from_bytes(body))? }))
    }

    fn unpack(&mut self, mut body: Column) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        let mut room = MAX_CHUNK_BYTES;
        while !body.is_spent() && columns.len() < MAX_COLUMNS {
            let length = within(body.take()?, room)?;
            room -= length;
            let packed = body.take_bytes()?;
            let bytes = self.decompressor.decompress(packed, length).ok();
            let bytes = bytes.filter(|bytes| bytes.len() == length);
            let mut column =
                Column::from_bytes(bytes.ok_or_else(|| damaged("a column is corrupt"))?);
            column.packed = Some(packed.to_vec());
            columns.push(column);
        }
        Ok(columns)
    }
}

/// Covers the chunk's position too, so that a lost or repeated chunk is noticed.
fn header_checksum(position: u64, header: &[u8]) -> u32 {
    crc32fast::hash(&[&position.to_le_bytes(), header].concat())
}

fn within(length: u64, limit: usize) -> Result<usize> {
    let length = usize::try_from(length).ok().filter(|&length| length <= limit);
    length.ok_or_else(|| damaged("a chunk is larger than 64 MiB"))
}

pub(super) fn read_exactly(input: impl Read, length: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.take(length as u64).read_to_end(&mut bytes)?;
    Ok((bytes.len() == length).then_some(bytes))
}
