//! A priority queue in an allocator.

use core::fmt;

use super::Vec;
use crate::{AllocError, Allocator};

/// A priority queue that gives its greatest value first, as std's does. For the least first, as in
/// A*, wrap each in [`Reverse`](core::cmp::Reverse).
///
/// ```
/// use std::cmp::Reverse;
/// use unheap_arenas::collections::BinaryHeap;
///
/// unheap_arenas::scratch(|arena| {
///     let mut open = BinaryHeap::new_in(arena);
///     open.extend([(14, "ford"), (9, "bridge"), (20, "pass")].map(Reverse));
///     assert_eq!(open.pop(), Some(Reverse((9, "bridge"))));
/// });
/// ```
///
/// # Panics
/// Each method that may grow it panics if the allocator refuses, and its `try_` form returns an
/// error and changes nothing.
#[derive(Clone)]
pub struct BinaryHeap<T, A: Allocator> {
    /// No value is greater than its parent, which is at `(index - 1) / 2`.
    values: Vec<T, A>,
}

impl<T, A: Allocator> BinaryHeap<T, A> {
    /// An empty queue, which allocates nothing.
    pub const fn new_in(allocator: A) -> Self {
        Self { values: Vec::new_in(allocator) }
    }

    /// An empty queue with room for so many values.
    #[track_caller]
    pub fn with_capacity_in(values: usize, allocator: A) -> Self {
        Self::try_with_capacity_in(values, allocator).expect("no memory for the queue")
    }

    /// As [`with_capacity_in`](Self::with_capacity_in), but returns an error.
    pub fn try_with_capacity_in(values: usize, allocator: A) -> Result<Self, AllocError> {
        let mut queue = Self::new_in(allocator);
        queue.values.try_reserve_exact(values).map_err(|_| AllocError)?;
        Ok(queue)
    }

    /// The greatest value.
    pub fn peek(&self) -> Option<&T> {
        self.values.first()
    }

    /// The values, in no useful order.
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// How many values it has.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Drops every value, and keeps the room for another search.
    pub fn clear(&mut self) {
        self.values.clear();
    }
}

impl<T: Ord, A: Allocator> BinaryHeap<T, A> {
    /// Adds a value, in logarithmic time.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) {
        self.try_push(value).expect("no memory for the queue");
    }

    /// As [`push`](Self::push), but returns an error.
    #[inline]
    pub fn try_push(&mut self, value: T) -> Result<(), AllocError> {
        self.values.try_reserve(1).map_err(|_| AllocError)?;
        let mut at = self.values.len();
        self.values.push(value);
        let values = &mut self.values[..];
        while at > 0 && values[at] > values[(at - 1) / 2] {
            values.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
        Ok(())
    }

    /// Takes out the greatest value, in logarithmic time.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let greatest = (!self.is_empty()).then(|| self.values.swap_remove(0))?;
        let (values, mut at) = (&mut self.values[..], 0);
        while let Some(left) = values.get(2 * at + 1) {
            let is_right = values.get(2 * at + 2).is_some_and(|right| right > left);
            let child = 2 * at + 1 + usize::from(is_right);
            if values[child] <= values[at] {
                break;
            }
            values.swap(at, child);
            at = child;
        }
        Some(greatest)
    }
}

impl<T: Ord, A: Allocator> Extend<T> for BinaryHeap<T, A> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl<T: fmt::Debug, A: Allocator> fmt::Debug for BinaryHeap<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(f)
    }
}
