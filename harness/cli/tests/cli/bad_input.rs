//! Each mistake gets one message that names its cause, exit status 2, and no result.

use crate::Sandbox;

#[test]
fn each_mistake_gets_one_message() {
    let sandbox = Sandbox::new();
    sandbox.trace(["0,alloc,a,8".into()]);
    sandbox.write("bad.csv", "op,id,size\nalloc,a,8\nalloc,b,many\n");
    sandbox.write("empty.csv", "op,id,size\n");
    sandbox.write("huge.csv", "op,id,size\nalloc,a,1000000000000000\n");
    sandbox.write("wide.csv", format!("op,id,size,align\nalloc,a,0,{}\n", 1_u64 << 63));
    sandbox.write("text.json", r#"{"schema": "1", "results": []}"#);
    sandbox.plugin("plain", &[]);
    sandbox.plugin("bump", &["FIXED_HEAP"]);
    let mistakes = [
        ("stat nothing.uht", "nothing.uht: no such file or workload"),
        ("report text.json", "text.json: its schema is not written as a whole number"),
        ("stat .", ".: is a folder"),
        ("stat source.c", "source.c: is in no known format"),
        ("compare t.csv bad.csv", "bad.csv:3: size \"many\" is not a whole number"),
        ("compare empty.csv", "empty.csv: it has no allocations"),
        ("compare huge.csv", "huge.csv: it needs 909 TiB of memory"),
        ("compare wide.csv", "wide.csv:2: a block of 0 bytes, once aligned, fits no address space"),
        ("compare t.csv -b hoard", "hoard: no such back end; use one of system, mimalloc"),
        ("compare t.csv -b null:fast=1", "null:fast=1: it takes no options"),
        ("compare t.csv -b arena:fast=1", "arena:fast=1: there is no option \"fast\""),
        ("compare t.csv -b arena:huge_pages=2", "arena:huge_pages=2: huge_pages cannot be"),
        ("compare t.csv -b system:mxfast=999", "system:mxfast=999: mxfast cannot be 999"),
        ("compare t.csv -b mimalloc:purge=0", "mimalloc:purge=0: there is no option \"purge\""),
        (
            "compare t.csv -b mimalloc:purge_delay=x",
            "mimalloc:purge_delay=x: purge_delay cannot be",
        ),
        (
            "compare t.csv -b jemalloc:decay=0",
            "jemalloc:decay=0: the allocator says \"Invalid conf",
        ),
        ("compare t.csv -b jemalloc:narenas=x", "jemalloc:narenas=x: the allocator says \"Invalid"),
        ("compare t.csv -b tlsf:heap=big", "tlsf:heap=big: \"big\" is not a size"),
        ("compare t.csv -b preload", "preload: no library is named"),
        ("compare t.csv -b preload:libnone.so", "preload:libnone.so: cannot load libnone.so"),
        (
            "compare t.csv -b preload:plain.so",
            "preload:plain.so: ./plain.so did not take over malloc",
        ),
        ("compare t.csv -b preload:libm.so.6", "preload:libm.so.6: libm.so.6 did not take over"),
        ("compare t.csv -b plugin:./none.so", "plugin:./none.so: there is no file ./none.so"),
        ("compare t.csv -b plugin:libm.so.6", "plugin:libm.so.6: it has no unheap_plugin_alloc"),
        (
            "compare t.csv -b plugin:plain.so,heap=1M",
            "plugin:plain.so,heap=1M: it has no unheap_plugin_init",
        ),
        (
            "compare t.csv -b plugin:bump.so,heap=1k",
            "plugin:bump.so,heap=1k: unheap_plugin_init returned 1",
        ),
        ("compare t.csv --json t.csv", "t.csv: is also an input"),
        ("compare t.csv --json none/r.json", "none/r.json: cannot be written"),
        ("compare t.csv --json - --csv -", "-: is named for two outputs"),
        ("compare t.csv --pass time --frame-budget 1ms", "--frame-budget: frames are timed in"),
        ("compare t.csv --pace", "t.csv: it has no times to keep to"),
        ("compare t.csv --frames 1..", "t.csv: it has no frame marks"),
        ("compare churn:frames=2 --frames 5..", "churn:frames=2: it has no calls in those frames"),
        ("record -o t.csv -- cat t.csv", "t.csv: is also an input"),
        ("convert t.csv -o t.txt", "t.txt: names no format"),
        ("convert t.csv -o ./t.csv", "./t.csv: is also an input"),
    ];
    for (arguments, message) in mistakes {
        let (out, error) = sandbox.run(arguments, 2);
        assert!(error.starts_with(&format!("error: {message}")), "{arguments}: {error}");
        assert_eq!((out.as_str(), error.lines().count()), ("", 1), "{arguments}: {error}");
    }
    for flag in ["--runs 0", "--frames 5..5", "--pass speed", "--frame-budget 16", "--oom-cap 1k"] {
        assert!(sandbox.run(&format!("compare t.csv {flag}"), 2).1.contains("invalid value"));
    }
}

#[test]
fn a_failed_conversion_leaves_the_old_file_and_nothing_else() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", "op,id,size\nalloc,a,8\nalloc,b,many\n");
    sandbox.write("out.csv", "old");
    sandbox.run("convert bad.csv -o out.csv", 2);
    assert_eq!(sandbox.read("out.csv"), "old");
    assert_eq!(std::fs::read_dir(&sandbox.0).unwrap().count(), 2);
}

#[test]
fn oddities_are_warned_of_once() {
    let sandbox = Sandbox::new();
    sandbox.trace(["0,free,x", "0,free,y", "0,alloc,a,8"].map(String::from));
    let warning = "warning: t.csv: 2 frees of unknown blocks were skipped (the first at line 2)\n";
    for command in ["stat t.csv", "convert t.csv -o t.uht", "compare t.csv --pass memory"] {
        let (_, errors) = sandbox.run(command, 0);
        assert!(errors.starts_with(warning) && errors.matches("warning").count() == 1, "{errors}");
    }
}

#[test]
fn a_trace_that_needs_more_than_a_ulimit_allows_is_refused() {
    let sandbox = Sandbox::new();
    let refusal = |command: &str| {
        let ended =
            sandbox.shell(&format!("ulimit -d 100000; exec $0 {command}")).output().unwrap();
        assert_eq!(ended.status.code(), Some(2), "{ended:?}");
        String::from_utf8(ended.stderr).unwrap()
    };
    sandbox.trace(["0,alloc,1,200000000,".into()]);
    assert!(refusal("compare t.csv --pass time").contains("it needs 191 MiB of memory"));
    sandbox.trace((0..400_000).map(|id| format!("0,alloc,{id},1,")));
    assert!(refusal("stat t.csv").contains("of memory that is free"));
}

#[test]
fn only_the_frames_that_are_replayed_need_to_fit() {
    let sandbox = Sandbox::new();
    let rows = ["0,alloc,a,8,", "0,frame,,,", "0,alloc,b,1000000000000000,", "0,free,b,,"];
    sandbox.trace(rows.iter().chain(&["0,frame,,,", "0,free,a,,"]).map(|&row| row.into()));
    let job = "t.csv -b system --pass time --runs 1 --frames";
    assert_eq!(sandbox.compare(&format!("{job} ..1"), 0)[0]["calls"], 1);
    assert!(sandbox.run(&format!("compare {job} 2.."), 2).1.contains("it needs 909 TiB"));
}
