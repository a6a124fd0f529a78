//! `unheap diff`, and `unheap report`.

use serde_json::{Value, json};

use crate::Sandbox;

/// Holds `old.json`, and returns it.
fn compared() -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    let old =
        sandbox.json("compare churn:frames=20 -b system -b tlsf --runs 3 --pass time,memory", 0);
    sandbox.write("old.json", old.to_string());
    (sandbox, old)
}

fn regressions(diff: &Value) -> Vec<Value> {
    let worse = diff["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|change| change["outcome"] == "regression");
    worse.map(|change| json!([change["backend"], change["figure"]])).collect()
}

#[test]
fn a_change_beyond_its_threshold_is_a_regression() {
    let (sandbox, old) = compared();
    let diff = |key: &str, factor: f64, options: &str, status| {
        let mut new = old.clone();
        let figure = &mut new["results"][1][key];
        *figure = json!((figure.as_f64().unwrap() * factor) as u64);
        new["results"][1]["ns_per_op_spread"] = Value::Null;
        sandbox.write("new.json", new.to_string());
        regressions(&sandbox.json(&format!("diff old.json new.json {options}"), status))
    };
    assert_eq!(diff("peak_footprint_bytes", 1.1, "", 1), [json!(["tlsf", "peak footprint"])]);
    assert_eq!(diff("ns_per_op", 2.0, "", 1), [json!(["tlsf", "time per call"])]);
    diff("peak_footprint_bytes", 1.1, "--memory-threshold 12%", 0);
    diff("peak_footprint_bytes", 1.04, "", 0);
    diff("ns_per_op", 0.3, "", 0);
}

#[test]
fn a_new_failure_is_a_regression_and_another_machine_is_a_warning() {
    let (sandbox, mut new) = compared();
    new["machine"]["cores"] = json!(999);
    new["results"][0] =
        json!({ "trace": "churn:frames=20", "backend": "system", "status": "crashed" });
    new["results"][1]["backend"] = json!("mine");
    let utf16 =
        format!("\u{feff}{new}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    sandbox.write("new.json", utf16);
    let (text, warnings) = sandbox.run("diff old.json new.json", 1);
    assert!(
        text.contains("Worse: status of system on churn:frames=20 went from ok to crashed."),
        "{text}"
    );
    assert!(
        warnings.contains("The machines differ") && warnings.contains("Only old.json has tlsf")
    );
    assert!(!text.contains("The machines differ"));
}

#[test]
fn a_cost_that_is_smeared_over_many_sites_is_seen() {
    let sandbox = Sandbox::new();
    let build = |name: &str, frames: usize, calls: usize| {
        let frame: String =
            (0..200).map(|site| format!("alloc,a,32,f{site}\nfree,a,,\n").repeat(calls)).collect();
        sandbox.write(name, format!("op,id,size,site\n{}", (frame + "frame,,,\n").repeat(frames)));
    };
    build("old.csv", 10, 4);
    build("longer.csv", 12, 4);
    build("new.csv", 10, 5);
    assert_eq!(sandbox.json("diff old.csv longer.csv", 0)["sites"], json!([]));
    let diff = sandbox.json("diff old.csv new.csv", 1);
    assert!(regressions(&diff).contains(&json!([null, "allocations in the mean frame"])));
    let last = diff["verdict"].as_array().unwrap().last().unwrap();
    assert_eq!(last, "200 sites each added under 1% to the allocations, and 25% together.");
}

#[test]
fn what_cannot_be_compared_is_an_error() {
    let (sandbox, mut other) = compared();
    other["results"] = json!([]);
    sandbox.write("other.json", other.to_string());
    sandbox.write("newer.json", r#"{"schema": 2}"#);
    sandbox.write("cut.json", r#"{"schema": 1, "resu"#);
    for (arguments, words) in [
        ("other.json", "in common"),
        ("newer.json", "newer release"),
        ("cut.json", "not JSON"),
        ("missing.json", "no such file"),
        ("churn", "a result of compare and a trace"),
        ("old.json --time-threshold 0.5", "like 5%"),
    ] {
        let (_, error) = sandbox.run(&format!("diff old.json {arguments}"), 2);
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_report_from_a_saved_result_is_the_commands_own() {
    let sandbox = Sandbox::new();
    for command in [
        "stat churn:frames=5",
        "compare churn:frames=5 -b system -b tlsf --runs 1 --budget 1GiB",
        "check churn:frames=5 -b tlsf --time 1ms",
        "fit churn:frames=5 -b system -b tlsf",
        "soak churn:frames=5 -b tlsf --time 300ms",
        "diff churn:frames=5 churn:frames=5,entities=7000",
    ] {
        // Whether so short a soak can be judged depends on the machine.
        let output = sandbox.command(&format!("{command} --json r.json")).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(sandbox.run("report r.json", 0).0, text);
        assert_eq!(sandbox.run("report r.json --json -", 0).0, sandbox.read("r.json"));
    }
    assert!(sandbox.run("report r.json --csv x.csv", 2).1.contains("a result of compare"));
}
