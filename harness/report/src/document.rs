//! A report's content, apart from how it is drawn. All its text is plain: renderers escape it.

/// Headings, paragraphs, lists and tables.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub(crate) enum Part {
    Title(String),
    /// A heading, and a few words on how to read what follows.
    Heading(String, String),
    Paragraph(String),
    List(Vec<String>),
    /// Lines that must be neither wrapped nor joined.
    Verbatim(Vec<String>),
    Table(Table),
}

/// A table whose first column is text.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) header: Vec<String>,
    pub(crate) rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold text. The rest hold figures.
    pub(crate) text_columns: usize,
}

impl Document {
    /// Starts a part of the report.
    pub fn title(&mut self, text: impl Into<String>) {
        self.parts.push(Part::Title(text.into()));
    }

    /// Starts a section. The caption may be empty.
    pub fn heading(&mut self, text: &str, caption: impl Into<String>) {
        self.parts.push(Part::Heading(text.to_owned(), caption.into()));
    }

    /// Adds a paragraph.
    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.parts.push(Part::Paragraph(text.into()));
    }

    /// Adds a section that is a list, unless it has no items.
    pub fn list(&mut self, heading: &str, items: Vec<String>) {
        if !items.is_empty() {
            self.heading(heading, "");
            self.parts.push(Part::List(items));
        }
    }

    /// Adds lines that are shown as they are, such as a command.
    pub fn verbatim(&mut self, lines: Vec<String>) {
        self.parts.push(Part::Verbatim(lines));
    }

    /// Adds a table.
    pub fn table(&mut self, table: Table) {
        self.parts.push(Part::Table(table));
    }
}

impl Table {
    /// A table with no rows yet.
    pub fn new(header: &[&str], text_columns: usize) -> Self {
        let header = header.iter().map(|&name| name.to_owned()).collect();
        Self { header, rows: Vec::new(), text_columns }
    }

    /// Adds a row. Cells that it lacks are left empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        let cells = cells.into_iter().map(Into::into).chain(std::iter::repeat(String::new()));
        self.rows.push(cells.take(self.header.len()).collect());
    }
}
