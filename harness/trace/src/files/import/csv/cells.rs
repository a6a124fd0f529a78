//! The values in a CSV trace's cells, however people and spreadsheets spell them.

use crate::error::{Result, invalid, quote};
use crate::files::import::fields::{digits, strip_hex_prefix};

/// A name is kept for each live block and thread.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CsvOp {
    Alloc,
    Calloc,
    Realloc,
    Free,
    Touch,
    Frame,
    ScopeBegin,
    ScopeEnd,
    ThreadEnd,
    Loading,
    Play,
    Level,
}

impl CsvOp {
    pub(super) const NAMES: &str = "alloc, calloc, realloc, free, touch, frame, scope_begin, scope_end, thread_end, loading, play or level";

    const ALL: [(Self, &str); 12] = [
        (Self::Alloc, "alloc"),
        (Self::Free, "free"),
        (Self::Realloc, "realloc"),
        (Self::Calloc, "calloc"),
        (Self::Touch, "touch"),
        (Self::Frame, "frame"),
        (Self::ScopeBegin, "scope_begin"),
        (Self::ScopeEnd, "scope_end"),
        (Self::ThreadEnd, "thread_end"),
        (Self::Loading, "loading"),
        (Self::Play, "play"),
        (Self::Level, "level"),
    ];

    #[inline]
    pub(super) fn parse(cell: &[u8]) -> Option<Self> {
        let exact = Self::ALL.iter().find(|(_, name)| cell == name.as_bytes());
        exact.or_else(|| Self::ALL.iter().find(|(_, name)| same_word(cell, name))).map(|op| op.0)
    }
}

/// Compares letters alone, so that `Scope Begin` is `scope_begin` and `Time (ns)` is `time_ns`.
pub(super) fn same_word(cell: &[u8], word: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|byte| !b" _-()".contains(byte)).map(u8::to_ascii_lowercase)
    }
    letters(cell).eq(letters(word.as_bytes()))
}

/// The name of a block or a thread. Numbers, the usual names, are kept without allocating.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Id {
    Decimal(u64),
    Address(u64),
    Text(Box<[u8]>),
}

/// That of a row's thread, if it names none.
impl Default for Id {
    fn default() -> Self {
        Self::Decimal(0)
    }
}

impl Id {
    #[inline]
    pub(super) fn parse(cell: &[u8]) -> Result<Option<Self>> {
        let padded = cell.len() > 1 && cell[0] == b'0';
        if let Some(number) = digits::<10>(cell).filter(|_| !padded) {
            return Ok(Some(Self::Decimal(number)));
        }
        if let Some(address) = strip_hex_prefix(cell).and_then(digits::<16>) {
            return Ok(Some(Self::Address(address)));
        }
        if cell.len() > MAX_NAME_BYTES {
            return Err(invalid!("the name {} is over 1,024 bytes long; shorten it", quote(cell)));
        }
        if is_mangled(cell) {
            return Err(invalid!(
                "the name {} was spoilt by a spreadsheet; export it again, with the column as text",
                quote(cell)
            ));
        }
        Ok((!cell.is_empty()).then(|| Self::Text(cell.into())))
    }
}

/// Whether a cell would be read as a thread's name.
pub(crate) fn is_thread_name(cell: &str) -> bool {
    !cell.starts_with('#') && matches!(Id::parse(cell.as_bytes()), Ok(Some(_)))
}

/// Whether a cell looks like `1.40737E+14`, `#REF!` or `#N/A`, which many names may have become.
fn is_mangled(cell: &[u8]) -> bool {
    matches!(
        cell,
        [b'1'..=b'9', b'.' | b',', .., b'E' | b'e', b'+', b'0'..=b'9', b'0'..=b'9']
            | [b'#', .., b'!' | b'?' | b'#']
            | b"#N/A"
    )
}

/// A whole number, or `None` for an empty cell.
#[inline]
pub(super) fn count(cell: &[u8], column: &str, separator: u8) -> Result<Option<u64>> {
    match digits::<10>(cell) {
        None if !cell.is_empty() => spelled_count(cell, column, separator).map(Some),
        number => Ok(number),
    }
}

fn spelled_count(cell: &[u8], column: &str, separator: u8) -> Result<u64> {
    let text = String::from_utf8_lossy(cell);
    let text = text.strip_prefix(['+', '\'']).unwrap_or(&text);
    let hex = strip_hex_prefix(text.as_bytes()).and_then(digits::<16>);
    // Where commas separate cells they are no decimal mark, and points are.
    let (group_mark, decimal_mark) = if separator == b',' { (',', '.') } else { ('\0', '\0') };
    match (hex.or_else(|| grouped(text)), without_zero_fraction(text)) {
        (Some(number), None) | (None, Some(number)) => Ok(number),
        (Some(number), Some(_)) if text.contains(group_mark) => Ok(number),
        (Some(large), Some(small)) => {
            let also = if text.contains(decimal_mark) { "" } else { " or thousands separators" };
            let cell = quote(cell);
            Err(invalid!(
                "{column} {cell} may be {small} or {large}; save it without decimals{also}"
            ))
        }
        (None, None) => Err(invalid!(
            "{column} {} is not a whole number from 0 to 2^64; write it in full, with no unit",
            quote(cell)
        )),
    }
}

/// Reads digits in groups under one kind of mark: `1,048,576`, `1 048 576` or `10,48,576`.
fn grouped(text: &str) -> Option<u64> {
    let Some(mark) = text.chars().find(|c| !c.is_ascii_digit()) else { return text.parse().ok() };
    let groups: Vec<&str> = text.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let well_formed = ",.'_ \u{a0}\u{202f}\u{2009}\u{2019}".contains(mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && middle.iter().all(|group| (2..=3).contains(&group.len()))
        && last.len() == 3;
    digits::<10>(groups.concat().as_bytes()).filter(|_| well_formed)
}

/// Reads `64.0` or `1.024,00`.
fn without_zero_fraction(text: &str) -> Option<u64> {
    let (whole, fraction) = text.rsplit_once(['.', ','])?;
    let mark = char::from(text.as_bytes()[whole.len()]);
    let is_zero = !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
    grouped(whole).filter(|_| is_zero && !whole.contains(mark))
}

/// A time, of which only the milliseconds matter, so rounding and fractions do no harm.
#[inline]
pub(super) fn time_ns(cell: &[u8]) -> Result<Option<u64>> {
    if cell.is_empty() {
        return Ok(None);
    }
    let spelled = || {
        let text = str::from_utf8(cell).ok()?;
        let float = || text.replace(',', ".").parse::<f64>().ok().filter(|ns| *ns >= 0.0);
        grouped(text).or_else(|| without_zero_fraction(text)).or_else(|| Some(float()? as u64))
    };
    digits::<10>(cell).or_else(spelled).map(Some).ok_or_else(|| {
        invalid!("time_ns {} is not a number; give nanoseconds, or leave it empty", quote(cell))
    })
}
