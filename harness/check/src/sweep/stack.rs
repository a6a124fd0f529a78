//! The part of an allocation's stack that its author would know.

use std::backtrace::Backtrace;

/// The lines of source between the sweep and its allocator, but for std's. With no debug
/// information, it is the whole stack.
pub(super) fn of_the_work(stack: &Backtrace) -> String {
    let whole = stack.to_string();
    let places: Vec<_> = whole
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with("at ") && !line.contains("/library/"))
        .collect();
    let is_in = |file| move |place: &&str| place.contains(&format!("src/sweep/{file}.rs"));
    let first = places.iter().rposition(is_in("failing")).map_or(0, |ours| ours + 1);
    let own: Vec<_> = places[first..].iter().copied().take_while(|at| !is_in("mod")(at)).collect();
    if own.is_empty() { whole } else { own.join("\n") }
}
