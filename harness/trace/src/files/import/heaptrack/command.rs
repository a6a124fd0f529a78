//! The command in a heaptrack file's header, which heaptrack writes with any newlines unescaped.

use std::ops::Range;

use crate::files::import::fields::Fields;

#[derive(Default)]
pub(super) struct Command {
    pub(super) text: Option<String>,
    /// Counted from 0.
    pub(super) lines: Range<usize>,
}

impl Command {
    /// It runs from `X` to the line that describes the machine, which heaptrack writes next.
    pub(super) fn find(head: &[&[u8]]) -> Self {
        let is_start = |line: &&[u8]| line.trim_ascii_start().starts_with(b"X ");
        let Some(start) = head.iter().position(is_start) else { return Self::default() };
        // A file from another tool may have that line later, and its calls are no command.
        let mut header = head[start..].iter().take_while(|line| count_numbers(line, b"+") == 0);
        let length = header.position(|line| count_numbers(line, b"I") == 2).unwrap_or(1);
        let lines = start..start + length;
        let text = head[lines.clone()].join(&b'\n');
        let text = String::from_utf8_lossy(text.trim_ascii()[1..].trim_ascii_start()).into_owned();
        Self { text: Some(text).filter(|text| !text.is_empty()), lines }
    }
}

/// How many numbers follow this letter, or 0 if the line has anything else.
fn count_numbers(line: &[u8], letter: &[u8]) -> usize {
    let mut fields = Fields::new(line);
    if fields.word() != letter {
        return 0;
    }
    let numbers = std::iter::from_fn(|| (!fields.is_empty()).then(|| fields.hex("")));
    numbers.collect::<Result<Vec<_>, _>>().map_or(0, |numbers| numbers.len())
}
