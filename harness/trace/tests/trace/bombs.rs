//! Files that are far larger inside than out.

use crate::compression::zstd;
use crate::{assert_refused, read};

#[test]
fn endless_blank_lines_are_refused() {
    let blanks = zstd(&[b'\n'; 1 << 20]).repeat(17);
    let error = "t:16777728: no event has come for 16 million lines";
    assert_refused([zstd(b"= Start\n+ 0x10 0x8\n"), blanks].concat(), error);
}

#[test]
fn a_huge_zstd_window_is_named() {
    // No content size, a window of 2 GiB, and one empty block.
    let frame = [0x28, 0xb5, 0x2f, 0xfd, 0, 21 << 3, 1, 0, 0];
    assert_refused(frame, "t: is packed with a window above 128 MiB");
}

#[test]
fn packed_padding_is_refused() {
    let skippable = [&[0x50, 0x2a, 0x4d, 0x18, 0, 0, 0x10, 0][..], &[0; 1 << 20]].concat();
    let log = zstd(&zstd(b"= Start\n+ 0x10 0x8\n"));
    assert_eq!(read([zstd(&skippable).repeat(15), log.clone()].concat()).totals(), (1, 8, 8));
    assert_refused([zstd(&skippable).repeat(17), log].concat(), "t: its packed data is nearly all");
}

#[test]
fn calls_that_never_get_a_result_are_refused() {
    let log = "--7-- malloc(8)\n".repeat(5000);
    assert_refused(log, "t:4097: more than 4,096 calls have no result");
}

#[test]
fn a_blocks_name_has_a_limit() {
    let file = |length| format!("op,id,size\nalloc,{},8\n", "x".repeat(length));
    assert_eq!(read(file(1024)).totals(), (1, 8, 8));
    assert_refused(file(1025), "t:2: the name \"xxx");
}
