//! `unheap top`, and the call stacks in other commands' results.
#![cfg(target_arch = "x86_64")]

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::{Sandbox, columns, number};

fn folded(text: &str) -> BTreeMap<&str, u64> {
    let pairs = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    pairs.map(|(stack, value)| (stack, value.parse().unwrap())).collect()
}

/// The value of a tree's first node with this name.
fn node(tree: &Value, name: &str) -> Option<u64> {
    tree["nodes"].as_array()?.iter().find(|node| node["name"] == name)?["value"].as_u64()
}

#[test]
fn sites_are_ranked_line_by_line_past_the_wrapper() {
    let sandbox = Sandbox::with_holders();
    let first = |flags: &str, count: usize| {
        let sites = &sandbox.json(&format!("top t.uht {flags}"), 0)["sites"];
        Value::from(
            &columns(sites, &["function", "bytes", "allocations"]).as_array().unwrap()[..count],
        )
    };
    let at_peak = json!([
        ["load_textures", 3 << 20, 3],
        ["load_textures", 1 << 19, 1],
        ["explode", 400_000, 2000],
        ["load_sounds", 100_000, 100]
    ]);
    assert_eq!(first("", 4), at_peak);
    assert_eq!(
        first("--by allocations", 2),
        json!([["explode", 400_000, 2000], ["think", 21_600, 900]])
    );
    assert_eq!(first("--by bytes --frames 151..161", 1), json!([["think", 720, 30]]));
    assert_eq!(first("--by leaked --frames 100..300", 1), json!([["remember", 128, 2]]));
    assert_eq!(first("--frames 151..161", 3)[2], json!(["load_sounds", 100_000, 0]));
    assert_eq!(
        first("--direct --by allocations", 2),
        json!([["xmalloc", 4_396_908, 3058], ["draw", 96_000, 2400]])
    );

    let top = sandbox.json("top t.uht", 0);
    assert_eq!([&top["sites"][0]["line"], &top["sites"][1]["line"]], [21, 22]);
    assert_eq!([&top["peak_frame"], &top["busiest_frames"][0]["frame"]], [150, 150]);
    assert_eq!(top["sites"][0]["callers"][0]["function"], "load_level");
    let (text, _) = sandbox.run("top t.uht --tree bottom-up", 0);
    assert!(
        text.contains("load_textures at source.c:22") && text.contains("  load_level at"),
        "{text}"
    );
    assert_eq!(node(&top["call_trees"][0], "load_level"), Some((7 << 19) + 100_000));
}

#[test]
fn threads_keep_their_names_and_a_driver_is_set_apart() {
    let sandbox = Sandbox::with_holders();
    let top = sandbox.json("top t.uht --by allocations", 0);
    let threads = columns(&top["threads"], &["name", "allocations"]);
    assert_eq!(threads[0][0], "main");
    assert_eq!([&threads[1], &threads[2]], [&json!(["audio", 50]), &json!(["a name that is ", 1])]);
    assert!(top["libraries"][0]["name"].as_str().unwrap().ends_with("/libtoy_dri.so"));
    assert_eq!(top["libraries"][0]["allocations"], 2400);
    let sum = |key: &str| {
        top[key].as_array().unwrap().iter().map(|it| number(&it["allocations"])).sum::<f64>()
    };
    assert_eq!(
        sum("sites") + sum("libraries"),
        number(&sandbox.json("stat t.uht", 0)["allocations"])
    );
    let merged = sandbox.json("top t.uht --by allocations --system-libraries merge", 0);
    assert_eq!(merged["sites"][0]["function"], "draw");
}

