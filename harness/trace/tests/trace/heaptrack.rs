use unheap_trace::Gap;

use crate::{Read, assert_refused, read};

const RAW: &str = "v 10400 3\nx b /opt/a game\nX ./game --demo\nI 1000 100\nm 1 -\n\
    m 1 x 4000 0 1000\nm a /lib/my.so 9000 100 200\n\
    t 4010 0\nt 9110 1\n+ 100 2 a0\n+ 20 1 b0\nc 10\n- a0\n- f0\n- e0\n+ 8 0 a0\n";

const INTERPRETED: &str = "v 10400 3\nX ./game\n\
    s 4 game\ns 4 main\ns 6 main.c\ns 9 make(int)\ns 5 outer\n\
    i 10 1 2 3 a\ni 20 1 4 3 1e 5 3 14\nt 1 0\nt 2 1\n\
    a 100 2\n+ 0\n+ 0\na 8 1\n+ 1\n- 0\n# strings: 5\n";

fn stack(log: &Read, block: usize) -> Vec<String> {
    let symbols = log.trace.symbols();
    let frames = std::iter::successors(log.blocks()[block].site, |&id| symbols.site(id).caller);
    frames.map(|id| symbols.label(id)).collect()
}

#[test]
fn raw_files_give_modules_and_offsets() {
    let log = read(RAW);
    assert_eq!(log.totals(), (3, 0x120, 0x28));
    assert_eq!(stack(&log, 0), ["/lib/my.so+0x110", "/opt/a game+0x10"]);
    assert_eq!(log.trace.origin().command.as_deref(), Some("./game --demo"));
    assert_eq!(log.trace.summary().duration_ms, 16);
    let warning = "2 frees of unknown blocks were skipped (the first at line 14)";
    assert_eq!(log.trace.warnings(), [warning]);
    assert!(!log.trace.origin().gaps.contains(&Gap::BlockIdentity));
}

#[test]
fn interpreted_files_give_names_with_inlined_frames() {
    let log = read(INTERPRETED);
    assert_eq!(log.totals(), (3, 0x208, 0x108));
    assert_eq!(stack(&log, 0), ["make(int)", "outer", "main"]);
    assert_eq!(log.trace.symbols().site(log.blocks()[0].site.unwrap()).line, 30);
    assert!(log.trace.origin().gaps.contains(&Gap::BlockIdentity));
}

#[test]
fn older_formats_have_no_string_lengths() {
    for version in ["v 10200", "v 10200 2"] {
        let named = read(format!("{version}\ns game\ns 1 up\ni 10 1 2\nt 1 0\na 10 1\n+ 0\n"));
        assert_eq!(stack(&named, 0), ["1 up"]);
        let raw = read(format!("{version}\nx /game\nm x 4000 0 100\nt 4001 0\n+ 10 1 a0\n"));
        assert_eq!(stack(&raw, 0), ["/game+0x1"]);
    }
}

#[test]
fn damage_is_named() {
    assert_refused(format!("{INTERPRETED}+ 2\n"), "t:19: expected a known allocation class");
    assert_refused(format!("{RAW}+ 8 9 c0\n"), "t:17: expected a known stack");
    assert_refused("v 20000 4\n", "t: is in heaptrack's format 4");
}

#[test]
fn space_at_the_end_of_a_line_is_no_part_of_a_name() {
    for log in [RAW, INTERPRETED] {
        assert_eq!(stack(&read(log.replace('\n', " \n")), 0), stack(&read(log), 0));
    }
}

#[test]
fn a_command_may_have_newlines() {
    let command = "lua -e a=1\nprint(a)\nx = 2\n\ns = 3\nc 9999\n- 1\nI am";
    for plain in [RAW.to_owned(), INTERPRETED.replace("game\ns 4 game", "game\nI 10 1\ns 4 game")] {
        let old = plain.lines().find(|line| line.starts_with('X')).unwrap();
        let (log, plain) = (read(plain.replace(old, &format!("X {command}\n"))), read(&*plain));
        assert_eq!(log.trace.origin().command.as_deref(), Some(command));
        assert_eq!(log.events, plain.events);
        assert_eq!(log.trace.warnings().len(), plain.trace.warnings().len());
    }
    assert_eq!(read(format!("{INTERPRETED}I 1000 100\n")).totals(), (3, 0x208, 0x108));
}

#[test]
fn the_closing_counts_are_held_against_what_was_read() {
    assert!(read(format!("{INTERPRETED}# ips: 2\n")).trace.partial_reasons().is_empty());
    let short = read(format!("{INTERPRETED}# ips: 3\n"));
    let reason = "heaptrack's summary counts 3 code addresses where 2 were read; lines are missing";
    assert!(short.trace.partial_reasons()[0].starts_with(reason));
}
