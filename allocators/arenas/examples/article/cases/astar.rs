//! A* on a grid, over any kind of storage.

use super::paths::{CellIndex, World};

/// How a cell was reached.
#[derive(Clone, Copy)]
pub(super) struct CellVisit {
    pub(super) steps: u16,
    pub(super) from: CellIndex,
}

/// A cell to look at. The open list is ordered by these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OpenCell {
    path_length: u16,
    steps_left: u16,
    cell: CellIndex,
}

pub(super) trait SearchStorage {
    fn visit(&self, cell: CellIndex) -> Option<CellVisit>;
    fn set_visit(&mut self, cell: CellIndex, visit: CellVisit);
    /// Fails if there is no room.
    fn push_open(&mut self, open: OpenCell) -> Option<()>;
    /// Takes the least.
    fn pop_open(&mut self) -> Option<OpenCell>;
}

/// The cells of a shortest path, or none. It searches from the goal, so that they come in order.
pub(super) fn find(
    world: &World,
    start: CellIndex,
    goal: CellIndex,
    storage: &mut impl SearchStorage,
) -> impl ExactSizeIterator<Item = CellIndex> {
    let length = search(world, goal, start, storage).map_or(0, |steps| steps + 1);
    let mut next = start;
    (0..length).map(move |_| {
        let after = storage.visit(next).map_or(next, |visit| visit.from);
        std::mem::replace(&mut next, after)
    })
}

fn search(
    world: &World,
    from: CellIndex,
    to: CellIndex,
    storage: &mut impl SearchStorage,
) -> Option<u16> {
    storage.set_visit(from, CellVisit { steps: 0, from });
    let (mut cell, mut steps) = (from, 0);
    while cell != to {
        for next in world.neighbours(cell) {
            if storage.visit(next).is_none_or(|visit| steps + 1 < visit.steps) {
                storage.set_visit(next, CellVisit { steps: steps + 1, from: cell });
                let steps_left = World::distance(next, to);
                let path_length = steps + 1 + steps_left;
                storage.push_open(OpenCell { path_length, steps_left, cell: next })?;
            }
        }
        let best = storage.pop_open()?;
        (cell, steps) = (best.cell, best.path_length - best.steps_left);
    }
    Some(steps)
}
