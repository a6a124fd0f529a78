//! The data behind the charts, on traces whose right answer is known.

use serde_json::{Value, json};

use crate::{MIB, Sandbox, number};

const QUICK: &str = "-b system --pass latency";

/// Events 1 to 4 are frame 0, 5 to 8 frame 1, 9 frame 2, and 10 to 12 follow the last mark.
const GAME: &str = "0,alloc,level,1000,400 0,alloc,a,16 0,free,a 0,frame \
    0,alloc,b,17 0,realloc,b,64 0,alloc,kept,0 0,frame \
    0,frame \
    0,free,level 0,free,b 0,alloc,c,16";

fn profile(rows: &str, options: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.trace(rows.split(' ').map(String::from));
    sandbox.json(&format!("compare t.csv {QUICK} {options}"), 0)["traces"][0]["profile"].take()
}

/// The least, the most, the allocations and the bytes of each class that is not empty.
fn used(classes: &Value) -> Vec<[u64; 4]> {
    let keys = ["least", "most", "allocations", "bytes"];
    let all = classes.as_array().unwrap().iter();
    all.map(|class| keys.map(|key| class[key].as_u64().unwrap())).filter(|c| c[2] > 0).collect()
}

fn figures(array: &Value) -> Vec<f64> {
    array.as_array().unwrap().iter().map(number).collect()
}

#[test]
fn a_profile_counts_every_allocation_by_size_lifetime_and_frame() {
    let profile = profile(GAME, "");
    let live = [1000, 1016, 1000, 1000, 1017, 1064, 1064, 1064, 1064, 64, 0, 16];
    assert_eq!(profile["live_bytes"], json!({"first": 1, "end": 13, "step": 1, "highest": live}));
    assert_eq!(profile["touched_bytes"]["highest"][5], 464);
    assert_eq!(profile["frame_allocations"]["highest"], json!([2, 3, 0, 1]));
    assert_eq!(profile["slow_frames"][1], json!({"frame": 1, "allocations": 3, "bytes": 81}));
    assert_eq!(
        used(&profile["sizes"]),
        [[0, 1, 1, 0], [9, 16, 2, 32], [17, 32, 1, 17], [33, 64, 1, 64], [513, 1024, 1, 1000]]
    );
    assert_eq!(profile["lifetime_unit"], "frames");
    assert_eq!(used(&profile["lifetimes"]), [[0, 0, 2, 33], [2, 3, 2, 1064]]);
    assert_eq!(profile["unfreed"], json!({"allocations": 2, "bytes": 16}));
}

#[test]
fn a_range_of_frames_counts_its_own_blocks_on_top_of_what_is_live() {
    let profile = profile(GAME, "--frames 1..3");
    let live = [1017, 1064, 1064, 1064, 1064];
    assert_eq!(profile["live_bytes"], json!({"first": 5, "end": 10, "step": 1, "highest": live}));
    assert_eq!(
        profile["frame_allocations"],
        json!({"first": 1, "end": 3, "step": 1, "highest": [3, 0]})
    );
    assert_eq!(used(&profile["lifetimes"]), [[0, 0, 1, 17]]);
    assert_eq!(profile["unfreed"], json!({"allocations": 2, "bytes": 64}));
}

#[test]
fn a_short_range_of_a_long_trace_has_the_whole_timeline_to_itself() {
    let sandbox = Sandbox::new();
    let loading = "0,alloc,a,8\n0,free,a\n".repeat(5000) + "0,frame";
    sandbox.trace([loading].into_iter().chain((0..5).map(|n| format!("0,alloc,{n},100000"))));
    let row = &sandbox.compare("t.csv -b system --pass memory --frames 1..", 0)[0];
    let timeline = row["timeline"].as_array().unwrap().iter();
    let touched: Vec<_> = timeline.map(|moment| number(&moment["touched_bytes"])).collect();
    assert_eq!(touched, [0.0, 1e5, 2e5, 3e5, 4e5, 5e5]);
}

#[test]
fn without_frames_lifetimes_are_in_events() {
    let profile = profile("0,alloc,a,8 0,alloc,b,9 0,free,b 0,alloc,c,1 0,free,a", "");
    assert_eq!(profile["frame_allocations"], Value::Null);
    assert_eq!(profile["lifetime_unit"], "events");
    assert_eq!(used(&profile["lifetimes"]), [[1, 1, 1, 9], [4, 7, 1, 8]]);
}

#[test]
fn one_slow_frame_among_many_keeps_its_place_and_its_height() {
    let sandbox = Sandbox::new();
    let frame = |number| {
        let blocks = if number == 7001 { 5 } else { 1 };
        "0,alloc,a,8\n0,free,a\n".repeat(blocks) + "0,frame"
    };
    sandbox.trace((0..10_000).map(frame));
    sandbox.plugin("stalls", &["ON_ALLOC=if (call == 7003) spin(30e6)"]);
    let saved = sandbox.json("compare t.csv -b plugin:stalls.so --pass latency", 0);
    let (times, profile) = (&saved["results"][0]["frame_time"], &saved["traces"][0]["profile"]);
    assert_eq!([&times["series_ns"]["step"], &times["series_ns"]["end"]], [16, 10_000]);
    assert_eq!(times["worst"][0]["frame"], 7001);
    assert_eq!(times["series_ns"]["highest"][7001 / 16], times["worst"][0]["ns"]);
    let mut allocations = vec![1.0; 625];
    allocations[7001 / 16] = 5.0;
    assert_eq!(figures(&profile["frame_allocations"]["highest"]), allocations);
}

#[test]
fn the_page_map_shows_where_a_heap_was_thinned() {
    let sandbox = Sandbox::new();
    let filled = (0..32_768).map(|n| format!("0,alloc,{n},512"));
    let thinned = (16_384..32_768).filter(|n| n % 4 != 0).map(|n| format!("0,free,{n}"));
    sandbox.trace(filled.chain(thinned).chain([format!("0,alloc,big,{}", 4 << 20)]));
    sandbox.plugin("bump", &["FIXED_HEAP"]);
    let row = &sandbox.compare("t.csv -b plugin:bump.so --pass memory --no-huge-pages", 0)[0];
    let map = &row["page_map"];
    assert_eq!(number(&map["bytes"]), 20.0 * MIB);
    let cell = number(&map["cell_bytes"]);
    let cells = |mib: f64, share: f64| vec![cell * share; (mib * MIB / cell) as usize];
    let expected = [cells(8.0, 1.0), cells(8.0, 0.25), cells(4.0, 1.0)].concat();
    assert_eq!(figures(&map["touched_bytes"]), expected);
}
