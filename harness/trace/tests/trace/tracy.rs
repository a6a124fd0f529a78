//! Captures of `tracy/game.cpp`, as each release of Tracy saved them.

use std::io::Read as _;

use unheap_trace::{Action, Gap, Trace};

use crate::{Read, assert_refused, assert_same, read, to_uht, try_read};

const RELEASES: [&str; 5] = ["0.11.1", "0.12.2", "0.13.1", "0.14.0", "0.15.0"];
const BLOCK_BYTES: usize = 64 << 10;

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/trace/tracy/{name}.tracy", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Each sample is one block, in a zstd frame that is never ended.
fn content(name: &str) -> Vec<u8> {
    let mut content = Vec::new();
    zstd::Decoder::new(&sample(name)[10..]).unwrap().read_to_end(&mut content).unwrap_err();
    content
}

fn packed_with_lz4(content: &[u8], streams: usize) -> Vec<u8> {
    let mut file = [&b"tr\xfdP"[..], &[0, streams as u8]].concat();
    let blocks = Vec::from_iter(content.chunks(BLOCK_BYTES));
    for (index, block) in blocks.iter().enumerate() {
        let previous = index.checked_sub(streams).map_or(&[][..], |it| blocks[it]);
        let packed = lz4_flex::block::compress_with_dict(block, previous);
        file.extend((packed.len() as u32).to_le_bytes().into_iter().chain(packed));
    }
    file
}

fn position(content: &[u8], part: &[u8]) -> usize {
    content.windows(part.len()).position(|it| it == part).unwrap()
}

fn function_of(capture: &Read, size: u64) -> String {
    let (symbols, blocks) = (capture.trace.symbols(), capture.blocks());
    let innermost = blocks.iter().find(|block| block.size == size).unwrap().site;
    let stack = std::iter::successors(innermost, |&id| symbols.site(id).caller);
    stack.map(|id| symbols.label(id)).find(|name| name.contains("spawn")).unwrap()
}

#[test]
fn every_release_gives_the_games_own_totals() {
    for release in RELEASES {
        let capture = read(sample(release));
        let (origin, summary) = (capture.trace.origin(), capture.trace.summary());
        assert_eq!(origin.format, format!("Tracy {release}"));
        assert_eq!(
            (&origin.platform, &origin.gaps[..]),
            (&None, &[Gap::Alignment, Gap::Reallocs, Gap::Touches][..])
        );
        assert_eq!(capture.totals(), (90, 20 * 100 + 1000, 20 * 100), "{release}");
        assert_eq!((summary.frees, summary.frames), (70, 20));
        assert!(function_of(&capture, 1000).starts_with("spawn"));
        assert_eq!(capture.trace.partial_reasons(), [""; 0]);
        assert_same(&capture, &read(to_uht(Trace::from_bytes("t", sample(release)).unwrap())));
    }
}

#[test]
fn each_frame_has_its_own_calls_in_order() {
    let capture = read(sample("0.15.0"));
    let letters = capture.events.iter().filter(|event| event.thread.index() == 0).map(|event| {
        match event.action {
            Action::Alloc(_, block) => format!("+{} ", block.size),
            Action::Free(_) => "- ".into(),
            Action::Frame => "| ".into(),
            _ => String::new(),
        }
    });
    assert_eq!(String::from_iter(letters), "+100 +1000 - +32 - | ".repeat(20));
}

#[test]
fn pools_are_the_engines_allocators_and_fibers_are_their_threads() {
    for release in RELEASES {
        let capture = read(sample(release));
        let symbols = capture.trace.symbols();
        let mut described =
            Vec::from_iter(capture.events.iter().filter_map(|event| match event.action {
                Action::Alloc(_, block) => Some((
                    symbols.text(block.allocator?),
                    symbols.thread_name(event.thread.index())?,
                )),
                _ => None,
            }));
        described.dedup();
        assert_eq!(described, [("particles", "worker"), ("scratch", "main")], "{release}");
        assert_eq!(capture.trace.summary().started_threads, 2);
        let [gpu, backing] = capture.trace.warnings() else {
            panic!("{:?}", capture.trace.warnings())
        };
        assert!(gpu.ends_with("GPU textures") && backing.starts_with("1 block(s), 4096 bytes"));
    }
}

