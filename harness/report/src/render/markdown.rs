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
            Part::Paragraph(text) => escape_block(text),
            Part::List(items) => {
                Vec::from_iter(items.iter().map(|it| format!("- {}", escape_block(it)))).join("\n")
            }
            Part::Verbatim(lines) => fenced(lines),
            Part::Table(table) => draw(table),
            Part::Chart(_) => String::new(),
        });
        blocks.collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

fn draw(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let row = |cells: &[String]| line(cells.iter().map(|cell| escape(cell)).collect());
    let rule = (0..table.header.len()).map(|i| if i < table.text_columns { "---" } else { "--:" });
    let head = [row(&table.header), line(rule.map(String::from).collect())];
    let body = table.printed_rows().map(|cells| row(&cells));
    Vec::from_iter(head.into_iter().chain(body)).join("\n")
}

/// Indenting would not do: after a list, that continues its last item.
fn fenced(lines: &[String]) -> String {
    let text: String = lines.iter().map(|line| printable(line) + "\n").collect();
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}{fence}")
}

/// For text that begins a line, where more would be taken for markup.
fn escape_block(text: &str) -> String {
    let mut escaped = escape(text.trim_start_matches(' '));
    let rest = escaped.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = escaped.len() - rest.len();
    let is_marker = match digits {
        0 => rest.starts_with(['-', '+']),
        _ => matches!(rest.split(' ').next(), Some("." | ")")),
    };
    if is_marker {
        escaped.insert(digits, '\\');
    }
    escaped
}

fn escape(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let mut escaped = String::new();
    for (index, &character) in characters.iter().enumerate() {
        let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
        let inside_word = is_letter(index.wrapping_sub(1)) && is_letter(index + 1);
        let is_markup = match character {
            '_' => !inside_word,
            // A bare address would become a link.
            ':' => characters[index + 1..].starts_with(&['/', '/']),
            '.' => characters[..index].ends_with(&['w'; 3]),
            _ => "\\`*[]<>|&~#$".contains(character),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(character);
        // No backslash stops a pull request from notifying whoever has that name.
        if character == '@' && !is_letter(index.wrapping_sub(1)) && is_letter(index + 1) {
            escaped.push_str("<!-- -->");
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stay_text() {
        assert_eq!(super::escape("a|b <i>_x_ purge_delay\n"), r"a\|b \<i\>\_x\_ purge_delay\\n");
        assert_eq!(super::escape("https://a.b www.a.b"), r"https\://a.b www\.a.b");
        assert_eq!(super::escape("@all malloc@plt"), "@<!-- -->all malloc@plt");
    }

    #[test]
    fn a_name_begins_no_list_and_ends_no_code() {
        let escaped = ["- a", "    12. a", "1.5 MiB"].map(super::escape_block);
        assert_eq!(escaped, [r"\- a", r"12\. a", "1.5 MiB"]);
        assert_eq!(super::fenced(&["```".into()]), "````\n```\n````");
    }
}
