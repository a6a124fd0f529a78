//! `unheap check`, on an allocator into which one fault at a time is planted.

use serde_json::Value;

use crate::{Sandbox, number};

const ON_FAULTY: &str = "-b plugin:./faulty.so";

fn of_kind(result: &Value, kind: &str) -> Value {
    let mut findings = result["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["kind"] == kind).unwrap_or_else(|| panic!("{result:#}")).clone()
}

/// Finds the fault, shrinks it, and finds it again by the command that it prints. A search ends
/// soon after a finding, so the long time is only for a slow machine.
#[track_caller]
fn assert_found(fault: &str, options: &str, kind: &str, most_events: f64) -> Value {
    let sandbox = Sandbox::with_fault(fault);
    let search = format!("check {ON_FAULTY} --seed 1 --time 5m {options}");
    let finding = of_kind(&sandbox.json(&search, 1), kind);
    assert!(number(&finding["events"]) <= most_events, "{finding:#}");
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
    let finding =
        of_kind(&sandbox.json(&format!("check {quickly} --seed 1 --time 5m"), 1), "crash");
    assert_eq!(finding["threads_at_once"], true);
}

#[test]
fn sound_allocators_are_passed_with_no_note_and_no_folder() {
    let sandbox = Sandbox::with_fault("NONE");
    let result = sandbox
        .json(&format!("check {ON_FAULTY} -b system -b arena -b tlsf --seed 1 --time 4s"), 0);
    assert_eq!(result["findings"], Value::Array(vec![]));
    let notes = result["notes"].as_array().unwrap();
    let refusal = |note: &&Value| note.as_str().unwrap().contains("refused");
    assert_eq!(notes.iter().find(refusal), None);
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
    sandbox.run(&format!("check t.csv {ON_FAULTY} --time 1s"), 0);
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
    assert!(number(&sandbox.json("stat crash-1", 0)["allocations"]) > 0.0);
    sandbox.run("check crash-1 -b tlsf --time 1s", 0);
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
