//! The worker process. Once it has reported ready it allocates nothing, since the heap that it
//! would use may be the one under test.

mod calls;
mod crew;
mod exhaust;
mod link;
mod probes;

use std::convert::Infallible;
use std::io;

use unheap_backends::{Backend, Spec, Visitor};

use crate::os::process;
use crate::os::procfs::Statm;
use crate::protocol::{Task, WORKER_FLAG, status};
use link::Link;
use probes::Toucher;

/// If this process was started as a worker, does that work and never returns. A program that uses
/// a [`Replayer`](crate::Replayer) must call this first thing in `main`.
pub fn serve_if_worker() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != WORKER_FLAG) {
        return;
    }
    process::become_worker();
    // Other threads borrow from the main thread's stack, so it must not unwind.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    let link = Link::open().unwrap_or_else(|error| {
        eprintln!("error: {WORKER_FLAG} is for unheap's own use: {error}");
        std::process::exit(2);
    });
    let spec = arguments.next().unwrap_or_default().to_string_lossy().parse::<Spec>();
    match spec.and_then(|spec| spec.open(link.job.heap, Serve(&link))) {
        Err(rejection) => {
            link.stop(status::REJECTED, |reply| reply.set_text(&rejection.to_string()))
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
            reply.set_text(&traits.version);
            reply.thread_safe = traits.thread_safe.into();
            reply.has_memory = traits.has_memory.into();
            reply.fixed_heap_bytes = traits.fixed_heap.unwrap_or(0) as u64;
        });
        let stage = crew::Stage { backend, link, statm };
        match link.job.task {
            Task::Time { touch: false } => stage.replay(probes::Bare),
            Task::Time { touch: true } => stage.replay(toucher),
            Task::Latency => stage.replay(probes::Stopwatch(toucher)),
            Task::Memory { grain } => {
                stage.replay(probes::Sampler::new(toucher, link, statm, grain))
            }
            Task::Census => stage.replay(probes::Surveyor),
            Task::Exhaust { limit } => exhaust::run(backend, link, limit),
        }
    }
}
