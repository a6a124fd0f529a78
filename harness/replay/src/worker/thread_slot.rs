//! Where one of the worker's threads waits for work.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::os::futex;

/// A mailbox holds one more than the index of a run, or one of these.
const NO_MAIL: u32 = 0;
const END_THREAD: u32 = u32::MAX;

/// Zeros are a valid one.
#[repr(align(64))]
pub(super) struct ThreadSlot {
    mailbox: AtomicU32,
    is_asleep: AtomicBool,
    pub(super) thread: AtomicUsize,
    /// One more than the core whose cache holds the thread's blocks, or 0.
    own_core: AtomicU32,
}

impl ThreadSlot {
    /// Gives the thread the run with this index, or else has it end.
    pub(super) fn post(&self, run: Option<u32>) {
        let mail = run.map_or(END_THREAD, |index| index + 1);
        self.mailbox.store(mail, SeqCst);
        if self.is_asleep.load(SeqCst) {
            futex::wake(&self.mailbox);
        }
    }

    /// Waits for what is posted. Nothing more is posted until that is done, so none is lost.
    pub(super) fn take(&self) -> Option<u32> {
        if !self.has_mail() {
            self.is_asleep.store(true, SeqCst);
            if !self.has_mail() {
                futex::wait_while(&self.mailbox, NO_MAIL);
            }
            self.is_asleep.store(false, Relaxed);
        }
        let mail = self.mailbox.swap(NO_MAIL, SeqCst);
        (mail != END_THREAD).then(|| mail - 1)
    }

    pub(super) fn has_mail(&self) -> bool {
        self.mailbox.load(SeqCst) != NO_MAIL
    }

    pub(super) fn stay_awake(&self, limit_ns: u64) {
        futex::spin_while(&self.mailbox, NO_MAIL, limit_ns);
    }

    pub(super) fn own_core(&self) -> Option<u32> {
        self.own_core.load(Relaxed).checked_sub(1)
    }

    pub(super) fn set_own_core(&self, core: u32) {
        self.own_core.store(core.wrapping_add(1), Relaxed);
    }
}
