//! Takes all that a back end will give, from the largest block down.

use std::alloc::Layout;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::{Backend, Request};

use super::link::Link;
use crate::os::process;
use crate::os::procfs::Statm;

/// What a back end may still map in a famine.
const RATION_BYTES: u64 = 16 << 20;
/// A famine ends here even if nothing has been refused, as for memory that no limit holds.
const MOST_FAMINE_BYTES: u64 = 4 << 30;

/// The start of a block that is held.
#[derive(Clone, Copy)]
struct Held {
    earlier: Option<NonNull<Held>>,
    size: usize,
}

/// Calls `take` with each block, until it returns `false`. Each refusal lowers the size by `step`.
fn drain<B: Backend>(
    (backend, local): (&B, &mut B::Local<'_>),
    link: &Link,
    (mut size, step): (usize, fn(usize) -> usize),
    mut take: impl FnMut(NonNull<u8>, usize) -> bool,
) {
    while let Some(request) = request(size) {
        link.board().beats.fetch_add(1, Relaxed);
        // SAFETY: the size is not 0.
        match unsafe { backend.alloc(local, request) } {
            Some(block) if take(block, size) => {}
            Some(_) => return,
            None => size = (size - step(size).max(8)) / 8 * 8,
        }
    }
}

fn request(size: usize) -> Option<Request> {
    Layout::from_size_align(size, 8).ok().filter(|_| size >= size_of::<Held>()).map(Request::new)
}

/// After a refusal, leaves on the board the bytes that a fixed heap can still serve, and the largest
/// block among them. Nothing is freed, so it is the end of the worker.
pub(super) fn measure_remains<B: Backend>(backend: &B, local: &mut B::Local<'_>, link: &Link) {
    let [free, largest] = &link.board().obtained;
    let heap = backend.region().map_or(0, |region| region.len());
    drain((backend, local), link, (heap / 8 * 8, |size| size / 256), |_, size| {
        largest.fetch_max(size as u64, Relaxed);
        free.fetch_add(size as u64, Relaxed) < heap as u64
    });
}

/// Has the system refuse more memory, runs the back end out of it, and frees what that took.
pub(super) fn famine<B: Backend>(
    backend: &B,
    local: &mut B::Local<'_>,
    link: &Link,
    statm: &Statm,
) -> io::Result<()> {
    let (mut newest, mut taken) = (None, 0);
    process::limit_data(statm.read()?[1] + RATION_BYTES)?;
    drain((backend, local), link, (64 << 20, |size| size / 2), |block, size| {
        // SAFETY: the block is new, aligned, and holds a `Held`.
        unsafe { block.cast().write(Held { earlier: newest, size }) };
        (newest, taken) = (Some(block.cast()), taken + size as u64);
        taken < MOST_FAMINE_BYTES
    });
    while let Some(block) = newest {
        // SAFETY: each block in the list is live, begins with a `Held`, and has that size.
        unsafe {
            let Held { earlier, size } = block.read();
            request(size)
                .into_iter()
                .for_each(|request| backend.free(local, block.cast(), request));
            newest = earlier;
        }
        link.board().beats.fetch_add(1, Relaxed);
    }
    process::limit_data(u64::MAX)
}
