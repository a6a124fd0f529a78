//! A report's content, apart from how it is drawn. All its text is plain: renderers escape it.

use crate::Table;
use crate::chart::Chart;
use crate::units::count;

/// Headings, paragraphs, lists, tables and charts.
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
    /// Only HTML shows it.
    Chart(Chart),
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

    /// Adds a list to the current section, unless it has no items.
    pub fn items(&mut self, items: Vec<String>) {
        self.parts.extend((!items.is_empty()).then_some(Part::List(items)));
    }

    /// Adds lines that are shown as they are, such as a command.
    pub fn verbatim(&mut self, lines: Vec<String>) {
        self.parts.push(Part::Verbatim(lines));
    }

    /// Adds a table.
    pub fn table(&mut self, table: Table) {
        self.parts.push(Part::Table(table));
    }

    /// Adds a section that is a table, unless it has no rows.
    pub fn section(&mut self, heading: &str, caption: impl Into<String>, table: Table) {
        if !table.rows.is_empty() {
            self.heading(heading, caption);
            self.table(table);
        }
    }

    /// The same for a table with the first of `total` rows. The caption says if some are left out.
    pub fn first_rows(&mut self, heading: &str, table: Table, total: u64) {
        let shown = table.rows.len() as u64;
        let caption = (shown < total).then(|| format!("the first {shown} of {}", count(total)));
        self.section(heading, caption.unwrap_or_default(), table);
    }

    /// Adds a table with a row for each back end, in the order of their colours.
    pub fn scores(&mut self, table: Table, leaders: Vec<[usize; 2]>) {
        self.table(Table { leaders: Some(leaders), ..table });
    }

    /// Adds a section that is a chart, unless it has nothing to show.
    pub fn chart(&mut self, heading: &str, how_to_read_it: &str, chart: Chart) {
        if !chart.is_empty() {
            self.heading(heading, how_to_read_it);
            self.parts.push(Part::Chart(chart));
        }
    }

    /// Puts more sections right after the first table.
    pub fn with_after_table(mut self, sections: Self) -> Self {
        let first_table = self.parts.iter().position(|part| matches!(part, Part::Table(_)));
        let after = first_table.map_or(self.parts.len(), |at| at + 1);
        self.parts.splice(after..after, sections.parts);
        self
    }
}

impl FromIterator<Self> for Document {
    fn from_iter<I: IntoIterator<Item = Self>>(documents: I) -> Self {
        Self { parts: documents.into_iter().flat_map(|document| document.parts).collect() }
    }
}
