//! A string in an allocator.

use core::borrow::Borrow;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Deref, DerefMut};

use super::{TryReserveError, Vec, cut};
use crate::Allocator;

/// A growing string in an allocator. `write!` on it returns an error if it cannot grow.
///
/// # Panics
/// Each method that may grow it panics if the allocator refuses, and its `try_` form returns an
/// error and changes nothing.
#[derive(Clone)]
pub struct String<A: Allocator>(Vec<u8, A>);

impl<A: Allocator> String<A> {
    /// An empty string, which allocates nothing.
    #[inline]
    pub const fn new_in(allocator: A) -> Self {
        Self(Vec::new_in(allocator))
    }

    /// An empty string with room for so many bytes.
    #[inline]
    #[track_caller]
    pub fn with_capacity_in(bytes: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(bytes, allocator))
    }

    /// As [`with_capacity_in`](Self::with_capacity_in), but returns an error.
    #[inline]
    pub fn try_with_capacity_in(bytes: usize, allocator: A) -> Result<Self, TryReserveError> {
        let mut string = Self::new_in(allocator);
        string.0.try_reserve_exact(bytes)?;
        Ok(string)
    }

    /// A copy of some text.
    #[inline]
    #[track_caller]
    pub fn from_str_in(text: &str, allocator: A) -> Self {
        or_panic(Self::try_from_str_in(text, allocator))
    }

    /// As [`from_str_in`](Self::from_str_in), but returns an error.
    #[inline]
    pub fn try_from_str_in(text: &str, allocator: A) -> Result<Self, TryReserveError> {
        let mut string = Self::try_with_capacity_in(text.len(), allocator)?;
        string.try_push_str(text)?;
        Ok(string)
    }

    /// Makes room for at least so many more bytes.
    #[inline]
    #[track_caller]
    pub fn reserve(&mut self, bytes: usize) {
        or_panic(self.try_reserve(bytes));
    }

    /// As [`reserve`](Self::reserve), but returns an error.
    #[inline]
    pub fn try_reserve(&mut self, bytes: usize) -> Result<(), TryReserveError> {
        self.0.try_reserve(bytes)
    }

    /// Appends text.
    #[inline]
    #[track_caller]
    pub fn push_str(&mut self, text: &str) {
        or_panic(self.try_push_str(text));
    }

    /// As [`push_str`](Self::push_str), but returns an error.
    #[inline]
    pub fn try_push_str(&mut self, text: &str) -> Result<(), TryReserveError> {
        self.try_reserve(text.len())?;
        let length = self.0.len();
        // SAFETY: there is room. This `Vec`'s own `extend_from_slice` copies a byte at a time.
        unsafe {
            self.0.as_mut_ptr().add(length).copy_from_nonoverlapping(text.as_ptr(), text.len());
            self.0.set_len(length + text.len());
        }
        Ok(())
    }

    /// Appends a character.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, character: char) {
        or_panic(self.try_push(character));
    }

    /// As [`push`](Self::push), but returns an error.
    #[inline]
    pub fn try_push(&mut self, character: char) -> Result<(), TryReserveError> {
        self.try_push_str(character.encode_utf8(&mut [0; 4]))
    }

    /// Removes the last character.
    pub fn pop(&mut self) -> Option<char> {
        self.chars().next_back().inspect(|last| self.truncate(self.len() - last.len_utf8()))
    }

    /// Keeps the characters that lie wholly in the first so many bytes.
    pub fn truncate(&mut self, bytes: usize) {
        self.0.truncate(cut(self, bytes).len());
    }

    /// Empties it, and keeps its room.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// How many bytes it can hold without growing.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: only whole characters are ever added or removed.
        unsafe { core::str::from_utf8_unchecked(&self.0) }
    }
}

#[inline]
#[track_caller]
fn or_panic<T>(result: Result<T, TryReserveError>) -> T {
    result.expect("no memory for the string")
}

impl<A: Allocator> Deref for String<A> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl<A: Allocator> DerefMut for String<A> {
    #[inline]
    fn deref_mut(&mut self) -> &mut str {
        // SAFETY: the bytes are always UTF-8, and a `&mut str` keeps them so.
        unsafe { core::str::from_utf8_unchecked_mut(&mut self.0) }
    }
}

impl<A: Allocator> AsRef<str> for String<A> {
    fn as_ref(&self) -> &str {
        self
    }
}

impl<A: Allocator> Borrow<str> for String<A> {
    fn borrow(&self) -> &str {
        self
    }
}

impl<A: Allocator> fmt::Write for String<A> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.try_push_str(text).map_err(|_| fmt::Error)
    }
}

impl<A: Allocator> fmt::Display for String<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl<A: Allocator> fmt::Debug for String<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl<A: Allocator, T: AsRef<str> + ?Sized> PartialEq<T> for String<A> {
    fn eq(&self, other: &T) -> bool {
        self.as_str() == other.as_ref()
    }
}

impl<A: Allocator> Eq for String<A> {}

impl<A: Allocator> PartialOrd for String<A> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<A: Allocator> Ord for String<A> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl<A: Allocator> Hash for String<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}
