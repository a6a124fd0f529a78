//! Splits lines into cells. A quoted cell may run over several lines.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder, Terminator};

use crate::error::{Result, invalid};
use crate::files::csv_guard::is_padding;
use crate::files::import::lines::MAX_LINE_BYTES;

pub(super) struct CsvRecord {
    reader: Box<Reader>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    byte_count: usize,
    cell_count: usize,
    is_open: bool,
}

impl CsvRecord {
    pub(super) fn new(separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        let reader = builder.delimiter(separator).terminator(Terminator::Any(b'\n')).build();
        let (reader, bytes, ends) = (Box::new(reader), vec![0; 256], vec![0; 16]);
        Self { reader, bytes, ends, byte_count: 0, cell_count: 0, is_open: false }
    }

    /// Adds a line, and says whether the record is complete.
    pub(super) fn feed(&mut self, line: &[u8]) -> Result<bool> {
        if !self.is_open {
            (self.byte_count, self.cell_count) = (0, 0);
            if line.is_empty() {
                return Ok(true);
            }
        }
        self.read(line)?;
        self.is_open = !self.read(b"\n")?;
        Ok(!self.is_open)
    }

    fn read(&mut self, mut input: &[u8]) -> Result<bool> {
        while !input.is_empty() {
            let (bytes, ends) =
                (&mut self.bytes[self.byte_count..], &mut self.ends[self.cell_count..]);
            let (result, taken, bytes, cells) = self.reader.read_record(input, bytes, ends);
            input = &input[taken..];
            self.byte_count += bytes;
            self.cell_count += cells;
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => return Ok(true),
                ReadRecordResult::InputEmpty => {}
                _ if self.byte_count + self.cell_count > MAX_LINE_BYTES => {
                    return Err(invalid!("this row is longer than 4 MiB; close its quote"));
                }
                ReadRecordResult::OutputFull => self.bytes.resize(self.bytes.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(self.ends.len() * 2, 0),
            }
        }
        Ok(false)
    }

    pub(super) fn is_open(&self) -> bool {
        self.is_open
    }

    pub(super) fn len(&self) -> usize {
        self.cell_count
    }

    /// A cell without the space around it. Cells past the last are empty.
    #[inline]
    pub(super) fn get(&self, index: usize) -> &[u8] {
        if index >= self.cell_count {
            return &[];
        }
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        trim(&self.bytes[start..self.ends[index]])
    }

    pub(super) fn is_blank_from(&self, first: usize) -> bool {
        (first..self.cell_count).all(|index| self.get(index).is_empty())
    }
}

#[inline]
fn trim(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        // A quote after a space is no quote to the parser.
        [b'"', inner @ .., b'"'] if cell.starts_with(b" ") => inner.trim_ascii(),
        cell if cell.is_ascii() => cell,
        cell => str::from_utf8(cell).map_or(cell, |text| text.trim_matches(is_padding).as_bytes()),
    }
}
