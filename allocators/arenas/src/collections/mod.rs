//! Containers that live in an allocator of your choice, or inline.
//!
//! | | In an allocator | Inline |
//! |---|---|---|
//! | vector | [`Vec`] | [`InlineVec`], [`BoundedPath`] |
//! | string | [`String`] | [`InlineString`], with [`format_inline`]; [`format_into`] |
//! | map | [`HashMap`], [`MergeMap`] | [`InlineMap`] |
//! | set | [`HashSet`] | [`InlineSet`] |
//! | priority queue | [`BinaryHeap`] | [`InlineBinaryHeap`] |
//!
//! Most are those of `allocator-api2`, `hashbrown` and `heapless`. An inline container returns an
//! error when it is full. Where an allocator may refuse, use `try_reserve`: a `Vec` or a map that
//! cannot grow aborts the process, as std's do. So does one that cannot shrink, which in a full
//! pool or heap may need a smaller block.

#[cfg(feature = "alloc")]
mod binary_heap;
mod format;
#[cfg(feature = "alloc")]
mod merge;
mod path;
#[cfg(feature = "alloc")]
mod string;

#[cfg(feature = "alloc")]
pub use allocator_api2::{boxed::Box, collections::TryReserveError, vec::Vec};
#[cfg(feature = "alloc")]
pub use binary_heap::BinaryHeap;
pub use format::{Formatted, format_inline, format_into};
#[cfg(feature = "alloc")]
pub use merge::MergeMap;
pub use path::BoundedPath;
#[cfg(feature = "alloc")]
pub use string::String;

/// A hash map in an allocator. Make one with `new_in` or `with_capacity_in`.
#[cfg(feature = "alloc")]
pub type HashMap<K, V, A> = hashbrown::HashMap<K, V, hashbrown::DefaultHashBuilder, A>;

/// A hash set in an allocator. Make one with `new_in` or `with_capacity_in`.
#[cfg(feature = "alloc")]
pub type HashSet<T, A> = hashbrown::HashSet<T, hashbrown::DefaultHashBuilder, A>;

/// A vector of up to `N` values.
pub type InlineVec<T, const N: usize> = heapless::Vec<T, N>;

/// A string of up to `N` bytes.
pub type InlineString<const N: usize> = heapless::String<N>;

/// A hash map of up to `N` entries, where `N` is a power of two. It slows down when nearly full.
pub type InlineMap<K, V, const N: usize> = heapless::index_map::FnvIndexMap<K, V, N>;

/// A hash set of up to `N` values, where `N` is a power of two. It slows down when nearly full.
pub type InlineSet<T, const N: usize> = heapless::index_set::FnvIndexSet<T, N>;

/// A priority queue of up to `N` values, which gives its greatest first.
pub type InlineBinaryHeap<T, const N: usize> =
    heapless::BinaryHeap<T, heapless::binary_heap::Max, N>;

/// The longest start of a string that has at most so many bytes.
#[inline]
fn cut(text: &str, most: usize) -> &str {
    let end = (0..=most.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}
