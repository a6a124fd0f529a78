//! Arenas for values that live for a few frames.

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};
use core::{array, fmt};

use crate::buffer::ALIGN;
use crate::overflow::or_panic;
use crate::{AllocError, Allocator, Arena, Refuse, Usage};

/// `N` arenas that take turns, so that what is made in one frame lasts for `N`.
///
/// A borrow cannot cross [`end_frame`](Self::end_frame). So to find a value in a later frame,
/// [`keep`](Self::keep) it, and show the [`Ticket`].
///
/// ```
/// use unheap_arenas::FrameRing;
///
/// let mut ring = FrameRing::<2>::with_capacity(4096);
/// let contacts = ring.keep_slice(&[3, 5, 8]);
/// ring.end_frame();
/// assert_eq!(ring.get(contacts), Some(&[3, 5, 8][..]));
/// ring.end_frame();
/// assert_eq!(ring.get(contacts), None);
/// ```
pub struct FrameRing<'buf, const N: usize, P: Allocator = Refuse> {
    arenas: [Arena<'buf, P>; N],
    frame: u64,
    id: usize,
}

/// Leads to a value in a [`FrameRing`] for as long as that lives, and then to nothing.
pub struct Ticket<T: ?Sized> {
    value: NonNull<T>,
    frame: u64,
    ring: usize,
    /// Invariant, since one copy of a ticket can write what another reads.
    access: PhantomData<Cell<T>>,
}

// SAFETY: with its ring, a ticket gives the access that a reference does.
unsafe impl<T: ?Sized + Send + Sync> Send for Ticket<T> {}
// SAFETY: a shared ticket can be copied, so sharing one gives no more access than sending one.
unsafe impl<T: ?Sized + Send + Sync> Sync for Ticket<T> {}

impl<'buf, const N: usize> FrameRing<'buf, N> {
    /// A ring that splits a borrowed buffer evenly among its frames.
    pub fn new(mut buffer: &'buf mut [MaybeUninit<u8>]) -> Self {
        let share = buffer.len() / N / ALIGN * ALIGN;
        let mut next_share = || buffer.split_off_mut(..share).unwrap_or_default();
        Self::over(array::from_fn(|_| Arena::new(next_share())))
    }

    /// Spills to a parent when a frame's buffer is full, as [`Arena::spill_to`] does.
    pub fn spill_to<P: Allocator + Clone>(self, parent: P) -> FrameRing<'buf, N, P> {
        FrameRing::over(self.arenas.map(|arena| arena.spill_to(parent.clone())))
    }
}

#[cfg(feature = "alloc")]
impl<const N: usize> FrameRing<'static, N> {
    /// A ring with a buffer for each frame, from the global allocator.
    ///
    /// # Panics
    /// If there is no memory for them.
    #[track_caller]
    pub fn with_capacity(bytes_per_frame: usize) -> Self {
        Self::try_with_capacity(bytes_per_frame).expect("no memory for the ring's buffers")
    }

    /// As [`with_capacity`](Self::with_capacity), but returns an error.
    pub fn try_with_capacity(bytes_per_frame: usize) -> Result<Self, AllocError> {
        let mut arenas = array::from_fn(|_| Arena::new(&mut []));
        for arena in &mut arenas {
            *arena = Arena::try_with_capacity(bytes_per_frame)?;
        }
        Ok(Self::over(arenas))
    }
}

impl<'buf, const N: usize, P: Allocator> FrameRing<'buf, N, P> {
    fn over(arenas: [Arena<'buf, P>; N]) -> Self {
        static RINGS: AtomicUsize = AtomicUsize::new(0);
        const { assert!(N > 0, "a ring needs at least one frame") };
        let id = RINGS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |id| id.checked_add(1));
        Self { arenas, frame: 0, id: id.expect("every ring's number has been used") }
    }

