//! Files with no name.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use rustix::fs::{MemfdFlags, memfd_create};

/// A file that exists only in memory.
pub(crate) fn memory_file() -> io::Result<File> {
    Ok(memfd_create(c"unheap", MemfdFlags::CLOEXEC)?.into())
}

/// A path that opens the file again, with a position of its own.
pub(crate) fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Writes values as they lie in memory, and moves `offset` past them. Their padding may not be read
/// as a `&[u8]`, which rules out the safe calls.
pub(crate) fn write_values<T: Copy>(
    file: &File,
    values: &[T],
    offset: &mut usize,
) -> io::Result<()> {
    let (start, length) = (values.as_ptr().cast(), size_of_val(values));
    // SAFETY: the kernel reads only the slice's own bytes.
    whole(length, unsafe { libc::pwrite(file.as_raw_fd(), start, length, *offset as _) })?;
    *offset += length;
    Ok(())
}

/// Replaces `values` by the `count` at `offset`, and moves `offset` past them.
///
/// # Safety
/// [`write_values`] must have written `count` values of `T` there.
pub(crate) unsafe fn read_values<T: Copy>(
    file: &File,
    values: &mut Vec<T>,
    count: usize,
    offset: &mut usize,
) -> io::Result<()> {
    values.clear();
    values.reserve(count);
    let (start, length) = (values.as_mut_ptr().cast(), count * size_of::<T>());
    // SAFETY: the vector has the room, and the bytes were written from valid values of `T`.
    unsafe {
        whole(length, libc::pread(file.as_raw_fd(), start, length, *offset as _))?;
        values.set_len(count);
    }
    *offset += length;
    Ok(())
}

fn whole(wanted: usize, moved: isize) -> io::Result<()> {
    match usize::try_from(moved) {
        Ok(moved) if moved == wanted => Ok(()),
        Ok(_) => Err(io::ErrorKind::StorageFull.into()),
        Err(_) => Err(io::Error::last_os_error()),
    }
}
