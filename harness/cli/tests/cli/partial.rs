//! Partial traces, and all else that a recording knows beyond its calls.

use serde_json::{Value, json};
use unheap_trace::build::{LiveWriter, TraceBuilder};
use unheap_trace::{Block, Origin, Phase, ProcessMemory, ThreadId};

use crate::Sandbox;

const REASON: &str = "the game maps its own heap; report its allocator";
const CAVEAT: &str = "This covers only what was recorded, since the trace is partial.";
const FRAMES: u64 = 40;

impl Sandbox {
    fn write_uht(&self, name: &str, fill: impl FnOnce(&mut TraceBuilder, ThreadId)) {
        let mut bytes = Vec::new();
        let mut writer = LiveWriter::new(&mut bytes, &Origin::default()).unwrap();
        let thread = writer.builder.start_thread().unwrap();
        fill(&mut writer.builder, thread);
        writer.finish(&[]).unwrap();
        self.write(name, bytes);
    }

    fn read_bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }
}

fn block(size: u64) -> Block {
    let mut block = Block::default();
    (block.size, block.touched) = (size, size);
    block
}

/// Loads a level of 1 MiB, and then takes temporaries from a pool in each frame.
fn play(builder: &mut TraceBuilder, thread: ThreadId) {
    let [pool, world, forest] = ["pool", "world", "forest"].map(|it| builder.symbols.intern(it));
    let (mut level, mut temporary) = (block(1 << 20), block(64));
    (level.tag, temporary.allocator) = (Some(world), Some(pool));
    builder.begin_phase(thread, Phase::Level(forest)).unwrap();
    builder.begin_phase(thread, Phase::Loading).unwrap();
    builder.alloc(thread, level).unwrap();
    for frame in 0..FRAMES {
        if frame == 2 {
            builder.begin_phase(thread, Phase::Play).unwrap();
        }
        for slot in [(); 10].map(|()| builder.alloc(thread, temporary).unwrap()) {
            builder.free(thread, slot).unwrap();
        }
        builder.frame(thread).unwrap();
    }
    builder.begin_phase(thread, Phase::Loading).unwrap();
    let mut memory = ProcessMemory::default();
    memory.peak_bytes = 8 << 20;
    let usage = &mut memory.usage;
    (usage.heap_bytes, usage.static_bytes, usage.stack_bytes) = (2 << 20, 5 << 20, 1 << 20);
    builder.process_memory = Some(memory);
}

/// Holds `whole.uht`, and `part.uht`, which is partial for this reason.
fn recordings(reason: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_uht("whole.uht", play);
    sandbox.write_uht("part.uht", |builder, thread| {
        play(builder, thread);
        builder.partial_reasons.push(reason.to_owned());
    });
    sandbox
}

/// Every command that judges traces, with `part.uht` among them.
const JUDGES: [&str; 6] = [
    "compare whole.uht part.uht -b system -b tlsf --pass memory --runs 1 --frames 2..",
    "advise part.uht",
    "fit part.uht -b tlsf --budget 64MiB",
    "soak whole.uht part.uht -b tlsf --time 300ms",
    "diff part.uht whole.uht",
    "diff whole.uht part.uht",
];

fn unwrapped(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, command: &str, name: &str) {
    let (output, error) = sandbox.run(command, 2);
    assert_eq!(output, "");
    assert!(error.starts_with(&format!("error: {name}: the trace is partial")), "{error}");
    assert!(error.contains(REASON) && error.contains("--allow-partial"), "{error}");
}

#[track_caller]
fn assert_qualified(text: &str) {
    let text = unwrapped(text);
    assert!(text.contains(CAVEAT) && text.contains(REASON), "{text}");
}

#[test]
fn no_command_judges_a_partial_trace() {
    let sandbox = recordings(REASON);
    for command in JUDGES {
        assert_refused(&sandbox, &format!("{command} --json r.json"), "part.uht");
        assert!(!sandbox.0.path().join("r.json").exists());
    }
    // The reason says more than that there are no allocations.
    sandbox.write_uht("empty.uht", |builder, _| builder.partial_reasons.push(REASON.into()));
    assert_refused(&sandbox, "compare empty.uht", "empty.uht");
    assert_refused(&sandbox, "diff empty.uht whole.uht", "empty.uht");
    assert_eq!(sandbox.json("check part.uht -b tlsf --time 1s", 0)["findings"], json!([]));
}

