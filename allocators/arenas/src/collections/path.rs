//! A path of bounded length.

use core::ops::{Deref, DerefMut};

use super::InlineVec;

/// Up to `N` points of a path, inline. A longer path keeps its two ends, and points spread evenly
/// between them, so whoever follows it must be able to steer from one to the next.
///
/// Collecting from an iterator that knows its length fills all `N` places. Pushing cannot know it,
/// and so drops every second point whenever the path is full.
///
/// ```
/// use unheap_arenas::collections::BoundedPath;
///
/// let path: BoundedPath<u32, 5> = (0..101).collect();
/// assert_eq!((&path[..], path.full_len()), (&[0, 25, 50, 75, 100][..], 101));
/// ```
#[derive(Clone, Debug)]
pub struct BoundedPath<T, const N: usize> {
    points: InlineVec<T, N>,
    full_len: usize,
    /// How many steps are to lie between two points, and how many lie between the last two.
    stride: usize,
    last_stride: usize,
}

impl<T, const N: usize> BoundedPath<T, N> {
    /// An empty path.
    #[inline]
    pub const fn new() -> Self {
        const { assert!(N >= 2, "a path needs room for its two ends") };
        Self { points: InlineVec::new(), full_len: 0, stride: 1, last_stride: 1 }
    }

    /// Makes a point the new end of the path.
    #[inline]
    pub fn push(&mut self, point: T) {
        self.full_len += 1;
        if self.last_stride == self.stride && self.points.is_full() {
            self.thin();
        }
        if self.last_stride < self.stride {
            self.points.pop();
            self.last_stride += 1;
        } else {
            self.last_stride = 1;
        }
        self.keep(point);
    }

    /// Empties it.
    #[inline]
    pub fn clear(&mut self) {
        self.points.clear();
        (self.full_len, self.stride, self.last_stride) = (0, 1, 1);
    }

    /// How many points it was given.
    #[inline]
    pub fn full_len(&self) -> usize {
        self.full_len
    }

    /// Whether it has dropped any.
    #[inline]
    pub fn is_resampled(&self) -> bool {
        self.full_len > self.points.len()
    }

    /// Doubles the stride.
    #[cold]
    fn thin(&mut self) {
        let mut keeps = (0..N).map(|index| index % 2 == 0 || index == N - 1);
        self.points.retain(|_| keeps.next() == Some(true));
        self.stride *= 2;
        if N % 2 == 1 {
            self.last_stride = self.stride;
        }
    }

    #[inline]
    fn keep(&mut self, point: T) {
        let had_room = self.points.push(point).is_ok();
        debug_assert!(had_room);
    }
}

impl<T, const N: usize> FromIterator<T> for BoundedPath<T, N> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(points: I) -> Self {
        let (mut path, mut points) = (Self::new(), points.into_iter());
        if let (length, Some(most)) = points.size_hint()
            && length == most
            && length > N
        {
            for (index, point) in points.by_ref().take(length).enumerate() {
                let wanted = path.points.len() as u128 * (length - 1) as u128 / (N - 1) as u128;
                if index as u128 == wanted {
                    path.keep(point);
                }
                path.full_len += 1;
            }
            path.stride = (length - 1).div_ceil(N - 1);
            path.last_stride = path.stride;
        }
        path.extend(points);
        path
    }
}

impl<T, const N: usize> Extend<T> for BoundedPath<T, N> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, points: I) {
        points.into_iter().for_each(|point| self.push(point));
    }
}

impl<T, const N: usize> Default for BoundedPath<T, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, const N: usize> Deref for BoundedPath<T, N> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.points
    }
}

impl<T, const N: usize> DerefMut for BoundedPath<T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.points
    }
}
