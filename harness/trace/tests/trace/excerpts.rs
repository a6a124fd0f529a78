//! A range of frames as a trace of its own.

use std::ops::Range;

use unheap_trace::{Action, Trace, workloads};

use crate::Read;

const GAME: &str = "thread,op,id,size,time_ns,lifetime
loader,alloc,map,1000,0,
loader,alloc,file,50,0,
loader,free,file,,0,
loader,thread_end,,,0,
main,level,forest,,0,
main,scope_begin,,,0,
main,alloc,path,10,0,scope
main,realloc,path,20,0,
main,frame,,,5000000,
main,free,path,,7000000,
main,scope_end,,,7000000,
job,free,map,,8000000,
main,frame,,,9000000,
main,alloc,late,7,9000000,
";

fn excerpt(csv: &str, frames: Range<u64>) -> Result<String, unheap_trace::Error> {
    let mut written = Vec::new();
    Trace::from_bytes("t", csv)?.only_frames(frames)?.write_csv(&mut written)?;
    Ok(String::from_utf8(written).unwrap())
}

#[test]
fn what_the_range_inherits_is_loaded_first() {
    let written = excerpt(GAME, 1..2).unwrap();
    let rows = Vec::from_iter(written.lines().skip(1).map(|row| row.trim_end_matches(',')));
    let expected = [
        "main,level,forest,,0",
        "main,loading,,,0",
        "main,alloc,0,1000,0",
        "main,alloc,1,20,0",
        "main,frame,,,0",
        "main,scope_begin,,,0",
        "main,play,,,0",
        "main,free,1,,2000000",
        "main,scope_end,,,2000000",
        "job,free,0,,3000000",
        "main,frame,,,4000000",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn frames_that_the_trace_lacks_are_an_error() {
    let error = |csv, frames| excerpt(csv, frames).unwrap_err().to_string();
    assert_eq!(error(GAME, 3..9), "t: it has only frames 0 to 2; choose among those");
    assert!(error("op,id,size\nalloc,1,8\n", 0..9).contains("no frame marks"));
}

#[test]
fn every_workload_keeps_its_calls_and_live_bytes() {
    for workload in workloads() {
        let open = || Trace::workload(&format!("{}:frames=60", workload.name)).unwrap();
        let [before, through, inside] =
            [0..20, 0..45, 20..45].map(|frames| open().only_frames(frames).and_then(Read::of));
        let [before, through, inside] = [before, through, inside].map(Result::unwrap);
        let whole = Read::of(open()).unwrap();
        assert!(whole.events.starts_with(&through.events));
        assert_eq!(through.events.last().unwrap().action, Action::Frame);

        let [before, through, inside] = [before, through, inside].map(|it| *it.trace.summary());
        assert_eq!((inside.frames, inside.live_bytes), (1 + 25, through.live_bytes));
        assert_eq!(inside.frees, through.frees - before.frees);
        assert_eq!(inside.reallocs, through.reallocs - before.reallocs);
    }
}
