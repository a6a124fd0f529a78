//! Advice on programs and traces whose answers are known.

mod safety;

use serde_json::{Value, json};

use crate::{Sandbox, assert_within, number};

#[track_caller]
fn site<'a>(advice: &'a Value, function: &str) -> &'a Value {
    let sites = advice["sites"].as_array().unwrap();
    let found = sites.iter().find(|site| site["function"] == function);
    found.unwrap_or_else(|| panic!("no {function} in {advice:#}"))
}

impl Sandbox {
    /// Writes `t.csv`, from the rows that `frame` gives as `op,id,size,site`, and advises on it.
    fn advise(&self, frames: u64, options: &str, frame: impl Fn(u64) -> Vec<String>) -> Value {
        let rows =
            (0..frames).flat_map(|number| frame(number).into_iter().chain(["frame,,,".into()]));
        self.write("t.csv", format!("op,id,size,site\n{}\n", rows.collect::<Vec<_>>().join("\n")));
        self.json(&format!("advise t.csv {options}"), 0)
    }

    #[cfg(target_arch = "x86_64")]
    fn record_habits(flags: &str) -> Self {
        let sandbox = Self::new();
        sandbox.compile(include_str!("programs/habits.c"), &format!("{flags} -o game"));
        sandbox.run("record --stacks --frame-symbol end_frame -o t.uht -- ./game", 0);
        sandbox
    }
}

fn alloc(id: impl std::fmt::Display, size: u64, site: &str) -> String {
    format!("alloc,{id},{size},{site}")
}

fn free(id: impl std::fmt::Display) -> String {
    format!("free,{id},,")
}

