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
        "cause": "fragmented", "event": 1538, "frame": 1, "thread": 1, "site": "play_music",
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
        "\u{feff}[tags]\r\nai = 4500\r\nui = \"1k\"\r\naudoi = 1\r\n\
         [[limit]]\nthread = \"main\"\nframes = \"2..\"\nallocations = 0\n\
         [[limit]]\nthread = \"each\"\nbytes = 1000\n\
         [[limit]]\nbytes = 1200\n",
    );
    let fit = sandbox.json("fit t.csv -b system --budget-file b.toml", 1);
    let ai = json!({ "tag": "ai", "budget_bytes": 4500, "peak_live_bytes": 10_000, "fits": false, "event": 13, "frame": 4 });
    assert_eq!((&fit["tags"][0], &fit["tags"][2]["fits"]), (&ai, &json!(true)));
    assert!(fit["notes"][0].as_str().unwrap().contains("No block has the tag audoi"));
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

    sandbox.write("b.toml", "[tags]\nAI = 1\nui = 1");
    assert!(sandbox.run("fit t.csv --budget-file b.toml", 2).1.contains("The trace has ai and ui"));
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