#[test]
fn once_allowed_every_form_has_the_caveat_beside_its_verdict() {
    let sandbox = recordings(REASON);
    for command in JUDGES {
        let files = "--json r.json --markdown r.md --html r.html";
        let (terminal, _) = sandbox.run(&format!("{command} --allow-partial {files}"), 0);
        let (again, _) = sandbox.run("report r.json", 0);
        let html = sandbox.read("r.html");
        for form in [&terminal, &again, &html, &sandbox.read("r.md")] {
            assert_qualified(form);
        }
        let headline = html.rsplit("<p class=\"headline\">").next().unwrap();
        assert!(headline.split("</p>").next().unwrap().ends_with(CAVEAT), "{command}");
        let saved: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
        let saved = saved.get("options").map_or(&saved, |_| &saved["traces"][1]);
        assert_eq!(saved["is_partial"], true);
        assert!(saved["partial_reasons"][0].as_str().unwrap().ends_with(REASON));
    }
    let (sheet, _) = sandbox.run(&format!("{} --allow-partial --csv -", JUDGES[0]), 0);
    let rows = sheet.lines().skip(1).map(|row| row.contains(CAVEAT) && row.contains(REASON));
    assert_eq!(Vec::from_iter(rows), [false, false, true, true]);
}

#[test]
fn a_whole_trace_gets_no_caveat() {
    let sandbox = recordings(REASON);
    for command in JUDGES {
        let command = command.replace("part.uht", "whole.uht");
        let (terminal, _) = sandbox.run(&format!("{command} --allow-partial --json r.json"), 0);
        assert!(!terminal.contains("artial"), "{terminal}");
        assert!(sandbox.read("r.json").contains("\"is_partial\": false"));
    }
}

#[test]
fn a_saved_result_of_a_partial_trace_passes_no_gate() {
    let sandbox = recordings(REASON);
    let soak = "soak TRACE -b tlsf --time 1s";
    for command in ["compare TRACE -b tlsf --pass memory --runs 1", "fit TRACE -b tlsf", soak] {
        for name in ["whole", "part"] {
            let command = command.replace("TRACE", &format!("{name}.uht"));
            sandbox.run(&format!("{command} --allow-partial --json {name}.json"), 0);
        }
        assert_refused(&sandbox, "diff whole.json part.json", "part.json");
        assert_refused(&sandbox, "diff part.json whole.json", "part.json");
        if command != soak {
            assert_qualified(&sandbox.run("diff part.json part.json --allow-partial", 0).0);
        }
    }
}

#[test]
fn one_partial_shard_makes_the_whole_soak_partial() {
    let sandbox = recordings(REASON);
    let soak = "soak t.uht -b system -b tlsf --time 300ms --allow-partial";
    sandbox.write("t.uht", sandbox.read_bytes("whole.uht"));
    sandbox.run(&format!("{soak} --shard 1/2 --json 1.json"), 0);
    sandbox.write("t.uht", sandbox.read_bytes("part.uht"));
    sandbox.run(&format!("{soak} --shard 2/2 --json 2.json --junit 2.xml"), 0);
    assert_qualified(&sandbox.read("2.xml"));
    assert_qualified(&sandbox.run("report 1.json 2.json --junit -", 0).0);
    assert_eq!(sandbox.json("report 1.json 2.json", 0)["is_partial"], true);

    let failed = sandbox.json(&format!("{soak} --budget 512KiB"), 1);
    assert!(failed["results"][0]["command"].as_str().unwrap().ends_with(" --allow-partial"));
}

#[test]
fn converting_does_not_make_a_trace_whole() {
    let sandbox = recordings(REASON);
    assert!(sandbox.run("convert part.uht -o copy.uht", 0).1.contains(REASON));
    assert_eq!(sandbox.read_bytes("copy.uht"), sandbox.read_bytes("part.uht"));
    assert_refused(&sandbox, "fit copy.uht", "copy.uht");

    assert_refused(&sandbox, "convert part.uht -o copy.csv", "part.uht");
    assert!(!sandbox.0.path().join("copy.csv").exists());
    assert!(sandbox.run("convert part.uht -o copy.csv --allow-partial", 0).1.contains(REASON));

    let whole = sandbox.read_bytes("whole.uht");
    sandbox.write("cut.uht", &whole[..whole.len() - 1]);
    sandbox.run("convert cut.uht -o copy.uht", 0);
    for name in ["cut.uht", "copy.uht"] {
        assert!(sandbox.run(&format!("fit {name}"), 2).1.contains("the file lacks its end"));
    }
}

#[test]
fn a_reason_stays_text() {
    let sandbox = recordings("a;=1+1 <i>|\u{1b}[2J\n# b");
    let files = "--markdown r.md --html r.html";
    sandbox.run(&format!("{} --allow-partial --csv r.csv", JUDGES[0]), 0);
    sandbox.run(&format!("{} --allow-partial --junit r.xml {files}", JUDGES[3]), 0);
    let files = ["r.md", "r.html", "r.xml", "r.csv"].map(|name| sandbox.read(name));
    let printed = [sandbox.run("stat part.uht", 0).0, sandbox.run("fit part.uht", 2).1];
    for form in files.iter().chain(&printed) {
        assert!(form.contains("u{1b}") && !form.contains('\u{1b}') && !form.contains("\n# b"));
    }
    assert!(files[..3].iter().all(|form| !form.contains("<i>")) && files[3].contains(";'=1+1"));
}

