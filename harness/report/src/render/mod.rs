//! Draws a [`Document`](crate::Document), a file for each medium.

pub(crate) mod csv;
pub(crate) mod html;
pub(crate) mod junit;
mod markdown;
mod terminal;

/// Text from a trace or a library, with control characters made visible and harmless.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control(character) {
            true => printable.extend(character.escape_default()),
            false => printable.push(character),
        }
    }
    printable
}

fn is_control(character: char) -> bool {
    // These reorder the text around them, and so could put a figure beside the wrong name.
    let sets_direction = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    let ends_line = matches!(character, '\u{2028}' | '\u{2029}');
    let is_illegal_in_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || sets_direction || ends_line || is_illegal_in_xml
}

/// Words as a shell takes them.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &str| {
        if word.contains(is_control) {
            // Printing would escape the character, and `sh` has no quotes that undo that.
            let octal: String = word.bytes().map(|byte| format!("\\{byte:03o}")).collect();
            return format!("\"$(printf '{octal}')\"");
        }
        // Only a zero byte cannot be quoted, and that is a control character.
        shlex::try_quote(word).unwrap_or_default().into_owned()
    };
    Vec::from_iter(words.into_iter().map(quote)).join(" ")
}

/// A file's name, in a form that no command takes for an option.
pub fn file_argument(name: &str) -> String {
    if name.starts_with('-') { format!("./{name}") } else { name.to_owned() }
}
