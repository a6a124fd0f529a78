//! Where every detoured call arrives.

use core::arch::naked_asm;
use core::mem::{MaybeUninit, offset_of};

use crate::hook::Hook;
use crate::protocol::PAGE;
use crate::{dispatch, unwind};

const MOST_STACK_ARGUMENT_BYTES: usize = 512;

/// What lies between the frame of [`enter`] and its caller's.
#[repr(C)]
struct EntryFrame {
    callers_rbp: usize,
    hook: &'static Hook,
    return_address: usize,
}

/// A detoured call, in the frame of [`enter`].
#[repr(C)]
pub(crate) struct DetouredCall {
    /// Where the function finds those that are passed on the stack.
    stack_arguments: MaybeUninit<[u8; MOST_STACK_ARGUMENT_BYTES]>,
    vector_registers: [u128; 16],
    /// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
    registers: [usize; 6],
    scratch_registers: [usize; 2],
    /// `rax`.
    pub(crate) result: usize,
    entry: &'static EntryFrame,
    pub(crate) hook: &'static Hook,
    /// What runs next: the function itself, unless a role says otherwise.
    pub(crate) target: usize,
    /// A copy of the registers before the call.
    pub(crate) arguments: [usize; 6],
    /// For a role to keep something until the function returns.
    pub(crate) is_outermost: bool,
    pub(crate) discarded_bytes: usize,
}

impl DetouredCall {
    /// An argument that is passed in a register, if the index is one's.
    #[inline]
    pub(crate) fn argument(&self, index: u8) -> Option<usize> {
        self.arguments.get(usize::from(index)).copied()
    }

    /// Tells how deep in the stack the call is.
    #[inline]
    pub(crate) fn frame(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    pub(crate) fn return_address(&self) -> usize {
        self.entry.return_address
    }

    /// Copies whatever may have been passed on the stack. That lies within the caller's own frame,
    /// and to read beyond could leave a fiber's stack.
    pub(crate) fn copy_stack_arguments(&mut self) {
        let start = core::ptr::from_ref(self.entry).expose_provenance() + size_of::<EntryFrame>();
        let end = unwind::frame_end(self.return_address(), start, self.entry.callers_rbp);
        let length =
            (end.unwrap_or(start.next_multiple_of(PAGE)) - start).min(MOST_STACK_ARGUMENT_BYTES);
        // SAFETY: those bytes are in the caller's frame, or in the page of its return address.
        unsafe { self.stack_arguments.as_mut_ptr().cast::<u8>().copy_from(start as _, length) };
    }

    /// Returns this to the caller, and does not run the function.
    pub(crate) fn return_early(&mut self, result: usize) {
        #[unsafe(naked)]
        extern "C" fn just_return() {
            naked_asm!("ret")
        }
        (self.result, self.target) = (result, just_return as *const () as usize);
    }
}

macro_rules! save {
    () => {
        r"
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movaps [rsp + {vectors} + 16 * \n], xmm\n
        .endr
        .set .Lplace, {registers}
        .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax
        mov [rsp + .Lplace], \register
        .set .Lplace, .Lplace + 8
        .endr
        "
    };
}

macro_rules! restore {
    () => {
        r"
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        movaps xmm\n, [rsp + {vectors} + 16 * \n]
        .endr
        .set .Lplace, {registers}
        .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax
        mov \register, [rsp + .Lplace]
        .set .Lplace, .Lplace + 8
        .endr
        "
    };
}

/// Keeps every register that a call may change, since a compiler that can see the function knows
/// which of them it leaves alone. Its unwind rules let exceptions and stack walks pass.
///
/// # Safety
/// It must be jumped to from the start of a function, after a push of that function's hook.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa_offset 16",
        "push rbp",
        ".cfi_def_cfa_offset 24",
        ".cfi_offset rbp, -24",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, {size}",
        "and rsp, -16",
        save!(),
        "mov [rsp + {entry}], rbp",
        "mov rdi, rsp",
        "call {before}",
        "test al, al",
        "jz 2f",
        // The role wants to hear of the result, so the function is called.
        restore!(),
        "call [rsp + {target}]",
        save!(),
        "mov rdi, rsp",
        "call {after}",
        restore!(),
        ".cfi_remember_state",
        "leave",
        ".cfi_def_cfa rsp, 16",
        ".cfi_restore rbp",
        "add rsp, 8",
        ".cfi_def_cfa_offset 8",
        "ret",
        // Otherwise it is jumped to, and finds the stack as its caller left it.
        "2:",
        ".cfi_restore_state",
        "mov rax, [rsp + {target}]",
        "mov [rbp + 8], rax",
        restore!(),
        "leave",
        ".cfi_def_cfa rsp, 16",
        ".cfi_restore rbp",
        "add rsp, 8",
        ".cfi_def_cfa_offset 8",
        "jmp [rsp - 8]",
        ".cfi_endproc",
        size = const size_of::<DetouredCall>(),
        vectors = const offset_of!(DetouredCall, vector_registers),
        registers = const offset_of!(DetouredCall, registers),
        entry = const offset_of!(DetouredCall, entry),
        target = const offset_of!(DetouredCall, target),
        before = sym before,
        after = sym after,
    )
}

/// # Safety
/// `call` must have its registers and its entry.
unsafe extern "C" fn before(call: *mut DetouredCall) -> bool {
    // SAFETY: the fields that `enter` has not written are written first, and the arguments are
    // those of the hook's function.
    unsafe {
        (*call).hook = (*call).entry.hook;
        (*call).target = (*call).hook.original;
        (*call).arguments = (*call).registers;
        (*call).is_outermost = false;
        (*call).discarded_bytes = 0;
        dispatch::before(&mut *call)
    }
}

/// # Safety
/// `call` must have been through [`before`], and its function must have returned.
unsafe extern "C" fn after(call: &mut DetouredCall) {
    // SAFETY: the result is that of the hook's function.
    unsafe { dispatch::after(call) }
}
