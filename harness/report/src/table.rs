//! A table, whose cells keep the figure behind their text.

use crate::units::{self, Unit};

/// A table whose first column is text.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) header: Vec<String>,
    pub(crate) rows: Vec<Vec<Cell>>,
    /// How many columns, from the left, hold text. The rest hold figures.
    pub(crate) text_columns: usize,
    pub(crate) is_grouped: bool,
    /// In a table with a row for each back end, the row and column of each best figure.
    pub(crate) leaders: Option<Vec<[usize; 2]>>,
    pub(crate) deciding_column: Option<usize>,
}

/// Text, or a figure as it is shown.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub(crate) text: String,
    /// What it sorts by.
    pub(crate) value: Option<f64>,
    pub(crate) link: Option<Link>,
}

/// What a cell leads to in the HTML report.
#[derive(Clone, Debug)]
pub enum Link {
    /// Zooms the charts to a frame.
    Frame {
        /// Its number.
        frame: u64,
        /// The title of the plot to read it in, where there are several.
        plot: String,
    },
    /// Opens what is known of a site, and marks it in the flame graphs.
    Site {
        /// As the flame graphs name it.
        function: String,
        /// What to do about it.
        cure: Option<String>,
        /// From the innermost.
        callers: Vec<String>,
    },
}

/// A row of [`Cell`]s, from any mix of text and figures.
#[macro_export]
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { [$($crate::Cell::from($cell)),*] };
}

impl Table {
    /// A table with no rows yet.
    pub fn new(header: &[&str], text_columns: usize) -> Self {
        let header = header.iter().map(|&name| name.to_owned()).collect();
        let (rows, is_grouped, leaders, deciding_column) = Default::default();
        Self { header, rows, text_columns, is_grouped, leaders, deciding_column }
    }

    /// The same, where the first column names groups of rows, so that print need not repeat it.
    pub fn grouped(header: &[&str], text_columns: usize) -> Self {
        Self { is_grouped: true, ..Self::new(header, text_columns) }
    }

    /// Names the column that a narrow screen shows first.
    pub fn decided_by(self, column: &str) -> Self {
        Self { deciding_column: self.header.iter().position(|name| name == column), ..self }
    }

    /// Adds a row. Cells that it lacks are left empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<Cell>>) {
        let cells = cells.into_iter().map(Into::into).chain(std::iter::repeat(Cell::default()));
        self.rows.push(cells.take(self.header.len()).collect());
    }

    /// The rows for a medium in which their order is fixed.
    pub(crate) fn printed_rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.rows.iter().enumerate().map(|(index, row)| {
            let mut row = Vec::from_iter(row.iter().map(|cell| cell.text.clone()));
            if self.is_grouped && index > 0 && self.rows[index - 1][0].text == row[0] {
                row[0].clear();
            }
            row
        })
    }
}

impl Cell {
    /// Any text that stands for a figure.
    pub fn figure(text: impl Into<String>, value: f64) -> Self {
        Self { text: text.into(), value: Some(value).filter(|it| it.is_finite()), link: None }
    }

    /// As [`Unit::show`].
    pub fn of(unit: Unit, value: f64) -> Self {
        Self::figure(unit.show(value), value)
    }

    /// As [`units::count`].
    pub fn count(number: u64) -> Self {
        Self::figure(units::count(number), number as f64)
    }

    /// A frame's or an event's number, as a flag takes it.
    pub fn number(number: u64) -> Self {
        Self::figure(number.to_string(), number as f64)
    }

    /// As [`units::bytes`].
    pub fn bytes(bytes: u64) -> Self {
        Self::figure(units::bytes(bytes), bytes as f64)
    }

    /// As [`units::capacity`].
    pub fn capacity(bytes: u64) -> Self {
        Self::figure(units::capacity(bytes), bytes as f64)
    }

    /// As [`units::duration`].
    pub fn duration(ns: u64) -> Self {
        Self::figure(units::duration(ns), ns as f64)
    }

    /// The time of one call, which is always in nanoseconds.
    pub fn per_call(ns: f64) -> Self {
        Self::figure(format!("{} ns", units::three_digits(ns)), ns)
    }

    /// As [`units::percent`].
    pub fn percent(share: f64) -> Self {
        Self::figure(units::percent(share), share)
    }

    /// A change, with its sign in front of its size.
    pub fn signed(change: f64, size: impl FnOnce(f64) -> Self) -> Self {
        let sign = if change < 0.0 { '-' } else { '+' };
        Self::figure(format!("{sign}{}", size(change.abs()).text), change)
    }

    /// `1 to 2`, which sorts by the second.
    pub fn range([first, last]: [Self; 2]) -> Self {
        Self { text: format!("{} to {}", first.text, last.text), ..last }
    }

    /// The same cell, which leads somewhere.
    pub fn linked(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

/// A dash stands for a figure that was not measured.
impl<T: Into<Self>> From<Option<T>> for Cell {
    fn from(cell: Option<T>) -> Self {
        cell.map_or_else(|| "-".into(), Into::into)
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.text)
    }
}
