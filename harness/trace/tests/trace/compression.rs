use std::io::{Cursor, Write};

use zip::CompressionMethod::{self, Deflated, Stored};

use crate::{assert_refused, read};

fn log() -> Vec<u8> {
    let lines = (1..40_000u64).map(|n| format!("1: malloc {:#x} 8\n", n.wrapping_mul(0x9e37_79b9)));
    lines.collect::<String>().into()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

fn zip(names: &[&str], method: CompressionMethod, bytes: &[u8]) -> Vec<u8> {
    let options = zip::write::SimpleFileOptions::default().compression_method(method);
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in names {
        writer.start_file(*name, options).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

#[test]
fn packing_changes_nothing() {
    let plain = log();
    let (head, tail) = plain.split_at(1000);
    let packed = [
        gzip(&plain),
        zstd(&plain),
        [gzip(head), gzip(tail)].concat(),
        zip(&["trace.txt", "__MACOSX/._trace.txt"], Deflated, &plain),
        zip(&["trace.gz"], Stored, &gzip(&plain)),
    ];
    let expected = read(plain).events;
    for bytes in packed {
        let log = read(bytes);
        assert!(log.events == expected && log.trace.warnings().is_empty());
    }
}

#[test]
fn a_cut_stream_gives_its_start_and_one_warning() {
    for packed in [gzip(&log()), zstd(&log())] {
        let log = read(&packed[..packed.len() * 3 / 4]);
        assert!((10_000..39_999).contains(&log.totals().0));
        assert!(matches!(log.trace.warnings(), [only] if only.contains("cut off")));
    }
}

#[test]
fn a_wrong_checksum_is_an_error() {
    let mut gzipped = gzip(b"1: malloc 0x10 8\n");
    let crc = gzipped.len() - 8;
    gzipped[crc] ^= 1;
    assert_refused(gzipped, "t: cannot be read");

    let mut zipped = zip(&["t"], Stored, b"1: malloc 0x10 8\n");
    let size = zipped.windows(2).position(|pair| pair == b"8\n").unwrap();
    zipped[size] = b'9';
    assert_refused(zipped, "t: cannot be read: the zip file's checksum");
}

#[test]
fn what_cannot_be_unpacked_is_named() {
    assert_refused(zip(&["a", "b"], Stored, b"x"), "t: holds 2 files");
    assert_refused(&b"\xfd7zXZ\0"[..], "t: only gzip, zstd and zip");
    assert_refused("", "t: is empty");
    assert_refused("hello\n", "t: is in no known format");
}

#[test]
fn a_csv_row_in_a_cut_stream_is_not_taken_for_whole() {
    let log =
        read([zstd(b"op,id,size\nalloc,a,8\nalloc,b,40"), zstd(b"96\n")[..6].to_vec()].concat());
    assert_eq!(log.totals(), (1, 8, 8));
    assert_eq!(log.trace.warnings(), ["the log is cut off at line 3; the lines before were read"]);
}
