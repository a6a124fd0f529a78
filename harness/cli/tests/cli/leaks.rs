//! Leaks in recorded games, as `soak` and `advise` report them.

use serde_json::{Value, json};

use crate::soak::{after_laps, write_game};
use crate::{Sandbox, assert_within, number};

const DOOM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpora/doom.uht");
const FREECIV: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpora/freeciv.uht");

#[cfg(target_arch = "x86_64")]
impl Sandbox {
    /// Holds `game`, built from `lifetimes.c`.
    pub(crate) fn with_lifetimes() -> Self {
        let sandbox = Self::new();
        let include = concat!(env!("CARGO_MANIFEST_DIR"), "/../record/include");
        std::os::unix::fs::symlink(include, sandbox.0.path().join("include")).unwrap();
        let flags = "-O1 -g -fno-builtin -DUNHEAP_ENABLE -Iinclude -o game";
        sandbox.compile(include_str!("programs/lifetimes.c"), flags);
        sandbox
    }

    /// Writes `t.uht`.
    pub(crate) fn record_scene(&self, scene: &str) {
        self.run(&format!("record --stacks -o t.uht -- ./game {scene}"), 0);
    }
}

fn names(leaks: &Value) -> Vec<&Value> {
    leaks.as_array().unwrap().iter().map(|leak| &leak["name"]).collect()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_rare_leak_is_a_finding_for_every_seed_however_short_the_soak() {
    let sandbox = Sandbox::with_lifetimes();
    for seed in 1..=30 {
        sandbox.record_scene(&format!("rare_leak {seed}"));
        let result = sandbox.json("soak t.uht --frames 600..3600 -b system --time 1ms", 1);
        assert_eq!(names(&result["traces"][0]["leaks"]), ["remember"], "seed {seed}");
        assert_eq!(result["results"][0]["verdict"], "growing");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_log_that_doubles_is_a_leak_at_the_rate_that_it_fills() {
    let sandbox = Sandbox::with_lifetimes();
    sandbox.record_scene("growing_log");
    let result = after_laps(&sandbox, "t.uht --frames 600..3600 -b system", 18.0);
    let leaks = &result["traces"][0]["leaks"];
    assert_eq!(names(leaks), ["append_log"]);
    assert_within(&leaks[0]["bytes_per_frame"], 1990.0..=2010.0);
    // The recorder may see the last writes only after the last frame, and then no lap has them.
    let row = &result["results"][0];
    let written =
        number(&row["history"][5]["touched_bytes"]) - number(&row["history"][4]["touched_bytes"]);
    assert!((1e6..7e6).contains(&written), "{written}");
    assert_within(&row["growth"]["bytes_per_lap"], 0.8 * written..=1.2 * written);
    assert_eq!(names(&sandbox.json("advise t.uht", 0)["leaks"]), ["append_log"]);
}

#[test]
fn a_ring_that_is_still_filling_is_a_leak_until_it_is_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write("doom.uht", std::fs::read(DOOM).unwrap());
    let soak = "soak doom.uht --frames 300..1400 -b system --time 1ms";
    let text = Vec::from_iter(sandbox.run(soak, 1).0.split_whitespace()).join(" ");
    assert!(text.contains("in an hour of play, if it never levels off"), "{text}");
    assert!(text.contains("--accept-leak P_TrueArchiveThinkers"), "{text}");

    let accepting = "doom.uht --frames 300..1400 -b system --accept-leak P_TrueArchiveThinkers";
    let result = after_laps(&sandbox, accepting, 20.0);
    assert_eq!(result["traces"][0]["leaks"][0]["is_accepted"], true);
    assert_eq!(result["results"][0]["verdict"], "stable");
    assert_eq!(result["results"][0]["history"][19]["leaked_bytes"], 0);
}

#[test]
fn accepting_a_site_that_the_trace_lacks_is_an_error() {
    let sandbox = Sandbox::new();
    write_game(&sandbox, 64);
    for command in ["soak t.csv --time 1ms", "advise t.csv"] {
        let error = sandbox.run(&format!("{command} --accept-leak log_evnet"), 2).1;
        assert!(error.contains("log_evnet: no site has that name"), "{error}");
    }
    let advice = sandbox.json("advise t.csv --accept-leak log_event", 0);
    assert_eq!(advice["leaks"][0]["is_accepted"], true);
    assert!(advice["sites"].as_array().unwrap().iter().all(|site| site["advice"] != "leak"));
}

#[test]
fn cities_that_are_founded_in_play_are_no_leak() {
    let sandbox = Sandbox::new();
    sandbox.write("t.uht", std::fs::read(FREECIV).unwrap());
    assert_eq!(sandbox.json("soak t.uht -b system --time 1ms", 1)["traces"][0]["leaks"], json!([]));
}
