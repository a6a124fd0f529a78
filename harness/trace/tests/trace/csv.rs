use std::num::NonZeroU16;

use unheap_trace::{Action, Gap, Lifetime, Phase};

use crate::{Read, assert_refused, read, to_csv};

const CLEAN: &str = "thread,op,id,size,align\n0,alloc,1,64,16\n0,realloc,1,1024,16\n\
    1,calloc,2,1048576,64\n1,free,1,,\n0,frame,,,\n1,thread_end,,,\n";

#[test]
fn a_clean_file_gives_its_events() {
    let csv = read(CLEAN);
    assert_eq!(csv.totals(), (3, 1_049_600, 1_048_576));
    assert_eq!((csv.trace.summary().threads, csv.trace.summary().frames), (2, 1));
    assert_eq!(csv.trace.summary().events, 6);
}

#[test]
fn files_as_people_save_them_give_the_same_events() {
    let semicolons = CLEAN.replace(',', ";");
    let note = "\"a note,\nin two lines\"";
    let utf16: Vec<u8> = CLEAN.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n,,,,\n\n"),
        CLEAN.replace('\n', &format!(",{note}\n")).replacen(note, "note", 1),
        CLEAN.replace("1048576", "\"1,048,576\"").replace(",64,", ",64.0,"),
        CLEAN.replace("1048576", "0x100000").replace(",1,", ",0xAB,"),
        CLEAN.to_uppercase(),
        CLEAN.trim_end().to_owned(),
        semicolons.replace("1048576", "1.048.576").replace("1024", "1\u{a0}024"),
        format!("\u{feff}{CLEAN}"),
        format!("sep=;\nAllocations by id, size\n\n{semicolons}"),
        format!("{CLEAN}# the end\nthread,op,id,size,align\n"),
    ];
    let encoded = [[&[0xff, 0xfe], &utf16[..]].concat(), utf16.clone()];
    let clean = read(CLEAN).events;
    for variant in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let csv = read(&variant[..]);
        assert_eq!(csv.events, clean, "{}", String::from_utf8_lossy(&variant));
        assert!(csv.trace.warnings().is_empty());
    }
}

#[test]
fn optional_columns_are_read_in_any_order() {
    let csv = read(
        "lifetime,touched,tag,site,time_ns,size,id,op\n\
         2,4096,ai,think,5000000000,9000,a,alloc\n,,,,5003000000,,,frame\n,,,,,10,a,realloc\n",
    );
    let [first, second] = csv.blocks()[..] else { panic!("two blocks") };
    let symbols = csv.trace.symbols();
    assert_eq!(symbols.text(second.tag.unwrap()), "ai");
    assert_eq!(symbols.label(first.site.unwrap()), "think");
    assert_eq!((first.touched, second.touched), (4096, 10));
    let frames = |count| Lifetime::Frames(NonZeroU16::new(count).unwrap());
    assert_eq!((first.lifetime, second.lifetime), (frames(2), frames(1)));
    let summary = csv.trace.summary();
    assert_eq!((summary.peak_touched_bytes, summary.duration_ms), (4096, 3));
}

#[test]
fn a_realloc_does_not_unwrite_a_block() {
    let csv = read("op,id,size,touched\nalloc,a,100,80\nrealloc,a,200,10\n");
    assert_eq!(csv.blocks()[1].touched, 80);
}

#[test]
fn an_unknown_alignment_is_mallocs() {
    let csv = read("op,id,size\nalloc,a,0\nalloc,b,7\nalloc,c,15\nalloc,d,4096\n");
    let aligns: Vec<_> =
        csv.blocks().iter().map(|block| block.align_or_natural().bytes()).collect();
    assert_eq!(aligns, [1, 4, 8, 16]);
}

#[test]
fn a_scope_block_resized_in_an_inner_scope_is_not_that_scopes() {
    let csv = read(
        "op,id,size,lifetime\nscope_begin,,,\nalloc,a,8,scope\nrealloc,a,16,\n\
         scope_begin,,,\nrealloc,a,32,\nscope_end,,,\nfree,a,,\nscope_end,,,\n",
    );
    let lifetimes: Vec<_> = csv.blocks().iter().map(|block| block.lifetime).collect();
    assert_eq!(lifetimes, [Lifetime::Scope, Lifetime::Scope, Lifetime::Heap]);
}

