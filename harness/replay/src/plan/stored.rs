//! A plan kept in a temporary file. Reading one back is ten times as fast as planning it again,
//! which buys a trace the many runs that a ranking needs.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::AsRawFd;

use unheap_trace::Trace;

use super::window::{PackedOp, WindowHeader};
use super::{PlanOptions, Visit, Window, plan};
use crate::os::available;
use crate::{Error, Interrupted};

/// A plan may take one part in so many of the free disk, and of the memory that would cache it.
const FREE_SPACE_DIVISOR: u64 = 8;

#[derive(Debug)]
pub(crate) struct StoredPlan {
    file: File,
    windows: Vec<StoredWindow>,
    length: usize,
}

#[derive(Debug)]
struct StoredWindow {
    /// Of ops, shapes and runs.
    counts: [usize; 3],
    header: WindowHeader,
}

impl StoredPlan {
    /// `None` if there is no room for it.
    pub(crate) fn of(
        trace: Trace,
        events: u64,
        options: &PlanOptions,
    ) -> Result<Option<Self>, Interrupted> {
        let file = tempfile::tempfile().map_err(Error::scratch)?;
        let rooms = [available::available_disk(&file), available::available_memory()];
        let most = rooms.into_iter().flatten().min().unwrap_or(0) / FREE_SPACE_DIVISOR;
        if events > most / size_of::<PackedOp>() as u64 {
            return Ok(None);
        }
        let (mut stored, mut fits) = (Self { file, windows: Vec::new(), length: 0 }, true);
        plan(trace, options, &mut |window| {
            fits = stored.push(window).is_ok() && stored.length as u64 <= most;
            Ok(if fits { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(fits.then_some(stored))
    }

    /// Calls `visit` with each window in turn, until it breaks off.
    pub(crate) fn read(&self, visit: &mut Visit<'_>) -> Result<(), Interrupted> {
        let (mut window, mut offset) = (Window::default(), 0);
        for &StoredWindow { counts: [ops, shapes, runs], header } in &self.windows {
            window.header = header;
            // SAFETY: `push` wrote these counts of these types, in this order.
            unsafe {
                self.fill(&mut window.packed, ops, &mut offset).map_err(Error::scratch)?;
                self.fill(&mut window.shapes, shapes, &mut offset).map_err(Error::scratch)?;
                self.fill(&mut window.runs, runs, &mut offset).map_err(Error::scratch)?;
            }
            if visit(&window)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn push(&mut self, window: &Window) -> io::Result<()> {
        let Window { ref packed, ref shapes, ref runs, header, .. } = *window;
        self.append(packed)?;
        self.append(shapes)?;
        self.append(runs)?;
        let counts = [packed.len(), shapes.len(), runs.len()];
        self.windows.push(StoredWindow { counts, header });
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
