//! `unheap fit`, and `compare --budget`.

use serde_json::{Value, json};

use crate::{MIB, Sandbox, assert_within, number};

fn write_csv(sandbox: &Sandbox, rows: impl IntoIterator<Item = String>) {
    let rows: String = rows.into_iter().map(|row| row + "\n").collect();
    sandbox.write("t.csv", format!("thread,op,id,size,site,tag\n{rows}"));
}

/// Fills 4 MiB with tiles, frees every other one, and in frame 1 asks for 1 MiB.
fn checkerboard() -> Sandbox {
    let sandbox = Sandbox::new();
    let tiles = (0..1024).map(|id| format!("0,alloc,{id},4096,load_tile,world"));
    let holes = (0..1024).step_by(2).map(|id| format!("0,free,{id},,,"));
    let rest = ["0,frame,,,,", "7,alloc,big,1048576,play_music,audio"].map(String::from);
    write_csv(&sandbox, tiles.chain(holes).chain(rest));
    sandbox
}

#[test]
fn the_least_heap_passes_and_5_percent_less_fails() {
    let sandbox = Sandbox::new();
    for backend in ["tlsf", "arena:heap=1MiB"] {
        let fit = |budget: &str, status| {
            sandbox.json(&format!("fit churn:frames=40 -b {backend} {budget}"), status)["results"]
                [0]
            .clone()
        };
        let least = fit("", 0)["min_budget_bytes"].as_u64().unwrap();
        assert_eq!(fit(&format!("--budget {least}"), 0)["fits"], true);
        assert_eq!(fit(&format!("--budget {}", least * 95 / 100), 1)["fits"], false);
    }
}

#[test]
fn full_and_fragmented_are_told_apart() {
    let sandbox = checkerboard();
    let overrun = |budget| {
        sandbox.json(&format!("fit t.csv -b tlsf --budget {budget}"), 1)["results"][0]["overrun"]
            .clone()
    };
    let fragmented = overrun("4608KiB");
    let expected = json!({
        "cause": "fragmented", "event": 1538, "frame": 1, "thread": 1, "thread_name": "7", "site": "play_music",
        "tag": "audio", "request_bytes": 1 << 20, "live_bytes": 2 << 20,
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&fragmented[key], value));
    assert_within(&fragmented["free_bytes"], 2.4 * MIB..=2.5 * MIB);
    assert_within(&fragmented["largest_hole_bytes"], 0.45 * MIB..=0.5 * MIB);
    let holder = json!({ "kind": "tag", "name": "world", "blocks": 512, "bytes": 2 << 20 });
    assert_eq!(fragmented["holders"][0], holder);
    assert_eq!(fragmented["holders"][1]["name"], "load_tile");

    let full = overrun("2MiB");
    assert_eq!((&full["cause"], &full["site"]), (&json!("full"), &json!("load_tile")));
    assert!(number(&full["free_bytes"]) < 4096.0);
}

#[test]
fn a_malloc_is_held_to_its_footprint() {
    let sandbox = checkerboard();
    let fit = |budget| {
        sandbox.json(&format!("fit t.csv -b system --budget {budget}"), 1)["results"][0].clone()
    };
    let overhead = fit("4608KiB");
    assert_within(&overhead["min_budget_bytes"], 5.0 * MIB..=5.4 * MIB);
    assert!(number(&overhead["peak_committed_bytes"]) >= 5.0 * MIB);
    assert_eq!(
        (&overhead["overrun"]["cause"], &overhead["overrun"]["event"]),
        (&json!("overhead"), &json!(1538))
    );
    assert_eq!(fit("2MiB")["overrun"]["cause"], "full");
}