#[test]
fn phases_and_allocators_change_no_figure() {
    let sandbox = recordings(REASON);
    let advice = sandbox.json("advise whole.uht --as-heap pool", 0);
    assert_eq!(advice["what_if"]["heap_calls"], json!([(FRAMES - 2) / 2 * 20, 0]));
    // The mark after the last frame begins no other.
    let compared = sandbox.json("compare whole.uht -b system --pass latency", 0);
    assert_eq!(compared["traces"][0]["profile"]["frame_allocations"]["end"], FRAMES);
    let soaked = sandbox.json("soak whole.uht -b tlsf --frames 1.. --time 300ms", 0);
    assert_eq!(soaked["results"][0]["verdict"], "stable");
}

#[test]
fn a_finding_after_phase_marks_is_shrunk_and_placed() {
    let sandbox = Sandbox::with_fault("COPIES_AT_MOST_64_KIB");
    sandbox.write_uht("t.uht", |builder, thread| {
        let slot = builder.alloc(thread, block(100_000)).unwrap();
        (0..5).for_each(|_| builder.begin_phase(thread, Phase::Play).unwrap());
        builder.realloc(thread, slot, 400_000, 400_000, None).unwrap();
    });
    let finding = &sandbox.json("check t.uht -b plugin:./faulty.so", 1)["findings"][0];
    let places = ["events", "event", "repeat", "source_event"].map(|key| &finding[key]);
    assert_eq!(places, [2, 2, 1, 7]);
}

#[test]
fn stat_says_what_the_trace_explains() {
    let sandbox = recordings(REASON);
    let stat = sandbox.json("stat part.uht", 0);
    let expected = json!({
        "is_partial": true,
        "partial_reasons": [REASON],
        "process_peak_bytes": 8 << 20,
        "process_memory": {
            "total_bytes": 8 << 20, "heap_bytes": 2 << 20, "heap_share": 0.25,
            "outside_heap_bytes": 6 << 20, "static_bytes": 5 << 20, "stack_bytes": 1 << 20,
            "driver_and_jit_bytes": 0, "unexplained_bytes": 0,
        },
        "tags": [{"name": "world", "allocations": 1, "peak_live_bytes": 1 << 20}],
        "allocators": [{"name": "pool", "allocations": 10 * FRAMES, "peak_live_bytes": 640}],
        "phases": [
            {"phase": "level", "name": "forest", "frame": 0, "event": 1},
            {"phase": "loading", "name": null, "frame": 0, "event": 2},
            {"phase": "play", "name": null, "frame": 2, "event": 46},
            {"phase": "loading", "name": null, "frame": FRAMES, "event": 21 * FRAMES + 5},
        ],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&stat[key], value));
    let text = unwrapped(&sandbox.run("stat part.uht", 0).0);
    let memory = "the trace explains 2.00 MiB (25%) of the process's 8.00 MiB; the rest is static \
                  data 5.00 MiB, stacks 1.00 MiB.";
    for words in [memory, REASON, "pool 400 640 B", "level forest 0 1", "play 2 46"] {
        assert!(text.contains(words), "{text}");
    }

    let generated = sandbox.json("stat churn:frames=1", 0);
    assert_eq!(generated.get("process_peak_bytes"), Some(&Value::Null));
    assert_eq!(generated["is_partial"], false);
}

#[test]
fn fit_says_when_only_the_heap_fits() {
    const WARNING: &str =
        "With tlsf the heap fits in 4.00 MiB, but the heap plus the 6.00 MiB outside it would not.";
    let sandbox = recordings(REASON);
    let files = "--markdown r.md --html r.html";
    let (terminal, _) = sandbox.run(&format!("fit whole.uht -b tlsf --budget 4MiB {files}"), 0);
    for form in [terminal, sandbox.read("r.md"), sandbox.read("r.html")].map(|it| unwrapped(&it)) {
        assert!(form.contains(WARNING) && form.contains("static data 5.00 MiB, stacks 1.00 MiB"));
    }
    for (budget, status, fits) in
        [("512KiB", 1, [false; 2]), ("4MiB", 0, [true, false]), ("8MiB", 0, [true; 2])]
    {
        let command = format!("fit whole.uht -b tlsf --budget {budget} --markdown r.md");
        let row = &sandbox.json(&command, status)["results"][0];
        assert_eq!([&row["fits"], &row["process_fits"]], fits);
        assert_eq!(row["min_process_bytes"], row["min_budget_bytes"].as_u64().unwrap() + (6 << 20));
        assert_eq!(sandbox.read("r.md").contains("would not"), budget == "4MiB");
    }
}
