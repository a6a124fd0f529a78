//! `unheap gate`, in a studio's own folder.

use serde_json::{Value, json};

use crate::{MIB, Sandbox, assert_ends, columns};

const LEVEL: &str = "[[scenario]]\nname = 'level'\ncommand = ['./game']\n";
const CALM: &str = "[[scenario]]\nname = 'calm'\ntrace = 'churn:frames=20,entities=100'\n";

impl Sandbox {
    fn build_gated(&self, flags: &str) {
        self.compile(
            include_str!("programs/gated.c"),
            format!("-g -fno-builtin -o game {flags}").trim_end(),
        );
    }

    fn with_config(text: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write("unheap.toml", text);
        sandbox
    }

    fn has(&self, path: &str) -> bool {
        self.0.path().join(path).exists()
    }
}

fn outcomes(gate: &Value) -> Vec<String> {
    let steps = columns(&gate["steps"], &["scenario", "step", "outcome"]);
    let words =
        |step: &Value| Vec::from_iter((0..3).map(|at| step[at].as_str().unwrap())).join(" ");
    steps.as_array().unwrap().iter().map(words).collect()
}

#[test]
fn only_an_update_makes_a_baseline_and_one_more_site_fails_by_name() {
    let sandbox =
        Sandbox::with_config(&format!("{LEVEL}frame_symbol = 'end_frame'\nbudget = '64MiB'"));
    sandbox.build_gated("");
    assert!(
        sandbox
            .run("gate", 2)
            .1
            .contains("level: there is no baseline at unheap-baseline/level.uht")
    );
    assert!(!sandbox.has("unheap-baseline"));
    sandbox.run("gate --update", 0);
    assert_eq!(
        outcomes(&sandbox.json("gate", 0)),
        ["level record pass", "level diff pass", "level fit pass"]
    );

    for harmless in ["-DUPDATE=renamed", "-DBURST", "-DNO_SOUND"] {
        sandbox.build_gated(harmless);
        sandbox.run("gate", 0);
    }
    for (flag, function) in [
        ("-DNEW_LINE", "update"),
        ("-DNEW_CALLER", "draw_icon"),
        ("-DNEW_LABEL -DNO_SOUND", "draw_label"),
    ] {
        sandbox.build_gated(flag);
        sandbox.run("gate", 1);
        for report in ["summary.md", "junit.xml", "report.html", "gate.json"] {
            let text = sandbox.read(&format!("unheap-reports/{report}"));
            assert!(text.contains(&format!("From {function} (+1)")), "{report}: {text:.2000}");
        }
    }
    assert!(sandbox.read("unheap-reports/junit.xml").contains(r#"failures="1""#));
    assert!(sandbox.read("unheap-reports/report.html").contains("<small>diff</small> level<"));
    sandbox.run("gate --update", 0);
    sandbox.run("gate", 0);
}

#[test]
fn a_game_with_no_frame_marks_is_held_to_its_sites_too() {
    let sandbox = Sandbox::with_config(LEVEL);
    sandbox.build_gated("");
    sandbox.run("gate --update", 0);
    sandbox.build_gated("-DBURST");
    sandbox.run("gate", 0);
    sandbox.build_gated("-DNEW_LABEL");
    assert!(sandbox.run("gate", 1).0.contains("draw_label"));
    sandbox.write("unheap.toml", format!("{LEVEL}allow_new_sites = true"));
    sandbox.run("gate", 0);
}

#[test]
fn a_mistake_or_a_failed_start_costs_only_its_own_scenario() {
    let broken = [
        ("name = 'typo'\ntrace = 'churn'\nbudgit = 1", "unknown field `budgit`"),
        ("name = 'size'\ntrace = 'churn'\nbudget = 'lots'", "is not a size"),
        (
            "name = 'limit'\ntrace = 'churn'\n[[scenario.limit]]\nallocs = 0",
            "unknown field `allocs`",
        ),
        ("name = 'both'\ntrace = 'churn'\ncommand = ['true']", "either a `command` or a `trace`"),
        ("name = '../up'\ntrace = 'churn'", "no slash"),
        ("name = 'TYPO'\ntrace = 'churn'", "is taken"),
        ("trace = 'churn'", "missing field `name`"),
        (
            "name = 'idle'\ntrace = 'churn'\nframe_symbol = 'f'",
            "a step that this scenario does not have",
        ),
        ("name = 'missing'\ncommand = ['./nothing']", "./nothing: cannot be run"),
        ("name = 'lost'\ntrace = 'lost.uht'", "no such file"),
        (
            "name = 'dies'\ncommand = ['sh', '-c', 'echo no map; exit 3']",
            "status 3; see unheap-reports/dies/record.log, which ends: no map",
        ),
        (
            "name = 'crashes'\ncommand = ['sh', '-c', 'echo error: no sound; kill -SEGV $$']",
            "status 139; see unheap-reports/crashes/record.log",
        ),
        (
            "name = 'clash'\ncommand = ['true']\ncapture = './unheap-baseline/clash.uht'",
            "lies among the baselines",
        ),
        ("name = 'self'\ntrace = 'unheap-baseline/self.uht'", "lies among the baselines"),
        ("name = 'stale'\ncommand = ['true']\ncapture = 'old.uhc'", "did not write old.uhc"),
        (
            "name = 'hangs'\ncommand = ['sh', '-c', 'sleep 100 & echo $! > pid; wait']\ntimeout = '3s'",
            "did not end within 3s",
        ),
    ];
    let tables = String::from_iter(broken.map(|(table, _)| format!("[[scenario]]\n{table}\n")));
    let sandbox =
        Sandbox::with_config(&format!("\u{feff}reports = 'unheap-reports'\r\n{tables}{CALM}"));
    sandbox.write("old.uhc", "op,id,size\nalloc,1,8\n");
    let gate = sandbox.json("gate --update", 2);
    let steps = gate["steps"].as_array().unwrap();
    let causes = broken.map(|(_, cause)| cause);
    for (step, cause) in steps.iter().zip(causes) {
        assert!(
            step["outcome"] == "error" && step["summary"][0].as_str().unwrap().contains(cause),
            "{step}"
        );
    }
    assert_eq!(outcomes(&gate)[broken.len()..], ["calm baseline pass"]);
    assert_eq!(std::fs::read_dir(sandbox.0.path().join("unheap-baseline")).unwrap().count(), 1);
    assert!(sandbox.read("unheap-reports/report.html").contains("Fail: there are errors in"));
    assert_ends(sandbox.read("pid").trim());
    assert!(sandbox.has("old.uhc"));

    // A wrong key at the top lets the scenarios run, and replaces no baseline.
    sandbox.write("unheap.toml", format!("baselin = 'other'\n{CALM}"));
    assert_eq!(
        outcomes(&sandbox.json("gate --update", 2)),
        ["unheap.toml settings error", "calm diff pass"]
    );
    assert!(sandbox.run("gate --json unheap-baseline/calm.uht", 2).1.contains("is also an input"));

    for (text, cause) in [
        ("", "nothing to run"),
        ("[[scenarios]]", "unknown key `scenarios`"),
        ("\n[[scenario", "line 2"),
    ] {
        sandbox.write("unheap.toml", text);
        assert!(sandbox.run("gate", 2).1.contains(cause), "{text}");
        assert!(sandbox.read("unheap-reports/summary.md").contains("errors in unheap.toml."));
    }
    sandbox.write("unheap.toml", format!("reports = 'out'\n{CALM}budget = 32MiB"));
    sandbox.run("gate", 2);
    assert!(sandbox.read("out/summary.md").contains("errors in unheap.toml."));
}

#[test]
fn budgets_limits_replays_a_soak_and_a_check_each_give_a_verdict() {
    let sandbox = Sandbox::with_fault("ONE_CLASS_TOO_SMALL");
    let scenario = "compare = true\nsoak = '1ms'\noptions.compare = ['--pass=memory']\n\
                    [[scenario.limit]]\nallocations = 0\n";
    let check = "[check]\nbackends = ['plugin:./faulty.so']\ntime = '2s'\noptions = ['--seed=1']";
    sandbox.write("unheap.toml", format!("{CALM}{scenario}{check}"));
    sandbox.run("gate --update --scenario calm", 1);
    let gate = sandbox.json("gate", 1);
    let expected = [
        "calm diff pass",
        "calm fit finding",
        "calm fit diff pass",
        "calm compare pass",
        "calm compare diff pass",
        "calm soak finding",
        "check check finding",
    ];
    assert_eq!(outcomes(&gate), expected);
    let summary = sandbox.read("unheap-reports/summary.md");
    for words in [
        "findings in calm and check",
        "The limit for all threads is broken",
        "Too short to judge",
        "faulty.so: ",
    ] {
        assert!(summary.contains(words), "{words}: {summary}");
    }
    assert!(summary.len() < 4000);
}

#[test]
fn shards_share_one_baseline_and_a_missing_shard_is_no_pass() {
    let scenarios =
        |names: &[&str]| String::from_iter(names.iter().map(|name| CALM.replace("calm", name)));
    let sandbox = Sandbox::with_config(&scenarios(&["b", "c", "d"]));
    sandbox.run("gate --update", 0);
    // A new scenario moves each of the others to another shard.
    sandbox.write("unheap.toml", scenarios(&["a", "b", "c", "d"]));
    sandbox.run("gate --update --scenario a", 0);
    for shard in 1..=3 {
        sandbox.run(&format!("gate --shard {shard}/3 --json {shard}.json"), 0);
    }
    let merged = sandbox.json("report 1.json 2.json 3.json", 0);
    assert_eq!(columns(&merged["steps"], &["scenario"]), json!([["a"], ["d"], ["b"], ["c"]]));
    assert!(
        sandbox
            .run("report 1.json 2.json 3.json", 0)
            .0
            .contains("Pass: there is no finding in 4 scenarios.")
    );
    assert!(
        sandbox
            .run("report 1.json 3.json --junit j.xml", 0)
            .0
            .contains("Fail: the run is not complete.")
    );
    assert!(sandbox.read("j.xml").contains("Some shards are missing"));
    assert!(sandbox.run("report 1.json", 0).0.contains("Fail: the run is not complete."));
}

#[test]
fn a_capture_is_named_and_gated_from_the_files_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("unheap.h", unheap_record::C_HEADER);
    let flags = "-O1 -g -pthread -DUNHEAP_CAPTURE_STACKS=4 -Wl,--build-id -o game";
    sandbox.compile(include_str!("programs/captured.c"), flags);
    std::fs::create_dir(sandbox.0.path().join("ci")).unwrap();
    let scenario = "[[scenario]]\nname = 'a b'\ncommand = ['sh', '-c', 'cd .. && ./game']\ncapture = 'c.uhc'\nsymbols = '../game'";
    sandbox.write("ci/gate.toml", scenario);
    let gate = sandbox.json("gate --update --config ci/gate.toml", 0);
    assert_eq!(outcomes(&gate), ["a b record pass", "a b symbolise pass", "a b baseline pass"]);
    assert!(
        sandbox.has("ci/unheap-baseline/a b.uht") && sandbox.has("ci/unheap-reports/summary.md")
    );
}

#[test]
fn a_game_that_quits_early_gets_no_pass_and_a_pass_shows_its_warnings() {
    let sandbox = Sandbox::with_config("[[scenario]]\nname = 'a'\ntrace = 't.csv'");
    let loading = "frame,,\n".repeat(400);
    let play = |frames| {
        let frames = "alloc,a,8\nfree,a,\nframe,,\n".repeat(frames);
        sandbox.write(
            "t.csv",
            format!("op,id,size\nloading,,\nalloc,level,9000\n{loading}play,,\n{frames}"),
        );
    };
    play(100);
    sandbox.run("gate --update", 0);
    play(60);
    sandbox.run("gate", 0);
    for report in ["summary.md", "junit.xml"] {
        let text = sandbox.read(&format!("unheap-reports/{report}"));
        assert!(text.contains("Neither has call sites"), "{text}");
    }
    play(3);
    assert!(sandbox.run("gate", 2).1.contains("it ends after 3 frames of play"));
    sandbox.write("t.csv", "op,id,size\nalloc,level,9000\n");
    assert!(sandbox.run("gate", 2).1.contains("it ends after 0 frames"));
}

#[test]
fn an_arena_that_grows_fails_though_its_blocks_are_the_same() {
    let captured = "[[scenario]]\nname = 'captured'\ncommand = ['./game']\ncapture = 'c.uhc'\n";
    let sandbox = Sandbox::with_config(&format!("{LEVEL}{captured}"));
    sandbox.write("unheap.h", unheap_record::C_HEADER);
    let build = |flags| {
        sandbox
            .compile(include_str!("programs/reserves.c"), &format!("-fno-builtin -o game {flags}"));
    };
    build("-DMIB=1 -DROUNDS=1");
    sandbox.run("gate --update", 0);
    build("-DMIB=1 -DROUNDS=4");
    sandbox.run("gate", 0);
    build("-DMIB=8 -DROUNDS=1");
    let gate = sandbox.json("gate", 1);
    for step in [1, 3] {
        let changes = gate["steps"][step]["result"]["changes"].as_array().unwrap();
        let worse = changes.iter().filter(|it| it["outcome"] == "regression").cloned().collect();
        assert_eq!(
            columns(&worse, &["figure", "old", "new"]),
            json!([["bytes that the engine's allocators reserve", 1.125 * MIB, 8.125 * MIB]])
        );
    }
}