#[test]
fn flaws_are_counted_and_reading_goes_on() {
    let csv = read(
        "op,id,size,align\nfree,x,,\nfree,y,,\nrealloc,a,8,\nalloc,a,16,\nrealloc,a,32,64\nalloc,b,1",
    );
    assert_eq!(csv.totals(), (3, 32, 32));
    assert_eq!(csv.trace.warnings().len(), 5, "{:?}", csv.trace.warnings());
    assert!(csv.trace.warnings()[0].starts_with("2 frees of unknown blocks"));
    assert!(matches!(csv.events.last().unwrap().action, Action::Alloc(..)));
}

#[test]
fn no_cut_of_a_file_is_an_error() {
    for length in CLEAN.find('\n').unwrap()..CLEAN.len() {
        let whole_rows = CLEAN[..length].matches('\n').count().saturating_sub(1) as u64;
        let events = read(&CLEAN[..length]).trace.summary().events;
        assert!((whole_rows..=whole_rows + 1).contains(&events), "{length}");
    }
}

#[test]
fn bad_rows_are_named_by_line_and_cause() {
    let refused = [
        ("alloc,1,,,", "t:2: the size is missing"),
        ("alloc,,8,,", "t:2: the id is missing"),
        ("alloc,1,-8,,", "t:2: size \"-8\" is not a whole number"),
        ("alloc,1,64.000,,", "t:2: size \"64.000\" may be 64 or 64000"),
        ("alloc,1,18446744073709551615,,", "t:2: a block of 18446744073709551615 bytes"),
        ("alloc,1.40737E+14,8,,", "t:2: the name \"1.40737E+14\" was spoilt"),
        ("alloc,#REF!,8,,", "t:2: the name \"#REF!\" was spoilt"),
        ("alloc,1,8,24,", "t:2: align 24 is not a power of two"),
        ("alloc,1,1,024,16,2", "t:2: the row has 6 cells and the header 5"),
        (",,bytes,,", "t:2: the op is missing"),
        ("new,1,8,,", "t:2: \"new\" is no op"),
        ("alloc,1,8,,0", "t:2: \"0\" is no lifetime"),
        ("alloc,1,8,,scope", "t:2: a block's lifetime is its scope"),
        ("scope_end,,,,", "t:2: a scope ends, but none is open"),
        ("alloc,1,8,,2\nframe\nframe", "t:4: 1 live block(s) would outlive their declared frames"),
        ("scope_begin\nalloc,1,8,,scope\nscope_end", "t:4: 1 live block(s) would outlive"),
        ("scope_begin\nalloc,1,8,,scope\nthread_end", "t:4: 1 live block(s) would outlive"),
        ("alloc,\"1,8,,\nfree,1,,,", "t:3: a quote is opened and never closed"),
    ];
    for (rows, message) in refused {
        assert_refused(format!("op,id,size,align,lifetime\n{rows}\n"), message);
    }
    assert_refused("thread,op,id,size\n#0,alloc,1,8\n", "t:2: \"#0\" is no thread");
    assert_eq!(read("id,op,size\n#1,alloc,8\n").totals(), (1, 8, 8));
    assert_refused("op,id,bytes\nalloc,1,8\n", "t:1: the header has no `size` column");
    assert_refused("op,id,size,size\n", "t:1: the header has two `size` columns");
    assert_refused(format!("op,id,size\n{}", "x".repeat(5 << 20)), "t:2: this line is longer");
}

#[test]
fn an_empty_column_says_nothing() {
    let knows_touches = |csv: &Read| !csv.trace.origin().gaps.contains(&Gap::Touches);
    assert!(!knows_touches(&read("op,id,size,touched\nalloc,a,8,\nfree,a,,\n")));
    assert!(knows_touches(&read("op,id,size,touched\nalloc,a,8,\nalloc,b,8,0\n")));
    let timeless = read("op,id,size,time_ns\nalloc,a,8,\n");
    assert!(timeless.trace.warnings()[0].starts_with("the time_ns column is empty"));

    let late =
        format!("op,id,size,touched\n{}alloc,a,8,3\n", "alloc,a,8,\nfree,a,,\n".repeat(15_000));
    let copy = read(to_csv(&*late));
    assert_eq!(copy.blocks().last().unwrap().touched, 3);
}

