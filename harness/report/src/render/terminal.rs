//! Text for a terminal of 100 columns.

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};

use super::printable;
use crate::document::Part;
use crate::{Document, Table};

const WIDTH: u16 = 100;
const BOLD: Style = Style::new().bold();

impl Document {
    /// The document as text, with ANSI styles for the printer to keep or strip.
    pub fn terminal(&self) -> String {
        let mut lines = Vec::new();
        for part in &self.parts {
            if matches!(part, Part::Title(_) | Part::Heading(..)) && !lines.is_empty() {
                lines.push(String::new());
            }
            match part {
                Part::Title(text) => {
                    let style = BOLD.underline();
                    lines.extend(
                        wrap(text, "", "").iter().map(|line| format!("{style}{line}{style:#}")),
                    );
                }
                Part::Heading(text, caption) if caption.is_empty() => {
                    lines.extend(
                        wrap(text, "", "").iter().map(|line| format!("{BOLD}{line}{BOLD:#}")),
                    );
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
                Part::Table(table) => lines.push(draw(table)),
                Part::Chart(_) => {}
            }
        }
        lines.join("\n") + "\n"
    }
}

fn wrap(text: &str, first_indent: &str, indent: &str) -> Vec<String> {
    let options = textwrap::Options::new(WIDTH.into())
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(first_indent)
        .subsequent_indent(indent);
    textwrap::wrap(&printable(text), options).into_iter().map(String::from).collect()
}

fn draw(table: &Table) -> String {
    let cells = |row: &[String]| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>();
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    drawn.set_width(WIDTH).set_header(cells(&table.header));
    drawn.add_rows(table.printed_rows().map(|row| cells(&row)));
    for (index, column) in drawn.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if index >= table.text_columns {
            // Where room runs out, text wraps and figures do not.
            column.set_constraint(ColumnConstraint::ContentWidth);
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.trim_fmt()
}
