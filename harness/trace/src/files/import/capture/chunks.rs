//! A capture's framing: chunks of whole records, under one running checksum.

use std::io::{Read, Seek, Write};

use adler2::Adler32;
use tempfile::SpooledTempFile;

use super::damaged;
use crate::error::{Cause, Result, invalid};
use crate::files::import::reported::scratch_file;
use crate::files::input::Input;

/// As in PNG, the odd bytes catch a transfer in text mode.
pub(super) const MAGIC: [u8; 8] = *b"\x89UHC\r\n\x1a\n";
const VERSION: u32 = 1;
const MAX_CHUNK_BYTES: u32 = 1 << 20;

/// Reads the file once, and then its own copy.
pub(super) struct Chunks {
    /// Whether the file stops within a chunk.
    pub(super) is_cut_off: bool,
    /// `None` in the second reading.
    input: Option<Input>,
    copy: SpooledTempFile,
    checksum: Adler32,
    /// The count of chunks in the copy, and of those that the second reading has had.
    copied: u64,
    reread: u64,
}

impl Chunks {
    pub(super) fn open(mut input: Input) -> Result<Self> {
        let mut header = [[0; 4]; 3];
        input
            .read_exact(header.as_flattened_mut())
            .map_err(|_| damaged("it stops within its header"))?;
        match u32::from_le_bytes(header[2]) {
            VERSION => {}
            0 => return Err(damaged("its version is 0")),
            newer => {
                return Err(invalid!(
                    "is a capture of version {newer}, newer than version {VERSION}, which this \
                     release reads; update unheap"
                ));
            }
        }
        let (copy, checksum) = (scratch_file(), Adler32::new());
        Ok(Self { is_cut_off: false, input: Some(input), copy, checksum, copied: 0, reread: 0 })
    }

    /// Puts the next chunk's records in `body`, and says whether there was one.
    pub(super) fn next(&mut self, body: &mut Vec<u8>) -> Result<bool> {
        body.clear();
        let Some(input) = &mut self.input else { return self.reread(body).map_err(Cause::Scratch) };
        input.by_ref().take(8).read_to_end(body)?;
        let &[length, checksum] = body.as_chunks().0 else {
            self.is_cut_off = !body.is_empty() || input.is_cut_short();
            return Ok(false);
        };
        let count = u32::from_le_bytes(length);
        if count > MAX_CHUNK_BYTES {
            return Err(damaged("a chunk is larger than 1 MiB"));
        }
        body.clear();
        if count == 0 || input.by_ref().take(count.into()).read_to_end(body)? < count as usize {
            self.is_cut_off = true;
            return Ok(false);
        }
        self.checksum.write_slice(body);
        if self.checksum.checksum() != u32::from_le_bytes(checksum) {
            // A machine that loses power may leave zeros in place of a file's end.
            let mut end = body.split_off(body.len() - 1);
            input.by_ref().take(MAX_CHUNK_BYTES.into()).read_to_end(&mut end)?;
            self.is_cut_off = end.iter().all(|&byte| byte == 0);
            let error = || damaged(&format!("chunk {} fails its checksum", self.copied + 1));
            return self.is_cut_off.then_some(false).ok_or_else(error);
        }
        self.copied += 1;
        self.copy
            .write_all(&length)
            .and_then(|()| self.copy.write_all(body))
            .map_err(Cause::Scratch)?;
        Ok(true)
    }

    fn reread(&mut self, body: &mut Vec<u8>) -> std::io::Result<bool> {
        if self.reread == self.copied {
            return Ok(false);
        }
        let mut length = [0; 4];
        self.copy.read_exact(&mut length)?;
        body.resize(u32::from_le_bytes(length) as usize, 0);
        self.reread += 1;
        self.copy.read_exact(body).map(|()| true)
    }

    pub(super) fn rewind(&mut self) -> Result<()> {
        self.input = None;
        self.copy.rewind().map_err(Cause::Scratch)
    }

    pub(super) fn progress(&self) -> f64 {
        self.input.as_ref().map_or(self.reread as f64 / self.copied as f64, Input::progress)
    }
}
