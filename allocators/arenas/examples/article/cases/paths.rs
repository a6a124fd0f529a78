//! Paths for 100 NPCs at once, as after a desync, in the article's three stages.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};

use rand::RngExt;
use unheap_arenas::collections::{
    BinaryHeap, BoundedPath, HashMap, InlineBinaryHeap, Vec as VecIn,
};
use unheap_arenas::{Allocator, Arena, Buffer, Global};

use super::astar::{self, CellVisit, OpenCell, SearchStorage};
use super::{Approach, Scenario, WorkWrapper, digest, rng};

const SIDE: u16 = 128;
const CELLS: usize = SIDE as usize * SIDE as usize;
const NPCS: usize = 100;
const USUAL_PATH: usize = 128;

pub(crate) type CellIndex = u16;

pub(crate) struct World {
    is_wall: Vec<bool>,
}

pub(crate) struct Npc {
    pub(crate) start: CellIndex,
    pub(crate) goal: CellIndex,
    pub(crate) path: BoundedPath<CellIndex, USUAL_PATH>,
}

/// Stage 1: every container is on the heap.
pub(crate) fn on_the_heap(world: &World, npc: &Npc) -> Vec<CellIndex> {
    let mut path = Vec::with_capacity(USUAL_PATH);
    path.extend(astar::find(world, npc.start, npc.goal, &mut Growing::new_in(Global)));
    path
}

/// Stage 2: the same containers, in an arena on the stack. A very long search spills.
pub(crate) fn in_an_arena<R>(
    world: &World,
    npc: &Npc,
    follow: impl FnOnce(&[CellIndex]) -> R,
) -> R {
    let mut buffer = Buffer::<{ 32 << 10 }>::new();
    let arena = Arena::new(&mut buffer).spill_to(Global);
    let mut path = VecIn::with_capacity_in(USUAL_PATH, &arena);
    path.extend(astar::find(world, npc.start, npc.goal, &mut Growing::new_in(&arena)));
    follow(&path)
}

/// Stage 3: fixed arrays, and the path inside the NPC. A very long one is resampled. Much of its
/// gain is that an array needs no hashing.
pub(crate) fn in_fixed_arrays(world: &World, npc: &mut Npc) {
    let mut storage = Fixed {
        is_seen: [0; _],
        visits: [CellVisit { steps: 0, from: 0 }; _],
        open_list: InlineBinaryHeap::new(),
    };
    npc.path = astar::find(world, npc.start, npc.goal, &mut storage).collect();
}

struct Growing<A: Allocator> {
    visits: HashMap<CellIndex, CellVisit, A>,
    open_list: BinaryHeap<Reverse<OpenCell>, A>,
}

impl<A: Allocator + Copy> Growing<A> {
    fn new_in(allocator: A) -> Self {
        Self { visits: HashMap::new_in(allocator), open_list: BinaryHeap::new_in(allocator) }
    }
}

impl<A: Allocator> SearchStorage for Growing<A> {
    fn visit(&self, cell: CellIndex) -> Option<CellVisit> {
        self.visits.get(&cell).copied()
    }

    fn set_visit(&mut self, cell: CellIndex, visit: CellVisit) {
        self.visits.insert(cell, visit);
    }

    fn push_open(&mut self, open: OpenCell) -> Option<()> {
        self.open_list.push(Reverse(open));
        Some(())
    }

    fn pop_open(&mut self) -> Option<OpenCell> {
        self.open_list.pop().map(|Reverse(open)| open)
    }
}

struct Fixed {
    is_seen: [u64; CELLS / 64],
    visits: [CellVisit; CELLS],
    open_list: InlineBinaryHeap<Reverse<OpenCell>, 2048>,
}

impl SearchStorage for Fixed {
    fn visit(&self, cell: CellIndex) -> Option<CellVisit> {
        let cell = usize::from(cell);
        (self.is_seen[cell / 64] >> (cell % 64) & 1 == 1).then(|| self.visits[cell])
    }

