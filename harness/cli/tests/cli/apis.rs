//! Built-in back ends are called as the trace's game could call them.

use serde_json::json;

use crate::{Sandbox, number};

const QUICKLY: &str = "--pass memory --runs 1";

#[test]
fn a_trace_that_cannot_tell_gives_no_sizes_unless_the_user_says_so() {
    let sandbox = Sandbox::new();
    let commands = [
        (format!("compare {QUICKLY}"), "/traces/0/api"),
        ("fit".to_owned(), "/api"),
        ("advise".to_owned(), "/api"),
        ("soak --time 100ms".to_owned(), "/api"),
    ];
    for (command, key) in commands {
        for (flag, api, words) in [("", "malloc", "no size"), ("--api rust", "rust", "from Rust")] {
            let arguments = format!("{command} churn:frames=5 -b arena {flag} --json r.json");
            let report = sandbox.command(&arguments).output().unwrap().stdout;
            let report = String::from_utf8(report).unwrap();
            assert!(
                Vec::from_iter(report.split_whitespace()).join(" ").contains(words),
                "{report}"
            );
            let result: serde_json::Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
            assert_eq!(result.pointer(key).unwrap(), api, "{arguments}");
        }
    }
}

#[test]
fn the_choice_reaches_the_allocator() {
    let sandbox = Sandbox::new();
    // A C game cannot resize an over-aligned block where it lies, so for a moment it has two.
    let rows = "op,id,size,align\nalloc,a,40000000,64\nrealloc,a,39999999,\nfree,a,,\n";
    sandbox.write("t.csv", rows);
    for backend in ["mimalloc", "jemalloc", "arena"] {
        let peak = |api: &str| {
            let rows = sandbox.compare(&format!("t.csv -b {backend} {QUICKLY} --api {api}"), 0);
            number(&rows[0]["peak_footprint_bytes"])
        };
        let (as_c, as_rust) = (peak("malloc"), peak("rust"));
        assert!(as_c > 75e6 && as_rust < 50e6, "{backend}: {as_c} and {as_rust}");
    }
}

#[test]
fn an_imported_trace_is_rusts_if_its_stacks_begin_there() {
    let sandbox = Sandbox::new();
    for (function, api) in [("std::rt::lang_start_internal", "rust"), ("alloc::vec::f", "malloc")] {
        sandbox.write("t.csv", format!("op,id,size,site\nalloc,a,8,{function}\n"));
        assert_eq!(sandbox.json("stat t.csv", 0)["api"], api);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_recording_knows_a_rust_game_from_a_c_game_with_a_rust_library() {
    let sandbox = Sandbox::new();
    let rustc = |flags: &str| {
        let mut command = assert_cmd::Command::new("rustc");
        command.current_dir(&sandbox.0).arg("game.rs").args(flags.split(' ')).assert().success();
    };
    let recorded_api = || {
        sandbox.run("record -o t.uht -- ./game", 0);
        sandbox.run("convert t.uht -o copy.uht --allow-partial", 0);
        sandbox.json("stat copy.uht", 0)["api"].clone()
    };
    let play = r#"#[no_mangle] pub extern "C" fn play() { std::hint::black_box(vec![1]); }"#;
    sandbox.write("game.rs", format!("{play} fn main() {{ play() }}"));
    for flags in ["-g", "-O -Clto -Cpanic=abort"] {
        rustc(flags);
        assert_eq!(recorded_api(), "rust", "{flags}");
    }
    rustc("--crate-type staticlib -Adead_code");
    sandbox.compile("void play(void); int main(void) { play(); }", "libgame.a -o game");
    assert_eq!(recorded_api(), "malloc");
}

#[test]
fn check_tries_both_ways() {
    let result = Sandbox::new().json("check churn:frames=2 -b jemalloc -b system --time 1ms", 0);
    assert_eq!(result["results"][0]["apis"], json!(["malloc", "rust"]));
    assert_eq!(result["results"][1]["apis"], json!([]));
}

#[test]
fn diff_warns_of_a_back_end_that_was_called_in_two_ways() {
    let sandbox = Sandbox::new();
    for api in ["malloc", "rust"] {
        let compare = format!("compare churn:frames=5 -b system -b jemalloc {QUICKLY}");
        sandbox.run(&format!("{compare} --api {api} --json {api}.json"), 0);
    }
    let warnings = |pair: &str| {
        let output = sandbox.command(&format!("diff {pair} --json -")).output().unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["warnings"].to_string()
    };
    assert!(warnings("rust.json malloc.json").contains("The calls to jemalloc differ"));
    assert!(!warnings("rust.json rust.json").contains("The calls"));
}
