//! What a plug-in is told of lifetimes, scopes, frames and threads.

use assert_cmd::Command;

use crate::Sandbox;

const BACKENDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../allocators/backends");

/// The two threads' scopes overlap, and do not nest.
const TRACE: &str = "thread,op,id,size,align,lifetime
    main,alloc,a,100,8,
    main,calloc,b,200,64,3
    main,scope_begin,,,,
    job,scope_begin,,,,
    main,alloc,c,300,4,scope
    job,alloc,d,400,16,scope
    main,realloc,c,350,,
    main,free,c,,,
    main,scope_end,,,,
    job,free,d,,,
    job,scope_end,,,,
    main,frame,,,,
    job,realloc,b,250,,
    job,free,a,,,
    job,thread_end,,,,
    main,free,b,,,";

impl Sandbox {
    fn plugin_from(&self, compiler: &str, source: &str, flags: &[&str]) {
        let name = if compiler == "cc" { "p.c" } else { "p.cpp" };
        self.write(name, source);
        let mut command = Command::new(compiler);
        command.current_dir(&self.0).args(["-shared", "-fPIC", "-O1", name, "-o", "p.so"]);
        command.arg(format!("-I{BACKENDS}/include")).args(flags).assert().success();
    }

    /// The calls of each run that the logging plug-in has been through, and has made a block in.
    fn logged_runs(flags: &[&str], command: &str) -> Vec<Vec<String>> {
        let sandbox = Self::new();
        sandbox.plugin_from("cc", include_str!("programs/logging_plugin.c"), flags);
        sandbox.write("t.csv", TRACE.replace("\n    ", "\n") + "\n");
        sandbox.run(&format!("{command} t.csv -b plugin:./p.so"), 0);
        let log = sandbox.read("calls.log");
        let runs = log.split("load\n").filter(|run| run.contains("zeroed"));
        runs.map(|run| run.lines().map(String::from).collect()).collect()
    }
}

const MEMORY_PASS: &str = "compare --pass memory --runs 1 --frames all";

fn calls_of_the_trace(run: &[String]) -> Vec<&str> {
    run.iter().map(String::as_str).filter(|it| !it.contains("usable") && *it != "purge").collect()
}

#[test]
fn each_call_arrives_with_its_threads_state_and_its_lifetime() {
    let runs = Sandbox::logged_runs(&["-DTHREAD_SAFE"], MEMORY_PASS);
    let expected = [
        "0 start",
        "0 alloc 100 8 0",
        "0 zeroed 200 64 3",
        "0 scope_begin",
        "1 start",
        "1 scope_begin",
        "0 alloc 300 4 -1",
        "1 alloc 400 16 -1",
        "0 realloc 300 4 -1 350 -1",
        "0 free 350 4 -1",
        "0 scope_end",
        "1 free 400 16 -1",
        "1 scope_end",
        "frame",
        "1 realloc 200 64 3 250 2",
        "1 free 100 8 0",
        "1 end",
        "0 free 250 64 2",
    ];
    assert_eq!(calls_of_the_trace(&runs[0]), expected);
    for call in ["0 usable 350 4 -1", "1 usable 250 64 2", "purge"] {
        assert!(runs.concat().iter().any(|it| it == call), "{call} is not in {runs:#?}");
    }
}

#[test]
fn a_plug_in_for_one_thread_gets_only_the_first_threads_scopes() {
    let expected = [
        "0 scope_begin",
        "0 alloc 300 4 -1",
        "0 alloc 400 16 0",
        "0 realloc 300 4 -1 350 -1",
        "0 free 350 4 -1",
        "0 scope_end",
        "0 free 400 16 0",
        "frame",
    ];
    for command in [MEMORY_PASS, "check --time 1ms"] {
        let runs = Sandbox::logged_runs(&[], command);
        assert_eq!(calls_of_the_trace(&runs[0])[3..11], expected, "{command}");
    }
}

#[test]
fn an_incomplete_set_of_functions_is_an_error() {
    let sandbox = Sandbox::new();
    let cases = [
        ("thread_alloc", "thread_alloc but no unheap_plugin_thread_free"),
        ("alloc free thread_free", "thread_free but no unheap_plugin_thread_alloc"),
        ("alloc free scope_begin scope_end", "scope_begin but no unheap_plugin_thread_alloc"),
        ("thread_alloc thread_free scope_end", "scope_end but no unheap_plugin_scope_begin"),
        ("thread_alloc thread_free thread_start", "thread_start but no unheap_plugin_thread_end"),
        ("thread_alloc thread_free realloc", "realloc but no unheap_plugin_thread_realloc"),
    ];
    for (names, words) in cases {
        let functions = names.split(' ').map(|name| format!("void unheap_plugin_{name}() {{}}\n"));
        sandbox.plugin_from("cc", &functions.collect::<String>(), &[]);
        let (_, error) = sandbox.run("check -b plugin:./p.so", 2);
        assert!(error.contains(words), "{error}");
    }
}

fn frame_allocator() -> String {
    std::fs::read_to_string(format!("{BACKENDS}/examples/frame_allocator.cpp")).unwrap()
}

#[test]
fn the_example_frame_allocator_is_sound() {
    let sandbox = Sandbox::new();
    sandbox.plugin_from("c++", &frame_allocator(), &["-Wall", "-Wextra", "-Werror"]);
    sandbox.run("check -b plugin:./p.so --seed 1 --time 3s", 0);
    let rows = sandbox.compare("paths:frames=20 -b plugin:./p.so --pass memory --runs 1", 0);
    assert!(rows[0]["fragmentation_split"]["rounding_bytes"].is_u64(), "{rows:#?}");
    assert!(rows[0]["purged_footprint_bytes"].is_u64(), "{rows:#?}");
}

#[test]
fn check_catches_a_wrong_lifetime_or_usable_size() {
    let faults = [
        // One buffer serves blocks whose last frames differ.
        ("[last_frame % FRAMES]", "[0]", "overlap"),
        // The end of an inner scope ends the outer one's blocks.
        ("used = thread->marks[thread->depth];", "used = 0;", "overlap"),
        ("(block) ? size :", "(block) ? size + 16 :", "usable-size"),
    ];
    let trace = "op,id,size,lifetime\n\
                 alloc,long,64,2\nalloc,short,64,1\nfree,short,,\nfree,long,,\nscope_begin,,,\n\
                 alloc,outer,64,scope\nscope_begin,,,\nscope_end,,,\nalloc,next,64,scope\n\
                 free,next,,\nfree,outer,,\nscope_end,,,\n";
    for (right, wrong, kind) in faults {
        let (sandbox, source) = (Sandbox::new(), frame_allocator());
        assert!(source.contains(right), "{right}");
        sandbox.plugin_from("c++", &source.replace(right, wrong), &[]);
        sandbox.write("t.csv", trace);
        let result = sandbox.json("check t.csv -b plugin:./p.so --time 1s", 1);
        assert_eq!(result["findings"][0]["kind"], kind, "{result:#}");
    }
}
