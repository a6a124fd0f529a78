//! What a report and a capture need of each system. Nothing here allocates once a capture runs.

#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux;
#[cfg(not(any(target_os = "linux", target_os = "android", windows)))]
mod other;
#[cfg(target_os = "android")]
mod pthread_key;
mod shim;
#[cfg(not(any(windows, target_os = "android")))]
mod thread_local;
#[cfg(all(unix, not(target_arch = "arm"), not(target_os = "emscripten")))]
mod unwind;
#[cfg(windows)]
mod windows;

use std::ops::Range;

#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use linux::{find_module, most_file_bytes, tick};
#[cfg(not(any(target_os = "linux", target_os = "android", windows)))]
pub(crate) use other::{find_module, most_file_bytes, tick};
#[cfg(target_os = "android")]
pub(crate) use pthread_key::*;
pub(crate) use shim::REPORT;
#[cfg(not(any(windows, target_os = "android")))]
pub(crate) use thread_local::*;
#[cfg(all(unix, not(target_arch = "arm"), not(target_os = "emscripten")))]
pub(crate) use unwind::backtrace;
#[cfg(windows)]
pub(crate) use windows::*;

pub(crate) const PATH_BYTES: usize = 1024;

/// An executable or a library.
pub(crate) struct Module {
    pub(crate) addresses: Range<usize>,
    /// What an address exceeds its offset by.
    pub(crate) bias: usize,
    pub(crate) path: Bytes<PATH_BYTES>,
    pub(crate) id: Bytes<32>,
}

/// At most `N` of them, on the stack.
pub(crate) struct Bytes<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Bytes<N> {
    pub(crate) fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl<const N: usize> FromIterator<u8> for Bytes<N> {
    fn from_iter<I: IntoIterator<Item = u8>>(all: I) -> Self {
        let mut bytes = [0; N];
        let length = bytes.iter_mut().zip(all).map(|(to, byte)| *to = byte).count();
        Self { bytes, length }
    }
}

/// Has the child of every later fork call a function.
pub(crate) fn on_fork(_in_child: extern "C" fn()) -> std::io::Result<()> {
    #[cfg(all(unix, not(target_os = "emscripten")))]
    // SAFETY: the handler is a function that lasts as long as the program.
    if let error @ 1.. = unsafe { libc::pthread_atfork(None, None, Some(_in_child)) } {
        return Err(std::io::Error::from_raw_os_error(error));
    }
    Ok(())
}

pub(crate) fn name() -> &'static str {
    match std::env::consts::OS {
        "linux" => "Linux",
        "android" => "Android",
        "windows" => "Windows",
        "macos" => "macOS",
        "ios" => "iOS",
        "" => "an unknown system",
        other => other,
    }
}

#[cfg(not(any(windows, all(unix, not(target_arch = "arm"), not(target_os = "emscripten")))))]
pub(crate) fn backtrace(_: &mut [usize]) -> &[usize] {
    &[]
}
