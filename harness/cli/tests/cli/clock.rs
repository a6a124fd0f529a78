//! An allocator sees the game's time, though the replay runs flat out.

use crate::{MIB, Sandbox, assert_within, number};

const HEADER: &str = "thread,op,id,size,time_ns\n";

/// Two threads load 32 MiB in turn, with some seconds of light play between.
fn loads_in_turn(seconds: u64) -> String {
    let load = |thread: u64, ns: u64| {
        let rows =
            |op: &'static str| (0..1024).map(move |id| format!("{thread},{op},{id},32768,{ns}\n"));
        String::from_iter(rows("alloc").chain(rows("free")))
    };
    let frame = |frame: u64| {
        let pair = |call: u64| {
            format!(
                "0,alloc,a,{},{ns}\n0,free,a,,{ns}\n",
                20_000 + 3000 * call,
                ns = frame * 16_000_000
            )
        };
        String::from_iter((0..60).map(pair))
    };
    let play = String::from_iter((1..seconds * 60).map(frame));
    format!("{HEADER}{}{play}{}", load(0, 0), load(1, seconds * 1_000_000_000))
}

#[test]
fn purge_timers_fire_as_they_did_in_the_game() {
    let sandbox = Sandbox::new();
    sandbox.write("long.csv", loads_in_turn(30));
    sandbox.write("short.csv", loads_in_turn(1));
    let rows =
        sandbox.compare("long.csv short.csv -b jemalloc --pass memory --runs 1 --no-huge-pages", 0);
    assert_within(&rows[0]["peak_footprint_bytes"], 32.0 * MIB..=50.0 * MIB);
    assert_within(&rows[1]["peak_footprint_bytes"], 64.0 * MIB..=90.0 * MIB);
    let fit = sandbox.json("fit long.csv -b jemalloc --no-huge-pages", 0);
    assert_within(&fit["results"][0]["min_budget_bytes"], 32.0 * MIB..=52.0 * MIB);
}

#[test]
fn every_clock_shows_the_recorded_time_in_every_pass_and_in_a_soak() {
    let sandbox = Sandbox::new();
    let hour = |hour: u64| {
        format!(
            "0,alloc,a,77,{ns}\n0,free,a,,{ns}\n0,frame,,,{ns}\n",
            ns = hour * 3_600_000_000_000
        )
    };
    sandbox.write("t.csv", format!("{HEADER}{}", String::from_iter((0..20).map(hour))));
    let check = "static long last[3]; struct timespec a, b; \
        clock_gettime(CLOCK_MONOTONIC, &a); clock_gettime(CLOCK_REALTIME_COARSE, &b); \
        long now[] = {a.tv_sec, b.tv_sec, time(0)}; \
        for (int i = 0; i < 3; last[i] = now[i], i++) \
            if (size == 77 && call > 2 && call <= 20 && labs(now[i] - last[i] - 3600) > 60) abort()";
    sandbox.plugin("timer", &[&format!("ON_ALLOC={check}")]);
    sandbox.run("compare t.csv -b plugin:timer.so --pass time,latency,memory --runs 1", 0);
    let soak = crate::soak::after_laps(&sandbox, "t.csv -b plugin:timer.so", 1.0);
    assert_eq!(soak["results"][0]["status"], "ok");
}

#[test]
fn a_back_end_with_its_own_thread_is_given_real_time() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", loads_in_turn(2));
    let threaded = "jemalloc:background_thread=true,dirty_decay_ms=200,muzzy_decay_ms=0";
    let arguments = format!(
        "compare t.csv -b {threaded} -b system --pass memory --runs 1 --no-huge-pages --json r.json"
    );
    assert!(sandbox.run(&arguments, 0).0.contains("has a thread of its own"));
    let rows = sandbox.json("report r.json", 0)["results"].clone();
    assert_eq!(
        [&rows[0]["has_background_thread"], &rows[1]["has_background_thread"]],
        [true, false]
    );
    assert!(number(&rows[0]["peak_footprint_bytes"]) < 50.0 * MIB);
}