#[test]
fn compare_fails_and_does_not_recommend_what_is_over_the_budget() {
    let sandbox = checkerboard();
    let compare = "t.csv -b system -b tlsf --pass memory --runs 1";
    let fits = |rows: Vec<Value>| {
        Vec::from_iter(rows.iter().map(|row| json!([row["status"], row["fits"]])))
    };
    assert_eq!(
        fits(sandbox.compare(&format!("{compare} --budget 8MiB"), 0)),
        vec![json!(["ok", true]); 2]
    );
    assert_eq!(
        fits(sandbox.compare(&format!("{compare} --budget 4608k"), 1)),
        vec![json!(["oom", false]); 2]
    );
    let text = sandbox.run(&format!("compare {compare} --budget 4608k"), 1).0.replace("\n  ", " ");
    assert!(
        text.contains("none is recommended") && text.contains("was fragmented at event 1,538"),
        "{text}"
    );
}

#[test]
fn tags_and_frames_are_held_to_a_budget_file() {
    let sandbox = Sandbox::new();
    let frame = |frame: u64| {
        let main = ["0,alloc,m,100,draw_hud,ui", "0,free,m,,,"].repeat(if frame == 7 {
            3
        } else {
            usize::from(frame < 2)
        });
        let job = format!("5,alloc,j{frame},1000,find_path,ai");
        main.into_iter().map(String::from).chain([job, "0,frame,,,,".into()]).collect::<Vec<_>>()
    };
    write_csv(&sandbox, (0..10).flat_map(frame));
    sandbox.write(
        "b.toml",
        "\u{feff}[tags]\r\nai = 4500\r\nui = \"1k\"\r\n\
         [[limit]]\nthread = \"main\"\nframes = \"2..\"\nallocations = 0\n\
         [[limit]]\nthread = \"each\"\nbytes = 1000\n\
         [[limit]]\nbytes = 1200\n",
    );
    let fit = sandbox.json("fit t.csv -b system --budget-file b.toml", 1);
    let ai = json!({ "tag": "ai", "budget_bytes": 4500, "peak_live_bytes": 10_000, "fits": false, "event": 13, "frame": 4 });
    assert_eq!((&fit["tags"][0], &fit["tags"][1]["fits"]), (&ai, &json!(true)));
    let [main, each, all] = [0, 1, 2].map(|index| &fit["frame_limits"][index]);
    assert_eq!(
        (&main["frames_over"], &main["worst"][0]),
        (&json!(1), &json!({ "frame": 7, "thread": 0, "value": 3 }))
    );
    assert_eq!(main["holders"][0]["name"], "draw_hud");
    assert_eq!(
        (&each["fits"], &all["worst"][0]["value"], &all["frames_over"]),
        (&json!(true), &json!(1300), &json!(1))
    );

    sandbox.write("old.json", fit.to_string().replace(r#""fits":false"#, r#""fits":true"#));
    sandbox.write("new.json", fit.to_string());
    assert!(sandbox.run("diff old.json new.json", 1).0.contains("3 regressions"));

    for tag in ["AI", "audoi"] {
        sandbox.write("b.toml", format!("[tags]\n{tag} = 1\nui = 1"));
        let error = sandbox.run("fit t.csv --budget-file b.toml", 2).1.replace('\n', " ");
        assert!(error.contains(&format!("has the tag {tag}. The trace has ai and ui")), "{error}");
    }
    sandbox.write("b.toml", "[[limit]]\nthread = 2\nbytes = 1");
    assert!(sandbox.run("fit t.csv --budget-file b.toml", 2).1.contains("has only threads 0 to 1"));
}

#[test]
fn allocator_time_is_limited_by_thread_even_where_one_makes_every_call() {
    let sandbox = Sandbox::new();
    sandbox.plugin("slow", &["ON_ALLOC=if (size == 77) spin(30000000)"]);
    let rows = ["0,alloc,a,8,,", "0,frame,,,,", "0,alloc,b,8,,", "1,alloc,c,77,,", "0,frame,,,,"];
    write_csv(&sandbox, rows.map(String::from));
    sandbox.write("b.toml", "[[limit]]\nthread = \"each\"\ntime = \"25ms\"");
    let limit =
        &sandbox.json("fit t.csv -b plugin:./slow.so --budget-file b.toml", 1)["frame_limits"][0];
    assert_eq!((&limit["worst"][0]["frame"], &limit["worst"][0]["thread"]), (&json!(1), &json!(1)));
    assert_eq!(limit["backend"], "plugin:./slow.so");
}

/// The sizes in a text that directly follow some words, as a user would type them.
fn sizes_after(text: &str, words: &str) -> Vec<String> {
    let size = |rest: &str| {
        rest.split(|c: char| c.is_whitespace() || "|<,".contains(c))
            .filter(|word| !word.is_empty())
            .take(2)
            .collect::<String>()
            .trim_end_matches('.')
            .to_owned()
    };
    text.split(words).skip(1).map(size).filter(|size| size.ends_with("iB")).collect()
}

#[test]
fn the_least_budget_passes_as_it_is_shown() {
    let sandbox = Sandbox::new();
    // The first two need a little more than a round figure.
    for (trace, backend) in
        [("t.csv", "tlsf"), ("t.csv", "system"), ("churn:frames=40", "arena:heap=1MiB")]
    {
        write_csv(&sandbox, [format!("0,alloc,a,{},,", 101 << 20)]);
        let command = format!("fit {trace} -b {backend}");
        let (text, _) = sandbox.run(&format!("{command} --markdown r.md --html r.html"), 0);
        let measure = if backend == "system" { "footprint" } else { "length" };
        let shown = sizes_after(&text, measure);
        assert_eq!(sizes_after(&sandbox.read("r.md"), measure), shown);
        assert_eq!(sizes_after(&sandbox.read("r.html"), "needs the least:")[..1], shown);
        sandbox.run(&format!("{command} --budget {}", shown[0]), 0);
    }
}

#[test]
fn what_holds_the_peak_is_named_with_no_budget_or_any() {
    let sandbox = checkerboard();
    let holder =
        |kind, name| json!({ "kind": kind, "name": name, "blocks": 1024, "bytes": 4 << 20 });
    let holders = [holder("tag", "world"), holder("site", "load_tile")];
    let expected = json!({ "event": 1024, "frame": 0, "holders": holders });
    for (budget, status) in [("", 0), ("--budget 1GiB", 0), ("--budget 1MiB", 1)] {
        let command = format!("fit t.csv -b tlsf {budget}");
        assert_eq!(sandbox.json(&command, status)["peak"], expected);
        let (text, _) = sandbox.run(&command, status);
        assert!(text.split_once("The peak").unwrap().1.contains("load_tile"), "{text}");
    }

    let later = sandbox.json("fit t.csv -b tlsf --frames 1..", 0);
    assert_eq!(
        (&later["peak_live_bytes"], &later["peak"]["event"]),
        (&json!(3 << 20), &json!(1538))
    );
    assert_eq!(later["peak"]["holders"][1]["name"], "audio");
}

#[test]
fn a_limit_finds_its_thread_by_name_in_any_format() {
    let sandbox = Sandbox::new();
    let rows = [
        "loader,alloc,1,100",
        "loader,frame,,",
        "main,alloc,2,100",
        "main,frame,,",
        "main,alloc,3,100",
        "main,frame,,",
    ];
    sandbox.write("t.csv", format!("thread,op,id,size\n{}\n", rows.join("\n")));
    sandbox.run("convert t.csv -o t.uht", 0);
    sandbox.run("convert t.uht -o again.csv", 0);
    for trace in ["t.csv", "t.uht", "again.csv"] {
        let command = format!("fit {trace} -b tlsf --budget-file b.toml");
        sandbox.write("b.toml", "[[limit]]\nthread = \"main\"\nallocations = 0");
        let limit = &sandbox.json(&command, 1)["frame_limits"][0];
        let worst = json!({ "frame": 1, "thread": 1, "thread_name": "main", "value": 1 });
        assert_eq!((&limit["frames_over"], &limit["worst"][0]), (&json!(2), &worst));
        assert!(sandbox.run(&command, 1).0.contains(r#"(frame 1, thread "main")"#));

        sandbox.write("b.toml", "[[limit]]\nthread = \"audio\"\nallocations = 0");
        assert!(sandbox.run(&command, 2).1.contains(r#"named "loader" and "main""#));
    }
}

/// Loads 500 blocks, plays 100 frames with a hitch in frame 60, and shuts down.
fn level() -> Sandbox {
    let sandbox = Sandbox::new();
    let load = (0..500).map(|id| format!("0,alloc,l{id},9000,load,world"));
    let play = (1..=100).flat_map(|frame| {
        let size = if frame == 60 { 64 << 20 } else { 100 };
        ["0,frame,,,,".into(), format!("0,alloc,p,{size},step,ai"), "0,free,p,,,".into()]
    });
    let quit = ["0,frame,,,,", "0,alloc,s,8,save,ai", "0,alloc,t,8,save,ai"].map(String::from);
    let unload = (0..500).map(|id| format!("0,free,l{id},,,"));
    write_csv(&sandbox, load.chain(play).chain(quit).chain(unload));
    sandbox
}

#[test]
fn limits_judge_play_and_memory_the_whole_run() {
    let sandbox = level();
    let fit = |limit: &str, options: &str, status| {
        sandbox.write("b.toml", format!("[tags]\nai = \"1GiB\"\n[[limit]]\n{limit}"));
        sandbox.json(&format!("fit t.csv -b tlsf --budget-file b.toml {options}"), status)
    };
    let play = fit("allocations = 1", "", 0);
    assert_eq!(play["frame_limits"][0]["frames"], json!([[1, 101]]));
    assert_eq!(play["peak_live_bytes"], (64 << 20) + 4_500_000);
    let (text, _) = sandbox.run("fit t.csv -b tlsf --budget-file b.toml", 0);
    assert!(text.contains("play, found at frames 1 to 100"), "{text}");

    let frames_over = |fit: Value| fit["frame_limits"][0]["frames_over"].clone();
    assert_eq!(frames_over(fit("allocations = 1", "--frames all", 1)), 2);
    assert_eq!(frames_over(fit("allocations = 1\nframes = \"5..\"", "", 1)), 1);
    assert_eq!(frames_over(fit("allocations = 0\nframes = \"5..\"", "--frames 2..9", 1)), 4);

    let early = fit("bytes = 100", "--frames 10..60", 0);
    assert_eq!(
        (&early["peak_live_bytes"], &early["tags"][0]["peak_live_bytes"]),
        (&json!(4_500_100), &json!(100))
    );
    assert_within(&early["results"][0]["min_budget_bytes"], 4.5e6..=5e6);
}

#[test]
fn a_frames_time_includes_its_page_faults() {
    let sandbox = level();
    // TLSF makes no system call, so only the first touches of 64 MiB can take this long.
    sandbox.write("b.toml", "[[limit]]\ntime = \"1ms\"");
    for frames in ["play", "50..70"] {
        let fit =
            sandbox.json(&format!("fit t.csv -b tlsf --budget-file b.toml --frames {frames}"), 1);
        assert_eq!(fit["frame_limits"][0]["worst"][0]["frame"], 60);
    }
}

#[test]
fn a_range_of_frames_is_converted_with_what_it_inherits() {
    let sandbox = level();
    for file in ["part.uht", "part.csv"] {
        sandbox.run(&format!("convert t.csv --frames 60..70 -o {file}"), 0);
        let stat = sandbox.json(&format!("stat {file}"), 0);
        assert_eq!((&stat["play_frames"], &stat["allocations"]), (&json!([1, 11]), &json!(510)));
        assert_eq!(stat["peak_live_bytes"], (64 << 20) + 4_500_000);
    }
    sandbox.run("convert t.csv --frames play -o part.uht", 0);
    assert_eq!(sandbox.json("stat part.uht", 0)["allocations"], 600);
    assert!(sandbox.run("convert t.csv --frames 900.. -o no.uht", 2).1.contains("from 0 to 101"));
}
