//! A plan kept in a temporary file. Reading one back is ten times as fast as planning it again,
//! which buys a trace the many runs that a ranking needs.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;

use unheap_trace::Trace;

use super::window::WindowHeader;
use super::{PlanOptions, Visit, Window, plan};
use crate::os::available;
use crate::os::file::{read_values, write_values};
use crate::protocol::PackedOp;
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
    offset: usize,
    ops: usize,
    shapes: usize,
    runs: usize,
    pauses: usize,
    header: WindowHeader,
}

impl StoredPlan {
    pub(crate) fn new() -> Result<Self, Error> {
        let file = tempfile::tempfile().map_err(Error::scratch)?;
        Ok(Self { file, windows: Vec::new(), length: 0 })
    }

    /// `None` if there is no room for it.
    pub(crate) fn of(
        trace: Trace,
        events: u64,
        options: &PlanOptions,
    ) -> Result<Option<Self>, Interrupted> {
        let (mut stored, mut fits) = (Self::new()?, true);
        let rooms = [available::available_disk(&stored.file), available::available_memory()];
        let most = rooms.into_iter().flatten().min().unwrap_or(0) / FREE_SPACE_DIVISOR;
        if events > most / size_of::<PackedOp>() as u64 {
            return Ok(None);
        }

        plan(trace, options, &mut |window| {
            fits = stored.push(window).is_ok() && stored.length as u64 <= most;
            Ok(if fits { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(fits.then_some(stored))
    }

    /// Calls `visit` with each window in turn, until it breaks off.
    pub(crate) fn read(&self, visit: &mut Visit<'_>) -> Result<(), Interrupted> {
        let mut window = Window::default();
        for index in 0..self.windows.len() {
            self.read_into(index, &mut window).map_err(Error::scratch)?;
            if visit(&window)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn read_into(&self, index: usize, window: &mut Window) -> io::Result<()> {
        let StoredWindow { mut offset, ops, shapes, runs, pauses, header } = self.windows[index];
        window.header = header;
        // SAFETY: `push` wrote these counts of these types here, in this order.
        unsafe {
            read_values(&self.file, &mut window.packed, ops, &mut offset)?;
            read_values(&self.file, &mut window.shapes, shapes, &mut offset)?;
            read_values(&self.file, &mut window.runs, runs, &mut offset)?;
            read_values(&self.file, &mut window.pauses, pauses, &mut offset)
        }
    }

    pub(crate) fn push(&mut self, window: &Window) -> io::Result<()> {
        let (Window { packed, shapes, runs, pauses, header }, offset) = (window, self.length);
        write_values(&self.file, packed, &mut self.length)?;
        write_values(&self.file, shapes, &mut self.length)?;
        write_values(&self.file, runs, &mut self.length)?;
        write_values(&self.file, pauses, &mut self.length)?;
        self.windows.push(StoredWindow {
            offset,
            ops: packed.len(),
            shapes: shapes.len(),
            runs: runs.len(),
            pauses: pauses.len(),
            header: *header,
        });
        Ok(())
    }
}
