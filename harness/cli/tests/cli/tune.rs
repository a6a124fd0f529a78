//! `unheap tune`. Memory is the goal, since it repeats. The benchmarks cover time.

use serde_json::{Value, json};

use crate::{MIB, Sandbox, assert_within};

const TUNE: &str = "tune t.csv --time 5m --for memory";

fn with_plugin() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile(include_str!("programs/tunable.c"), "-shared -fPIC -O1 -o p.so");
    sandbox.trace((0..400).map(|block| format!("0,alloc,{block},12345,")));
    sandbox
}

fn settings(result: &Value) -> Value {
    result["picks"][0]["settings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["setting"].clone())
        .collect()
}

#[test]
fn only_settings_that_pay_from_every_start_are_kept() {
    let sandbox = with_plugin();
    let choices =
        ["CACHE_MIB=20,2,6", "POOL_MIB=4", "IDLE=1,2", "LUCKY=1", "BROKEN=1"].join(" --setting ");
    let result =
        sandbox.json(&format!("{TUNE} -b plugin:p.so --setting {choices} --html r.html"), 0);
    let pick = "plugin:p.so,CACHE_MIB=2,POOL_MIB=4";
    assert_eq!(
        (&result["recommendation"]["backend"], &result["results"][1]["backend"]),
        (&json!(pick), &json!(pick))
    );
    assert_eq!(settings(&result), json!(["CACHE_MIB=2", "POOL_MIB=4"]));
    // 400 blocks take 6.25 MiB.
    assert_within(&result["picks"][0]["settings"][0]["gain"]["peak"], 0.43..=0.47);
    assert_within(&result["results"][1]["peak_footprint_bytes"], 12.0 * MIB..=13.0 * MIB);
    assert_eq!(result["recommendation"]["ship"][0]["lines"][0], "CACHE_MIB=2 POOL_MIB=4 ./game");
    assert!(sandbox.read("r.html").contains("Time against memory"));
    sandbox.write("r.json", result.to_string());
    assert!(
        sandbox
            .run("report r.json", 0)
            .0
            .contains("Ship tuned plugin:p.so in place of plugin:p.so")
    );
    sandbox.run(&format!("compare t.csv --pass memory -b {pick}"), 0);
}

#[test]
fn it_says_so_if_nothing_beats_the_defaults_or_fits_the_budget() {
    let sandbox = with_plugin();
    let result = sandbox.json(&format!("{TUNE} -b plugin:p.so --setting IDLE=1"), 0);
    assert_eq!(
        (&result["recommendation"]["backend"], &result["picks"]),
        (&json!("plugin:p.so"), &json!([]))
    );
    assert!(
        result["verdict"][1]
            .as_str()
            .unwrap()
            .contains("No setting that was tried beats the defaults")
    );
    let result =
        sandbox.json(&format!("{TUNE} -b plugin:p.so --setting POOL_MIB=4 --budget 8MiB"), 1);
    assert_eq!(result["recommendation"]["backend"], Value::Null);
}

#[test]
fn a_search_with_no_time_does_not_claim_that_nothing_is_better() {
    let result = with_plugin()
        .json("tune t.csv --time 1ms -b plugin:p.so -b plugin:p.so --setting IDLE=1,2,3", 0);
    assert_eq!(
        (&result["is_cut_short"], result["results"].as_array().unwrap().len()),
        (&json!(true), 1)
    );
    assert!(result["verdict"][1].as_str().unwrap().contains("The time ran out"));
}

#[test]
fn the_front_is_measured_however_little_time_is_left() {
    let result = with_plugin().json("tune t.csv --time 1ms -b plugin:p.so -b tlsf:heap=32MiB", 0);
    assert!(result["front"].as_array().unwrap().len() >= 2, "{}", result["front"]);
}

#[test]
fn a_budget_is_met_though_speed_is_the_goal() {
    let options = "--time 5m --for speed --budget 14MiB --setting CACHE_MIB=2 --setting POOL_MIB=4";
    let result = with_plugin().json(&format!("tune t.csv -b plugin:p.so {options}"), 0);
    assert_eq!(result["recommendation"]["backend"], "plugin:p.so,CACHE_MIB=2,POOL_MIB=4");
}

#[test]
fn a_fixed_heap_is_made_as_short_as_will_do() {
    let sandbox = with_plugin();
    let result = sandbox.json(&format!("{TUNE} -b tlsf:heap=32MiB"), 0);
    assert_eq!(result["recommendation"]["backend"], "tlsf:heap=5MiB");
    // A heap is judged at its own length, whatever the budget.
    let result =
        sandbox.json(&format!("{TUNE} -b tlsf:heap=32MiB -b tlsf:heap=4MiB --budget 16MiB"), 1);
    let statuses = [0, 1].map(|row| result["results"][row]["status"].clone());
    assert_eq!(
        (statuses, &result["recommendation"]["backend"]),
        ([json!("oom"), json!("oom")], &json!("tlsf:heap=5MiB"))
    );
}

#[test]
fn the_known_settings_are_searched_and_a_crash_is_a_finding() {
    let sandbox = with_plugin();
    // glibc raises its threshold at the first free, and the small blocks then pin the later buffers.
    let buffers = (1..40).flat_map(|step| {
        [
            format!("0,alloc,b,{},", (1 << 20) + (step << 16)),
            format!("0,alloc,s{step},{},8", 1 << 20),
            "0,free,b,,".to_owned(),
        ]
    });
    sandbox.trace(
        ["0,alloc,b,30000000,8".to_owned(), "0,free,b,,".to_owned()].into_iter().chain(buffers),
    );
    let result = sandbox.json(&format!("{TUNE} -b system -b plugin:p.so,BROKEN=1"), 1);
    assert!(
        result["recommendation"]["backend"].as_str().unwrap().starts_with("system:"),
        "{}",
        result["picks"]
    );
    assert_within(&result["picks"][0]["unseen"]["peak"], 0.5..=1.0);
    assert_eq!(result["results"][1]["status"], "crashed");
}

#[test]
fn bad_options_are_refused() {
    let sandbox = with_plugin();
    for (options, cause) in [
        ("-b system --setting MINE=1", "--setting MINE=1: no back end takes it"),
        ("--setting MINE", "write it like MY_CACHE=0,64,256"),
        ("-b null", "it has nothing to tune"),
        ("--budget 1MiB --frames 1..2", "leave out --frames"),
    ] {
        assert!(sandbox.run(&format!("tune t.csv {options}"), 2).1.contains(cause), "{options}");
    }
}