#[test]
fn a_capture_on_demand_is_partial_and_has_no_frame_too_many() {
    let capture = read(sample("on-demand"));
    assert_eq!((capture.trace.summary().frames, capture.totals().0), (20, 90));
    assert!(capture.trace.partial_reasons()[0].contains("TRACY_ON_DEMAND"));
}

#[test]
fn blocks_are_dealt_in_turn_to_any_count_of_streams() {
    // A thread's name grows by several blocks, of which none is text.
    let mut content = content("0.15.0");
    let first = position(&content, b"\x0b\0\0\0\0\0\0\0Main thread");
    let padding = Vec::from_iter((0..5 * BLOCK_BYTES).map(|at| b'a' + (at % 23) as u8));
    let longer =
        [&(11 + 1 + padding.len() as u64).to_le_bytes()[..], b"Main thread\xff", &padding].concat();
    content.splice(first..first + 8 + 11, longer);
    for streams in [1, 2, 255] {
        assert!(read(packed_with_lz4(&content, streams)).events == read(sample("0.15.0")).events);
    }
}

#[test]
fn a_layout_that_is_not_known_is_refused_by_its_version() {
    let with_version = |version: [u8; 3]| {
        let mut content = content("0.15.0");
        content[5..8].copy_from_slice(&version);
        packed_with_lz4(&content, 1)
    };
    assert_refused(with_version([0, 16, 0]), "t: is a file of Tracy 0.16.0, and the newest");
    assert_refused(with_version([1, 0, 0]), "t: is a file of Tracy 1.0.0, and the newest");
    assert_refused(with_version([0, 10, 0]), "t: is a file of Tracy 0.10.0; convert it");
    assert_refused(&b"tZst...."[..], "t: is a file of Tracy 0.10 or older; convert it");
    assert_eq!(read(with_version([0, 15, 9])).totals().0, 90);
    for wrong in [[0, 11, 1], [0, 12, 2], [0, 13, 1], [0, 14, 0]] {
        assert_refused(
            with_version(wrong),
            &format!("t: is a file of Tracy 0.{}.{}, but", wrong[1], wrong[2]),
        );
    }
}

#[test]
fn the_files_own_counts_must_hold() {
    // The default pool's blocks, live blocks and frees.
    let counts = [41_u64, 20, 21].map(u64::to_le_bytes).concat();
    for (word, what) in [(1, "21 live blocks where 20"), (2, "22 frees where 21")] {
        let mut content = content("0.13.1");
        let at = position(&content, &counts) + 8 * word;
        content[at] += 1;
        assert_refused(
            packed_with_lz4(&content, 1),
            &format!("t: is a file of Tracy 0.13.1, but it counts {what}"),
        );
    }
}

#[test]
fn a_cut_file_is_refused_or_whole() {
    let (file, content) = (sample("0.14.0"), content("0.14.0"));
    assert_refused(&file[..file.len() - 1], "t: is a Tracy file that is cut off");
    for length in (0..content.len()).step_by(61) {
        let outcome = try_read(packed_with_lz4(&content[..length], 1));
        assert!(outcome.is_err() || outcome.is_ok_and(|it| it.events == read(file.clone()).events));
    }
}

#[test]
fn the_platform_is_kept() {
    let mut content = content("0.15.0");
    let at = position(&content, b"OS: Linux ");
    content[at..][..12].copy_from_slice(b"OS: Windows ");
    let converted = to_uht(Trace::from_bytes("t", packed_with_lz4(&content, 1)).unwrap());
    assert_eq!(read(converted).trace.origin().platform.as_deref(), Some("Windows"));
}
