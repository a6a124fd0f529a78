//! What the HTML report holds. `ci/test-html.sh` tries it in a browser.

use serde_json::{Value, json};
use unheap_studies::{Format, parse_result};

use crate::Sandbox;

const GAME: &str = "spikes:frames=5,npcs=50";
const QUICK: &str = "--runs 1 --pass time,latency,memory";

const CHARTS: [&str; 10] = [
    "Footprint over time",
    "Who holds the memory",
    "What fills the peak",
    "Pages at the peak",
    "Call stacks behind the waste",
    "Latency tails",
    "Allocations per frame",
    "Allocator time per frame",
    "Call stacks in the worst frames",
    "Sizes and lifetimes",
];

/// The heading of each card that has a chart.
fn charts(html: &str) -> Vec<&str> {
    let cards = html.split("<h2>").filter(|card| card.contains("<figure"));
    cards.map(|card| card.split_once("</h2>").unwrap().0).collect()
}

fn report(sandbox: &Sandbox, saved: &Value) -> String {
    sandbox.write("edited.json", saved.to_string());
    sandbox.run("report edited.json --html -", 0).0
}

/// The JSON pointer of each value, with the first item of an array standing for all.
fn pointers(value: &Value, pointer: &str) -> Vec<String> {
    let children: Vec<(String, _)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => items.iter().take(1).map(|item| ("0".into(), item)).collect(),
        _ => Vec::new(),
    };
    let below =
        children.iter().flat_map(|(key, child)| pointers(child, &format!("{pointer}/{key}")));
    below.chain([pointer.to_owned()]).collect()
}

#[test]
fn a_saved_comparison_gives_the_same_report_with_every_chart() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&format!("compare {GAME} -b system -b arena {QUICK} --json r.json --html a.html"), 0);
    sandbox.run("report r.json --html b.html", 0);
    let html = sandbox.read("a.html");
    assert!(html == sandbox.read("b.html"));
    assert_eq!(charts(&html), CHARTS);
    assert!(html.find("<h2>Verdict").unwrap() < html.find("<table").unwrap());
}

#[test]
fn the_other_commands_have_their_own_charts() {
    let sandbox = Sandbox::new();
    let html = |command: &str, status| sandbox.run(&format!("{command} --html -"), status).0;
    let fit = html(&format!("fit {GAME} -b system --budget 4k"), 1);
    assert!(charts(&fit) == ["Least budget"] && fit.contains("No back end fits in 4.00 KiB."));
    let diff = html(&format!("diff {GAME} spikes:frames=5,npcs=500"), 1);
    assert_eq!(charts(&diff), ["What moved", "Call stacks that changed"]);
    let lap = json!({"laps": 1, "time_ns": 1, "played_ns": 1, "leaked_bytes": 0,
        "footprint_bytes": 2, "touched_bytes": 1, "p99_ns": 1, "p999_ns": 1});
    let rows = json!([{"backend": "a"}, {"backend": "b", "verdict": "growing", "history": [lap]}]);
    let soak = report(&sandbox, &json!({"schema": 1, "kind": "soak", "results": rows}));
    assert!(
        charts(&soak) == ["Lap by lap"]
            && soak.contains(r#""headline">Growing: b. But the soak is not"#)
    );
}

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    let sandbox = Sandbox::new();
    sandbox.trace(["0,alloc,a,100".into(), "0,alloc,b,100".into()]);
    sandbox.plugin("dies", &["ON_ALLOC=abort()"]);
    let (html, _) =
        sandbox.run("compare t.csv -b system -b plugin:dies.so --pass memory --html -", 1);
    assert_eq!(charts(&html), [CHARTS[0], CHARTS[2], CHARTS[3], CHARTS[9]]);
    let expected = [
        "--frame-interval",
        "--stacks",
        "The latency pass",
        "Figures for plugin:dies.so",
        ">CRASHED<",
    ];
    expected.iter().for_each(|words| assert!(html.contains(words), "{words}"));
    assert!(!html.contains("The memory pass"));
}

#[test]
fn a_result_that_a_script_cut_down_or_wrote_has_what_it_can() {
    let sandbox = Sandbox::new();
    let mut saved = sandbox.json(&format!("compare {GAME} -b system {QUICK}"), 0);
    let added = [
        ("/traces/0", "profile"),
        ("/traces/0", "call_trees"),
        ("/results/0", "page_map"),
        ("/results/0/frame_time", "series_ns"),
        ("/results/0/frame_time_touched", "series_ns"),
    ];
    for (owner, key) in added {
        saved.pointer_mut(owner).unwrap().as_object_mut().unwrap().remove(key).unwrap();
    }
    let html = report(&sandbox, &saved);
    assert_eq!(charts(&html), [CHARTS[0], CHARTS[2], CHARTS[5]]);

    let row = json!({"trace": "game", "backend": "mine", "peak_footprint_bytes": 3 << 20});
    assert!(report(&sandbox, &json!({"schema": 1, "results": [row]})).contains(">3.00 MiB<"));
}

#[test]
fn rows_stay_with_their_trace_when_a_script_has_dropped_some() {
    let sandbox = Sandbox::new();
    let arguments =
        format!("compare {GAME} churn:frames=1 -b system -b arena --pass memory --runs 1");
    let mut saved = sandbox.json(&arguments, 0);
    saved["results"].as_array_mut().unwrap().drain(..2);
    let html = report(&sandbox, &saved);
    assert!(html.contains("<h1>churn:frames=1</h1>") && !html.contains(GAME));
}

#[test]
fn no_edit_to_a_saved_comparison_causes_a_panic() {
    let sandbox = Sandbox::new();
    let options = "--frames 1..4 --frame-budget 1h --runs 1 --oom-cap 8MiB";
    let saved = sandbox.json(&format!("compare spikes:frames=5,npcs=5 -b system {options}"), 0);
    let mut drawn = 0;
    for pointer in pointers(&saved, "") {
        for odd in [json!(0), json!(u64::MAX), json!(-1e308), json!([]), json!(null)] {
            let mut edited = saved.clone();
            *edited.pointer_mut(&pointer).unwrap() = odd;
            if let Ok(result) = parse_result(&edited.to_string()) {
                let html = Format::Html.render(&[&*result]).unwrap();
                assert!(html.ends_with(b"</html>"), "{pointer}");
                drawn += 1;
            }
        }
    }
    assert!(drawn > 300, "{drawn}");
}
