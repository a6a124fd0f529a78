//! A file's bytes, with any compression taken off.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use flate2::read::MultiGzDecoder;
use self_cell::{MutBorrow, self_cell};
use zip::ZipArchive;

use crate::error::{Cause, Result, invalid};

/// Enough to tell a format, even behind a long command line or a sheet's title rows.
const HEAD_BYTES: u64 = 256 << 10;
const MAX_LAYERS: usize = 3;
/// What a decoder may read beyond twice its output. Only padding or empty frames come near it.
const MAX_PADDING_BYTES: u64 = 16 << 20;

/// A stream whose first bytes can be looked at before it is read.
pub(crate) struct Input {
    head: Cursor<Vec<u8>>,
    rest: Box<dyn Read>,
    pub(crate) read_progress: ReadProgress,
}

/// What the layers of an [`Input`] report to whoever reads its outermost one.
#[derive(Clone, Default)]
pub(crate) struct ReadProgress {
    stored_bytes: u64,
    read_bytes: Rc<Cell<u64>>,
    cut_short: Rc<Cell<bool>>,
}

pub(crate) fn open(path: &Path) -> Result<Input> {
    let file = File::open(path).map_err(Cause::Open)?;
    let metadata = file.metadata().map_err(Cause::Open)?;
    if metadata.is_dir() {
        return Err(invalid!("is a folder; name a trace file"));
    }
    unpack(file, metadata.len())
}

pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Input> {
    let length = bytes.len() as u64;
    unpack(Cursor::new(bytes), length)
}

fn unpack(mut file: impl Read + Seek + 'static, stored_bytes: u64) -> Result<Input> {
    let read_progress = ReadProgress { stored_bytes, ..ReadProgress::default() };
    let (total, mut magic) = (Rc::clone(&read_progress.read_bytes), Vec::new());
    file.by_ref().take(4).read_to_end(&mut magic)?;
    let mut input = if matches!(&magic[..], b"PK\x03\x04" | b"PK\x05\x06") {
        Input::new(unzip(Box::new(Counted { inner: file, total }))?, read_progress)?
    } else {
        Input::new(Counted { inner: Cursor::new(magic).chain(file), total }, read_progress)?
    };
    for _ in 0..MAX_LAYERS {
        let read_progress = input.read_progress.clone();
        let allowance = Rc::new(Cell::new(MAX_PADDING_BYTES));
        let limited = |input| PaddingLimited { input, allowance: Rc::clone(&allowance) };
        let decoder: Box<dyn Read> = match input.head() {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(limited(input))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::new(limited(input))?)
            }
            [0xfd, b'7', b'z', b'X', b'Z', ..]
            | [b'B', b'Z', b'h', ..]
            | [b'7', b'z', 0xbc, ..] => {
                return Err(invalid!("only gzip, zstd and zip are unpacked; unpack it first"));
            }
            _ => break,
        };
        let unpacked = Unpacked { decoder, read_progress: read_progress.clone(), allowance };
        input = Input::new(unpacked, read_progress)?;
    }
    Ok(input)
}

trait SeekableRead: Read + Seek {}

impl<R: Read + Seek> SeekableRead for R {}

type BorrowedRead<'a> = Box<dyn Read + 'a>;

self_cell! {
    /// A file in a zip archive, together with the archive that its reader borrows.
    struct ZipMember {
        owner: MutBorrow<ZipArchive<Box<dyn SeekableRead>>>,
        #[not_covariant]
        dependent: BorrowedRead,
    }
}

impl Read for ZipMember {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_dependent_mut(|_, file| file.read(buffer)).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => {
                io::Error::other("the zip file's checksum does not match")
            }
            _ => error,
        })
    }
}

/// Streams the one file in a zip archive.
fn unzip(file: Box<dyn SeekableRead>) -> Result<ZipMember> {
    let unreadable = |error| invalid!("cannot be read as a zip file: {error}; unpack it first");
    let mut archive = ZipArchive::new(file).map_err(unreadable)?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(unreadable)?;
        if member.is_file() && !member.name().map_err(unreadable)?.starts_with("__MACOSX/") {
            members.push(index);
        }
    }
    let [index] = members[..] else {
        return Err(invalid!("holds {} files, not one; unpack the trace first", members.len()));
    };
    ZipMember::try_new(MutBorrow::new(archive), |archive| {
        match archive.borrow_mut().by_index(index) {
            Ok(file) => Ok(Box::new(file) as BorrowedRead<'_>),
            Err(_) => Err(invalid!("is encrypted, or packed in an unusual way; unpack it first")),
        }
    })
}

impl Input {
    pub(crate) fn new(mut rest: impl Read + 'static, read_progress: ReadProgress) -> Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head: Cursor::new(head), rest: Box::new(rest), read_progress })
    }

    pub(crate) fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    pub(crate) fn progress(&self) -> f64 {
        match self.read_progress.stored_bytes {
            0 => 0.0,
            stored => (self.read_progress.read_bytes.get() as f64 / stored as f64).min(1.0),
        }
    }

    /// Whether a compressed stream stopped before its end, as when its writer was killed.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.read_progress.cut_short.get()
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.head.read(buffer)? {
            0 => self.rest.read(buffer),
            count => Ok(count),
        }
    }
}

/// Counts the stored bytes read, for progress.
struct Counted<R> {
    inner: R,
    total: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.total.set(self.total.get() + count as u64);
        Ok(count)
    }
}

impl<R: Seek> Seek for Counted<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}

/// A decoder's input, which fails when it has used up an allowance that the output renews.
struct PaddingLimited {
    input: Input,
    allowance: Rc<Cell<u64>>,
}

impl Read for PaddingLimited {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let padded = || invalid!("its packed data is nearly all padding; check that it is a trace");
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other(padded()))?);
        Ok(count)
    }
}

/// A decoder's output, in which a missing end is an end, and is noted.
struct Unpacked {
    decoder: Box<dyn Read>,
    read_progress: ReadProgress,
    allowance: Rc<Cell<u64>>,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.decoder.read(buffer) {
            Ok(count) => {
                self.allowance.set(self.allowance.get().saturating_add(2 * count as u64));
                Ok(count)
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.read_progress.cut_short.set(true);
                Ok(0)
            }
            // The crate keeps only the text of zstd's errors.
            Err(error) if error.to_string().contains("requires too much memory") => {
                Err(io::Error::other(invalid!(
                    "is packed with a window above 128 MiB; unpack it first, with zstd -d --long=31"
                )))
            }
            Err(error) => Err(error),
        }
    }
}
