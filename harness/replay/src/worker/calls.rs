//! The replay loop, compiled once for each back end and probe.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use unheap_backends::Backend;

use super::channel::ParentChannel;
use super::probes::{NewBlock, Paused, Probe};
use crate::os::game_clock;
use crate::protocol::{Call, Op, Reading, ReplayState, Task};

/// The address of each live block.
pub(super) type AddressTable = NonNull<NonNull<u8>>;

/// Brings a run's ops from the parent's cache to this core's, which is no cost of the allocator's.
pub(super) fn fetch_ops(parent: &ParentChannel<ReplayState>, range: Range<usize>) {
    const OPS_IN_A_LINE: usize = 64 / size_of::<Op>();
    let (ops, touched) =
        (parent.state().ops.get().cast::<Op>(), parent.state().touched.get().cast::<u64>());
    let has_touches = parent.job.task != (Task::Time { touch: false });
    for index in range.step_by(OPS_IN_A_LINE) {
        // SAFETY: the index is within the window, which the parent does not write in this turn.
        unsafe {
            (&raw const (*ops.add(index)).size).read_volatile();
            if has_touches {
                touched.add(index).read_volatile();
            }
        }
    }
}

/// Makes the calls in a range of the window. Fails with the index of one that returned null.
///
/// # Safety
/// The range must be a planned run, whose step has begun, on the lane that owns `local`.
#[inline(never)]
pub(super) unsafe fn make_calls<B: Backend, P: Probe>(
    backend: &B,
    local: &mut B::Local<'_>,
    probe: &P,
    state: &ReplayState,
    cells: AddressTable,
    at: &AtomicU32,
    range: Range<usize>,
) -> Result<Paused, usize> {
    let (pauses, mut paused) = (state.pauses.get().cast::<u32>(), Paused::default());
    let ops = state.ops.get().cast::<Op>();
    let touched = state.touched.get().cast::<u64>();
    let readings = state.readings.get().cast::<Reading>();
    let mut next = range.start;
    while next < range.end {
        // SAFETY: the plan replays a valid trace. So cells are in range, a block is live when it is
        // used, it comes with its last request, and no other run of this step uses its cell.
        unsafe {
            probe.pause(pauses.add(next), &mut paused);
            let mut index = next;
            // An op with no call is never a run's last.
            if (*ops.add(index)).call.is_none() {
                index += 1;
                // A branch is predicted, where an addition would make each op wait for the last.
                std::sync::atomic::compiler_fence(Ordering::SeqCst);
            }
            next = index + 1;
            at.store(next as u32, Ordering::Relaxed);
            let (op, reading) = (&*ops.add(index), readings.add(index));
            let Some(call) = op.call else { continue };
            let cell = cells.add(op.cell as usize);
            let mut kept = 0;
            let block = match call {
                Call::Tick => {
                    game_clock::set(op.size);
                    continue;
                }
                Call::Touch => {
                    let (block, now) = (cell.read(), touched.add(index).read());
                    kept = touched.add(index - 1).read();
                    probe.before_free(reading, op, block, kept);
                    probe.discard(block, now as usize..kept as usize);
                    kept = kept.min(now);
                    probe.call(reading, || Some(block))
                }
                Call::Alloc => probe.call(reading, || backend.alloc(local, op.request())),
                Call::Calloc => probe.call(reading, || backend.alloc_zeroed(local, op.request())),
                Call::Realloc => {
                    let (block, old) = (cell.read(), (*ops.add(index - 1)).request());
                    kept = touched.add(index - 1).read();
                    probe.before_free(reading, op, block, kept);
                    probe.call(reading, || backend.realloc(local, block, old, op.request()))
                }
                Call::Free => {
                    let block = cell.read();
                    probe.before_free(reading, op, block, touched.add(index).read());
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
            let untouched = kept as usize..touched.add(index).read() as usize;
            probe.after_alloc(reading, NewBlock { backend, local, block, op, untouched });
        }
    }
    Ok(paused)
}