    fn set_visit(&mut self, cell: CellIndex, visit: CellVisit) {
        let cell = usize::from(cell);
        self.is_seen[cell / 64] |= 1 << (cell % 64);
        self.visits[cell] = visit;
    }

    fn push_open(&mut self, open: OpenCell) -> Option<()> {
        self.open_list.push(Reverse(open)).ok()
    }

    fn pop_open(&mut self) -> Option<OpenCell> {
        self.open_list.pop().map(|Reverse(open)| open)
    }
}

impl World {
    /// A quarter of the cells are walls, and so is the border.
    pub(crate) fn new() -> Self {
        let mut rng = rng();
        let is_border = |cell: CellIndex| {
            [cell % SIDE, cell / SIDE].iter().any(|at| [0, SIDE - 1].contains(at))
        };
        let is_wall = (0..SIDE * SIDE).map(|cell| is_border(cell) || rng.random_ratio(1, 4));
        Self { is_wall: is_wall.collect() }
    }

    /// Each has a goal that it can reach, from 10 to 40 cells away.
    pub(crate) fn npcs(&self) -> impl Iterator<Item = Npc> {
        let mut rng = rng();
        let mut cell = move || rng.random_range(0..SIDE * SIDE);
        std::iter::repeat_with(move || Npc::new(cell(), cell()))
            .filter(|npc| (10..=40).contains(&Self::distance(npc.start, npc.goal)))
            .filter(|npc| !self.is_wall[usize::from(npc.start)])
            .filter(|npc| !self.is_wall[usize::from(npc.goal)])
            .filter(|npc| !on_the_heap(self, npc).is_empty())
            .take(NPCS)
    }

    pub(crate) fn neighbours(&self, cell: CellIndex) -> impl Iterator<Item = CellIndex> {
        let around = [cell - SIDE, cell - 1, cell + 1, cell + SIDE];
        around.into_iter().filter(|&cell| !self.is_wall[usize::from(cell)])
    }

    pub(super) fn distance(a: CellIndex, b: CellIndex) -> u16 {
        (a % SIDE).abs_diff(b % SIDE) + (a / SIDE).abs_diff(b / SIDE)
    }
}

impl Npc {
    pub(crate) fn new(start: CellIndex, goal: CellIndex) -> Self {
        Self { start, goal, path: BoundedPath::new() }
    }
}

pub(super) fn cases() -> Vec<Scenario> {
    fn of(path: &[CellIndex]) -> u64 {
        digest(path.iter().map(|&cell| cell.into()))
    }
    let case = |name: &str, threads: usize| {
        let in_arrays = |world: &World, npc: &mut Npc| {
            in_fixed_arrays(world, npc);
            of(&npc.path)
        };
        let approaches = [
            approach("heap", threads, |world, npc| of(&on_the_heap(world, npc))),
            approach("stack arena", threads, |world, npc| in_an_arena(world, npc, of)),
            approach("fixed arrays", threads, in_arrays),
        ];
        Scenario::new(name, approaches)
    };
    vec![case("paths for 100 NPCs", 1), case("paths for 100 NPCs on 4 threads", 4)]
}

/// The calling thread takes one share of the NPCs, and starts a thread for each other.
fn approach(name: &'static str, threads: usize, plan: fn(&World, &mut Npc) -> u64) -> Approach {
    let world = World::new();
    let mut npcs: Vec<Npc> = world.npcs().collect();
    let run = move |wrap: WorkWrapper, repeats: usize| {
        let sum = AtomicU64::new(0);
        let work = |share: &mut [Npc]| {
            let plan_all =
                |share: &mut [Npc]| digest(share.iter_mut().map(|npc| plan(&world, npc)));
            wrap(&mut || {
                (0..repeats).for_each(|_| _ = sum.fetch_add(plan_all(share), Ordering::Relaxed))
            });
        };
        std::thread::scope(|scope| {
            let (own, others) = npcs.split_at_mut(NPCS / threads);
            others.chunks_mut(NPCS / threads).for_each(|share| _ = scope.spawn(|| work(share)));
            work(own);
        });
        sum.into_inner()
    };
    Approach { name, run: Box::new(run) }
}
