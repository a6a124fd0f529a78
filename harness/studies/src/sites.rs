//! Names the code that an allocation belongs to.

use unheap_trace::{SiteId, Symbols};

const WRAPPER_FUNCTIONS: [&str; 8] = [
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "strdup",
    "strndup",
];
const WRAPPER_PREFIXES: [&str; 7] =
    ["std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "__rust", "__rdl_"];
const WRAPPER_MODULES: [&str; 3] = ["libc.so", "libstdc++.so", "libc++.so"];

/// The innermost frame of a stack that is not a language's own way of allocating.
pub(crate) fn owner(symbols: &Symbols, innermost: SiteId) -> String {
    let mut stack = std::iter::successors(Some(innermost), |&id| symbols.site(id).caller);
    symbols.label(stack.find(|&id| !is_wrapper(symbols, id)).unwrap_or(innermost))
}

fn is_wrapper(symbols: &Symbols, id: SiteId) -> bool {
    let site = symbols.site(id);
    let module = site.module.and_then(|module| symbols.text(module).rsplit('/').next());
    module.is_some_and(|module| WRAPPER_MODULES.iter().any(|name| module.starts_with(name)))
        || site.function.is_some_and(|function| is_wrapper_name(symbols.text(function)))
}

fn is_wrapper_name(function: &str) -> bool {
    // A C++ template's name follows its result's type, and a Rust method's may follow a bracket.
    let head = function.trim_start_matches('<').split(['<', '(']).next().unwrap_or_default();
    let name = if head.contains(" as ") { head } else { head.rsplit(' ').next().unwrap_or(head) };
    WRAPPER_FUNCTIONS.contains(&name)
        || head.starts_with("operator new")
        || WRAPPER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_languages_own_functions_are_wrappers() {
        let names = [
            ("operator new[](unsigned long)", true),
            ("void std::vector<int>::_M_realloc_insert<int>(int&&)", true),
            ("<alloc::string::String as core::clone::Clone>::clone", true),
            ("<game::Unit as core::clone::Clone>::clone", false),
            ("Pathfinder::find(std::vector<int>&)", false),
            ("malloc_tiles", false),
        ];
        for (name, expected) in names {
            assert_eq!(super::is_wrapper_name(name), expected, "{name}");
        }
    }
}
