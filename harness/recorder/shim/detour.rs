//! Carries out the recorder's plan. The recorder has worked out every byte.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Acquire;

use crate::hook::{Detour, Plan, Stub};
use crate::log::Log;
use crate::os::{call, system};
use crate::protocol::{PAGE, kind, trouble};
use crate::{entry, real};

const READ_WRITE: usize = 3;
const READ_RUN: usize = 5;

/// Runs before the planned modules' constructors do, so no thread is in their functions.
pub(crate) fn install(plan: &Plan) {
    // SAFETY: the recorder writes a plan only while the loader waits for one, under its lock.
    let detours = unsafe { &*plan.detours.get() };
    let mut mapped_page = 0;
    for detour in detours.iter().take(plan.length.load(Acquire) as usize) {
        // SAFETY: the recorder planned it from this process's own mappings.
        let result = unsafe { write_stub(detour, &mut mapped_page).and_then(|()| patch(detour)) };
        if let (None, Some(log)) = (result, Log::open()) {
            log.note(kind::TROUBLE, [trouble::NO_DETOUR, detour.function as u64]);
        }
    }
}

/// # Safety
/// `mapped_page` must be 0, or the page that the last call mapped.
unsafe fn write_stub(detour: &Detour, mapped_page: &mut usize) -> Option<()> {
    const PRIVATE_ANONYMOUS_IF_VACANT: usize = 0x2 | 0x20 | 0x10_0000;
    let page = detour.stub_address / PAGE * PAGE;
    let stub = Stub { shim_entry: entry::enter as *const () as usize, ..detour.stub };
    // SAFETY: the page is new, or holds only stubs.
    unsafe {
        if page != *mapped_page {
            let mapping = [page, PAGE, READ_RUN, PRIVATE_ANONYMOUS_IF_VACANT, usize::MAX, 0];
            *mapped_page = system(call::MMAP, mapping).filter(|&at| at == page)?;
        }
        system(call::MPROTECT, [page, PAGE, READ_WRITE])?;
        (detour.stub_address as *mut Stub).write(stub);
        system(call::MPROTECT, [page, PAGE, READ_RUN]).map(drop)
    }
}

/// # Safety
/// The detour's stub must be in place, and its address mapped with the protection that it gives.
unsafe fn patch(detour: &Detour) -> Option<()> {
    let &Detour { address, length, protection, function, .. } = detour;
    let page = address / PAGE * PAGE;
    let pages = address + length - page;
    // SAFETY: the bytes are mapped, and are writable while they change.
    unsafe {
        if core::slice::from_raw_parts(address as *const u8, length) != &detour.old[..length] {
            // A pointer that is not bound yet will be bound to the stub.
            return (address != function).then_some(());
        }
        system(call::MPROTECT, [page, pages, protection | READ_WRITE])?;
        core::ptr::copy_nonoverlapping(detour.new.as_ptr(), address as *mut u8, length);
        system(call::MPROTECT, [page, pages, protection]);
    }
    real::bypass(function, detour.stub.hook.original);
    Some(())
}

const _: () = assert!(offset_of!(Stub, hook) == 0, "a stub's address is also its hook's");