#[test]
fn folded_stacks_add_up_to_the_whole_and_inferno_reads_them() {
    let sandbox = Sandbox::with_holders();
    let stat = sandbox.json("stat t.uht", 0);
    for (by, key) in
        [("peak", "peak_live_bytes"), ("allocations", "allocations"), ("leaked", "end_live_bytes")]
    {
        let (text, _) = sandbox.run(&format!("top t.uht --by {by} --folded -"), 0);
        assert_eq!(folded(&text).values().sum::<u64>(), stat[key], "{by}");
    }
    let (text, _) = sandbox.run("top t.uht --folded -", 0);
    assert!(text.contains(";main;load_level;load_textures;xmalloc 3670016\n"), "{text}");
    let mut svg = Vec::new();
    inferno::flamegraph::from_lines(&mut Default::default(), text.lines(), &mut svg).unwrap();
    assert!(String::from_utf8(svg).unwrap().contains("<title>load_textures (3,670,016 samples"));
}

#[test]
fn names_stay_text_in_folded_stacks() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "op,id,size,site\nalloc,1,10,a;b\nalloc,2,20,level 2\nalloc,3,40,\"# c\nd\u{1b}\"\n",
    );
    let (text, _) = sandbox.run("top t.csv --folded -", 0);
    assert_eq!(text, "_# c\\nd\\u{1b} 40\na,b 10\nlevel_2 20\n");
}

/// The tally copies nothing at a new peak, so it is held to a model that copies everything.
#[test]
fn every_figure_agrees_with_a_plain_model() {
    let sandbox = Sandbox::new();
    for seed in 0..8 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (first, end) = if seed % 2 == 0 { (0, u64::MAX) } else { (3, 9) };
        let mut rows = String::from("op,id,size,site\n");
        let (mut live, mut at_peak) = (BTreeMap::<u32, (u32, u64, bool)>::new(), Vec::new());
        let (mut expected, mut peak) = (BTreeMap::<u32, [u64; 3]>::new(), 0);
        for (frame, step) in (0..12).flat_map(|frame| (0..60).map(move |step| (frame, step))) {
            let is_counted = (first..end).contains(&frame);
            let mut note_peak = |live: &BTreeMap<u32, (u32, u64, bool)>| {
                let bytes: u64 = live.values().map(|block| block.1).sum();
                if is_counted && bytes > peak {
                    (peak, at_peak) = (bytes, live.values().copied().collect());
                }
            };
            note_peak(&live);
            let (id, site, size) = (
                random.random_range(1..40),
                random.random_range(0..6),
                random.random_range(1..999),
            );
            let op = match live.remove(&id) {
                None => "alloc",
                Some(_) if random.random_bool(0.3) => "realloc",
                Some(_) => "free",
            };
            if op == "free" {
                rows += &format!("free,{id},,\n");
            } else {
                rows += &format!("{op},{id},{size},f{site}\n");
                live.insert(id, (site, size, is_counted));
                expected.entry(site).or_default()[0] += u64::from(is_counted);
            }
            note_peak(&live);
            rows += if step == 59 { "frame,,,\n" } else { "" };
        }
        at_peak.iter().for_each(|&(site, size, _)| expected.entry(site).or_default()[1] += size);
        live.values()
            .filter(|it| it.2)
            .for_each(|&(site, size, _)| expected.entry(site).or_default()[2] += size);
        sandbox.write("t.csv", rows);
        let frames = if first == 0 { "all".into() } else { format!("{first}..{end}") };
        let top = sandbox.json(&format!("top t.csv --frames {frames}"), 0);
        let found =
            columns(&top["sites"], &["function", "allocations", "peak_bytes", "leaked_bytes"]);
        let mut found = found.as_array().unwrap().clone();
        found.sort_by_key(Value::to_string);
        let expected =
            expected.iter().map(|(site, [a, b, c])| json!([format!("f{site}"), a, b, c]));
        assert_eq!(found, Vec::from_iter(expected), "seed {seed}");
    }
}

