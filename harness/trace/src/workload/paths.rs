//! NPCs that ask worker threads for paths. A search fills scratch containers, and builds its result
//! in a growing vector, which the main thread frees frames later.

use super::world::{Purpose, Vector, World};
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

const NAV_MESH: Purpose = Purpose::new("world", "load_nav_mesh").aligned(16);
const NPC: Purpose = Purpose::new("ai", "create_npc").aligned(16);
const REQUEST: Purpose = Purpose::new("ai", "request_path");
const OPEN_LIST: Purpose = Purpose::new("paths", "push_open").scoped();
const NODE: Purpose = Purpose::new("paths", "visit_node").scoped();
const RESULT: Purpose = Purpose::new("paths", "trace_back").for_frames(RESULT_FRAMES);

struct Paths {
    npcs: u64,
    threads: u64,
    workers: Vec<ThreadId>,
    next_worker: usize,
}

/// A search in progress.
struct Job {
    request: Slot,
    hops: u64,
    nodes_left: u64,
    open_list: Vector,
    nodes: Vec<Slot>,
}

impl Game for Paths {
    fn play_frame(&mut self, world: &mut World<'_>) -> Result<()> {
        if world.frame == 0 {
            self.load(world)?;
        }
        let mut queue = Vec::new();
        for _ in 0..self.npcs {
            if world.dice().one_in(FRAMES_BETWEEN_PATHS) {
                queue.push(world.alloc(REQUEST, 72)?);
            }
        }
        // The workers take turns of a few calls each, as threads that run at once appear in a log.
        let mut jobs: Vec<Option<Job>> = self.workers.iter().map(|_| None).collect();
        while !queue.is_empty() || jobs.iter().any(Option::is_some) {
            self.next_worker = (self.next_worker + 1) % self.workers.len();
            let job = &mut jobs[self.next_worker];
            world.on(self.workers[self.next_worker], |world| take_turn(world, job, &mut queue))?;
        }
        world.draw(self.npcs.div_ceil(10))
    }
}

impl Paths {
    fn load(&mut self, world: &mut World<'_>) -> Result<()> {
        for _ in 0..256 {
            world.alloc_in(NAV_MESH, 4096..=65536)?;
        }
        for _ in 0..self.npcs {
            world.alloc(NPC, 416)?;
        }
        self.workers = (0..self.threads).map(|_| world.start_thread()).collect::<Result<_>>()?;
        Ok(())
    }
}

fn take_turn(
    world: &mut World<'_>,
    current: &mut Option<Job>,
    queue: &mut Vec<Slot>,
) -> Result<()> {
    *current = match current.take() {
        None => queue.pop().map(|request| Job::begin(world, request)).transpose()?,
        Some(job) if job.nodes_left > 0 => Some(job.expand(world)?),
        Some(job) => return job.finish(world),
    };
    Ok(())
}

impl Job {
    fn begin(world: &mut World<'_>, request: Slot) -> Result<Self> {
        world.begin_scope()?;
        // Most paths are short, and one in forty crosses the map.
        let far = world.dice().one_in(40);
        let hops = world.dice().skewed(if far { 128..=512 } else { 4..=64 });
        let nodes_left = hops * world.dice().uniform(1..=4);
        let open_list = Vector::new(OPEN_LIST, 16);
        Ok(Self { request, hops, nodes_left, open_list, nodes: Vec::new() })
    }

    fn expand(mut self, world: &mut World<'_>) -> Result<Self> {
        for _ in 0..world.dice().uniform(16..=64).min(self.nodes_left) {
            self.nodes.push(world.alloc(NODE, 40)?);
            world.push(&mut self.open_list, 1)?;
            self.nodes_left -= 1;
        }
        Ok(self)
    }

    fn finish(mut self, world: &mut World<'_>) -> Result<()> {
        let mut path = Vector::new(RESULT, 12);
        world.push(&mut path, self.hops)?;
        let frames = world.dice().uniform(2..=RESULT_FRAMES.into());
        world.free_after(frames, path.slot);
        self.nodes.extend(self.open_list.slot);
        world.end_scope(self.nodes)?;
        world.free([self.request])
    }
}
