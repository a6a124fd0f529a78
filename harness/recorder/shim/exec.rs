//! Follows the game through a launcher that sets, clears or replaces `LD_PRELOAD`.
//!
//! This may run in the child of a `vfork`, so it writes only to its own stack.

use core::ffi::{CStr, c_char};

use crate::entry::DetouredCall;
use crate::module::shim_path;
use crate::os::{self, call, syscall};
use crate::protocol::EXEC_SOCKET;

const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// The C library gives a `posix_spawn` child about 32 KiB of stack.
const MOST_VARIABLES: usize = 1536;
const LONGEST_TEXT: usize = 4096;

/// Tells the recorder of an `exec`, and makes it with the shim preloaded.
///
/// # Safety
/// The call must be an `exec`, with the path two places before the environment.
#[cold]
pub(crate) unsafe fn keep_shim(call: &mut DetouredCall, environment_index: usize) {
    let mut arguments = call.arguments;
    let (path, environment) = (arguments[environment_index - 2], arguments[environment_index]);
    // Once the recorder has ended, the loader would complain that the shim is missing.
    if path == 0 || !exists(shim_path().as_ptr()) {
        return;
    }
    if exists(path as _) {
        // SAFETY: the kernel has just read the path as a C string.
        announce(unsafe { CStr::from_ptr(path as _) });
    }
    // SAFETY: the environment is null, or a list of C strings that ends with a null.
    let variables = unsafe { variables(environment as _) };
    // The loader goes by the last one.
    let theirs = variables.clone().filter_map(|text| text.to_bytes().strip_prefix(PRELOAD)).last();
    let (theirs, shim) = (theirs.unwrap_or_default(), shim_path().to_bytes());
    let separator: &[u8] = if theirs.is_empty() { b"" } else { b":" };
    let parts = [PRELOAD, shim, separator, theirs];
    if theirs.split(|byte| b": ".contains(byte)).any(|library| library == shim)
        || parts.iter().map(|part| part.len()).sum::<usize>() >= LONGEST_TEXT
        || variables.clone().count() + 2 > MOST_VARIABLES
    {
        return;
    }

    let (mut preload, mut list) = ([0_u8; LONGEST_TEXT], [core::ptr::null(); MOST_VARIABLES]);
    preload.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, &byte)| *to = byte);
    let others = variables.filter(|text| !text.to_bytes().starts_with(PRELOAD)).map(CStr::as_ptr);
    let all = others.chain([preload.as_ptr().cast()]);
    list.iter_mut().zip(all).for_each(|(to, text)| *to = text);
    arguments[environment_index] = list.as_ptr().expose_provenance();
    let [a, b, c, d, e, _] = arguments;
    // SAFETY: both kinds of `exec` take at most five words, and only the environment has changed.
    let failure = unsafe {
        let exec: extern "C" fn(usize, usize, usize, usize, usize) -> usize =
            core::mem::transmute(call.hook.original);
        exec(a, b, c, d, e)
    };
    call.return_early(failure);
}

/// # Safety
/// `list` must be null, or C strings and then a null, all of which outlive the result.
unsafe fn variables<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a CStr> + Clone {
    // SAFETY: the walk stops at the first null.
    (0..).map_while(move |index| unsafe {
        let text = if list.is_null() { None } else { list.add(index).read().as_ref() };
        text.map(|text| CStr::from_ptr(text))
    })
}

fn exists(path: *const c_char) -> bool {
    // SAFETY: the kernel only reads the path, and checks the pointer.
    unsafe { syscall(call::ACCESS, [path.expose_provenance(), 0]) }.is_some()
}

/// Lets the recorder name a program that will not load the shim.
#[inline(never)]
fn announce(path: &CStr) -> Option<()> {
    let address = os::socket_beside_shim(EXEC_SOCKET)?;
    let mut folder = [0_u8; LONGEST_TEXT];
    // SAFETY: the buffers are two `iovec`s and a `msghdr`, and all outlive the calls.
    unsafe {
        let folder_length = syscall(call::GETCWD, [folder.as_mut_ptr() as usize, folder.len()])?;
        let folder_part = [folder.as_ptr() as usize, folder_length];
        let iovec = [folder_part, [path.as_ptr() as usize, path.count_bytes()]];
        let name = &raw const address as usize;
        let message = [name, address.len(), iovec.as_ptr() as usize, iovec.len(), 0, 0, 0];
        let socket =
            syscall(call::SOCKET, [os::AF_UNIX.into(), os::SOCK_DGRAM | os::O_CLOEXEC, 0])?;
        syscall(call::SENDMSG, [socket, &raw const message as usize, os::MSG_DONTWAIT]);
        syscall(call::CLOSE, [socket]).map(drop)
    }
}
