//! A place in the game's code.

use serde::{Deserialize, Serialize};
use unheap_report::units::list;

/// A name is cut to this many characters. The JSON has all of it.
const LONGEST_NAME: usize = 72;
const MOST_NESTING: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Location {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub module: Option<String>,
    pub offset: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wrapper {
    pub function: String,
    pub allocations: u64,
}

/// A function's name without its result and parameters, which the line makes needless. A long one
/// loses its type arguments, from the innermost, before it loses its end.
fn short_name(function: &str) -> String {
    let name = function.replace("(anonymous namespace)::", "");
    // A type's arguments may have parentheses too, as in `spawn<Result<(), Error>>`.
    let is_whole = |start: &&str| {
        start.contains("operator<") || start.matches('<').count() <= start.matches('>').count()
    };
    let start = name.match_indices('(').map(|(at, _)| &name[..at]).find(is_whole);
    let start = start.filter(|it| !it.is_empty() && !it.ends_with("operator"));
    let name = start.map_or(&*name, without_result);
    // Rust writes a method as `<Type>::method`.
    let mut forms =
        (usize::from(name.starts_with('<'))..=MOST_NESTING).rev().map(|it| nested_to(name, it));
    let fits = |name: &String| name.chars().count() <= LONGEST_NAME;
    let shortest = forms.clone().next_back().unwrap_or_default();
    forms.find(fits).unwrap_or_else(|| shortest.chars().take(LONGEST_NAME).chain(['…']).collect())
}

/// Each letter's place, and how many lists of type arguments it lies in.
fn nesting(name: &str) -> impl Iterator<Item = (usize, char, usize)> {
    name.char_indices().scan(0_usize, move |depth, (at, letter)| {
        let is_operator = name[..at].trim_end_matches(['<', '>']).ends_with("operator");
        let is_bracket = !is_operator && !name[..at].ends_with('-');
        *depth = depth.saturating_sub(usize::from(letter == '>' && is_bracket));
        let own = *depth;
        *depth += usize::from(letter == '<' && is_bracket);
        Some((at, letter, own))
    })
}

/// A C++ template's name follows its result's type.
fn without_result(name: &str) -> &str {
    let head = name.split("operator").next().unwrap_or(name);
    let space = nesting(head).filter(|&(_, letter, depth)| letter == ' ' && depth == 0).last();
    space.filter(|_| name.ends_with('>')).map_or(name, |(at, ..)| &name[at + 1..])
}

fn nested_to(name: &str, most_depth: usize) -> String {
    let mut short = String::new();
    for (_, letter, depth) in nesting(name) {
        if depth <= most_depth {
            short.push(letter);
        } else if !short.ends_with('…') {
            short.push('…');
        }
    }
    short
}

impl Location {
    pub(crate) fn name(&self) -> String {
        short_name(&self.function)
    }

    /// As in `world.c:120`, or else `game+0x1a2b`, unless the function's name says as much.
    pub(crate) fn place(&self) -> Option<String> {
        let last = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let place = match (&self.file, self.line, &self.module, self.offset) {
            (Some(file), Some(line), ..) => format!("{}:{line}", last(file)),
            (.., Some(module), Some(offset)) => format!("{}+{offset:#x}", last(module)),
            _ => return None,
        };
        (place != self.function).then_some(place)
    }

    pub(crate) fn words(&self) -> String {
        self.place().map_or_else(|| self.name(), |place| format!("{} at {place}", self.name()))
    }

    pub(crate) fn is_unnamed(&self) -> bool {
        self.offset.is_some_and(|offset| self.function.ends_with(&format!("+{offset:#x}")))
    }
}

impl Wrapper {
    /// A note on the first few, if there are any.
    pub(crate) fn note(all: &[Self]) -> Option<String> {
        const NAMED: usize = 5;
        let named = all.iter().take(NAMED).map(|it| short_name(&it.function));
        let more = all.len().saturating_sub(NAMED);
        let names = list(named.chain((more > 0).then(|| format!("{more} more"))), "and");
        (!all.is_empty()).then(|| {
            format!("Looked through as wrappers: {names}. Correct that with --wrapper and --not-wrapper.")
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_parameters_are_cut() {
        let names = [
            "spawn<Result<(), Error>>",
            "run<void (int)>(int)",
            "Key::operator<(Key)",
            "Job::operator()()",
        ];
        let expected =
            ["spawn<Result<(), Error>>", "run<void (int)>", "Key::operator<", "Job::operator()()"];
        assert_eq!(names.map(super::short_name), expected);
    }

    #[test]
    fn a_long_name_keeps_the_functions_own() {
        let string = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        let key = "game::".repeat(12) + "Key";
        let names = [
            (format!("{string} label<int>(int)"), "label<int>"),
            (format!("{string} const& Map::at<unsigned long>(int)"), "Map::at<unsigned long>"),
            (format!("Pool<{string} >::grow()"), "Pool<std::basic_string<…> >::grow"),
            (format!("Pool<{key}>::operator<<(int)"), "Pool<…>::operator<<"),
            (
                format!("<game::Map<{key}> as game::Load>::load"),
                "<game::Map<…> as game::Load>::load",
            ),
            ("bool operator< <Key>(Key, Key)".into(), "operator< <Key>"),
            ("Npc::operator new(unsigned long)".into(), "Npc::operator new"),
        ];
        for (name, expected) in names {
            assert_eq!(super::short_name(&name), expected);
        }
    }
}
