//! The worker process: this same program, started with a flag that it sees before `main`.

mod beside;
mod calls;
mod chores;
mod crew;
mod exhaust;
mod link;
mod own_heap;
mod probes;
mod scarcity;
mod seat;
mod trial;

use std::convert::Infallible;
use std::ffi::{CStr, c_char, c_int};
use std::io;

use unheap_backends::{Backend, Spec, Visitor};

use crate::os::procfs::Statm;
use crate::os::{clock, process};
use crate::protocol::{Task, WORKER_FLAG, status};
use crate::trial::board::TRIAL_FLAG;
use beside::BesideArena;
use exhaust::Forgiving;
use link::Link;
use probes::{Bare, Pausing, Sampler, Sealer, Sentry, Stopwatch, Surveyor, Toucher};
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
            let link = begin(REPLAY_HEAP_BYTES, Link::open);
            replay(&link, &argument(2).to_string_lossy())
        }
        Ok(TRIAL_FLAG) => {
            begin(TRIAL_HEAP_BYTES, TrialLink::open).serve(&argument(2).to_string_lossy())
        }
        _ => {}
    }
}

fn begin<L>(heap_bytes: usize, open_link: fn() -> io::Result<L>) -> L {
    let link = own_heap::take_over(heap_bytes).and_then(|()| open_link());
    process::become_worker();
    // Other threads borrow from the main thread's stack, so it must not unwind.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    link.unwrap_or_else(|error| {
        eprintln!("error: this flag is for unheap's own use: {error}");
        std::process::exit(2);
    })
}

fn replay(link: &Link, backend: &str) -> ! {
    let spec = backend.parse::<Spec>();
    match spec.and_then(|spec| spec.open(link.job.heap, Serve(link))) {
        Err(rejection) => {
            link.stop(status::REJECTED, |reply| reply.text.set(&rejection.to_string()))
        }
        Ok(Err(error)) => link.give_up(&error),
    }
}

struct Serve<'a>(&'a Link);

impl Visitor for Serve<'_> {
    type Output = io::Result<Infallible>;

    fn visit<B: Backend>(self, backend: &B) -> Self::Output {
        let Self(link) = self;
        let traits = backend.traits();
        let statm = &Statm::of_self()?;
        let toucher = Toucher::new(traits.has_memory);
        link.amend_reply(|reply| {
            reply.text.set(&traits.version);
            reply.thread_safe = traits.thread_safe.into();
            reply.has_memory = traits.has_memory.into();
            reply.fixed_heap_bytes = traits.fixed_heap.unwrap_or(0) as u64;
        });
        let stage = crew::Stage { backend, link, statm };
        let sealer = Sealer { toucher, link, region: backend.region() };
        match link.job.task {
            _ if link.job.is_beside_arena => time_or_weigh(
                crew::Stage {
                    backend: &BesideArena { backend, heap: &beside::heap() },
                    link,
                    statm,
                },
                toucher,
            ),
            Task::Time { .. } | Task::Fit { .. } | Task::Memory { checks_blocks: false, .. } => {
                time_or_weigh(stage, toucher)
            }
            Task::Memory { grain, .. } => {
                stage.replay(&Sampler::new(Surveyor(sealer), link, statm, grain))
            }
            Task::Latency => stage.replay_probing(&toucher, &Pausing(Stopwatch(toucher))),
            Task::Placement => stage.replay(&Surveyor(Bare)),
            Task::Soak => stage.replay(&Sentry(sealer)),
            Task::Exhaust => {
                let backend = &Forgiving { backend, grants: &link.board().grants };
                crew::Stage { backend, link, statm }.replay(&Bare)
            }
        }
    }
}

fn time_or_weigh<B: Backend>(
    stage: crew::Stage<'_, B>,
    toucher: Toucher,
) -> io::Result<Infallible> {
    let crew::Stage { link, statm, .. } = stage;
    match link.job.task {
        Task::Time { touch: true } => stage.replay(&toucher),
        Task::Memory { grain, .. } => stage.replay(&Sampler::new(toucher, link, statm, grain)),
        _ => stage.replay_probing(&Bare, &Pausing(Bare)),
    }
}
