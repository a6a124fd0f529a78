//! GitHub-flavoured Markdown.

use super::printable;
use crate::document::Part;
use crate::{Document, Table};

impl Document {
    /// The document as Markdown.
    pub fn markdown(&self) -> String {
        let blocks = self.parts.iter().map(|part| match part {
            Part::Title(text) => format!("## {}", escape(text)),
            Part::Heading(text, caption) if caption.is_empty() => format!("**{}**", escape(text)),
            Part::Heading(text, caption) => format!("**{}**: {}", escape(text), escape(caption)),
            Part::Paragraph(text) => escape(text),
            Part::List(items) => items
                .iter()
                .map(|item| format!("- {}", escape(item)))
                .collect::<Vec<_>>()
                .join("\n"),
            Part::Verbatim(lines) => lines
                .iter()
                .map(|line| format!("    {}", printable(line)))
                .collect::<Vec<_>>()
                .join("\n"),
            Part::Table(table) => draw(table),
        });
        blocks.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

fn draw(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let row = |cells: &Vec<String>| line(cells.iter().map(|cell| escape(cell)).collect());
    let rule = (0..table.header.len()).map(|i| if i < table.text_columns { "---" } else { "--:" });
    let head = [row(&table.header), line(rule.map(String::from).collect())];
    head.into_iter().chain(table.rows.iter().map(row)).collect::<Vec<_>>().join("\n")
}

fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
        let inside_word = is_letter(index.wrapping_sub(1)) && is_letter(index + 1);
        if "\\`*[]<>|&~#$".contains(character) || character == '_' && !inside_word {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_text() {
        assert_eq!(super::escape("a|b <i>_x_ purge_delay\n"), r"a\|b \<i\>\_x\_ purge_delay\\n");
    }
}
