//! What a replay on Linux says about a game on another platform.

/// Two sentences, or none for a trace from Linux.
pub(crate) fn describe(platform: Option<&str>) -> Vec<String> {
    let sentences = platform.map(|name| {
        [
            format!(
                "The trace is from {name}, and replays run on Linux: system is glibc, and says nothing \
                 about the heap of {name}."
            ),
            format!(
                "Counts, sizes, lifetimes, call sites and a fixed heap's least budget carry over to \
                 {name}. Times, page faults and footprints are those of Linux, so measure them there."
            ),
        ]
    });
    sentences.into_iter().flatten().collect()
}

/// The first joins a verdict's own first sentence, since that is also shown alone.
pub(crate) fn qualify(platform: Option<&str>, verdict: Vec<String>) -> Vec<String> {
    let (mut verdict, mut caveat) = (verdict.into_iter(), describe(platform).into_iter());
    let headline = Vec::from_iter(verdict.next().into_iter().chain(caveat.next())).join(" ");
    Some(headline).filter(|it| !it.is_empty()).into_iter().chain(caveat).chain(verdict).collect()
}
