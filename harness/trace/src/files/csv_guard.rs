//! Names in CSV cells, written so that no spreadsheet runs one and no terminal obeys one.
//!
//! A name that is unsafe, empty, or that reading would trim, gets a leading `'`. In such a cell `\\`
//! is a backslash, and `\u{1b}` any other character.

use std::borrow::Cow;

const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub(crate) fn guard(name: &str) -> Cow<'_, str> {
    let is_plain = !name.is_empty()
        && !name.starts_with(|c| c == '\'' || FORMULA_STARTS.contains(&c) || is_padding(c))
        && !name.ends_with(is_padding)
        && !name.contains(char::is_control);
    if is_plain {
        return name.into();
    }
    let unpadded = name.trim_end_matches(is_padding).len();
    let mut cell = String::from('\'');
    for (at, c) in name.char_indices() {
        match c {
            '\\' => cell.push_str(r"\\"),
            _ if c.is_control() || at >= unpadded => cell.extend(c.escape_unicode()),
            _ => cell.push(c),
        }
    }
    cell.into()
}

/// A cell that [`guard`] would not have written, such as `'static`, is a name as it stands.
#[inline]
pub(crate) fn unguard(cell: &str) -> Cow<'_, str> {
    let name = cell.strip_prefix('\'').and_then(unescape).filter(|name| guard(name) == cell);
    name.map_or(cell.into(), Cow::Owned)
}

fn unescape(mut text: &str) -> Option<String> {
    let mut name = String::new();
    while let Some((before, escape)) = text.split_once('\\') {
        let (c, rest) = match escape.strip_prefix('\\') {
            Some(rest) => ('\\', rest),
            None => {
                let (code, rest) = escape.strip_prefix("u{")?.split_once('}')?;
                (char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest)
            }
        };
        name.push_str(before);
        name.push(c);
        text = rest;
    }
    Some(name + text)
}

/// What is trimmed from the ends of a cell.
pub(crate) fn is_padding(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}