/// Blocks that are freed in the order of their making.
fn burst(count: u64, size: u64, site: &str) -> Vec<String> {
    (0..count).map(|id| alloc(id, size, site)).chain((0..count).map(free)).collect()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn each_habit_gets_its_cure_and_its_size() {
    let sandbox = Sandbox::record_habits("-O2 -g");
    let advice = sandbox.json("advise t.uht --frames 0..200", 0);
    let cure = |function: &str, name: &str| {
        let site = site(&advice, function);
        assert_eq!(site["advice"], name, "{site:#}");
        site[name.replace('-', "_")].clone()
    };
    // Sixteen blocks take 4,352 bytes, and the first two of them 96.
    let arena = json!({"p99_bytes": 3 * 4352 + 96, "worst_bytes": 6 * 4352 + 320, "escape_share": 0.0, "is_shared": false});
    assert_eq!(cure("frame_arena_draw_list", "frame-arena"), arena);
    let inline = json!({"buffer_bytes": 128, "spill_rate": 0.005, "escape_share": 0.0});
    assert_eq!(cure("inline_label", "inline"), inline);
    let pool = json!({"block_bytes": 56, "capacity": 300, "spill_rate": 0.0, "is_shared": false, "size_class_bytes": 19200});
    assert_eq!(cure("pool_spark", "pool"), pool);
    let reserve =
        |bytes, growths| json!({"capacity_bytes": bytes, "growths": growths, "spared_share": 1.0});
    assert_eq!(cure("reserve_by_realloc", "reserve"), reserve(2048, 800 * 7));
    assert_eq!(cure("reserve_by_copying", "reserve"), reserve(1536, 800 * 6));
    assert_eq!(cure("leak_history", "leak")["bytes_per_frame"], 200.0);
    for function in ["keep_textures", "keep_loading", "keep_pinning_name"] {
        cure(function, "keep");
    }
    let label = site(&advice, "inline_label");
    assert_eq!([&label["allocations"], &label["calls"]], [6000, 12_000]);
    assert!(label["file"].as_str().unwrap().ends_with("source.c") && number(&label["line"]) > 30.0);
    assert_eq!(label["callers"][0]["function"], "main");
    sandbox.write("advice.json", advice.to_string());
    let text = sandbox.run("report advice.json --html advice.html", 0).0;
    assert!(text.contains("inline_label at source.c:") && text.contains("300 × 56 B"), "{text}");
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(words.contains("In C: an `unheap_pool` over 19200 bytes that spills to"), "{text}");
    assert!(sandbox.read("advice.html").contains("keep_pinning_name"));

    let wrappers = advice["wrappers"].as_array().unwrap().iter().map(|it| &it["function"]);
    assert_eq!(wrappers.collect::<Vec<_>>(), ["ask", "grab", "xrealloc"]);
    // Each name keeps a page of its own, but for the first few, which lie among live blocks.
    let pins = advice["pins"]["sites"].as_array().unwrap();
    assert_eq!((pins.len(), &pins[0]["function"]), (1, &json!("keep_pinning_name")));
    assert_within(&pins[0]["blocks"], 180.0..=200.0);
    assert_within(&pins[0]["pinned_bytes"], 180.0 * 4056.0..=205.0 * 4096.0);

    // The first half has no frame of 100 blocks, so 50 find no room.
    let trials = [
        ("frame_arena_draw_list", [10_100, 100], 50),
        ("inline_label", [6000, 30], 15),
        ("pool_spark", [4000, 0], 0),
        ("reserve_by_realloc", [3600, 800], 0),
        ("reserve_by_copying", [5600, 800], 0),
    ];
    for (function, calls, spills) in trials {
        let trial = &site(&advice, function)["what_if"];
        assert_eq!((&trial["heap_calls"], &trial["spills"]), (&json!(calls), &json!(spills)));
    }
    assert_eq!(advice["what_if"]["heap_calls"], json!([29_300 + 900, 1730 + 900]));
    assert_eq!(advice["what_if"]["replayed_frames"], json!([100, 200]));
}

#[test]
fn the_code_for_a_pool_suits_its_language_and_its_threads() {
    let sandbox = Sandbox::new();
    let cases = [
        ("game::spark", "main", "In Rust: `Pool::with_capacity(31)` with `.spill_to(Global)`."),
        ("game::spark", "job", "In Rust: `SharedPool::with_capacity(31)`."),
        (
            "Game::spark(int) & [clone .isra.0]",
            "main",
            "In C++: an `unheap::pool` over 4960 bytes.",
        ),
        (
            "spark",
            "job",
            "In C: an `unheap_pool` over 4960 bytes that spills to `unheap_system()`, behind a lock.",
        ),
    ];
    for (site, freeing_thread, code) in cases {
        let frame = |id: u64| {
            let free = id.checked_sub(30).map(|old| format!("{freeing_thread},free,{old},,\n"));
            format!("main,alloc,{id},130,{site}\n{}main,frame,,,\n", free.unwrap_or_default())
        };
        sandbox.write(
            "t.csv",
            "thread,op,id,size,site\n".to_owned() + &String::from_iter((0..200).map(frame)),
        );
        let text = sandbox.run("advise t.csv --frames all", 0).0;
        assert!(Vec::from_iter(text.split_whitespace()).join(" ").contains(code), "{text}");
    }
}

#[test]
fn a_pool_in_c_has_room_for_each_size_class_and_for_alignment() {
    let sandbox = Sandbox::new();
    for (sizes, align, bytes) in [([120, 130], "", 31 * (128 + 160)), ([64, 64], "64", 31 * 128)] {
        let frame = |id: usize| {
            let free = id.checked_sub(30).map(|old| format!("free,{old},,,\n"));
            format!(
                "alloc,{id},{},{align},spark\n{}frame,,,,\n",
                sizes[id / 100],
                free.unwrap_or_default()
            )
        };
        sandbox.write(
            "t.csv",
            "op,id,size,align,site\n".to_owned() + &String::from_iter((0..200).map(frame)),
        );
        let text = sandbox.run("advise t.csv --frames all", 0).0;
        let wanted = format!("`unheap_pool` over {bytes} bytes");
        assert!(Vec::from_iter(text.split_whitespace()).join(" ").contains(&wanted), "{text}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_user_has_the_last_word_on_wrappers() {
    let sandbox = Sandbox::record_habits("-O1");
    let advice =
        sandbox.json("advise t.uht --frames all --not-wrapper grab --wrapper reserve_by_r*", 0);
    let grabs = advice["sites"].as_array().unwrap().iter().filter(|it| it["function"] == "grab");
    assert!(grabs.map(|it| number(&it["allocations"])).sum::<f64>() > 40_000.0);
    assert_eq!(site(&advice, "main")["advice"], "reserve");
    assert!(
        sandbox.run("advise t.uht --wrapper grabb", 2).1.contains("grabb: no call stack has it")
    );
    let fit = sandbox.run("fit t.uht -b tlsf --budget 1MiB", 1).0;
    assert!(fit.contains("keep_loading") && !fit.contains("grab"), "{fit}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn stripped_code_is_a_module_and_an_offset() {
    let sandbox = Sandbox::record_habits("-O2 -s -Wl,--export-dynamic-symbol=end_frame");
    let advice = sandbox.json("advise t.uht --frames all", 0);
    let inlined: Vec<_> =
        advice["sites"].as_array().unwrap().iter().filter(|it| it["advice"] == "inline").collect();
    assert_eq!(inlined.iter().map(|it| number(&it["allocations"])).sum::<f64>(), 6000.0);
    assert_eq!(
        inlined[0]["function"],
        format!("game+{:#x}", inlined[0]["offset"].as_u64().unwrap())
    );
}

#[test]
fn a_site_that_the_first_half_lacks_is_not_moved() {
    let advice = Sandbox::new()
        .advise(20, "", |frame| burst(30, 64, ["early", "late"][frame as usize / 10]));
    assert_eq!(site(&advice, "late")["advice"], "frame-arena");
    assert_eq!(site(&advice, "late")["what_if"]["advice"], "keep");
    assert_eq!(advice["what_if"]["heap_calls"], json!([600, 600]));
    assert!(advice["what_if"]["time"].is_null());
}

#[test]
fn only_live_bytes_that_keep_rising_are_a_leak() {
    let advice = Sandbox::new().advise(400, "", |frame| {
        let size = |site| if site == "autosave" { 10_000 } else { 100 };
        let new = |site| alloc(format!("{site}{frame}"), size(site), site);
        let mut rows = vec![new("steady"), new("queue"), new("freed_at_exit")];
        rows.extend(frame.checked_sub(60).map(|old| free(format!("queue{old}"))));
        rows.extend((frame % 70 == 0).then(|| new("autosave")));
        rows.extend((frame < 180).then(|| new("cache")));
        rows.extend((200..210).contains(&frame).then(|| new("level")));
        rows.extend(frame.is_power_of_two().then(|| match frame {
            1 => alloc("list", 64, "doubling"),
            _ => format!("realloc,list,{},doubling", 640 * frame),
        }));
        rows.extend(
            (0..400).filter(|_| frame == 399).map(|old| free(format!("freed_at_exit{old}"))),
        );
        rows
    });
    for leak in ["steady", "freed_at_exit", "autosave", "doubling"] {
        assert_eq!(site(&advice, leak)["advice"], "leak", "{leak}");
    }
    assert_eq!(
        site(&advice, "steady")["leak"],
        json!({"grown_bytes": 39_900, "bytes_per_frame": 100.0, "is_accepted": false})
    );
    assert_eq!(
        ["queue", "cache", "level"].map(|it| &site(&advice, it)["advice"]),
        ["pool", "keep", "keep"]
    );
}

#[test]
fn a_leak_is_no_larger_than_it_grew() {
    // A log that gains 100 bytes in each frame doubles last in frame 655.
    let capacity = |frame: u64| (100 * frame + 100).next_power_of_two();
    let advice = Sandbox::new().advise(700, "", |frame| match frame {
        0 => vec![alloc("log", capacity(0), "log")],
        _ if capacity(frame) == capacity(frame - 1) => Vec::new(),
        _ => vec![format!("realloc,log,{},log", capacity(frame))],
    });
    assert_within(&site(&advice, "log")["leak"]["grown_bytes"], 65_536.0..=131_072.0);
}

#[test]
fn a_pool_may_be_filled_before_the_frames_that_are_studied() {
    let advice = Sandbox::new().advise(50, "--frames 1..", |frame| match frame {
        0 => (0..1000).map(|id| alloc(id, 64, "unit")).collect(),
        _ => vec![free(frame), alloc(frame, 64, "unit")],
    });
    assert_eq!(site(&advice, "unit")["pool"]["capacity"], 1000);
}

#[test]
fn neither_three_temporaries_nor_a_rare_spike_call_for_a_reserve() {
    let advice = Sandbox::new().advise(40, "", |_| {
        let mut rows = Vec::from([6000, 8000, 24_000].map(|size| alloc(size, size, "decode")));
        rows.extend([6000, 8000, 24_000].map(free));
        let mut lists = burst(50, 16, "lists");
        lists.splice(50..50, (1..=20).map(|step| format!("realloc,0,{},lists", 400 * step)));
        [rows, lists].concat()
    });
    assert_eq!(site(&advice, "decode")["buffers"], 120);
    assert!(["decode", "lists"].iter().all(|it| site(&advice, it)["reserve"].is_null()));
}

#[test]
fn frames_leave_out_loading_and_top_limits_the_moves() {
    let frame = |frame| match frame {
        0 => burst(5000, 64, "load"),
        _ => [burst(3000, 64, "many"), burst(20, 64, "few")].concat(),
    };
    let advice = Sandbox::new().advise(9, "--frames 1.. --top 1", frame);
    let sites = advice["sites"].as_array().unwrap();
    assert_eq!(sites.iter().map(|it| &it["allocations"]).collect::<Vec<_>>(), [24_000, 160]);
    assert_eq!(advice["what_if"]["learnt_frames"], json!([1, 5]));
    assert_eq!(advice["what_if"]["heap_calls"], json!([24_160, 160]));
}

#[test]
fn tags_and_sizes_stand_in_for_sites_and_events_for_frames() {
    let sandbox = Sandbox::new();
    let rows = "alloc,1,40,\nfree,1,,\nalloc,1,900,ai\nfree,1,,\n".repeat(50);
    sandbox.write("t.csv", format!("op,id,size,tag\n{rows}"));
    let advice = sandbox.json("advise t.csv", 0);
    for (function, kind) in [("33 to 48 bytes", "size"), ("ai", "tag")] {
        let site = site(&advice, function);
        assert_eq!([&site["kind"], &site["advice"]], [kind, "inline"]);
    }
    assert_eq!(advice["what_if"]["heap_calls"], json!([100, 0]));
    let text = sandbox.run("advise t.csv", 0).0;
    assert!(text.contains("no call sites") && text.contains("no frames"), "{text}");
}

#[test]
fn a_pool_outlasts_the_longest_lifetime_that_a_trace_can_declare() {
    let advice = Sandbox::new().advise(61_000, "", |frame| match (frame, frame % 1000) {
        (0, _) => vec![alloc("first", 64, "unit"), alloc("other", 64, "unit")],
        (_, 0) => vec![free("other"), alloc("other", 64, "unit")],
        _ => Vec::new(),
    });
    assert_eq!(site(&advice, "unit")["what_if"]["heap_calls"], json!([60, 0]));
}

#[test]
fn a_back_end_that_fails_costs_only_the_times() {
    let sandbox = Sandbox::new();
    sandbox.advise(10, "", |_| burst(30, 100_000, "big"));
    let advice = sandbox.json("advise t.csv -b tlsf:heap=1MiB", 1);
    assert_eq!(site(&advice, "big")["advice"], "frame-arena");
    assert!(site(&advice, "big")["ns"].is_null() && advice["failure"].is_object());
}

#[test]
fn what_a_workload_leaves_on_the_heap_can_be_rewritten() {
    for workload in ["paths:frames=20", "churn:frames=20"] {
        let advice = Sandbox::new().json(&format!("advise {workload} --top 100"), 0);
        let calls = &advice["what_if"]["heap_calls"];
        assert!(number(&calls[1]) < number(&calls[0]), "{workload}: {calls}");
    }
}

#[test]
fn the_costliest_site_comes_first_though_it_has_no_cure() {
    let sandbox = Sandbox::new();
    // A back end that fails leaves the ranking to the count of calls, which has no noise.
    sandbox.advise(20, "", |frame| {
        let replace =
            |id: u64| [free(format!("t{id}")), alloc(format!("t{id}"), 9000 + 900 * id, "stream")];
        let streamed =
            (0..200).flat_map(|id| replace(id).into_iter().skip(usize::from(frame == 0)));
        streamed.chain(burst(20, 64, "draw")).collect()
    });
    let text = sandbox.run("advise t.csv -b tlsf:heap=1MiB --top 1 --json a.json", 1).0;
    let advice: Value = serde_json::from_str(&sandbox.read("a.json")).unwrap();
    assert_eq!(
        [&advice["sites"][0]["function"], &advice["sites"][0]["advice"]],
        ["stream", "keep"]
    );
    assert!(text.contains("1: stream. No arena") && text.contains("2: draw."), "{text}");
}

#[test]
fn marked_loading_in_the_middle_is_left_out() {
    let advice = Sandbox::new().advise(41, "", |frame| match frame {
        0 => [vec!["play,,,".into()], burst(30, 64, "draw")].concat(),
        30 => [vec!["loading,,,".into()], burst(500, 64, "load")].concat(),
        31 => [vec!["play,,,".into()], burst(30, 64, "draw")].concat(),
        _ => burst(30, 64, "draw"),
    });
    assert_eq!(advice["play"]["basis"], "marks");
    assert_eq!(advice["sites"].as_array().unwrap().len(), 1);
    assert_eq!(site(&advice, "draw")["allocations"], 40 * 30);
    assert_eq!(advice["what_if"]["heap_calls"], json!([20 * 60, 0]));
}

#[test]
fn play_with_no_calls_has_nothing_to_change() {
    let sandbox = Sandbox::new();
    let advice = sandbox.advise(30, "", |frame| match frame {
        0 => [vec!["loading,,,".into()], burst(500, 64, "load")].concat(),
        1 => vec!["play,,,".into()],
        _ => Vec::new(),
    });
    assert_eq!(advice["sites"], json!([]));
    let text = sandbox.run("advise t.csv", 0).0;
    assert!(text.contains("nothing to change") && text.contains("frames 1 to 29"), "{text}");
}
