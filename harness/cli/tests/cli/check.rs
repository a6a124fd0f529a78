//! `unheap check`, on an allocator into which one fault at a time is planted.

use std::process::Output;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use serde_json::Value;

use crate::{Sandbox, number};

const ON_FAULTY: &str = "-b plugin:./faulty.so";

fn of_kind(result: &Value, kind: &str) -> Value {
    let mut findings = result["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["kind"] == kind).unwrap_or_else(|| panic!("{result:#}")).clone()
}

/// Searches generated traces until they show all that is wanted.
#[track_caller]
fn search(sandbox: &Sandbox, options: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    sandbox.run_until(&format!("check {options}"), ["3s", "8s", "5m"], 1, |result, _| {
        is_wanted(result)
    })
}

/// The fewest events that any back end played without fault.
fn events_played(result: &Value) -> u64 {
    let results = result["results"].as_array().unwrap().iter();
    results.map(|checked| checked["events"].as_u64().unwrap()).min().unwrap()
}

/// Finds the fault, shrinks it, and finds it again by the command that it prints.
#[track_caller]
fn assert_found(fault: &str, options: &str, kind: &str, most_events: f64) -> Value {
    let sandbox = Sandbox::with_fault(fault);
    let is_short = |result: &Value| {
        kinds(result).contains(&kind) && number(&of_kind(result, kind)["events"]) <= most_events
    };
    let finding = of_kind(&search(&sandbox, &format!("{ON_FAULTY} {options}"), is_short), kind);
    let stat = sandbox.json(&format!("stat {}", finding["trace"].as_str().unwrap()), 0);
    assert_eq!(stat["events"], finding["events"]);
    let again = finding["command"].as_str().unwrap().strip_prefix("unheap ").unwrap();
    of_kind(&sandbox.json(&format!("{again} --time 5m"), 1), kind);
    finding
}

#[test]
fn a_realloc_that_loses_contents_is_shrunk_to_two_events() {
    let finding = assert_found("COPIES_AT_MOST_64_KIB", "", "realloc", 2.0);
    assert_eq!((&finding["event"], &finding["repeat"]), (&2.into(), &1.into()));
    assert!(finding["calls"][1].as_str().unwrap().contains("realloc(#0, "));
}

#[test]
fn a_fault_that_needs_a_thread_to_end_is_found() {
    let finding = assert_found("ENDING_THREAD_LOSES_ITS_CACHE", "", "capacity", 4.0);
    assert!(finding["heap_bytes"].is_u64());
}

#[test]
fn a_fault_that_needs_many_calls_is_a_few_that_repeat() {
    assert_found("LOSES_ONE_FREE_IN_500", "", "capacity", 4.0);
}

#[test]
fn a_leak_is_found() {
    assert_found("NEVER_FREES_LARGE_BLOCKS -DGROWS", "", "footprint", 4.0);
}

#[test]
fn a_crash_when_the_system_refuses_memory_is_found() {
    let finding = assert_found("TRUSTS_MALLOC -DGROWS", "--without footprint", "crash", 20.0);
    assert_eq!(finding["starved"], true);
    assert!(finding["detail"].as_str().unwrap().contains("signal 11"));
}

#[test]
fn a_hang_is_found() {
    assert_found("KEEPS_THE_LOCK_WHEN_FULL", "--without capacity", "hang", 20.0);
}

#[test]
fn threads_really_run_at_once() {
    let sandbox = Sandbox::new();
    // It aborts if a second thread enters while one lingers.
    let on_alloc = "ON_ALLOC=static atomic_int in; if (in++) abort(); usleep(20); in--";
    sandbox.plugin("shy", &["THREAD_SAFE", on_alloc]);
    let quickly = "-b plugin:./shy.so --without footprint,capacity";
    let finding = of_kind(&search(&sandbox, quickly, |result| kinds(result) == ["crash"]), "crash");
    assert_eq!(finding["threads_at_once"], true);
}

#[test]
fn sound_allocators_are_passed_with_no_folder() {
    let sandbox = Sandbox::with_fault("NONE");
    let check = format!("check {ON_FAULTY} -b system -b arena -b tlsf");
    // The first sweep alone has so many, and the probes of the heaps have a few hundred.
    let result =
        sandbox.run_until(&check, ["4s", "1m"], 0, |result, _| events_played(result) > 21_000);
    assert_eq!(result["findings"], Value::Array(vec![]));
    // The plug-in's thread caches can hold all of a small heap, so it may refuse.
    let mut notes = result["notes"].as_array().unwrap().iter().filter_map(Value::as_str);
    assert_eq!(notes.find(|note| note.contains("refused") && !note.starts_with("plugin")), None);
    assert_eq!(result["results"][0]["heaps_bytes"].as_array().unwrap().len(), 6);
    assert!(!sandbox.0.path().join("unheap-findings").exists());
}

#[test]
fn a_surprising_null_is_only_a_note() {
    let sandbox = Sandbox::new();
    sandbox.plugin("picky", &["ON_ALLOC=if (size == 48) return NULL"]);
    sandbox.trace(["0,alloc,a,32,", "0,alloc,b,48,"].map(String::from));
    let result = sandbox.json("check t.csv -b plugin:./picky.so --time 1s", 0);
    assert!(result["notes"][0].as_str().unwrap().contains("refused alloc(48, align 16)"));
}

#[test]
fn a_given_trace_is_checked_alone_and_shrunk_from_any_length() {
    let sandbox = Sandbox::with_fault("COPIES_WHOLE_WORDS");
    let churn = (0..120_000).map(|i| ["0,alloc,a,40,", "0,free,a,,"][i % 2].to_owned());
    sandbox.trace(churn.clone());
    let passed = sandbox.json(&format!("check t.csv {ON_FAULTY} --time 1s"), 0);
    assert!(events_played(&passed) >= 120_000);
    sandbox.trace(churn.chain(["0,alloc,b,301,", "0,realloc,b,999,"].map(String::from)));
    let (text, _) =
        sandbox.run(&format!("check t.csv {ON_FAULTY} --time 5m --save a/b --json r.json"), 1);
    let finding = of_kind(&serde_json::from_str(&sandbox.read("r.json")).unwrap(), "realloc");
    assert_eq!((&finding["events"], &finding["source_event"]), (&2.into(), &120_002.into()));
    assert!(
        text.contains("byte 296 of #0") && text.contains("unheap check a/b/realloc-"),
        "{text}"
    );
}

#[test]
fn a_fuzzers_input_is_a_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("crash-1", Vec::from_iter(b"UHF1".iter().copied().chain(0..200)));
    let events = sandbox.json("stat crash-1", 0)["events"].as_u64().unwrap();
    let played = events_played(&sandbox.json("check crash-1 -b system --time 1s", 0));
    assert!(events > 20 && played >= events, "{played} of {events}");
}

#[test]
fn what_cannot_be_checked_or_saved_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    for (arguments, words) in [
        ("-b null", "only addresses"),
        ("-b plugin:./missing.so", "missing.so"),
        ("-b system --save file/x", "give --save a folder"),
        ("-b system --without crash", "possible values"),
        ("missing.csv", "no such file"),
    ] {
        let (_, error) = sandbox.run(&format!("check {arguments}"), 2);
        assert!(error.contains(words), "{error}");
    }
}