#[test]
fn exported_names_are_inert_and_read_back_the_same() {
    let cells_and_names = [
        (r"'=1+1", "=1+1"),
        (r"'-[View draw]", "-[View draw]"),
        (r"'+a\\b", r"+a\b"),
        (r"'@x", "@x"),
        (r"'\u{9}=x\u{d}", "\t=x\r"),
        (r"'a\u{1b}[2J\u{a}b", "a\x1b[2J\nb"),
        (r"' a\u{20}", " a "),
        (r"''=x", "'=x"),
        (r"C:\game\u{a}", r"C:\game\u{a}"),
    ];
    for (cell, name) in cells_and_names {
        let file = format!("op,id,size,site,tag\nalloc,0,8,{cell},{cell}\n");
        let csv = read(&*file);
        let (symbols, block) = (csv.trace.symbols(), csv.blocks()[0]);
        assert_eq!(symbols.label(block.site.unwrap()), name);
        assert_eq!(symbols.text(block.tag.unwrap()), name);
        assert!(to_csv(&*file).ends_with(&format!("\nalloc,0,8,{cell},{cell},,,\n")), "{cell}");
    }
    assert!(to_csv("op,id,size,tag\nalloc,0,8,=1+1\n").contains(",'=1+1,"));
    assert!(to_csv("op,id,size,tag\nalloc,0,8,'static\n").contains(",''static,"));
}

proptest::proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_name_survives_export(name in r#"[-=@'",;#\\u{}1a \t\r\x00\x1b\x{85}\x{a0}\x{feff}]{1,8}"#) {
        let log = format!("= Start\n@ {name}:[0x0] + 0x10 0x8\n");
        let label = |log: Read| log.trace.symbols().label(log.blocks()[0].site.unwrap());
        let csv = to_csv(&*log);
        assert!(!csv.contains(|c: char| c.is_control() && c != '\n'));
        assert_eq!(label(read(csv)), label(read(log)));
    }
}

#[test]
fn a_call_above_the_header_is_no_title() {
    let csv = read("Free\nalloc,a,8\nop,id,size\nalloc,b,4\n");
    assert_eq!(csv.trace.warnings(), ["1 call is above the header, and was skipped (line 2)"]);
    assert!(csv.trace.partial_reasons()[0].contains("move the header"));
}

#[test]
fn time_that_runs_backwards_is_warned_of() {
    let warnings = |thread, time| {
        let rows = format!("a,frame,,,5000000\n{thread},frame,,,{time}\n");
        read(format!("thread,op,id,size,time_ns\n{rows}")).trace.warnings().concat()
    };
    for warning in [warnings("a", 4_999_999), warnings("b", 4_000_000)] {
        assert!(warning.starts_with("time_ns runs backwards in 1 row(s), the first at line 3"));
    }
    assert_eq!([warnings("a", 5_000_000), warnings("b", 4_000_001)], ["", ""]);
}

#[test]
fn phases_and_allocators_are_read_and_survive_export() {
    let file = "op,id,size,allocator\nlevel,\"'=forêt, 2\",,\nloading,,,\nalloc,a,8,pool\nalloc,b,8,\n\
                play,,,\nrealloc,a,16,\nlevel,',,\nlevel,007,,\n";
    for csv in [read(file), read(to_csv(file))] {
        let text = |name| csv.trace.symbols().text(name);
        let allocators: Vec<_> = csv.blocks().iter().map(|it| it.allocator.map(text)).collect();
        assert_eq!(allocators, [Some("pool"), None, Some("pool")]);
        let phases = csv.events.iter().filter_map(|event| match event.action {
            Action::Phase(Phase::Level(name)) => Some(text(name)),
            Action::Phase(Phase::Loading) => Some("(loading)"),
            Action::Phase(Phase::Play) => Some("(play)"),
            _ => None,
        });
        assert_eq!(Vec::from_iter(phases), ["=forêt, 2", "(loading)", "(play)", "", "007"]);
        assert_eq!(csv.events, read(file).events);
    }
    assert_refused("op,id,size\nlevel,,\n", "t:2: the level has no name");
}
