//! A* on a grid, for any place to keep its notes.

use super::paths::{Cell, World};

/// How a cell was reached.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub(super) steps: u16,
    pub(super) from: Cell,
}

/// A cell to look at, ordered by the length of a path through it, and then by what is left of that.
pub(super) type Lead = (u16, u16, Cell);

pub(super) trait Notes {
    fn visit(&self, cell: Cell) -> Option<Visit>;
    fn note(&mut self, cell: Cell, visit: Visit);
    /// A binary heap, which the search keeps in order.
    fn leads(&mut self) -> &mut [Lead];
    /// Fails if there is no room.
    fn push_lead(&mut self, lead: Lead) -> Option<()>;
    fn pop_lead(&mut self) -> Option<Lead>;
}

/// The cells of a shortest path, or none. It searches from the goal, so that they come in order.
pub(super) fn find(
    world: &World,
    start: Cell,
    goal: Cell,
    notes: &mut impl Notes,
) -> impl ExactSizeIterator<Item = Cell> {
    let length = search(world, goal, start, notes).map_or(0, |steps| steps + 1);
    let mut next = start;
    (0..length).map(move |_| {
        let after = notes.visit(next).map_or(next, |visit| visit.from);
        std::mem::replace(&mut next, after)
    })
}

fn search(world: &World, from: Cell, to: Cell, notes: &mut impl Notes) -> Option<u16> {
    notes.note(from, Visit { steps: 0, from });
    let (mut cell, mut steps) = (from, 0);
    while cell != to {
        for next in world.neighbours(cell) {
            if notes.visit(next).is_none_or(|visit| steps + 1 < visit.steps) {
                notes.note(next, Visit { steps: steps + 1, from: cell });
                let left = World::distance(next, to);
                add(notes, (steps + 1 + left, left, next))?;
            }
        }
        let (whole, left, best) = take_best(notes)?;
        (cell, steps) = (best, whole - left);
    }
    Some(steps)
}

fn add(notes: &mut impl Notes, lead: Lead) -> Option<()> {
    notes.push_lead(lead)?;
    let leads = notes.leads();
    let mut at = leads.len() - 1;
    while at > 0 && lead < leads[(at - 1) / 2] {
        leads.swap(at, (at - 1) / 2);
        at = (at - 1) / 2;
    }
    Some(())
}

fn take_best(notes: &mut impl Notes) -> Option<Lead> {
    let last = notes.pop_lead()?;
    let leads = notes.leads();
    let Some(best) = leads.first_mut().map(|best| std::mem::replace(best, last)) else {
        return Some(last);
    };
    let mut at = 0;
    while let Some(child) =
        (2 * at + 1..leads.len().min(2 * at + 3)).min_by_key(|&child| leads[child])
        && leads[child] < last
    {
        leads.swap(at, child);
        at = child;
    }
    Some(best)
}
