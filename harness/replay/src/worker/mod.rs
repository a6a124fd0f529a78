//! The worker process: this same program, started with a flag that it sees before `main`.

mod beside_arena;
mod calls;
mod channel;
mod chores;
mod drain;
mod heap;
mod null_tolerant;
mod probes;
mod thread_slot;
mod threads;
mod trial;

use std::convert::Infallible;
use std::ffi::{CStr, c_char, c_int};
use std::io;

use unheap_backends::{Backend, Spec, Visitor};

use crate::os::procfs::Statm;
use crate::os::{clock, process};
use crate::protocol::{Task, WORKER_FLAG, status};
use crate::trial::protocol::TRIAL_FLAG;
use beside_arena::BesideArena;
use channel::Link;
use null_tolerant::NullTolerant;
use probes::{
    CanaryProbe, LatencyProbe, NoProbe, PauseProbe, PlacementProbe, RssProbe, SoakProbe, TouchProbe,
};
use trial::TrialLink;

/// Enough for a replay to start up, and to word an error.
const REPLAY_HEAP_BYTES: usize = 4 << 20;
/// The oracle keeps books on every live block. Only the pages that it uses cost anything.
const TRIAL_HEAP_BYTES: usize = 16 << 30;

/// Rust's start-up code calls `malloc`, so a worker begins and ends among the initialisers.
#[used]
// SAFETY: glibc calls each entry of this section with `main`'s arguments.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: unsafe extern "C" fn(c_int, *const *const c_char) = serve_if_worker;

unsafe extern "C" fn serve_if_worker(count: c_int, arguments: *const *const c_char) {
    // SAFETY: there are `count` arguments, and each is a C string.
    let argument = |index: usize| unsafe { CStr::from_ptr(*arguments.add(index)) };
    clock::find_real();
    if count != 3 {
        return;
    }
    match argument(1).to_str() {
        Ok(WORKER_FLAG) => {
            let parent = begin(REPLAY_HEAP_BYTES, Link::open);
            replay(&parent, &argument(2).to_string_lossy())
        }
        Ok(TRIAL_FLAG) => {
            begin(TRIAL_HEAP_BYTES, TrialLink::open).serve(&argument(2).to_string_lossy())
        }
        _ => {}
    }
}

fn begin<L>(heap_bytes: usize, open_channel: fn() -> io::Result<L>) -> L {
    let parent = heap::take_over(heap_bytes).and_then(|()| open_channel());
    process::mark_as_worker();
    // Other threads borrow from the main thread's stack, so it must not unwind.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    parent.unwrap_or_else(|error| {
        eprintln!("error: this flag is for unheap's own use: {error}");
        std::process::exit(2);
    })
}

fn replay(parent: &Link, backend: &str) -> ! {
    let spec = backend.parse::<Spec>();
    match spec.and_then(|spec| spec.open(parent.job.heap, Serve(parent))) {
        Err(rejection) => {
            parent.stop(status::REJECTED, |reply| reply.text.set(&rejection.to_string()))
        }
        Ok(Err(error)) => parent.give_up(&error),
    }
}

struct Serve<'a>(&'a Link);

impl Visitor for Serve<'_> {
    type Output = io::Result<Infallible>;

    fn visit<B: Backend>(self, backend: &B) -> Self::Output {
        let Self(parent) = self;
        let traits = backend.traits();
        let statm = &Statm::of_self()?;
        let touch_probe = TouchProbe::new(traits.has_memory);
        parent.amend_reply(|reply| {
            reply.text.set(&traits.version);
            reply.thread_safe = traits.thread_safe.into();
            reply.has_memory = traits.has_memory.into();
            reply.fixed_heap_bytes = traits.fixed_heap.unwrap_or(0) as u64;
        });
        let context = threads::ReplayContext { backend, parent, statm };
        let canary_probe = CanaryProbe { touch_probe, parent, region: backend.region() };
        match parent.job.task {
            _ if parent.job.is_beside_arena => time_or_measure_memory(
                threads::ReplayContext {
                    backend: &BesideArena { backend, heap: &beside_arena::heap() },
                    parent,
                    statm,
                },
                touch_probe,
            ),
            Task::Time { .. } | Task::Fit { .. } | Task::Memory { checks_blocks: false, .. } => {
                time_or_measure_memory(context, touch_probe)
            }
            Task::Memory { sample_bytes, .. } => context.replay(&RssProbe::new(
                PlacementProbe(canary_probe),
                parent,
                statm,
                sample_bytes,
            )),
            Task::Latency => {
                context.replay_probing(&touch_probe, &PauseProbe(LatencyProbe(touch_probe)))
            }
            Task::Placement => context.replay(&PlacementProbe(NoProbe)),
            Task::Soak => context.replay(&SoakProbe(canary_probe)),
            Task::Exhaust => {
                let backend = &NullTolerant { backend, oom_counters: &parent.board().oom_counters };
                threads::ReplayContext { backend, parent, statm }.replay(&NoProbe)
            }
        }
    }
}

fn time_or_measure_memory<B: Backend>(
    context: threads::ReplayContext<'_, B>,
    touch_probe: TouchProbe,
) -> io::Result<Infallible> {
    let threads::ReplayContext { parent, statm, .. } = context;
    match parent.job.task {
        Task::Time { touch: true } => context.replay(&touch_probe),
        Task::Memory { sample_bytes, .. } => {
            context.replay(&RssProbe::new(touch_probe, parent, statm, sample_bytes))
        }
        _ => context.replay_probing(&NoProbe, &PauseProbe(NoProbe)),
    }
}
