use unheap_arenas::guard;

use crate::cases::paths::{self, Npc, World};
use crate::{cases, count_allocations, tiny_heap};

/// The allocations of each approach, for each case whose name starts so.
fn counts(name: &str) -> Vec<Vec<u64>> {
    let cases = cases::all().filter(|case| case.name.starts_with(name));
    cases.map(|mut case| count_allocations(&mut case)).collect()
}

#[test]
fn paths_leave_the_heap_on_one_thread_and_on_several() {
    let [one, several] = &counts("paths")[..] else { panic!("there are two such cases") };
    assert!(one[0] > 1000 && one[1..] == [0, 0], "{one:?}");
    assert_eq!(one, several);
}

#[test]
fn all_stages_find_the_same_shortest_paths() {
    let world = World::new();
    for mut npc in world.npcs() {
        let path = paths::on_the_heap(&world, &npc);
        assert_eq!(path.len(), flood(&world, &npc));
        assert!(path.windows(2).all(|step| world.neighbours(step[0]).any(|next| next == step[1])));
        assert!(paths::in_an_arena(&world, &npc, |other| other == path));
        paths::in_fixed_arrays(&world, &mut npc);
        assert_eq!(npc.path[..], path);
    }
}

/// The cells on a shortest path, by breadth-first search.
fn flood(world: &World, npc: &Npc) -> usize {
    let (mut seen, mut edge) = (std::collections::HashSet::from([npc.start]), vec![npc.start]);
    let spread = |_: &usize| {
        let has_arrived = edge.contains(&npc.goal);
        let neighbours = edge.iter().flat_map(|&cell| world.neighbours(cell));
        edge = neighbours.filter(|&cell| seen.insert(cell)).collect();
        has_arrived
    };
    (1..1000).find(spread).unwrap()
}

#[test]
fn a_path_across_the_map_spills_from_the_arena_and_is_resampled_in_the_array() {
    let world = World::new();
    let cells: Vec<_> = world.npcs().map(|npc| npc.start).collect();
    let corners = cells.iter().min().zip(cells.iter().max()).unwrap();
    let far =
        cells.iter().flat_map(|&cell| [Npc::new(*corners.0, cell), Npc::new(cell, *corners.1)]);
    let mut npc = far.max_by_key(|npc| paths::on_the_heap(&world, npc).len()).unwrap();
    let path = paths::on_the_heap(&world, &npc);
    let (is_same, counts) =
        guard::count(|| paths::in_an_arena(&world, &npc, |other| other == path));
    assert!(is_same);
    assert!(counts.allocations > 0);
    guard::no_alloc(|| paths::in_fixed_arrays(&world, &mut npc));
    assert!(npc.path.is_resampled() && npc.path.full_len() == path.len());
    assert_eq!((npc.path.first(), npc.path.last()), (path.first(), path.last()));
}

#[test]
fn containers_allocate_once_on_the_heap_and_never_off_it() {
    assert_eq!(counts("vector of"), [[1, 0, 0]; 6]);
    assert_eq!(counts("string of"), [[1, 0, 0]; 6]);
    let maps = counts("map of");
    assert!(maps.iter().all(|counts| counts[1..] == [1, 1, 0, 0]), "{maps:?}");
    assert!(maps[0][0] == 1 && maps[5][0] > 90, "a tree allocates each node: {maps:?}");
}

#[test]
fn tile_events_merge_without_the_heap() {
    assert_eq!(counts("tile events"), [[0, 0, 2, 0]]);
}

#[test]
fn the_log_line_goes_from_many_allocations_to_none() {
    let counts = counts("log line");
    assert!(counts[0][0] >= 8 && counts[0][1] == 0, "{counts:?}");
}

#[test]
fn boxed_states_allocate_at_each_change_and_an_enum_never() {
    assert_eq!(counts("monsters"), [[5000, 0]]);
}

#[test]
fn packed_strings_take_one_block() {
    assert_eq!(counts("strings"), [vec![1001, 1], vec![0, 0, 0]]);
}

#[test]
fn the_tiny_heap_fails_with_enough_bytes_free() {
    let outcome = tiny_heap::fragment();
    assert!(outcome.usage.free >= 24 << 10 && !outcome.heap_had_room && outcome.arena_had_room);
}
