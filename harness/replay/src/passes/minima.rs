//! The least that each of a long series of values has been, over several runs. It is kept on disk,
//! at a byte or two a value, so that memory does not grow with the trace.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Seek};

pub(super) struct Minima {
    earlier: Option<BufReader<File>>,
    now: BufWriter<File>,
}

impl Minima {
    /// Begins a run, after those whose minima are in `earlier`.
    pub(super) fn after(earlier: Option<File>) -> io::Result<Self> {
        const BUFFER: usize = 64 << 10;
        Ok(Self {
            earlier: earlier.map(|file| BufReader::with_capacity(BUFFER, file)),
            now: BufWriter::with_capacity(BUFFER, tempfile::tempfile()?),
        })
    }

    /// Takes this run's next value, and returns its least so far.
    #[inline]
    pub(super) fn next(&mut self, mut value: u64) -> io::Result<u64> {
        if let Some(earlier) = &mut self.earlier {
            value = value.min(leb128::read::unsigned(earlier).map_err(io::Error::other)?);
        }
        leb128::write::unsigned(&mut self.now, value)?;
        Ok(value)
    }

    pub(super) fn finish(self) -> io::Result<File> {
        let mut file = self.now.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}
