//! Takes apart the demangled names of C++ and Rust.

/// A name is cut to this many characters. The JSON has all of it.
const LONGEST_NAME: usize = 72;
const MOST_NESTING: usize = 4;

/// A function's name without its result and parameters, which the line makes needless. A long one
/// loses its type arguments, from the innermost, before it loses its end.
pub(crate) fn short_name(function: &str) -> String {
    let function = function.replace("(anonymous namespace)::", "");
    let name = without_signature(&function);
    // Rust writes a method as `<Type>::method`.
    let depths = usize::from(name.starts_with('<'))..=MOST_NESTING;
    let mut forms = depths.rev().map(|depth| nested_to(name, depth));
    let shortest = forms.clone().next_back().unwrap_or_default();
    let fitting = forms.find(|form| form.chars().count() <= LONGEST_NAME);
    fitting.unwrap_or_else(|| shortest.chars().take(LONGEST_NAME).chain(['…']).collect())
}

/// A function's path, without its result, its parameters or any type arguments.
pub(crate) fn bare_name(function: &str) -> String {
    let function = function.replace("(anonymous namespace)::", "");
    let name = without_signature(&function);
    let mut bare = String::new();
    for (_, letter, depth) in nesting(name.strip_prefix('<').unwrap_or(name)) {
        match letter {
            _ if depth > 0 => {}
            '<' | '>' => {}
            '(' => break,
            ' ' if !bare.ends_with("operator") => bare.clear(),
            _ => bare.push(letter),
        }
    }
    bare
}

fn without_signature(function: &str) -> &str {
    let function = past_parentheses_of_result(function).unwrap_or(function);
    let name = split_at_parenthesis(function).map(|(name, _)| name);
    name.filter(|it| !it.is_empty() && !it.ends_with("operator")).map_or(function, without_result)
}

/// As in `decltype (a+b) add<T>(T, T)`, or `void (*pick<T>())(int)`.
fn past_parentheses_of_result(function: &str) -> Option<&str> {
    let (before, rest) = split_at_parenthesis(function)?;
    if !before.trim_end().ends_with("decltype") {
        return rest.strip_prefix("(*").filter(|_| before.ends_with([' ', '*']));
    }
    let mut depth = 0;
    let end = rest.find(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0
    })?;
    Some(rest[end + 1..].trim_start())
}

/// At the first one that is in no type's arguments.
fn split_at_parenthesis(name: &str) -> Option<(&str, &str)> {
    let (at, ..) = nesting(name).find(|&(_, letter, depth)| letter == '(' && depth == 0)?;
    Some(name.split_at(at))
}

/// A C++ template's name follows its result's type.
fn without_result(name: &str) -> &str {
    let head = name.split("operator").next().unwrap_or(name);
    let space = nesting(head).filter(|&(_, letter, depth)| letter == ' ' && depth == 0).last();
    space.filter(|_| name.ends_with('>')).map_or(name, |(at, ..)| &name[at + 1..])
}

/// Each letter's place, and how many lists of type arguments it lies in. An angle bracket may also be
/// part of an operator's name, of `->`, or of an expression in parentheses.
fn nesting(name: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut depth, mut parentheses) = (0_usize, 0_usize);
    name.char_indices().map(move |(at, letter)| {
        let is_bracket = || {
            let before = &name[..at];
            let stem = before.strip_suffix(letter).unwrap_or(before);
            !stem.ends_with("operator") && !before.ends_with(['-', '='])
        };
        let outer = depth;
        match letter {
            '(' => parentheses += 1,
            ')' => parentheses = parentheses.saturating_sub(1),
            '<' if parentheses == 0 && is_bracket() => depth += 1,
            '>' if parentheses == 0 && is_bracket() => depth = depth.saturating_sub(1),
            _ => {}
        }
        (at, letter, outer.min(depth))
    })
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
            ("decltype ({parm#1}+{parm#1}) twice<int>(int)".into(), "twice<int>"),
            ("void* (*pick<int>(int))(unsigned long)".into(), "pick<int>"),
            ("std::enable_if<((2)>(1)), int>::type grow<2>()".into(), "grow<2>"),
            ("Key::operator<=>(Key)".into(), "Key::operator<=>"),
            ("Npc::operator new(unsigned long)".into(), "Npc::operator new"),
        ];
        for (name, expected) in names {
            assert_eq!(super::short_name(&name), expected);
        }
    }
}
