//! A Tracy file's memory section. Its blocks wait in a scratch file, since their call stacks come later.

use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use rustc_hash::FxHashSet;
use tempfile::SpooledTempFile;

use super::fields::{Fields, number};
use crate::error::{Cause, Result};
use crate::files::import::reported::scratch_file;

const RECORD_BYTES: usize = 42;
const MAX_POOLS: u64 = 1 << 16;
/// For all pools together.
const BUFFERED_RECORDS: usize = 1 << 16;

/// A block as the file has it.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) address: u64,
    pub(super) size: u64,
    /// Counted from 1, or 0.
    pub(super) stack: u32,
    /// After the pool's previous allocation.
    delay: i64,
    pub(super) lifetime: Option<i64>,
    pub(super) allocating_thread: u16,
    pub(super) freeing_thread: u16,
}

impl Record {
    fn decode(bytes: &[u8; RECORD_BYTES]) -> Self {
        let lifetime = number(&bytes[30..38]) as i64;
        // Bytes 19 to 22 are the call stack of the free.
        Self {
            address: number(&bytes[..8]),
            size: number(&bytes[8..16]),
            stack: number(&bytes[16..19]) as u32,
            delay: number(&bytes[22..30]) as i64,
            lifetime: (lifetime != -1).then_some(lifetime.max(0)),
            allocating_thread: number(&bytes[38..40]) as u16,
            freeing_thread: number(&bytes[40..]) as u16,
        }
    }
}

pub(super) struct Pool {
    /// The id of a string, or 0 for the default pool.
    pub(super) name: u64,
    /// Its place in the scratch file.
    pub(super) records: Range<u64>,
}

pub(super) struct Pools {
    pub(super) all: Vec<Pool>,
    /// Those that some block was allocated from.
    pub(super) stacks: FxHashSet<u32>,
    /// Those that made some call.
    pub(super) threads: FxHashSet<u16>,
    file: SpooledTempFile,
}

impl Pools {
    pub(super) fn read(file: &mut Fields) -> Result<Self> {
        let (count, stated_blocks) = (file.u64()?, file.u64()?);
        if count > MAX_POOLS {
            return Err(file.misread(format_args!("it has {count} pools")));
        }
        let (mut all, mut stacks, mut threads): (Vec<Pool>, FxHashSet<_>, FxHashSet<_>) =
            Default::default();
        let (mut scratch, mut total) = (BufWriter::new(scratch_file()), 0);
        for _ in 0..count {
            let [name, blocks, stated_live, stated_frees] =
                [file.u64()?, file.u64()?, file.u64()?, file.u64()?];
            let (mut frees, mut live_bytes) = (0, 0_u64);
            for _ in 0..blocks {
                let bytes = file.bytes()?;
                let record = Record::decode(&bytes);
                scratch.write_all(&bytes).map_err(Cause::Scratch)?;
                stacks.extend((record.stack != 0).then_some(record.stack));
                threads.insert(record.allocating_thread);
                match record.lifetime {
                    Some(_) => (frees, _) = (frees + 1, threads.insert(record.freeing_thread)),
                    None => live_bytes = live_bytes.wrapping_add(record.size),
                }
            }
            // Its highest and lowest address.
            file.skip(2 * 8)?;
            let (stated_bytes, _name) = (file.u64()?, file.u64()?);
            file.expect("frees", stated_frees, frees)?;
            file.expect("live blocks", stated_live, blocks - frees)?;
            file.expect("live bytes", stated_bytes, live_bytes)?;
            all.push(Pool { name, records: total..total + blocks });
            total += blocks;
        }
        file.expect("blocks", stated_blocks, total)?;
        all.retain(|pool| !pool.records.is_empty());
        let file = scratch.into_inner().map_err(|error| Cause::Scratch(error.into_error()))?;
        Ok(Self { all, stacks, threads, file })
    }

    /// The cursor's next block, with the time of its allocation.
    pub(super) fn next(&mut self, cursor: &mut Cursor) -> Result<Option<(i64, Record)>> {
        if cursor.at == cursor.buffer.len() {
            let share = (BUFFERED_RECORDS / self.all.len()) as u64;
            let count = share.min(cursor.unread.end - cursor.unread.start);
            cursor.buffer.resize(count as usize, [0; RECORD_BYTES]);
            let start = SeekFrom::Start(cursor.unread.start * RECORD_BYTES as u64);
            let read = self
                .file
                .seek(start)
                .and_then(|_| self.file.read_exact(cursor.buffer.as_flattened_mut()));
            read.map_err(Cause::Scratch)?;
            (cursor.at, cursor.unread.start) = (0, cursor.unread.start + count);
        }
        let Some(record) = cursor.buffer.get(cursor.at).map(Record::decode) else {
            return Ok(None);
        };
        (cursor.at, cursor.clock) = (cursor.at + 1, cursor.clock.wrapping_add(record.delay));
        Ok(Some((cursor.clock, record)))
    }
}

/// A place among one pool's blocks.
pub(super) struct Cursor {
    unread: Range<u64>,
    buffer: Vec<[u8; RECORD_BYTES]>,
    at: usize,
    clock: i64,
}

impl Cursor {
    pub(super) fn new(pool: &Pool) -> Self {
        Self { unread: pool.records.clone(), buffer: Vec::new(), at: 0, clock: 0 }
    }
}
