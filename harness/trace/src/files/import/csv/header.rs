//! Finds a CSV trace's header: its line, its separator and its columns.

use super::cells::{CsvOp, same_word};
use super::record::CsvRecord;
use crate::Gap;
use crate::error::{Result, invalid};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CsvColumn {
    Thread,
    Op,
    Id,
    Size,
    Align,
    Time,
    Site,
    Tag,
    Touched,
    Lifetime,
    Allocator,
}

impl CsvColumn {
    /// In the order in which they are written.
    pub(crate) const ALL: [(Self, &str); 11] = [
        (Self::Thread, "thread"),
        (Self::Op, "op"),
        (Self::Id, "id"),
        (Self::Size, "size"),
        (Self::Align, "align"),
        (Self::Time, "time_ns"),
        (Self::Site, "site"),
        (Self::Tag, "tag"),
        (Self::Touched, "touched"),
        (Self::Lifetime, "lifetime"),
        (Self::Allocator, "allocator"),
    ];

    pub(super) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// What a trace lacks if the column is absent. `touched` must also have a number in it.
    pub(crate) fn gap(self) -> Option<Gap> {
        match self {
            Self::Thread => Some(Gap::Threads),
            Self::Time => Some(Gap::Time),
            Self::Align => Some(Gap::Alignment),
            Self::Site => Some(Gap::Sites),
            _ => None,
        }
    }

    pub(super) fn named(cell: &[u8]) -> Option<Self> {
        Self::ALL.iter().find(|(_, name)| same_word(cell, name)).map(|&(column, _)| column)
    }
}

pub(super) struct CsvHeader {
    /// Counted from 1. The lines above it are a title.
    pub(super) line: u64,
    pub(super) separator: u8,
    /// The count of cells, known or not.
    pub(super) width: usize,
    positions: [Option<usize>; CsvColumn::ALL.len()],
    repeated: Option<CsvColumn>,
}

impl CsvHeader {
    /// The first line that names all the needed columns, or else the first that names two of any.
    pub(super) fn find(head: &[&[u8]]) -> Option<Self> {
        let mut candidates = Vec::new();
        for (text, line) in head.iter().take(MAX_TITLE_LINES).zip(1..) {
            candidates.extend(SEPARATORS.iter().filter_map(|&sep| Self::parse(text, line, sep)));
        }
        candidates.into_iter().min_by_key(|header| header.missing().is_some())
    }

    fn parse(text: &[u8], line: u64, separator: u8) -> Option<Self> {
        let mut record = CsvRecord::new(separator);
        record.feed(text.strip_prefix(b"#").unwrap_or(text)).ok().filter(|&whole| whole)?;
        let positions = [None; CsvColumn::ALL.len()];
        let mut header = Self { line, separator, width: record.len(), positions, repeated: None };
        for position in 0..record.len() {
            if let Some(column) = CsvColumn::named(record.get(position))
                && header.positions[column as usize].replace(position).is_some()
            {
                header.repeated = Some(column);
            }
        }
        (header.positions.iter().flatten().count() >= 2).then_some(header)
    }

    fn missing(&self) -> Option<CsvColumn> {
        let needed = [CsvColumn::Op, CsvColumn::Id, CsvColumn::Size];
        needed.into_iter().find(|&column| self.position(column).is_none())
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(column) = self.missing() {
            let name = column.name();
            return Err(invalid!("the header has no `{name}` column; op, id and size are needed"));
        }
        self.repeated.map_or(Ok(()), |column| {
            Err(invalid!("the header has two `{}` columns; rename one", column.name()))
        })
    }

    /// Whether a line that would be taken for a title is a call, as sorting a sheet can leave it.
    pub(super) fn is_call(&self, line: &[u8]) -> bool {
        let mut record = CsvRecord::new(self.separator);
        let is_whole = matches!(record.feed(line), Ok(true));
        let cell = |column| self.position(column).map_or(&[][..], |position| record.get(position));
        let op = CsvOp::parse(cell(CsvColumn::Op));
        is_whole
            && matches!(op, Some(CsvOp::Alloc | CsvOp::Calloc | CsvOp::Realloc | CsvOp::Free))
            && !cell(CsvColumn::Id).is_empty()
    }

    #[inline]
    pub(super) fn position(&self, column: CsvColumn) -> Option<usize> {
        self.positions[column as usize]
    }

    /// `head` is the start of the file. Gaps are told before the rest is read, so a `touched`
    /// column that is empty there counts as one, which errs toward calling a footprint a bound.
    pub(super) fn gaps(&self, head: &[&[u8]]) -> Vec<Gap> {
        let absent =
            CsvColumn::ALL.into_iter().filter(|&(column, _)| self.position(column).is_none());
        let touches = (!self.has_number(CsvColumn::Touched, head)).then_some(Gap::Touches);
        absent.filter_map(|(column, _)| column.gap()).chain(touches).collect()
    }

    fn has_number(&self, column: CsvColumn, head: &[&[u8]]) -> bool {
        let Some(position) = self.position(column) else { return false };
        let mut record = CsvRecord::new(self.separator);
        head[self.line as usize..].iter().any(|line| {
            matches!(record.feed(line), Ok(true))
                && record.get(position).iter().any(u8::is_ascii_digit)
        })
    }
}
