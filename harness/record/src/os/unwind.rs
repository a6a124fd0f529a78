//! Return addresses, from the unwinder that `std` links.

use std::ffi::{c_int, c_void};
use std::slice::IterMut;

const GO_ON: c_int = 0;
const STOP: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

/// The innermost first.
pub(crate) fn backtrace(addresses: &mut [usize]) -> &[usize] {
    /// # Safety
    /// The context must be the unwinder's, and the state that of the call below.
    unsafe extern "C" fn visit(context: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: the caller promises both.
        let (address, room) =
            unsafe { (_Unwind_GetIP(context), &mut *state.cast::<IterMut<'_, usize>>()) };
        (address != 0)
            .then(|| room.next())
            .flatten()
            .map(|to| *to = address)
            .map_or(STOP, |()| GO_ON)
    }
    let mut room = addresses.iter_mut();
    // SAFETY: the state outlives the call, and has the type that `visit` takes it for.
    unsafe { _Unwind_Backtrace(visit, (&raw mut room).cast()) };
    let unused = room.len();
    &addresses[..addresses.len() - unused]
}
