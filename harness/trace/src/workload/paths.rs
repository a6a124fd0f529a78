//! NPCs that ask worker threads for paths. A search fills scratch containers, and builds its result
//! in a growing vector, which the main thread frees frames later.

use super::frame::{AllocSite, FrameBuilder, Vector};
use super::{Game, Workload, WorkloadOption};
use crate::error::Result;
use crate::{Slot, ThreadId};

const NPCS: WorkloadOption = WorkloadOption {
    name: "npcs",
    about: "units that ask for a path, each about twice a second",
    default: 300,
    range: 1..=20_000,
};
const THREADS: WorkloadOption = WorkloadOption {
    name: "threads",
    about: "worker threads, beside the main one",
    default: 4,
    range: 1..=256,
};

pub(super) const WORKLOAD: Workload = Workload {
    name: "paths",
    about: "path jobs on worker threads, whose growing vectors the main thread frees frames later",
    own_options: &[NPCS, THREADS],
    start: |settings| {
        let (npcs, threads) = (settings.get(&NPCS), settings.get(&THREADS));
        Box::new(Paths { npcs, threads, workers: Vec::new(), next_worker: 0 })
    },
};

const RESULT_FRAMES: u16 = 4;
const FRAMES_BETWEEN_PATHS: u64 = 30;

const NAV_MESH: AllocSite = AllocSite::new("world", "load_nav_mesh").aligned(16);
const NPC: AllocSite = AllocSite::new("ai", "create_npc").aligned(16);
const REQUEST: AllocSite = AllocSite::new("ai", "request_path");
const OPEN_LIST: AllocSite = AllocSite::new("paths", "push_open").scoped();
const NODE: AllocSite = AllocSite::new("paths", "visit_node").scoped();
const RESULT: AllocSite = AllocSite::new("paths", "trace_back").for_frames(RESULT_FRAMES);

struct Paths {
    npcs: u64,
    threads: u64,
    workers: Vec<ThreadId>,
    next_worker: usize,
}

/// A search in progress.
struct PathSearch {
    request: Slot,
    hops: u64,
    nodes_left: u64,
    open_list: Vector,
    nodes: Vec<Slot>,
}

impl Game for Paths {
    fn play_frame(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        if frame.number == 0 {
            self.load(frame)?;
        }
        let mut queue = Vec::new();
        for _ in 0..self.npcs {
            if frame.random().one_in(FRAMES_BETWEEN_PATHS) {
                queue.push(frame.alloc(REQUEST, 72)?);
            }
        }
        // The workers take turns of a few calls each, as threads that run at once appear in a log.
        let mut jobs: Vec<Option<PathSearch>> = self.workers.iter().map(|_| None).collect();
        while !queue.is_empty() || jobs.iter().any(Option::is_some) {
            self.next_worker = (self.next_worker + 1) % self.workers.len();
            let job = &mut jobs[self.next_worker];
            frame.on(self.workers[self.next_worker], |frame| take_turn(frame, job, &mut queue))?;
        }
        frame.draw(self.npcs.div_ceil(10))
    }
}

impl Paths {
    fn load(&mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        for _ in 0..256 {
            frame.alloc_in(NAV_MESH, 4096..=65536)?;
        }
        for _ in 0..self.npcs {
            frame.alloc(NPC, 416)?;
        }
        self.workers = (0..self.threads).map(|_| frame.start_thread()).collect::<Result<_>>()?;
        Ok(())
    }
}

fn take_turn(
    frame: &mut FrameBuilder<'_>,
    current: &mut Option<PathSearch>,
    queue: &mut Vec<Slot>,
) -> Result<()> {
    *current = match current.take() {
        None => queue.pop().map(|request| PathSearch::begin(frame, request)).transpose()?,
        Some(job) if job.nodes_left > 0 => Some(job.expand(frame)?),
        Some(job) => return job.finish(frame),
    };
    Ok(())
}

impl PathSearch {
    fn begin(frame: &mut FrameBuilder<'_>, request: Slot) -> Result<Self> {
        frame.begin_scope()?;
        // Most paths are short, and one in forty crosses the map.
        let far = frame.random().one_in(40);
        let hops = frame.random().skewed(if far { 128..=512 } else { 4..=64 });
        let nodes_left = hops * frame.random().uniform(1..=4);
        let open_list = Vector::new(OPEN_LIST, 16);
        Ok(Self { request, hops, nodes_left, open_list, nodes: Vec::new() })
    }

    fn expand(mut self, frame: &mut FrameBuilder<'_>) -> Result<Self> {
        for _ in 0..frame.random().uniform(16..=64).min(self.nodes_left) {
            self.nodes.push(frame.alloc(NODE, 40)?);
            frame.push(&mut self.open_list, 1)?;
            self.nodes_left -= 1;
        }
        Ok(self)
    }

    fn finish(mut self, frame: &mut FrameBuilder<'_>) -> Result<()> {
        let mut path = Vector::new(RESULT, 12);
        frame.push(&mut path, self.hops)?;
        let frames = frame.random().uniform(2..=RESULT_FRAMES.into());
        frame.free_after(frames, path.slot);
        self.nodes.extend(self.open_list.slot);
        frame.end_scope(self.nodes)?;
        frame.free([self.request])
    }
}
