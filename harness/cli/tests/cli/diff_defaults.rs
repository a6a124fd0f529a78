//! What `unheap diff` passes and fails with no flags.

use serde_json::{Value, json};

use crate::Sandbox;

/// Each regression's figure, and the first site that it names.
pub(crate) fn regressions(diff: &Value) -> Vec<[&str; 2]> {
    let worse =
        diff["changes"].as_array().unwrap().iter().filter(|it| it["outcome"] == "regression");
    worse
        .map(|it| [&it["figure"], &it["sites"][0]["name"]].map(|it| it.as_str().unwrap_or("")))
        .collect()
}

fn corpus(game: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../corpora/{game}.uht", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A CSV with a call at each site for each of its counts in each frame.
pub(crate) fn game(frames: usize, counts: impl Fn(usize) -> Vec<usize>) -> String {
    let calls = |(site, count): (usize, usize)| {
        format!("alloc,a,{},f{site}\nfree,a,,\n", 8 * site + 8).repeat(count)
    };
    let frame = |number| {
        counts(number).into_iter().enumerate().map(calls).collect::<String>() + "frame,,,\n"
    };
    format!("op,id,size,site\n{}", (0..frames).map(frame).collect::<String>())
}

#[test]
fn each_kind_of_regression_names_its_site() {
    let sandbox = Sandbox::with_phases(&[
        ("old", "play 1000 100"),
        ("short", "play 850 100"),
        ("busy", "play 1000 100 3 100"),
        ("hitch", "play 1000 100 120 2000"),
        ("once", "play 1000 100 1000 2000"),
        ("large", "play 1000 200"),
        ("leak", "play 1000 100 0 0 48"),
    ]);
    let diff = |arguments: &str, status| sandbox.json(&format!("diff {arguments}"), status);
    assert_eq!(diff("old.uht short.uht", 0)["sites"], json!([]));
    diff("short.uht old.uht", 0);
    let busy = diff("old.uht busy.uht", 1);
    assert!(regressions(&busy).contains(&["allocations in the mean frame", "hitch"]));
    assert!(
        regressions(&diff("old.uht hitch.uht", 1))
            .contains(&["allocations in a new hitch", "hitch"])
    );
    let once = diff("old.uht once.uht", 1);
    assert!(regressions(&once).contains(&["allocations in a new hitch", "hitch"]));
    assert!(once["verdict"].to_string().contains("at frame 500"));
    let large = diff("old.uht large.uht", 1);
    assert_eq!(regressions(&large), [["peak live bytes", "load_textures"]]);
    assert_eq!(large["sites"][0]["name"], "load_textures");
    assert_eq!(
        regressions(&diff("old.uht leak.uht", 1)),
        [["bytes newly leaked in a frame", "remember"]]
    );
    diff("old.uht leak.uht --accept-leak remember", 0);
    diff("leak.uht leak.uht", 0);
    diff("old.uht once.uht --frames 600..", 0);

    let (better, _) = sandbox.run("diff busy.uht old.uht", 0);
    assert!(better.contains("From hitch (-33") && better.contains("Sites that fell"), "{better}");
}

#[test]
fn a_game_that_costs_more_as_it_goes_on_may_be_played_for_any_length() {
    let sandbox = Sandbox::new();
    sandbox.write("short.csv", game(100, |frame| vec![20 + frame / 4]));
    sandbox.write("long.csv", game(400, |frame| vec![20 + frame / 4]));
    sandbox.run("diff short.csv long.csv", 0);
}

#[test]
fn an_old_burst_hides_no_new_one_from_another_site() {
    let sandbox = Sandbox::new();
    let burst = |frame, at| if frame == at { 2000 } else { 0 };
    sandbox.write("old.csv", game(3000, |frame| vec![50, burst(frame, 900)]));
    sandbox.write("new.csv", game(3000, |frame| vec![50, burst(frame, 900), burst(frame, 1500)]));
    sandbox.write("renamed.csv", game(3000, |frame| vec![50, 0, burst(frame, 900)]));
    assert_eq!(
        regressions(&sandbox.json("diff old.csv new.csv", 1)),
        [["allocations in a new hitch", "f2"]]
    );
    sandbox.run("diff old.csv renamed.csv", 0);
}

#[test]
fn a_rise_counts_if_it_is_beyond_the_noise_that_was_measured() {
    let sandbox = Sandbox::new();
    let uneven =
        |seed: usize, frame: usize| (frame / 10 + seed).wrapping_mul(2_654_435_761) % 1009 / 10;
    sandbox.write("steady.csv", game(200, |_| vec![50]));
    sandbox.write("steady+8.csv", game(200, |_| vec![50, 4]));
    sandbox.write("uneven.csv", game(200, |frame| vec![uneven(0, frame)]));
    sandbox.write("uneven+8.csv", game(200, |frame| vec![uneven(0, frame), 4]));
    sandbox.write("other+8.csv", game(200, |frame| vec![uneven(0, 199 - frame), 4]));
    sandbox.run("diff steady.csv steady+8.csv", 1);
    sandbox.run("diff uneven.csv uneven+8.csv", 1);
    assert_eq!(sandbox.json("diff uneven.csv other+8.csv", 0)["changes"][0]["outcome"], "noise");
}

#[test]
fn runs_of_different_lengths_with_no_frames_get_no_verdict() {
    let sandbox = Sandbox::new();
    let run = |name: &str, turns: usize, extra: usize| {
        let call = |turn: usize, size: usize| {
            format!("alloc,a,{size},{turn}000000\nfree,a,,{turn}000000\n")
        };
        let turn =
            |turn| (1..=20).chain(std::iter::repeat_n(1, extra)).map(move |size| call(turn, size));
        sandbox.write(
            name,
            format!("op,id,size,time_ns\n{}", (0..turns).flat_map(turn).collect::<String>()),
        );
    };
    run("old.csv", 200, 0);
    run("longer.csv", 300, 0);
    run("worse.csv", 200, 10);
    assert!(sandbox.run("diff old.csv longer.csv", 2).1.contains("different lengths"));
    sandbox.run("diff old.csv worse.csv", 1);
    for name in ["old.csv", "longer.csv"] {
        sandbox.write(name, sandbox.read(name).replace("time_ns", "remark"));
    }
    assert!(sandbox.run("diff old.csv longer.csv", 2).1.contains("different lengths"));
}

#[test]
fn different_programs_and_workloads_are_bad_input() {
    let sandbox = Sandbox::new();
    for game in ["minetest", "doom"] {
        sandbox.write(game, corpus(game));
        sandbox.run(&format!("compare {game} -b null --pass time --runs 1 --json {game}.json"), 0);
    }
    for (arguments, words) in [
        ("minetest doom", "different programs, minetestserver and dsda-doom"),
        ("minetest.json doom.json", "different programs"),
        ("churn:frames=9 spikes:frames=9", "different workloads"),
    ] {
        let (_, error) = sandbox.run(&format!("diff {arguments}"), 2);
        assert!(error.contains(words), "{error}");
    }
}

/// A comparison of one plug-in, with these runs.
fn timed(runs: [f64; 9]) -> String {
    let spread = json!({"low": runs[1], "high": runs[7], "confidence": 0.96, "runs": runs});
    let row =
        json!({"trace": "t", "backend": "mine", "ns_per_op": runs[4], "ns_per_op_spread": spread});
    json!({"schema": 1, "results": [row]}).to_string()
}

#[test]
fn a_slowdown_fails_if_its_intervals_are_far_apart() {
    let sandbox = Sandbox::new();
    let tight = [98., 99., 99., 100., 100., 101., 101., 102., 140.];
    let loose = [70., 75., 80., 90., 100., 120., 130., 150., 300.];
    for (runs, status) in [(tight, 1), (loose, 0)] {
        sandbox.write("old.json", timed(runs));
        sandbox.write("new.json", timed(runs.map(|ns| ns * 1.38)));
        sandbox.run("diff old.json new.json", status);
    }
}

#[test]
fn a_baseline_that_timed_loading_too_serves_for_memory_and_says_why_not_for_time() {
    let sandbox = Sandbox::new();
    let arguments = "compare churn:frames=20 -b tlsf --pass time,memory --runs 1 --no-huge-pages";
    let mut old = sandbox.json(&format!("{arguments} --frames all"), 0);
    sandbox.write("all.json", old.to_string());
    old["traces"][0].as_object_mut().unwrap().remove("play");
    sandbox.write("old.json", old.to_string());
    sandbox.run(&format!("{arguments} --json play.json"), 0);
    let (text, warnings) = sandbox.run("diff old.json play.json", 0);
    assert!(text.contains("peak footprint") && !text.contains("time per call"));
    assert!(warnings.contains("old.json timed loading or shutdown too"), "{warnings}");
    assert!(sandbox.run("diff old.json all.json", 0).0.contains("time per call"));
}

#[test]
fn a_slowdown_is_put_down_to_the_machine_only_if_other_code_shows_it() {
    let sandbox = Sandbox::new();
    let write = |name: &str, backends: [&str; 2], calls: u64, ns: f64| {
        let per_frame = ns * calls as f64;
        let row = |backend| json!({"trace": "t", "backend": backend, "calls": calls, "ns_per_op": ns, "ns_per_frame": per_frame});
        sandbox.write(name, json!({"schema": 1, "results": backends.map(row)}).to_string());
    };
    for (backends, calls, ns, status) in [
        (["system", "arena"], 1000, 140.0, 0),
        (["arena:frame=1MiB", "arena"], 1000, 140.0, 1),
        (["system", "arena"], 900, 140.0, 1),
        (["system", "arena"], 1670, 100.0, 1),
    ] {
        write("old.json", backends, 1000, 100.0);
        write("new.json", backends, calls, ns);
        sandbox.run("diff old.json new.json", status);
    }
}

#[test]
fn a_thread_on_its_own_timer_is_no_new_site_on_a_slower_machine() {
    let game = |frame_ms: usize, mix_ms: usize| {
        let row = |ms: usize| {
            let call =
                |site, size| format!("alloc,a,{size},{site},{ms}000000\nfree,a,,,{ms}000000\n");
            let frame = call("update", 8).repeat(100) + &format!("frame,,,,{ms}000000\n");
            let parts = [(mix_ms, call("mix", 99)), (frame_ms, frame)];
            String::from_iter(parts.into_iter().filter(|it| ms.is_multiple_of(it.0)).map(|it| it.1))
        };
        format!("op,id,size,site,time_ns\n{}", String::from_iter((1..=100 * frame_ms).map(row)))
    };
    let sandbox = Sandbox::new();
    [("old", 1, 4), ("slower", 4, 4), ("busier", 1, 1)]
        .into_iter()
        .for_each(|(name, frame_ms, mix_ms)| sandbox.write(name, game(frame_ms, mix_ms)));
    let flags = "--no-new-sites --allocation-threshold 50%";
    sandbox.run(&format!("diff old slower {flags}"), 0);
    let diff = sandbox.json(&format!("diff old busier {flags}"), 1);
    assert_eq!(regressions(&diff), [["call paths that allocate in most frames", "mix"]]);
}
