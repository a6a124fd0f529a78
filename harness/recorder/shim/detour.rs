//! Carries out the recorder's plan. The recorder has worked out every byte.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Acquire;

use crate::hook::{Detour, DetourPlan, Stub};
use crate::log::EventLog;
use crate::os::{self, call, syscall};
use crate::protocol::{PAGE, kind, problem};
use crate::{entry, real};

/// Runs before the planned modules' constructors do, so no thread is in their functions.
pub(crate) fn install(plan: &DetourPlan) {
    // SAFETY: the recorder writes a plan only while the loader waits for one, under its lock.
    let detours = unsafe { &*plan.detours.get() };
    let mut mapped_page = 0;
    for detour in detours.iter().take(plan.length.load(Acquire) as usize) {
        // SAFETY: the recorder planned it from this process's own mappings.
        let result = unsafe { write_stub(detour, &mut mapped_page).and_then(|()| patch(detour)) };
        if let (None, Some(log)) = (result, EventLog::open()) {
            log.record(kind::PROBLEM, [problem::NO_DETOUR, detour.function as u64]);
        }
    }
}

/// # Safety
/// `mapped_page` must be 0, or the page that the last call mapped.
unsafe fn write_stub(detour: &Detour, mapped_page: &mut usize) -> Option<()> {
    let page = detour.stub_address / PAGE * PAGE;
    let stub = Stub { shim_entry: entry::enter as *const () as usize, ..detour.stub };
    // SAFETY: the page is new, or holds only stubs.
    unsafe {
        if page != *mapped_page {
            let flags = os::MAP_PRIVATE | os::MAP_ANONYMOUS | os::MAP_FIXED_NOREPLACE;
            let mapping = [page, PAGE, os::PROT_READ_EXEC, flags, usize::MAX, 0];
            *mapped_page = syscall(call::MMAP, mapping).filter(|&at| at == page)?;
        }
        syscall(call::MPROTECT, [page, PAGE, os::PROT_READ_WRITE])?;
        (detour.stub_address as *mut Stub).write(stub);
        syscall(call::MPROTECT, [page, PAGE, os::PROT_READ_EXEC]).map(drop)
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
        syscall(call::MPROTECT, [page, pages, protection | os::PROT_READ_WRITE])?;
        core::ptr::copy_nonoverlapping(detour.new.as_ptr(), address as *mut u8, length);
        syscall(call::MPROTECT, [page, pages, protection]);
    }
    real::bypass(function, detour.stub.hook.original);
    Some(())
}

const _: () = assert!(offset_of!(Stub, hook) == 0, "a stub's address is also its hook's");
