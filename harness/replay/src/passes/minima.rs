//! The least that each of a long series of values has been, over several runs. It is kept on disk,
//! at a byte or two a value, so that memory does not grow with the trace.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};

const BUFFER: usize = 64 << 10;

pub(super) struct Minima {
    earlier: Option<BufReader<File>>,
    now: BufWriter<File>,
}

impl Minima {
    /// Begins a run, after those whose minima are in `earlier`.
    pub(super) fn after(earlier: Option<File>) -> io::Result<Self> {
        Ok(Self {
            earlier: earlier.as_ref().map(reader).transpose()?,
            now: BufWriter::with_capacity(BUFFER, tempfile::tempfile()?),
        })
    }

    /// Takes this run's next value, and returns its least so far.
    #[inline]
    pub(super) fn next(&mut self, value: u64) -> io::Result<u64> {
        self.next_after(value).map(|earlier| earlier.min(value))
    }

    /// As `next`, but returns its least before this run, or the value itself in the first run.
    #[inline]
    pub(super) fn next_after(&mut self, value: u64) -> io::Result<u64> {
        let earlier = self.earlier.as_mut().map_or(Ok(value), read)?;
        leb128::write::unsigned(&mut self.now, value.min(earlier))?;
        Ok(earlier)
    }

    pub(super) fn finish(self) -> io::Result<File> {
        Ok(self.now.into_inner()?)
    }
}

/// Reads a file of minima from its start.
pub(super) fn reader(file: &File) -> io::Result<BufReader<File>> {
    let mut file = file.try_clone()?;
    file.rewind()?;
    Ok(BufReader::with_capacity(BUFFER, file))
}

#[inline]
pub(super) fn read(reader: &mut BufReader<File>) -> io::Result<u64> {
    leb128::read::unsigned(reader).map_err(io::Error::other)
}
