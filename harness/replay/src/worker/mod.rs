//! The worker process: this same program, started with a flag that it sees before `main`.

mod beside_arena;
mod channel;
mod drain;
mod heap;
mod null_tolerant;
mod probes;
mod replay;
mod replay_loop;
mod start;
mod thread_slot;
mod threads;
mod trial;

use std::ffi::{CStr, c_char, c_int};

use crate::os::{clock, process};
use crate::protocol::ReplayState;
use crate::shared::Payload;
use crate::trial::protocol::TrialState;
use channel::ParentChannel;

/// Enough for a replay to start up, and to word an error.
const REPLAY_HEAP_BYTES: usize = 4 << 20;
/// The oracle tracks every live block. Only the pages that it uses cost anything.
const TRIAL_HEAP_BYTES: usize = 16 << 30;

/// Rust's start-up code calls `malloc`, so a worker begins and ends among the initialisers.
#[used]
// SAFETY: glibc calls each entry of this section with `main`'s arguments.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: unsafe extern "C" fn(c_int, *const *const c_char) = serve_if_worker;

/// # Safety
/// The arguments must be those of `main`.
unsafe extern "C" fn serve_if_worker(count: c_int, arguments: *const *const c_char) {
    // SAFETY: there are `count` arguments, and each is a C string.
    let argument = |index: usize| unsafe { CStr::from_ptr(*arguments.add(index)) };
    clock::find_real();
    // This crate's own tests start no worker, and its loops take most of the time to compile.
    if cfg!(test) || count != 3 {
        return;
    }
    let backend = || argument(2).to_string_lossy();
    match argument(1).to_str() {
        Ok(ReplayState::FLAG) => begin::<ReplayState>(REPLAY_HEAP_BYTES).serve(&backend()),
        Ok(TrialState::FLAG) => begin::<TrialState>(TRIAL_HEAP_BYTES).serve(&backend()),
        _ => {}
    }
}

fn begin<P: Payload>(heap_bytes: usize) -> ParentChannel<P> {
    let parent = heap::take_over(heap_bytes).and_then(|()| ParentChannel::open());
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
