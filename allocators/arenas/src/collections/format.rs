//! Formatting into a fixed buffer, which cuts what does not fit.

use core::fmt;
use core::ops::Deref;

use super::{InlineString, cut};

/// Text that may have been cut short, always between two characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Formatted<T> {
    /// What fitted.
    pub text: T,
    /// The length that all of it would have had.
    pub needed: usize,
}

impl<T: Deref<Target = str>> Formatted<T> {
    /// Whether some of it is missing.
    pub fn is_cut(&self) -> bool {
        self.needed > self.text.len()
    }
}

impl<T: Deref<Target = str>> Deref for Formatted<T> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl<T: Deref<Target = str>> fmt::Display for Formatted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

/// Formats into a buffer.
///
/// ```
/// use unheap_arenas::collections::format_into;
///
/// let mut buffer = [0; 8];
/// let line = format_into(&mut buffer, format_args!("hello {}", "Åsa"));
/// assert_eq!((line.text, line.needed), ("hello Å", 10));
/// ```
pub fn format_into<'a>(buffer: &'a mut [u8], arguments: fmt::Arguments<'_>) -> Formatted<&'a str> {
    let mut length = 0;
    let needed = write_truncated(buffer.len(), arguments, |piece| {
        buffer[length..][..piece.len()].copy_from_slice(piece.as_bytes());
        length += piece.len();
    });
    // SAFETY: those bytes are a run of whole strings.
    Formatted { text: unsafe { core::str::from_utf8_unchecked(&buffer[..length]) }, needed }
}

/// Formats into a new string of up to `N` bytes.
///
/// ```
/// let name = unheap_arenas::collections::format_inline::<16>(format_args!("imp {}", 3));
/// assert_eq!((&*name, name.is_cut()), ("imp 3", false));
/// ```
#[inline]
pub fn format_inline<const N: usize>(arguments: fmt::Arguments<'_>) -> Formatted<InlineString<N>> {
    let mut line = Formatted { text: InlineString::new(), needed: 0 };
    line.needed =
        write_truncated(N, arguments, |piece| line.text.push_str(piece).unwrap_or_default());
    line
}

/// Passes on the pieces that fit in `room`, and returns the length of them all.
#[inline]
fn write_truncated(room: usize, arguments: fmt::Arguments<'_>, take: impl FnMut(&str)) -> usize {
    struct Truncator<F> {
        room: usize,
        needed: usize,
        take: F,
    }

    impl<F: FnMut(&str)> fmt::Write for Truncator<F> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            // After a cut no room is left, so a later, shorter piece cannot slip in.
            (self.take)(cut(piece, self.room.saturating_sub(self.needed)));
            self.needed = self.needed.saturating_add(piece.len());
            Ok(())
        }
    }

    let mut truncator = Truncator { room, needed: 0, take };
    // A value that fails to format ends the text, which is all that a log line can do about it.
    let _ = fmt::write(&mut truncator, arguments);
    truncator.needed
}
