//! The `.uht` decoder.
//!
//! An input that begins as a `.uht` file does is taken as one. Checksums and compression would stop
//! nearly every mutation of such a file, so any other input is an outline that gets valid framing:
//!
//! ```text
//! outline = chunk, { 0xFE, chunk }
//! chunk   = kind, column, { 0xFD, column }
//! column  = bytes | 0xFC, n, bytes          the second is the bytes, 2^n times over
//! ```

use crate::valid_trace::ValidTrace;

const SIGNATURE: &[u8] = b"\x89UHT\r\n\x1a\n\x01\0\0\0";
const NEXT_CHUNK: u8 = 0xfe;
const NEXT_COLUMN: u8 = 0xfd;
const REPEAT: u8 = 0xfc;
const MOST_REPEATED_BYTES: usize = 70_000;

/// Whatever reads cleanly is a valid trace, and is the same after a write and a second read.
pub fn run(data: &[u8]) {
    let file = if data.starts_with(&SIGNATURE[..8]) { data.to_vec() } else { framed(data) };
    if let Some(valid) = ValidTrace::of(&file) {
        valid.assert_survives_uht(&file);
    }
}

/// Follows `docs/reference/traces.md`, and shares no code with the writer.
fn framed(outline: &[u8]) -> Vec<u8> {
    let mut file = SIGNATURE.to_vec();
    let mut compressor = zstd::bulk::Compressor::new(1).expect("1 is a level");
    let chunks = outline.split(|&byte| byte == NEXT_CHUNK).filter_map(<[u8]>::split_first);
    for ((&kind, columns), index) in chunks.zip(0u64..) {
        let mut body = Vec::new();
        for column in columns.split(|&byte| byte == NEXT_COLUMN).map(expanded) {
            let packed = compressor.compress(&column).expect("anything compresses");
            for length in [column.len(), packed.len()] {
                leb128::write::unsigned(&mut body, length as u64).expect("a vector grows");
            }
            body.extend(packed);
        }
        let mut header = vec![kind];
        header.extend((body.len() as u32).to_le_bytes());
        header.extend(crc32fast::hash(&body).to_le_bytes());
        header.extend(crc32fast::hash(&[&index.to_le_bytes(), &header[..]].concat()).to_le_bytes());
        file.extend([header, body].concat());
    }
    file
}

fn expanded(column: &[u8]) -> Vec<u8> {
    match column {
        [REPEAT, doublings @ 0..=16, bytes @ ..]
            if bytes.len() << doublings <= MOST_REPEATED_BYTES =>
        {
            bytes.repeat(1 << doublings)
        }
        bytes => bytes.to_vec(),
    }
}
