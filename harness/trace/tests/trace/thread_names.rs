//! A CSV's names for its threads, through `.uht` and back.

use unheap_trace::Trace;
use unheap_trace::build::LiveWriter;

use crate::{Read, read, to_csv, to_uht};

fn names(read: &Read) -> Vec<Option<&str>> {
    let threads = 0..read.trace.summary().started_threads as usize;
    threads.map(|index| read.trace.symbols().thread_name(index)).collect()
}

#[test]
fn names_survive_conversion() {
    let csv = "thread,op,id,size\nloader,alloc,1,8\n1,alloc,2,8\n7,free,1,\nloader,thread_end,,\n\
               =é,frame,,\n\"a,b\",frame,,\nloader,free,2,\n";
    let expected = [Some("loader"), None, Some("7"), Some("=é"), Some("a,b"), Some("loader")];
    let uht = to_uht(Trace::from_bytes("t", csv).unwrap());
    for file in [csv.into(), uht.clone(), to_csv(uht).into()] {
        assert_eq!(names(&read(file)), expected);
    }
}

#[test]
fn names_that_csv_cannot_hold_merge_no_threads() {
    let mut uht = Vec::new();
    let mut writer = LiveWriter::new(&mut uht, &Default::default()).unwrap();
    for name in ["job", "job", "1", "#4", "1.40737E+14"] {
        let builder = &mut writer.builder;
        let (thread, name) = (builder.start_thread().unwrap(), builder.symbols.intern(name));
        builder.symbols.name_thread(thread, name);
        builder.frame(thread).unwrap();
    }
    writer.finish(&[]).unwrap();
    assert_eq!(names(&read(to_csv(uht))), [Some("job"), None, None, None, None]);
}
