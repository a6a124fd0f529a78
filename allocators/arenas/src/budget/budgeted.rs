//! An allocator under a budget.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::Budget;
use super::accounts::{self, Shortage};
use crate::{AllocError, Allocator, raw};

type Block = Result<NonNull<[u8]>, AllocError>;

/// An [`Allocator`] that counts its parent's blocks against a [`Budget`]. See [`Budget::over`].
#[derive(Clone, Copy, Debug)]
pub struct Budgeted<'a, P> {
    budget: Budget<'a>,
    parent: P,
}

/// Cancels a charge unless it is forgotten, so that a parent's panic leaves the figures right.
struct Pending<'a>(Budget<'a>, usize);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        accounts::cancel(&mut self.0.accounts.lock(), self.0.index, self.1);
    }
}

impl<'a, P: Allocator> Budgeted<'a, P> {
    pub(super) const fn new(budget: Budget<'a>, parent: P) -> Self {
        Self { budget, parent }
    }

    /// Charges for a block's growth from `old_size`, and asks the parent for it.
    fn charged(&self, old_size: usize, layout: Layout, ask: impl Fn() -> Block) -> Block {
        let (budget, bytes) = (self.budget, layout.size() - old_size);
        let mut patience = 16;
        loop {
            let charged = accounts::charge(&mut budget.accounts.lock(), budget.index, bytes);
            if charged.is_ok() {
                let pending = Pending(budget, bytes);
                if let Ok(block) = ask() {
                    core::mem::forget(pending);
                    // Spare bytes would let the block be freed as larger than it was charged.
                    return raw::sized(Some(block.cast()), layout);
                }
            }
            let shortage = charged.err().unwrap_or(Shortage { at: None, bytes });
            if !budget.make_room(layout.size(), shortage, &mut patience) {
                budget.accounts.lock()[budget.index].refusals += 1;
                return Err(AllocError);
            }
        }
    }

    fn refund(&self, bytes: usize) {
        accounts::refund(&mut self.budget.accounts.lock(), self.budget.index, bytes);
    }
}

// SAFETY: every block is the parent's, and goes back to it as it came.
unsafe impl<P: Allocator> Allocator for Budgeted<'_, P> {
    fn allocate(&self, layout: Layout) -> Block {
        self.charged(0, layout, || self.parent.allocate(layout))
    }

    fn allocate_zeroed(&self, layout: Layout) -> Block {
        self.charged(0, layout, || self.parent.allocate_zeroed(layout))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { self.parent.deallocate(block, layout) };
        self.refund(layout.size());
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's promise, and a failure leaves the block as it was.
        self.charged(old.size(), new, || unsafe { self.parent.grow(block, old, new) })
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: as for `grow`.
        self.charged(old.size(), new, || unsafe { self.parent.grow_zeroed(block, old, new) })
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's promise.
        let block = unsafe { self.parent.shrink(block, old, new) }?;
        self.refund(old.size() - new.size());
        raw::sized(Some(block.cast()), new)
    }
}
