//! A battle reports the same few tiles dozens of times in a frame. Merging the reports first leaves
//! the main map one update for each tile.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use rand::RngExt;
use unheap_arenas::collections::{HashMap, MergeMap};
use unheap_arenas::{Allocator, Arena, Buffer, Global};

use super::{Approach, Scenario, digest, rng};

const KNOWN_TILES: u32 = 65_536;
const BUSY_TILES: usize = 128;
const EVENTS: usize = 4096;

type Tile = u32;
type TileTree = BTreeMap<Tile, Sightings>;

#[derive(Clone, Copy, Default)]
struct Sightings {
    wood: u32,
    enemies: u32,
}

impl AddAssign for Sightings {
    fn add_assign(&mut self, more: Self) {
        self.wood = self.wood.wrapping_add(more.wood);
        self.enemies = self.enemies.wrapping_add(more.enemies);
    }
}

fn apply(known: &mut TileTree, events: impl Iterator<Item = (Tile, Sightings)>) {
    events.for_each(|(tile, seen)| *known.entry(tile).or_default() += seen);
}

fn merge_and_apply(
    known: &mut TileTree,
    events: &[(Tile, Sightings)],
    allocator: impl Allocator + Copy,
) {
    let mut merged = MergeMap::with_capacity_in(BUSY_TILES, allocator);
    events.iter().for_each(|&(tile, seen)| merged.add(tile, seen));
    apply(known, merged.drain());
}

pub(super) fn cases() -> Vec<Scenario> {
    let mut rng = rng();
    let busy = [(); BUSY_TILES].map(|()| rng.random_range(0..KNOWN_TILES));
    let mut event = || {
        let seen = Sightings { wood: rng.random_range(0..3), enemies: rng.random_range(0..2) };
        (busy[rng.random_range(0..BUSY_TILES)], seen)
    };
    let events: &[_] = (0..EVENTS).map(|_| event()).collect::<Vec<_>>().leak();
    let known = || (0..KNOWN_TILES).map(|tile| (tile, Sightings::default()));
    // At the end of the frame, the game looks at what it has learnt.
    let survey = move |seen_at: &dyn Fn(&Tile) -> Sightings| {
        digest(busy.iter().map(seen_at).flat_map(|seen| [seen.wood.into(), seen.enemies.into()]))
    };
    let on_tree = |name: &'static str, frame: fn(&mut TileTree, &[(Tile, Sightings)])| {
        let mut tree: TileTree = known().collect();
        Approach::new(name, move || {
            frame(&mut tree, events);
            survey(&|tile| tree[tile])
        })
    };
    let mut table: HashMap<Tile, Sightings, Global> = known().collect();
    let approaches = [
        on_tree("into a tree", |tree, events| apply(tree, events.iter().copied())),
        Approach::new("into a hash map", move || {
            events.iter().for_each(|&(tile, seen)| *table.entry(tile).or_default() += seen);
            survey(&|tile| table[tile])
        }),
        on_tree("merged on the heap, a tree", |tree, events| merge_and_apply(tree, events, Global)),
        on_tree("merged on the stack, a tree", |tree, events| {
            merge_and_apply(tree, events, &Arena::new(&mut Buffer::<4096>::new()).spill_to(Global));
        }),
    ];
    vec![Scenario::new("tile events", approaches)]
}