#[test]
fn unnamed_addresses_in_a_heaptrack_file_are_sites_of_their_own() {
    let sandbox = Sandbox::new();
    let tables =
        "v 10400 3\ns 4 game\ni 55a000001000 1\ni 55a000002000 1\nt 1 0\nt 2 0\na 10 1\na 100 2\n";
    sandbox.write("t.heaptrack", format!("{tables}+ 0\n+ 0\n+ 1\nc 1\n"));
    let sites = columns(&sandbox.json("top t.heaptrack", 0)["sites"], &["function", "bytes"]);
    assert_eq!(sites, json!([["0x55a000002000 in game", 256], ["0x55a000001000 in game", 32]]));
    let direct =
        columns(&sandbox.json("top t.heaptrack --direct", 0)["sites"], &["function", "bytes"]);
    assert_eq!(direct, json!([["game", 288]]));
    // Another run has other addresses.
    sandbox.write("u.heaptrack", sandbox.read("t.heaptrack").replace("55a0", "56b0"));
    assert_eq!(sandbox.json("diff t.heaptrack u.heaptrack", 0)["call_trees"], json!([]));
}

#[test]
fn a_comparison_has_the_stacks_of_its_worst_frames_and_of_its_waste() {
    let sandbox = Sandbox::with_holders();
    let comparison =
        sandbox.json("compare t.uht -b system -b tlsf --runs 1 --pass latency,memory", 0);
    let trees = &comparison["traces"][0]["call_trees"];
    let frames = trees["worst_frames"].as_array().unwrap();
    let spike = frames.iter().find(|tree| tree["title"] == "Frame 150: calls").unwrap();
    assert_eq!([node(spike, "explode"), node(spike, "think")], [Some(4000), Some(6)]);
    assert_eq!(trees["heap"][0]["total"], comparison["results"][0]["peak_live_bytes"]);
    for (index, row) in comparison["results"].as_array().unwrap().iter().enumerate() {
        let split = &row["fragmentation_split"];
        let waste = number(&split["hole_bytes"]) + split["rounding_bytes"].as_f64().unwrap_or(0.0);
        assert_eq!(number(&trees["waste"][index]["total"]), waste);
        assert_eq!(row["waste_sites"][0]["function"], "explode");
    }
}

#[test]
fn a_few_survivors_are_blamed_for_the_pages_that_they_pin() {
    let sandbox = Sandbox::new();
    let site = |id| if id % 32 == 0 { "survivor" } else { "temporary" };
    let small = (1..6400).map(|id| format!("alloc,{id},100,{}\n", site(id)));
    let frees = (1..6400).filter(|&id| site(id) == "temporary").map(|id| format!("free,{id},,\n"));
    let large = (7000..7100).map(|id| format!("alloc,{id},20000,texture\n"));
    sandbox.write(
        "t.csv",
        format!("op,id,size,site\n{}", String::from_iter(small.chain(frees).chain(large))),
    );
    let row = &sandbox.compare("t.csv -b system --runs 1 --pass memory", 0)[0];
    assert_eq!(columns(&row["waste_sites"], &["function", "blocks"])[0], json!(["survivor", 199]));
    crate::assert_within(&row["waste_sites"][0]["wasted_bytes"], 600e3..=720e3);
}

#[test]
fn a_diff_has_the_stacks_that_rose_and_fell() {
    let sandbox = Sandbox::with_holders();
    sandbox.record_holders("new.uht", 9000);
    let rise = &sandbox.json("diff t.uht new.uht", 1)["call_trees"][0];
    assert_eq!(
        (&rise["title"], node(rise, "explode"), node(rise, "think")),
        (&json!("More allocations"), Some(7000), None)
    );
    let fall = &sandbox.json("diff new.uht t.uht", 0)["call_trees"][0];
    assert_eq!([&fall["is_fall"], &fall["total"]], [&json!(true), &json!(7000)]);
}

#[test]
fn a_saved_result_shows_the_same_and_a_pipe_can_be_ranked() {
    let sandbox = Sandbox::with_holders();
    let (text, _) = sandbox.run("top t.uht --tree top-down --json top.json --html first.html", 0);
    assert_eq!(sandbox.run("report top.json --html second.html", 0).0, text);
    assert_eq!(sandbox.read("first.html"), sandbox.read("second.html"));
    let trace = std::fs::read(sandbox.0.path().join("t.uht")).unwrap();
    let piped = sandbox.command("top /dev/stdin --folded -").write_stdin(trace).output().unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), sandbox.run("top t.uht --folded -", 0).0);
}
