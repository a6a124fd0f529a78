//! A plan kept in a temporary file. Reading one back is ten times as fast as planning it again,
//! which buys a short trace the many runs that a ranking needs.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use super::{Visit, Window};
use crate::{Error, Interrupted};

#[derive(Debug)]
pub(crate) struct StoredPlan {
    file: File,
    /// The count of ops and of runs in each window, and whether it is of the lead-in.
    windows: Vec<(usize, usize, bool)>,
    length: usize,
}

impl StoredPlan {
    /// The most events for which a plan is stored, at about 32 bytes each.
    pub(crate) const MOST_EVENTS: u64 = 5_000_000;

    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, windows: Vec::new(), length: 0 })
    }

    pub(crate) fn push(&mut self, window: &Window) -> io::Result<()> {
        self.append(&window.ops)?;
        self.append(&window.runs)?;
        self.windows.push((window.ops.len(), window.runs.len(), window.is_lead_in));
        Ok(())
    }

    /// Calls `visit` with each window in turn, until it breaks off.
    pub(crate) fn read(&self, visit: &mut Visit<'_>) -> Result<(), Interrupted> {
        let (mut window, mut offset) = (Window::default(), 0);
        for &(ops, runs, is_lead_in) in &self.windows {
            window.is_lead_in = is_lead_in;
            // SAFETY: `push` wrote these counts of these types, in this order.
            unsafe {
                self.fill(&mut window.ops, ops, &mut offset).map_err(Error::scratch)?;
                self.fill(&mut window.runs, runs, &mut offset).map_err(Error::scratch)?;
            }
            if visit(&window)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn append<T: Copy>(&mut self, items: &[T]) -> io::Result<()> {
        let (start, length) = (items.as_ptr().cast(), size_of_val(items));
        // SAFETY: the kernel reads the slice's own bytes, and padding is no concern of its.
        whole(length, unsafe {
            libc::pwrite(self.file.as_raw_fd(), start, length, self.length as _)
        })?;
        self.length += length;
        Ok(())
    }

    /// # Safety
    /// `count` values of `T` must have been appended at `offset`.
    unsafe fn fill<T: Copy>(
        &self,
        items: &mut Vec<T>,
        count: usize,
        offset: &mut usize,
    ) -> io::Result<()> {
        items.clear();
        items.reserve(count);
        let (start, length) = (items.as_mut_ptr().cast(), count * size_of::<T>());
        // SAFETY: the vector has the room, and by the caller's promise the bytes are valid values.
        unsafe {
            whole(length, libc::pread(self.file.as_raw_fd(), start, length, *offset as _))?;
            items.set_len(count);
        }
        *offset += length;
        Ok(())
    }
}

fn whole(wanted: usize, moved: isize) -> io::Result<()> {
    match usize::try_from(moved) {
        Ok(moved) if moved == wanted => Ok(()),
        Ok(_) => Err(io::ErrorKind::StorageFull.into()),
        Err(_) => Err(io::Error::last_os_error()),
    }
}