    /// The current frame's arena.
    #[inline]
    pub fn arena(&self) -> &Arena<'buf, P> {
        &self.arenas[self.current_index()]
    }

    /// The arenas of all its frames, in no fixed order.
    pub fn arenas(&self) -> &[Arena<'buf, P>; N] {
        &self.arenas
    }

    /// Begins the next frame, which ends the values that were made `N` frames before it.
    pub fn end_frame(&mut self) {
        self.frame += 1;
        self.arenas[self.current_index()].reset();
    }

    /// Stores a value for this frame and the next `N - 1`.
    ///
    /// # Panics
    /// If the arena refuses.
    #[track_caller]
    pub fn keep<T: Copy>(&self, value: T) -> Ticket<T> {
        or_panic(self.try_keep(value), || self.usage())
    }

    /// As [`keep`](Self::keep), but returns an error.
    pub fn try_keep<T: Copy>(&self, value: T) -> Result<Ticket<T>, AllocError> {
        self.arena().try_alloc(value).map(|value| self.ticket(value))
    }

    /// As [`keep`](Self::keep), for a slice.
    #[track_caller]
    pub fn keep_slice<T: Copy>(&self, values: &[T]) -> Ticket<[T]> {
        or_panic(self.try_keep_slice(values), || self.usage())
    }

    /// As [`keep_slice`](Self::keep_slice), but returns an error.
    pub fn try_keep_slice<T: Copy>(&self, values: &[T]) -> Result<Ticket<[T]>, AllocError> {
        self.arena().try_alloc_slice_copy(values).map(|values| self.ticket(values))
    }

    /// As [`keep`](Self::keep), for a string.
    #[track_caller]
    pub fn keep_str(&self, text: &str) -> Ticket<str> {
        or_panic(self.try_keep_str(text), || self.usage())
    }

    /// As [`keep_str`](Self::keep_str), but returns an error.
    pub fn try_keep_str(&self, text: &str) -> Result<Ticket<str>, AllocError> {
        self.arena().try_alloc_str(text).map(|text| self.ticket(text))
    }

    /// A ticket's value, or `None` if its frames are over or it is another ring's.
    #[inline]
    pub fn get<T: ?Sized>(&self, ticket: Ticket<T>) -> Option<&T> {
        // SAFETY: its arena has not been reset, nor can it be while the ring is borrowed.
        self.find(ticket).map(|value| unsafe { value.as_ref() })
    }

    /// As [`get`](Self::get), to change the value.
    #[inline]
    pub fn get_mut<T: ?Sized>(&mut self, ticket: Ticket<T>) -> Option<&mut T> {
        // SAFETY: as for `get`, and every other reference to the value would borrow the ring.
        self.find(ticket).map(|mut value| unsafe { value.as_mut() })
    }

    /// Counts one frame's `capacity`, the current frame's `used`, the worst frame's `needed`, and
    /// all frames' spills and refusals.
    pub fn usage(&self) -> Usage {
        let start = Usage { spills: 0, refusals: 0, ..self.arena().usage() };
        self.arenas.iter().map(Arena::usage).fold(start, |all, one| Usage {
            needed: all.needed.max(one.needed.saturating_add(ALIGN - 1) / ALIGN * ALIGN),
            spills: all.spills + one.spills,
            refusals: all.refusals + one.refusals,
            ..all
        })
    }

    #[inline]
    fn current_index(&self) -> usize {
        (self.frame % N as u64) as usize
    }

    #[inline]
    fn ticket<T: ?Sized>(&self, value: &mut T) -> Ticket<T> {
        let value = NonNull::from_mut(value);
        Ticket { value, frame: self.frame, ring: self.id, access: PhantomData }
    }

    #[inline]
    fn find<T: ?Sized>(&self, ticket: Ticket<T>) -> Option<NonNull<T>> {
        (ticket.ring == self.id && self.frame - ticket.frame < N as u64).then_some(ticket.value)
    }
}

impl<const N: usize, P: Allocator> fmt::Debug for FrameRing<'_, N, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let usage = self.usage();
        f.debug_struct("FrameRing").field("frame", &self.frame).field("usage", &usage).finish()
    }
}

impl<T: ?Sized> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Ticket<T> {}

impl<T: ?Sized> fmt::Debug for Ticket<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").field("frame", &self.frame).finish_non_exhaustive()
    }
}
