//! The readers of Tracy's files and of in-game captures, behind framing that is always right.

use crate::valid_trace::ValidTrace;

const BLOCK_BYTES: usize = 64 << 10;

/// The input is what such a file holds, unpacked and with no checksums, which no fuzzer would get past.
pub fn run(content: &[u8]) {
    let file = if content.starts_with(b"tracy") { as_tracy(content) } else { as_capture(content) };
    if let Some(valid) = ValidTrace::of(&file) {
        valid.assert_survives_uht(&file);
    }
}

fn as_tracy(content: &[u8]) -> Vec<u8> {
    let mut file = b"tr\xfdP\0\x01".to_vec();
    for block in content.chunks(BLOCK_BYTES).map(lz4_flex::block::compress) {
        file.extend((block.len() as u32).to_le_bytes().into_iter().chain(block));
    }
    file
}

fn as_capture(records: &[u8]) -> Vec<u8> {
    let words = [1, records.len() as u32, adler2::adler32_slice(records)].map(u32::to_le_bytes);
    [b"\x89UHC\r\n\x1a\n", words.as_flattened(), records].concat()
}
