//! The worker process: this same program, started with a flag that it sees before `main`.

mod calls;
mod crew;
mod exhaust;
mod link;
mod own_heap;
mod probes;

use std::convert::Infallible;
use std::ffi::{CStr, c_char, c_int};
use std::io;

use unheap_backends::{Backend, Spec, Visitor};

use crate::os::process;
use crate::os::procfs::Statm;
use crate::protocol::{Task, WORKER_FLAG, status};
use link::Link;
use probes::Toucher;

/// Rust's start-up code calls `malloc`, so a worker begins and ends among the initialisers.
#[used]
// SAFETY: glibc calls each entry of this section with `main`'s arguments.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: unsafe extern "C" fn(c_int, *const *const c_char) = serve_if_worker;

unsafe extern "C" fn serve_if_worker(count: c_int, arguments: *const *const c_char) {
    // SAFETY: there are `count` arguments, and each is a C string.
    let argument = |index: usize| unsafe { CStr::from_ptr(*arguments.add(index)) };
    if count == 3 && argument(1).to_bytes() == WORKER_FLAG.as_bytes() {
        serve(argument(2));
    }
}

fn serve(backend: &CStr) -> ! {
    let link = own_heap::take_over().and_then(|()| Link::open());
    process::become_worker();
    // Other threads borrow from the main thread's stack, so it must not unwind.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    let link = link.unwrap_or_else(|error| {
        eprintln!("error: {WORKER_FLAG} is for unheap's own use: {error}");
        std::process::exit(2);
    });
    let spec = backend.to_string_lossy().parse::<Spec>();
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
