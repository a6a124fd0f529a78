//! The replay loop, compiled once for each back end and probe.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use unheap_backends::Backend;

use super::probes::{NewBlock, Paused, Probe};
use crate::os::game_clock;
use crate::protocol::{Call, OpShape, Reading, ReplayState, Run};

/// The address of each live block.
pub(super) type AddressTable = NonNull<NonNull<u8>>;

/// A run's ops, ready in this core's cache.
#[derive(Clone, Copy)]
pub(super) struct UnpackedRun<'a> {
    ops: &'a [OpShape],
    /// The place of the first in its window.
    first: usize,
}

impl<'a> UnpackedRun<'a> {
    /// A run that is alone in its step reuses the same few cache lines, and leaves the rest of the
    /// cache to the allocator.
    ///
    /// # Safety
    /// The run's step must be under way, and the result must not outlast it.
    pub(super) unsafe fn new(state: &'a ReplayState, run: Run, is_alone: bool) -> Self {
        let range = run.ops();
        let (first, place) = (range.start, if is_alone { 0 } else { range.start });
        // SAFETY: the parent does not write in this turn, and no other run has this place.
        let (packed, shapes, ops) = unsafe {
            let start = state.unpacked.get().cast::<OpShape>().add(place);
            let ops = std::slice::from_raw_parts_mut(start, range.len());
            (&*state.packed.get(), &*state.shapes.get(), ops)
        };
        ops.iter_mut().zip(&packed[range]).for_each(|(op, packed)| *op = packed.unpack(shapes));
        Self { ops, first }
    }
}

/// Makes a run's calls. Fails with the place in the window of one that returned null.
///
/// # Safety
/// The run must be a planned one, whose step has begun, on the lane that owns `local`.
#[inline(never)]
pub(super) unsafe fn make_calls<B: Backend, P: Probe>(
    backend: &B,
    local: &mut B::Local<'_>,
    probe: &P,
    state: &ReplayState,
    cells: AddressTable,
    at: &AtomicU32,
    UnpackedRun { ops, first }: UnpackedRun<'_>,
) -> Result<Paused, usize> {
    let (pauses, mut paused) = (state.pauses.get().cast::<u32>(), Paused::default());
    let readings = state.readings.get().cast::<Reading>();
    let (mut next, end) = (first, first + ops.len());
    let ops = ops.as_ptr().wrapping_sub(first);
    while next < end {
        // SAFETY: the plan replays a valid trace. So cells are in range, a block is live when it is
        // used, it comes with its last request, and no other run of this step uses its cell.
        unsafe {
            probe.pause(pauses.add(next), &mut paused);
            let mut index = next;
            // An op with no call is never a run's last.
            if (*ops.wrapping_add(index)).op.call.is_none() {
                index += 1;
                // A branch is predicted, where an addition would make each op wait for the last.
                std::sync::atomic::compiler_fence(Ordering::SeqCst);
            }
            next = index + 1;
            at.store(next as u32, Ordering::Relaxed);
            let (OpShape { op, touched }, reading) =
                (&*ops.wrapping_add(index), readings.add(index));
            let before = || &*ops.wrapping_add(index - 1);
            let Some(call) = op.call else { continue };
            let cell = cells.add(op.cell as usize);
            let mut kept = 0;
            let block = match call {
                Call::Tick => {
                    game_clock::set(op.size);
                    continue;
                }
                Call::Touch => {
                    let (block, now) = (cell.read(), *touched);
                    kept = before().touched;
                    probe.before_free(reading, op, block, kept);
                    probe.discard(block, now as usize..kept as usize);
                    kept = kept.min(now);
                    probe.call(reading, || Some(block))
                }
                Call::Alloc => probe.call(reading, || backend.alloc(local, op.request())),
                Call::Calloc => probe.call(reading, || backend.alloc_zeroed(local, op.request())),
                Call::Realloc => {
                    let (block, old) = (cell.read(), before().op.request());
                    kept = before().touched;
                    probe.before_free(reading, op, block, kept);
                    probe.call(reading, || backend.realloc(local, block, old, op.request()))
                }
                Call::Free => {
                    let block = cell.read();
                    probe.before_free(reading, op, block, *touched);
                    probe.call(reading, || backend.free(local, block, op.request()));
                    continue;
                }
                Call::Frame => {
                    probe.call(reading, || backend.end_frame());
                    continue;
                }
                Call::ScopeBegin => {
                    probe.call(reading, || backend.begin_scope(local));
                    continue;
                }
                Call::ScopeEnd => {
                    probe.call(reading, || backend.end_scope(local));
                    continue;
                }
            };
            let block = block.ok_or(index)?;
            cell.write(block);
            let untouched = kept as usize..*touched as usize;
            probe.after_alloc(reading, NewBlock { backend, local, block, op, untouched });
        }
    }
    Ok(paused)
}
