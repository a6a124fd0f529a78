//! An allocator under a budget.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::Budget;
use super::accounts::{self, Shortage};
use crate::defer::Defer;
use crate::{AllocError, Allocator, raw};

type AllocResult = Result<NonNull<[u8]>, AllocError>;

/// An [`Allocator`] that counts its parent's blocks against a [`Budget`]. See [`Budget::over`].
#[derive(Clone, Copy, Debug)]
pub struct Budgeted<'a, P> {
    budget: Budget<'a>,
    parent: P,
}

impl<'a> Budget<'a> {
    /// An allocator that takes blocks from `parent`, and counts them against this budget. If the
    /// parent fails, every borrower's hook and its own are asked until they free no more.
    pub const fn over<P: Allocator>(self, parent: P) -> Budgeted<'a, P> {
        Budgeted { budget: self, parent }
    }
}

impl<'a, P: Allocator> Budgeted<'a, P> {
    /// The budget that it counts against.
    pub fn budget(&self) -> Budget<'a> {
        self.budget
    }

    /// Charges for a block's growth from `old_size`, and asks the parent for it.
    fn charged(
        &self,
        old_size: usize,
        layout: Layout,
        ask: impl Fn() -> AllocResult,
    ) -> AllocResult {
        let (budget, bytes) = (self.budget, layout.size() - old_size);
        let mut retries = 16;
        loop {
            let charged = accounts::charge(&mut budget.accounts.lock(), budget.index, bytes);
            if charged.is_ok() {
                // The charge is cancelled if the parent fails or panics.
                let cancel =
                    Defer(|| accounts::cancel(&mut budget.accounts.lock(), budget.index, bytes));
                if let Ok(block) = ask() {
                    core::mem::forget(cancel);
                    // Spare bytes would let the block be freed as larger than it was charged.
                    return raw::sized(Some(block.cast()), layout);
                }
            }
            let shortage = charged.err().unwrap_or(Shortage { at: None, bytes });
            if !budget.make_room(layout.size(), shortage, &mut retries) {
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
    fn allocate(&self, layout: Layout) -> AllocResult {
        self.charged(0, layout, || self.parent.allocate(layout))
    }

    fn allocate_zeroed(&self, layout: Layout) -> AllocResult {
        self.charged(0, layout, || self.parent.allocate_zeroed(layout))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block is live and the parent's, with this layout.
        unsafe { self.parent.deallocate(block, layout) };
        self.refund(layout.size());
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> AllocResult {
        // SAFETY: the block is live and the parent's, and a failed try leaves it as it was.
        self.charged(old.size(), new, || unsafe { self.parent.grow(block, old, new) })
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> AllocResult {
        // SAFETY: the block is live and the parent's, and a failed try leaves it as it was.
        self.charged(old.size(), new, || unsafe { self.parent.grow_zeroed(block, old, new) })
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> AllocResult {
        // SAFETY: the block is live and the parent's, and the new layout is no larger.
        let block = unsafe { self.parent.shrink(block, old, new) }?;
        self.refund(old.size() - new.size());
        raw::sized(Some(block.cast()), new)
    }
}
