//! Text for a terminal.

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use textwrap::core::display_width;

use super::printable;
use crate::document::Part;
use crate::{Cell, Document, Table};

/// A column of text may be wrapped to this, before a table is split.
const NARROWEST_TEXT: usize = 24;
const PADDING: u16 = 2;
const BOLD: Style = Style::new().bold();

impl Document {
    /// The document as text in this many columns, with ANSI styles for the printer to keep or strip.
    pub fn terminal(&self, width: u16) -> String {
        let wrap = |text: &str, first_indent, indent| wrap(text, first_indent, indent, width);
        let styled = |text: &str, style: Style| {
            wrap(text, "", "").into_iter().map(move |line| format!("{style}{line}{style:#}"))
        };
        let mut lines = Vec::new();
        for part in &self.parts {
            if matches!(part, Part::Title(_) | Part::Heading(..)) && !lines.is_empty() {
                lines.push(String::new());
            }
            match part {
                Part::Title(text) => lines.extend(styled(text, BOLD.underline())),
                Part::Heading(text, caption) if caption.is_empty() => {
                    lines.extend(styled(text, BOLD))
                }
                Part::Heading(text, caption) => {
                    let wrapped = wrap(&format!("{text}: {caption}"), "", "").join("\n");
                    lines.push(wrapped.replacen(text, &format!("{BOLD}{text}{BOLD:#}"), 1));
                }
                Part::Paragraph(text) => lines.extend(wrap(text, "", "")),
                Part::List(items) => {
                    lines.extend(items.iter().flat_map(|item| wrap(item, "- ", "  ")));
                }
                Part::Verbatim(text) => {
                    lines.extend(text.iter().map(|line| format!("  {}", printable(line))));
                }
                Part::Table(table) => {
                    let parts = split(table, width.into());
                    lines.push(Vec::from_iter(parts.iter().map(|it| draw(it, width))).join("\n\n"));
                }
                Part::Chart(_) => {}
            }
        }
        lines.join("\n") + "\n"
    }
}

fn wrap(text: &str, first_indent: &str, indent: &str, width: u16) -> Vec<String> {
    let options = textwrap::Options::new(width.into())
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(first_indent)
        .subsequent_indent(indent);
    textwrap::wrap(&printable(text), options).into_iter().map(String::from).collect()
}

/// Figures that do not fit beside one another go into further tables, each with the same text.
fn split(table: &Table, width: usize) -> Vec<Table> {
    let widest = |column: usize| {
        let texts = table.rows.iter().map(|row| &row[column].text).chain([&table.header[column]]);
        texts.map(|text| display_width(&printable(text))).max()
    };
    let needs = |column| widest(column).unwrap_or(0) + usize::from(PADDING);
    let text = 0..table.text_columns;
    let text_width: usize = text.clone().map(|column| needs(column).min(NARROWEST_TEXT)).sum();
    let (mut groups, mut used) = (vec![Vec::from_iter(text.clone())], text_width);
    for column in text.end..table.header.len() {
        if used > text_width && used + needs(column) > width {
            groups.push(text.clone().collect());
            used = text_width;
        }
        groups.last_mut().into_iter().for_each(|group| group.push(column));
        used += needs(column);
    }
    let part = |columns: &Vec<usize>| {
        let header = columns.iter().map(|&column| table.header[column].clone()).collect();
        let pick = |row: &Vec<Cell>| columns.iter().map(|&column| row[column].clone()).collect();
        let rows = table.rows.iter().map(pick).collect();
        Table { header, rows, leaders: None, ..*table }
    };
    groups.iter().map(part).collect()
}

fn draw(table: &Table, width: u16) -> String {
    let cells = |row: &[String]| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>();
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    drawn.set_width(width).set_header(cells(&table.header));
    drawn.add_rows(table.printed_rows().map(|row| cells(&row)));
    for (index, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((PADDING, 0));
        if index >= table.text_columns {
            // Where room runs out, text wraps and figures do not.
            column.set_constraint(ColumnConstraint::ContentWidth);
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.trim_fmt()
}
