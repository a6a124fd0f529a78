//! Takes all that a back end will give, from the largest block down.

use std::alloc::Layout;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;

use unheap_backends::{Backend, Request};

use super::channel::ParentChannel;
use crate::os::mapping::Mapping;
use crate::os::process;
use crate::protocol::ReplayState;

/// What a back end may still map in a forced out-of-memory run.
const HEADROOM_BYTES: u64 = 16 << 20;
/// Such a run ends here even if nothing has been refused, as for memory that no limit holds.
const MOST_DRAINED_BYTES: u64 = 4 << 30;
const MOST_DRAINED_BLOCKS: usize = 4 << 20;
const LEAST_SIZE: usize = 16;

/// Each block that the back end gives. A refusal lowers the size by one part in `divisor`.
fn drain<B: Backend>(
    backend: &B,
    local: &mut B::Local<'_>,
    parent: &ParentChannel<ReplayState>,
    mut size: usize,
    divisor: usize,
) -> impl Iterator<Item = (NonNull<u8>, Request)> {
    std::iter::from_fn(move || {
        loop {
            let request = request(size)?;
            parent.heartbeat();
            // SAFETY: the size is not 0.
            match unsafe { backend.alloc(local, request) } {
                Some(block) => return Some((block, request)),
                None => size = (size - (size / divisor).max(8)) / 8 * 8,
            }
        }
    })
}

fn request(size: usize) -> Option<Request> {
    Layout::from_size_align(size, 8).ok().filter(|_| size >= LEAST_SIZE).map(Request::new)
}

/// After a refusal, leaves in shared memory the bytes that a fixed heap can still serve, and the largest
/// block among them. Nothing is freed, so it is the end of the worker.
pub(super) fn measure_remains<B: Backend>(
    backend: &B,
    local: &mut B::Local<'_>,
    parent: &ParentChannel<ReplayState>,
) {
    let ReplayState { remaining_bytes, largest_remaining_bytes, .. } = parent.state();
    let heap = backend.region().map_or(0, |region| region.len());
    for (_, request) in drain(backend, local, parent, heap / 8 * 8, 256) {
        let size = request.layout.size() as u64;
        largest_remaining_bytes.fetch_max(size, Relaxed);
        if remaining_bytes.fetch_add(size, Relaxed) >= heap as u64 {
            break;
        }
    }
}

/// Has the system refuse more memory, runs the back end out of it, frees what that took, and purges.
pub(super) fn force_oom<B: Backend>(
    backend: &B,
    local: &mut B::Local<'_>,
    parent: &ParentChannel<ReplayState>,
) -> io::Result<()> {
    // Kept apart, since a write to each block would fill a large reserve with huge pages.
    let table = Mapping::sparse(MOST_DRAINED_BLOCKS * size_of::<(NonNull<u8>, Request)>())?;
    let (held, mut count, mut taken) = (table.start::<(NonNull<u8>, Request)>(), 0, 0);
    process::limit_data(parent.memory().committed + HEADROOM_BYTES)?;
    for (block, request) in drain(backend, local, parent, 64 << 20, 2).take(MOST_DRAINED_BLOCKS) {
        // SAFETY: the table has room for it.
        unsafe { held.add(count).write((block, request)) };
        (count, taken) = (count + 1, taken + request.layout.size() as u64);
        if taken >= MOST_DRAINED_BYTES {
            break;
        }
    }
    for index in (0..count).rev() {
        // SAFETY: each of these was written, and is a live block with its request.
        unsafe {
            let (block, request) = held.add(index).read();
            backend.free(local, block, request);
        }
        parent.heartbeat();
    }
    process::limit_data(u64::MAX)?;
    backend.purge();
    Ok(())
}
