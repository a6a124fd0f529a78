//! Threads meet in a replay if they did in the game, and long traces are sampled.

use crate::{Sandbox, number};

/// Threads take turns at `burst` pairs of calls.
fn turns(threads: usize, burst: usize) -> impl Iterator<Item = String> {
    (0..4000).map(move |pair| format!("{0},alloc,{0},8\n{0},free,{0}", pair / burst % threads))
}

fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

#[test]
fn calls_overlap_only_where_threads_ran_at_once() {
    let sandbox = Sandbox::new();
    let objects = "static atomic_int inside; if (inside++) abort(); spin(50000); inside--";
    sandbox.plugin("shy", &["THREAD_SAFE", &format!("ON_ALLOC={objects}")]);
    let arguments = "t.csv -b plugin:shy.so -b system --pass time --runs 1";
    sandbox.trace(turns(2, 500));
    assert!(sandbox.compare(arguments, 0)[1]["contention_ns_per_op"].is_null());
    if cores() > 1 {
        sandbox.trace(turns(2, 1));
        let rows = sandbox.compare(arguments, 1);
        assert_eq!(rows[0]["status"], "crashed");
        assert!(number(&rows[1]["contention_ns_per_op"]) <= number(&rows[1]["ns_per_op"]));
    }
}

#[test]
fn more_busy_threads_than_cores_are_owned_up_to() {
    let sandbox = Sandbox::new();
    sandbox.trace(turns(3, 1));
    let mut result = sandbox.json("compare t.csv -b system --pass time --runs 1", 0);
    for (cores, is_said) in [(2, true), (4, false)] {
        result["machine"]["cores"] = cores.into();
        sandbox.write("r.json", result.to_string());
        assert_eq!(
            sandbox.run("report r.json", 0).0.contains("3 threads that allocate at once"),
            is_said
        );
    }
}

#[test]
fn the_one_stall_in_a_long_trace_is_found_with_its_frame() {
    let sandbox = Sandbox::new();
    sandbox.plugin("stalls", &["ON_ALLOC=if (size == 99) spin(80e6)"]);
    let frame = "0,alloc,a,8\n0,free,a\n".repeat(4000) + "0,frame\n";
    sandbox.trace([format!("{}0,alloc,x,99\n{}", frame.repeat(150), frame.repeat(50))]);
    for passes in ["latency", "time,latency"] {
        let row = &sandbox.compare(&format!("t.csv -b plugin:stalls.so --pass {passes}"), 0)[0];
        let slowest = &row["slowest_calls"][0];
        assert_eq!([&slowest["event"], &slowest["frame"]], [150 * 8001 + 1, 150]);
        assert!(
            number(&row["latency_ns"]["max"]) >= 80e6 && number(&row["latency_ns"]["p9999"]) < 80e6
        );
        assert_eq!(row["frame_time_touched"]["worst"][0]["frame"], 150);
    }
}
