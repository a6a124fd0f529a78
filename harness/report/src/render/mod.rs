//! Draws a [`Document`](crate::Document), a file for each medium.

mod markdown;
mod terminal;

/// Text from a trace or a library, with control characters made visible and harmless.
pub fn printable(text: &str) -> String {
    let visible =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(visible).collect()
}

/// Words as a shell takes them.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    // Only a zero byte cannot be quoted, and no argument has one.
    shlex::try_join(words).unwrap_or_default()
}
