//! A cure is offered only if every block keeps its rule, and only for the heap's blocks.

use serde_json::{Value, json};

use super::{alloc, burst, free, site};
use crate::Sandbox;

#[test]
#[cfg(target_arch = "x86_64")]
fn a_site_of_which_some_blocks_outlive_their_frame_gets_no_arena() {
    let sandbox = Sandbox::with_lifetimes();
    sandbox.record_scene("escapes");
    let text = sandbox.run("advise t.uht --json a.json", 0).0;
    let advice: Value = serde_json::from_str(&sandbox.read("a.json")).unwrap();
    let site = site(&advice, "post_messages");
    assert_eq!((&site["advice"], &site["frame_arena"]), (&json!("keep"), &Value::Null));
    assert_eq!(
        site["ruled_out"],
        json!({"advice": "frame-arena", "escapes": 1500, "buffers": 30_000})
    );
    assert!(text.contains("1,500"), "{text}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_site_is_split_by_its_callers_until_the_rule_holds() {
    let sandbox = Sandbox::with_lifetimes();
    sandbox.record_scene("two_callers");
    let advice = sandbox.json("advise t.uht --frames all", 0);
    let sites = advice["sites"].as_array().unwrap().iter();
    let parts: Vec<_> = sites.filter(|site| site["function"] == "new_event").collect();
    let [path, rest] = [false, true]
        .map(|is_rest| *parts.iter().find(|it| it["is_remainder"] == is_rest).unwrap());
    assert_eq!([&path["advice"], &path["callers"][0]["function"]], ["frame-arena", "dispatch"]);
    assert_eq!([&path["required_callers"], &path["buffers"], &rest["buffers"]], [1, 15_000, 300]);
    assert_eq!(rest["advice"], "keep");
    assert_eq!(advice["what_if"]["escapes"], 0);
}

#[test]
fn one_block_that_breaks_a_rule_rules_out_its_cure_even_in_loading() {
    let advice = Sandbox::new().advise(100, "--frames 1..", |frame| {
        let mut rows = burst(20, 64, "draw");
        rows.extend([alloc("label", 64, "label"), free("label")]);
        rows.extend((frame > 0).then(|| free("unit")));
        rows.push(alloc("unit", if frame == 0 { 900 } else { 64 }, "unit"));
        match frame {
            0 => rows.push(alloc("kept", 64, "draw")),
            50 => rows.extend(burst(2, 64, "label")),
            _ => {}
        }
        rows
    });
    let [draw, label, unit] = ["draw", "label", "unit"].map(|name| site(&advice, name));
    assert!([&draw["frame_arena"], &label["inline"], &unit["pool"]].iter().all(|it| it.is_null()));
    assert_eq!(
        [&draw["advice"], &label["advice"], &unit["advice"]],
        ["pool", "frame-arena", "keep"]
    );
    assert_eq!(draw["ruled_out"], json!({"advice": "frame-arena", "escapes": 1, "buffers": 2001}));
    assert_eq!(unit["ruled_out"], json!({"advice": "pool", "escapes": 1, "buffers": 100}));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn blocks_of_an_engines_own_allocators_are_left_alone() {
    let sandbox = Sandbox::with_lifetimes();
    sandbox.record_scene("engine");
    let advice = sandbox.json("advise t.uht --frames 1..300", 0);
    let sites = advice["sites"].as_array().unwrap();
    assert_eq!(Vec::from_iter(sites.iter().map(|it| &it["function"])), ["format_label"]);
    assert_eq!(advice["served"], json!([{"allocator": "engine", "allocations": 299 * 101}]));

    let advice = sandbox.json("advise t.uht --as-heap engine", 0);
    assert_eq!(site(&advice, "render")["advice"], "frame-arena");
    assert!(sandbox.run("advise t.uht --as-heap motor", 2).1.contains("no block is from"));
}

#[test]
fn a_block_with_a_declared_lifetime_is_left_alone() {
    let sandbox = Sandbox::new();
    let frame = "alloc,1,64,1\nfree,1,,\nframe,,,\n";
    sandbox.write("t.csv", format!("op,id,size,lifetime\n{}", frame.repeat(40)));
    let advice = sandbox.json("advise t.csv", 0);
    assert_eq!(advice["sites"], json!([]));
    assert_eq!(advice["served"], json!([{"allocator": null, "allocations": 40}]));
}
