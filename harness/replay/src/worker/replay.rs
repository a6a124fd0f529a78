//! The worker's end of a replay: chooses the probes for its task.

use std::convert::Infallible;
use std::io;

use unheap_backends::{Backend, Visitor};

use super::beside_arena::{self, BesideArena};
use super::channel::ParentChannel;
use super::null_tolerant::NullTolerant;
use super::probes::{
    CanaryProbe, LatencyProbe, NoProbe, PauseProbe, PlacementProbe, RssProbe, SoakProbe, TouchProbe,
};
use super::threads::{replay, replay_probing};
use crate::protocol::{ReplayState, Task};

impl Visitor for &ParentChannel<ReplayState> {
    type Output = Infallible;

    fn visit<B: Backend>(self, backend: &B) -> Infallible {
        let traits = backend.traits();
        self.amend_reply(|reply| reply.traits.set(&traits));
        let touch = TouchProbe::new(traits.has_memory);
        let canary = CanaryProbe { touch_probe: touch, parent: self, region: backend.region() };
        let Err(error) = match self.job.task {
            _ if self.job.is_beside_arena => {
                let backend = &BesideArena { backend, heap: &beside_arena::heap() };
                time_or_measure_memory(backend, self, touch)
            }
            Task::Time { .. } | Task::Fit { .. } | Task::Memory { checks_blocks: false, .. } => {
                time_or_measure_memory(backend, self, touch)
            }
            Task::Memory { sample_bytes, .. } => {
                replay(backend, self, &RssProbe::new(PlacementProbe(canary), self, sample_bytes))
            }
            Task::Latency => {
                replay_probing(backend, self, &touch, &PauseProbe(LatencyProbe(touch)))
            }
            Task::Placement => replay(backend, self, &PlacementProbe(NoProbe)),
            Task::Soak => replay(backend, self, &SoakProbe(canary)),
            Task::Exhaust => {
                let oom_counters = &self.state().oom_counters;
                replay(&NullTolerant { backend, oom_counters }, self, &NoProbe)
            }
        };
        self.give_up(&error)
    }
}

fn time_or_measure_memory(
    backend: &impl Backend,
    parent: &ParentChannel<ReplayState>,
    touch: TouchProbe,
) -> io::Result<Infallible> {
    match parent.job.task {
        Task::Time { touch: true } => replay(backend, parent, &touch),
        Task::Memory { sample_bytes, .. } => {
            replay(backend, parent, &RssProbe::new(touch, parent, sample_bytes))
        }
        _ => replay_probing(backend, parent, &NoProbe, &PauseProbe(NoProbe)),
    }
}