impl Sandbox {
    /// Gives a search the first `--time`, and then each longer one if a slow machine has not yet shown
    /// what is wanted in the result and in the report.
    #[track_caller]
    pub(crate) fn run_until(
        &self,
        arguments: &str,
        times: impl IntoIterator<Item = &'static str>,
        status: i32,
        is_wanted: impl Fn(&Value, &str) -> bool,
    ) -> Value {
        let mut printed = String::new();
        for time in times {
            let arguments = format!("{arguments} --seed 1 --time {time} --json r.json");
            let output = self.command(&arguments).output().unwrap();
            printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            if output.status.code() == Some(status) {
                let result = serde_json::from_str(&self.read("r.json")).unwrap();
                if is_wanted(&result, &printed) {
                    return result;
                }
            }
            assert!(status == 1 || output.status.code() != Some(1), "{printed}");
        }
        panic!("{printed}")
    }

    /// Has a shell run the `unheap` command that a report shows.
    pub(crate) fn run_printed_command(&self, report: &Output) -> Assert {
        let report = String::from_utf8_lossy(&report.stdout);
        let command = report.lines().find(|line| line.trim_start().starts_with("unheap ")).unwrap();
        let script = format!(r#"unheap() {{ "$0" "$@"; }}; {command}"#);
        let arguments = ["-c", &script, env!("CARGO_BIN_EXE_unheap")];
        Command::new("sh").current_dir(&self.0).args(arguments).assert()
    }
}

fn kinds(result: &Value) -> Vec<&str> {
    let findings = result["findings"].as_array().unwrap().iter();
    let mut kinds = Vec::from_iter(findings.map(|finding| finding["kind"].as_str().unwrap()));
    kinds.sort_unstable();
    kinds
}

fn forty_large_blocks() -> impl Iterator<Item = String> {
    (0..40).map(|id| format!("0,alloc,{id},1000000,"))
}

#[test]
fn a_panic_is_a_crash_even_if_it_never_gets_as_far_as_aborting() {
    let sandbox = Sandbox::new();
    sandbox.trace(forty_large_blocks());
    sandbox.write("panics.rs", include_str!("programs/panics.rs"));
    for variant in ["plain", "global"] {
        let flags = format!("--edition 2024 --crate-type cdylib --cfg {variant} -o p.so panics.rs");
        Command::new("rustc").current_dir(&sandbox.0).args(flags.split(' ')).assert().success();
        let mut check = sandbox.command("check t.csv -b plugin:./p.so --timeout 500ms --json -");
        let output = check.env("RUST_BACKTRACE", "1").assert().code(1).get_output().clone();
        let result = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(kinds(&result), ["crash"]);
        assert!(of_kind(&result, "crash")["detail"].as_str().unwrap().contains("no memory"));
    }
}

#[test]
fn one_finding_does_not_hide_another() {
    for (faults, expected) in [
        ("TRUSTS_MALLOC -DGROWS -DALSO=CACHES_OVER_ALIGNED", ["alignment", "crash"]),
        ("ABORTS_WHEN_FULL -DALSO=COPIES_WHOLE_WORDS", ["crash", "realloc"]),
    ] {
        let has_both = |result: &Value| expected.iter().all(|kind| kinds(result).contains(kind));
        search(&Sandbox::with_fault(faults), ON_FAULTY, has_both);
    }
}

#[test]
fn a_given_trace_shows_each_of_its_faults() {
    let sandbox = Sandbox::with_fault("TRUSTS_MALLOC -DGROWS -DALSO=COPIES_WHOLE_WORDS");
    let realloc = ["0,alloc,b,301,", "0,realloc,b,999,"].map(String::from);
    sandbox.trace(realloc.into_iter().chain(forty_large_blocks()));
    let result = sandbox.json(&format!("check t.csv {ON_FAULTY} --time 5m"), 1);
    assert_eq!(kinds(&result), ["crash", "realloc"]);
}

#[test]
fn a_range_of_frames_is_played_from_the_start_to_its_end() {
    let sandbox = Sandbox::with_fault("COPIES_WHOLE_WORDS");
    let rows =
        ["io,alloc,b,301,", "io,frame,,,", "io,alloc,c,8,", "io,frame,,,", "io,realloc,b,999,"];
    sandbox.trace(rows.map(String::from));
    sandbox.run(&format!("check t.csv {ON_FAULTY} --frames 1..2 --time 1s"), 0);
    let result = sandbox.json(&format!("check t.csv {ON_FAULTY} --frames 2..3 --time 1s"), 1);
    let finding = of_kind(&result, "realloc");
    assert_eq!(finding["source_event"], 5);
    assert!(sandbox.read(finding["trace"].as_str().unwrap()).contains("io,realloc"));
    sandbox.run(&format!("check t.csv {ON_FAULTY} --frames 7..9"), 2);
    sandbox.run(&format!("check {ON_FAULTY} --frames 1..2"), 2);
}

#[test]
fn the_printed_command_works_for_any_folder() {
    let sandbox = Sandbox::new();
    sandbox.plugin("crash", &["ON_ALLOC=abort()"]);
    sandbox.trace(["0,alloc,a,8,".to_owned()]);
    for folder in ["-x", "it's $HOME *", "~", "new\nline"] {
        let mut check = sandbox.command("check t.csv -b plugin:crash.so");
        let first = check.arg(format!("--save={folder}")).assert().code(1);
        let again = sandbox.run_printed_command(first.get_output()).code(1);
        assert!(String::from_utf8_lossy(&again.get_output().stdout).contains(": crash"));
    }
}
