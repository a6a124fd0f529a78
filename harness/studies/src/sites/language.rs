//! The functions through which a language and its libraries allocate, and which no game edits.

use unheap_trace::{Site, Symbols};

const ALLOCATORS: [&str; 8] = [
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "strdup",
    "strndup",
];
const ALLOCATOR_PREFIXES: [&str; 5] =
    ["alloc::alloc::", "std::alloc::", "std::sys::alloc::", "__rust", "__rdl_"];
const LIBRARY_PREFIXES: [&str; 11] = [
    "std::",
    "__gnu_cxx::",
    "absl::",
    "boost::",
    "eastl::",
    "folly::",
    "alloc::",
    "core::",
    "hashbrown::",
    "allocator_api2::",
    "unheap_record::",
];
const LIBRARY_FOLDERS: [&str; 6] = [
    "/usr/include/",
    "/include/c++/",
    "/rustc/",
    "/rust/deps/",
    "/lib/rustlib/",
    "/.cargo/registry/",
];
const GROWTH_WORDS: [&str; 7] =
    ["realloc", "resize", "reserve", "grow", "append", "mutate", "rehash"];
const LIBRARY_MODULES: [&str; 4] = ["libc.so", "libstdc++.so", "libc++.so", "ld-linux"];

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Author {
    /// It hands out a block of the size that it is asked for.
    Allocator,
    /// A container, a string or the like.
    Library,
    Program,
}

pub(super) fn author(site: &Site, symbols: &Symbols) -> Author {
    let by_name = site.function.map_or(Author::Program, |name| author_of(symbols.text(name)));
    let module = site.module.map_or("", |module| file_name(symbols.text(module)));
    let file = site.file.map_or("", |file| symbols.text(file));
    let is_library = LIBRARY_MODULES.iter().any(|name| module.starts_with(name))
        || LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder));
    if by_name == Author::Program && is_library { Author::Library } else { by_name }
}

fn author_of(function: &str) -> Author {
    let starts = |name: &str, prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    // A Rust trait's method is its type's, unless that is a bare `T` or `str`.
    if let Some((of_type, of_trait)) = function.strip_prefix('<').and_then(|f| f.split_once(" as "))
    {
        let of_type = of_type.trim_start_matches(['&', '[', '*']).trim_start_matches("mut ");
        return match starts(
            if of_type.contains("::") { of_type } else { of_trait },
            &LIBRARY_PREFIXES,
        ) {
            _ if of_trait.starts_with("core::alloc::") => Author::Allocator,
            true => Author::Library,
            false => Author::Program,
        };
    }
    match bare_name(function) {
        _ if function.starts_with("operator new") => Author::Allocator,
        name if ALLOCATORS.contains(&name.as_str()) => Author::Allocator,
        name if starts(&name, &ALLOCATOR_PREFIXES) => Author::Allocator,
        name if starts(&name, &LIBRARY_PREFIXES) => Author::Library,
        _ => Author::Program,
    }
}

/// A function's path, without its result, its parameters or any type arguments.
pub(super) fn bare_name(function: &str) -> String {
    let function = function.replace("(anonymous namespace)::", "");
    // Rust writes a method as `<Type>::method`.
    let (mut name, mut depth) = (String::new(), 0_u32);
    for letter in function.strip_prefix('<').unwrap_or(&function).chars() {
        match letter {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            '(' => break,
            // A C++ template's name follows its result's type.
            ' ' if !name.ends_with("operator") => name.clear(),
            _ => name.push(letter),
        }
    }
    name
}

/// As do `Z_Realloc` and `std::vector<T>::_M_default_append`.
pub(super) fn names_growth(function: &str) -> bool {
    let name = bare_name(function).to_lowercase();
    let name = name.rsplit("::").next().unwrap_or_default();
    GROWTH_WORDS.iter().any(|word| name.contains(word))
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::Author::*;

    #[test]
    fn a_languages_own_functions_are_told_from_the_programs() {
        let names = [
            ("operator new[](unsigned long)", Allocator),
            ("<game::Heap as core::alloc::global::GlobalAlloc>::alloc", Allocator),
            ("void std::vector<int>::_M_realloc_insert<int>(int&&)", Library),
            ("<alloc::string::String as core::clone::Clone>::clone", Library),
            ("<T as alloc::string::ToString>::to_string", Library),
            ("<alloc::raw_vec::RawVec<u8>>::grow_one", Library),
            ("<game::Unit as core::clone::Clone>::clone", Program),
            ("<u32 as game::Name>::name", Program),
            ("Pathfinder::find(std::vector<int>&)", Program),
            ("std::vector<int, std::allocator<int> > path_to<Npc>(Npc const&)", Program),
            ("malloc_tiles", Program),
        ];
        for (name, expected) in names {
            assert_eq!(super::author_of(name), expected, "{name}");
        }
    }
}
