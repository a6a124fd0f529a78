//! The forms of a result, and the names that users' scripts rely on.

use crate::{Sandbox, number};

const SHORT: &str = "spikes:frames=5,npcs=100";

#[test]
fn the_default_comparison_has_every_figure_in_every_form() {
    let sandbox = Sandbox::new();
    let files = "--json r.json --csv r.csv --markdown r.md";
    let (table, errors) = sandbox.run(&format!("compare {SHORT} --oom-cap 64MiB {files}"), 0);
    assert_eq!(errors, "");
    assert!(table.lines().all(|line| line.chars().count() <= 100) && table.contains("\nVerdict\n"));
    assert!(sandbox.read("r.md").contains("\n| jemalloc | "));

    let saved: serde_json::Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    let rows = saved["results"].as_array().unwrap();
    let backends: Vec<_> = rows.iter().map(|row| &row["backend"]).collect();
    assert_eq!(backends, ["system", "mimalloc", "jemalloc", "arena"]);
    assert_eq!(saved["schema"], 1);
    let figures = "ns_per_op ns_per_op_touched peak_live_bytes peak_touched_bytes page_faults \
        peak_footprint_bytes end_footprint_bytes latency_ns/p50 latency_ns/p99 latency_ns/p999 \
        latency_ns/p9999 latency_ns/max oom/delivered";
    for row in rows {
        assert_eq!(
            [&row["trace"], &row["status"], &row["oom"]["outcome"]],
            [SHORT, "ok", "refused"]
        );
        for figure in figures.split(' ') {
            assert!(number(row.pointer(&format!("/{figure}")).unwrap()) > 0.0, "{figure}");
        }
        let ratio = number(&row["peak_footprint_bytes"]) / number(&row["peak_touched_bytes"]);
        assert_eq!(number(&row["fragmentation"]), ratio - 1.0);
    }

    let csv = sandbox.read("r.csv");
    let [header, first] = [0, 1].map(|line| csv.lines().nth(line).unwrap().replace(SHORT, ""));
    let empty = header.split(',').zip(first.split(',')).filter(|(_, cell)| cell.is_empty());
    let empty: Vec<_> =
        empty.map(|(name, _)| name).filter(|name| !name.starts_with("machine")).collect();
    assert_eq!(
        empty,
        [
            "frame_time_over_budget",
            "fits",
            "fixed_heap_bytes",
            "contention_ns_per_op",
            "options_first_frame",
            "options_end_frame",
            "options_budget_bytes",
            "options_frame_budget_ns",
            "partial_reasons"
        ]
    );
    assert_eq!(csv.lines().count(), 5);
}

#[test]
fn rows_keep_their_order_and_what_was_not_measured_is_null() {
    let sandbox = Sandbox::new();
    sandbox.plugin("chatty", &[r#"ON_ALLOC=puts("hello"); fflush(0)"#]);
    let arguments =
        format!("{SHORT} churn:frames=1 -b plugin:chatty.so -b null --pass time --runs 1");
    let rows = sandbox.compare(&arguments, 0);
    let order: Vec<_> = rows.iter().map(|row| [&row["trace"], &row["backend"]]).collect();
    let expected =
        [SHORT, "churn:frames=1"].map(|trace| [[trace, "plugin:chatty.so"], [trace, "null"]]);
    assert_eq!(order, expected.concat());
    for key in ["peak_footprint_bytes", "fragmentation", "page_faults", "latency_ns", "oom"] {
        assert_eq!(rows[0].get(key), Some(&serde_json::Value::Null), "{key}");
    }
}

#[test]
fn stat_is_the_same_after_each_conversion_and_through_a_pipe() {
    let sandbox = Sandbox::new();
    sandbox.run("convert paths:frames=20,threads=3 -o a.uht", 0);
    sandbox.run("convert a.uht -o b.csv", 0);
    let piped =
        sandbox.command("stat /dev/stdin --json -").write_stdin(sandbox.read("b.csv")).unwrap();
    let original = sandbox.json("stat paths:frames=20,threads=3", 0);
    assert_eq!([&original["schema"], &original["threads"], &original["frames"]], [1, 4, 20]);
    for stat in [sandbox.json("stat a.uht", 0), serde_json::from_slice(&piped.stdout).unwrap()] {
        for key in
            ["allocations", "peak_live_bytes", "end_live_bytes", "threads", "frames", "warnings"]
        {
            assert_eq!(stat[key], *original.get(key).unwrap());
        }
    }
}

/// These files are of format version 1, which every release must open.
#[test]
fn the_corpus_opens_whole() {
    let expected = [
        ("doom", [5674, 30_385_031, 28_298_547]),
        ("freeciv", [1_025_424, 27_532_908, 318_808]),
        ("minetest", [369_195, 102_956_041, 87_438]),
        ("openttd", [1_230_068, 22_594_389, 11_281_087]),
    ];
    for (game, figures) in expected {
        let sandbox = Sandbox::new();
        let path = format!("{}/../../corpora/{game}.uht", env!("CARGO_MANIFEST_DIR"));
        sandbox.write("game", std::fs::read(path).unwrap());
        let stat = sandbox.json("stat game", 0);
        assert_eq!(
            [&stat["allocations"], &stat["peak_live_bytes"], &stat["end_live_bytes"]],
            figures
        );
    }
}

#[test]
fn list_names_back_ends_workloads_and_options() {
    let (list, _) = Sandbox::new().run("list", 0);
    for word in ["jemalloc", "tlsf", "heap=SIZE", "preload", "plugin", "levels", "threads=4"] {
        assert!(list.contains(word), "{word}");
    }
}
