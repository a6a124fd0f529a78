//! Reads the header as the library compiles, so that the two cannot disagree on any target.

const TEXT: &[u8] = include_bytes!("../../include/unheap_arenas.h");

/// The number that follows some text, such as `"#define UNHEAP_MAX_FRAMES "`.
pub(super) const fn number_after(label: &str) -> usize {
    let (label, mut at, mut matched) = (label.as_bytes(), 0, 0);
    while matched < label.len() {
        matched = if TEXT[at] == label[matched] { matched + 1 } else { 0 };
        at += 1;
    }
    let mut number = 0;
    while TEXT[at].is_ascii_digit() {
        number = number * 10 + (TEXT[at] - b'0') as usize;
        at += 1;
    }
    number
}

/// Stops the build unless a type fits the C struct whose length in words is the named macro.
macro_rules! assert_fits {
    ($type:ty, $words:literal) => {
        const _: () = {
            let words = $crate::toolkit::header::number_after(concat!("#define ", $words, " "));
            assert!(size_of::<$type>() <= words * size_of::<usize>(), concat!("raise ", $words));
            assert!(align_of::<$type>() <= align_of::<u64>());
        };
    };
}
pub(super) use assert_fits;
