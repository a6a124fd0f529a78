//! The shared side of the pools: slabs of equal blocks, which go back to TLSF when they empty.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use crate::class::{self, Class};
use crate::general::{self, General};
use crate::os::Reservation;

/// A slab's length, with TLSF's header. So at most one starts in each such span of the heap.
const SPAN: usize = 16 << 10;
const SLAB_BYTES: usize = SPAN - general::HEADER_BYTES;
const SLAB_LAYOUT: Layout = match Layout::from_size_align(SLAB_BYTES, class::ALIGN) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// Free blocks, each holding the address of the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct FreeList(Option<NonNull<FreeList>>);

impl FreeList {
    /// # Safety
    /// `block` must be a pooled block that nothing else uses.
    #[inline]
    pub(crate) unsafe fn push(&mut self, block: NonNull<u8>) {
        // SAFETY: a pooled block has room and alignment for a pointer.
        unsafe { block.cast().write(*self) };
        self.0 = Some(block.cast());
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<NonNull<u8>> {
        let block = self.0?;
        // SAFETY: `push` wrote the link, and nothing has used the block since.
        *self = unsafe { block.read() };
        Some(block.cast())
    }
}

/// The start of a slab. Its blocks follow.
#[repr(align(16))]
struct Slab {
    freed: FreeList,
    /// The offset of the first block that has never been used.
    fresh: u32,
    used: u32,
    previous: *mut Slab,
    next: *mut Slab,
}

impl Slab {
    fn is_full(&self, class: Class) -> bool {
        self.freed.0.is_none() && self.fresh as usize + class.size() > SLAB_BYTES
    }
}

pub(crate) struct Slabs {
    /// For each class, a list of the slabs that have room.
    open: [*mut Slab; Class::COUNT],
    /// For each span of the heap, a `u16`: the offset of the slab that starts in it, or 0. TLSF
    /// cannot align slabs without wasting up to a slab for each, so a mask would not find them.
    starts: Reservation,
}

impl Slabs {
    pub(crate) fn new(general: &General) -> Option<Self> {
        let starts = Reservation::new(starts_bytes(general.range.reserved()))?;
        Some(Self { open: [ptr::null_mut(); Class::COUNT], starts })
    }

    pub(crate) fn take(&mut self, class: Class, general: &mut General) -> Option<NonNull<u8>> {
        let slab = NonNull::new(self.open[class.index()]).or_else(|| self.add(class, general))?;
        // SAFETY: an open slab is live and has room, and the heap's lock covers its header.
        unsafe {
            let header = &mut *slab.as_ptr();
            header.used += 1;
            let block = header.freed.pop().unwrap_or_else(|| {
                header.fresh += class.size() as u32;
                slab.cast().add(header.fresh as usize - class.size())
            });
            if header.is_full(class) {
                self.unlink(class, slab.as_ptr());
            }
            Some(block)
        }
    }

    /// # Safety
    /// `block` must have come from `take` with this class and heap, and be no longer used.
    pub(crate) unsafe fn put(&mut self, class: Class, block: NonNull<u8>, general: &mut General) {
        // SAFETY: the block keeps its slab live, and the heap's lock covers the header.
        unsafe {
            let slab = self.slab_of(block, general);
            if slab.as_ref().is_full(class) {
                self.link(class, slab.as_ptr());
            }
            let header = &mut *slab.as_ptr();
            header.freed.push(block);
            header.used -= 1;
            if header.used == 0 {
                self.unlink(class, slab.as_ptr());
                self.start_entry(offset(slab.cast(), general) / SPAN).write(0);
                general.free(slab.cast(), class::ALIGN);
            }
        }
    }

    #[cold]
    fn add(&mut self, class: Class, general: &mut General) -> Option<NonNull<Slab>> {
        let memory = general.alloc(SLAB_LAYOUT)?;
        let at = offset(memory, general);
        let slab = memory.cast::<Slab>();
        // SAFETY: the memory is new and fits a header, and `commit` makes the entry writable.
        unsafe {
            if self.starts.commit(starts_bytes(at + SPAN)).is_none() {
                general.free(memory, class::ALIGN);
                return None;
            }
            // Never 0, since TLSF puts such a block half-way between multiples of 32.
            self.start_entry(at / SPAN).write((at % SPAN) as u16);
            let (fresh, none) = (size_of::<Slab>() as u32, ptr::null_mut());
            slab.write(Slab { freed: FreeList(None), fresh, used: 0, previous: none, next: none });
            self.link(class, slab.as_ptr());
        }
        Some(slab)
    }

    /// # Safety
    /// `block` must lie in a live slab.
    unsafe fn slab_of(&self, block: NonNull<u8>, general: &General) -> NonNull<Slab> {
        let at = offset(block, general);
        let mut span = at / SPAN;
        // SAFETY: the slab starts in the block's span or the one before, and `add` committed both.
        unsafe {
            if !(1..=at % SPAN).contains(&self.start_entry(span).read().into()) {
                span -= 1;
            }
            let start = span * SPAN + usize::from(self.start_entry(span).read());
            general.range.start().add(start).cast()
        }
    }

    fn start_entry(&self, span: usize) -> *mut u16 {
        self.starts.start().as_ptr().cast::<u16>().wrapping_add(span)
    }

    /// # Safety
    /// `slab` must be live and in no list.
    unsafe fn link(&mut self, class: Class, slab: *mut Slab) {
        let first = std::mem::replace(&mut self.open[class.index()], slab);
        // SAFETY: the caller's promise, and slabs in a list are live.
        unsafe {
            ((*slab).previous, (*slab).next) = (ptr::null_mut(), first);
            if let Some(first) = first.as_mut() {
                first.previous = slab;
            }
        }
    }

    /// # Safety
    /// `slab` must be in this class's list.
    unsafe fn unlink(&mut self, class: Class, slab: *mut Slab) {
        // SAFETY: slabs in a list are live.
        unsafe {
            let Slab { previous, next, .. } = *slab;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => self.open[class.index()] = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        }
    }
}

fn offset(block: NonNull<u8>, general: &General) -> usize {
    block.addr().get() - general.range.start().addr().get()
}

/// The room for the entries of every span up to and including the one at `heap_offset`.
fn starts_bytes(heap_offset: usize) -> usize {
    ((heap_offset / SPAN + 1) * size_of::<u16>()).next_multiple_of(Reservation::STEP)
}
