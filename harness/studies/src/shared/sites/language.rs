//! The functions through which a language and its libraries allocate, and which no game edits.

use unheap_trace::{Site, Symbols};

use super::source::{Language, file_name};
use crate::shared::function_name::bare_name;

/// The C library's names, which other allocators put after a prefix, and before any variant's suffix.
const ALLOCATOR_CALLS: &[&str] = &[
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "valloc",
    "pvalloc",
    "strdup",
    "strndup",
];
const VENDOR_PREFIXES: &[&str] = &[
    "mi_heap_",
    "mi_",
    "je_",
    "_rjem_",
    "tc_",
    "sn_",
    "scalable_",
    "tlsf_",
    "rp",
    "__libc_",
    "__GI___libc_",
    "__interceptor_",
];
/// The calls that only those allocators have.
const VENDOR_CALLS: &[&str] = &["zalloc", "rezalloc", "recalloc", "rallocx", "new", "aligned_"];

/// How one author's frames are known. Inlined frames often have a short name, such as `alloc`, and
/// stripped ones have none.
struct OriginPatterns {
    function_prefixes: &'static [&'static str],
    file_parts: &'static [&'static str],
    module_prefixes: &'static [&'static str],
}

const ALLOCATOR: OriginPatterns = OriginPatterns {
    function_prefixes: &[
        "__rust",
        "__rdl_",
        "__rg_",
        "_Znw",
        "_Zna",
        "std::allocator::",
        "std::allocator_traits::",
        "std::__new_allocator::",
        "std::__1::allocator::",
        "std::__1::allocator_traits::",
        "std::__1::__libcpp_allocate",
        "std::__1::__libcpp_operator_new",
        "__gnu_cxx::new_allocator::",
        "_mi_",
        "mimalloc::",
        "jemallocator::",
        "tikv_jemallocator::",
        "tcmalloc::",
        "snmalloc::",
        "tracy::",
        "___tracy_",
        "tracy_client::",
        "unheap_report_",
        "unheap_record::",
        "unheap_record_",
        "unheap_arenas::",
    ],
    file_parts: &[
        "/bits/new_allocator.h",
        "/bits/alloc_traits.h",
        "/bits/allocator.h",
        "/mimalloc-0.",
        "/libmimalloc-sys-",
        "jemallocator-",
        "jemalloc-sys-",
        "/client/Tracy",
        "/tracy-client-",
        "/unheap.h",
        concat!("/unheap-record-", env!("CARGO_PKG_VERSION_MAJOR"), "."),
        "/unheap-record/src/",
        concat!("/unheap-arenas-", env!("CARGO_PKG_VERSION_MAJOR"), "."),
        "/unheap-arenas/src/",
        "harness/record/src/",
        "allocators/arenas/src/",
    ],
    module_prefixes: &["libmimalloc", "libjemalloc", "libtcmalloc", "libtbbmalloc", "libunheap_"],
};

const STANDARD_LIBRARY: OriginPatterns = OriginPatterns {
    function_prefixes: &["std::", "__gnu_cxx::"],
    file_parts: &["/include/c++/", "/VC/Tools/MSVC/"],
    module_prefixes: &[
        "libc.so",
        "libstdc++",
        "libc++.so",
        "ld-linux",
        "ucrtbase",
        "msvcrt",
        "msvcp",
        "MSVCP",
        "vcruntime",
        "VCRUNTIME",
    ],
};

const LIBRARY: OriginPatterns = OriginPatterns {
    function_prefixes: &["absl::", "boost::", "eastl::", "folly::"],
    file_parts: &["/usr/include/", "cargo/registry/"],
    module_prefixes: &[],
};

const RUST_ALLOCATOR: OriginPatterns = OriginPatterns {
    function_prefixes: &["alloc::alloc::", "std::alloc::", "std::sys::alloc::", "core::alloc::"],
    file_parts: &[
        "library/alloc/src/alloc.rs",
        "library/std/src/alloc.rs",
        "library/std/src/sys/alloc/",
        "library/core/src/alloc/",
    ],
    module_prefixes: &[],
};

const RUST_STANDARD_LIBRARY: OriginPatterns = OriginPatterns {
    function_prefixes: &["alloc::", "core::", "hashbrown::", "allocator_api2::"],
    file_parts: &[
        "/rustc/",
        "/rust/deps/",
        "/lib/rustlib/",
        "library/alloc/src/",
        "library/core/src/",
        "library/std/src/",
        "/hashbrown-",
        "/allocator-api2-",
    ],
    module_prefixes: &[],
};

const GROWTH_WORDS: [&str; 7] =
    ["realloc", "resize", "reserve", "grow", "append", "mutate", "rehash"];

/// Whose code a frame is, from the nearest to the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CodeOrigin {
    /// It hands out a block of the size that it is asked for, or reports one to the recorder.
    Allocator,
    /// A language's own container, string or the like.
    StandardLibrary,
    /// Any other library that is known to be one.
    Library,
    Program,
}

type Authors = &'static [(CodeOrigin, OriginPatterns)];

/// An engine in C++ may well have a namespace or a folder `core` of its own.
const OF_C_AND_CPP: Authors = &[
    (CodeOrigin::Allocator, ALLOCATOR),
    (CodeOrigin::StandardLibrary, STANDARD_LIBRARY),
    (CodeOrigin::Library, LIBRARY),
];
const OF_RUST: Authors = &[
    (CodeOrigin::Allocator, ALLOCATOR),
    (CodeOrigin::Allocator, RUST_ALLOCATOR),
    (CodeOrigin::StandardLibrary, STANDARD_LIBRARY),
    (CodeOrigin::StandardLibrary, RUST_STANDARD_LIBRARY),
    (CodeOrigin::Library, LIBRARY),
];

impl CodeOrigin {
    pub(super) fn is_library(self) -> bool {
        matches!(self, Self::StandardLibrary | Self::Library)
    }

    fn matching(authors: Authors, has: impl Fn(&OriginPatterns) -> bool) -> Self {
        let known = authors.iter().find(|(_, patterns)| has(patterns));
        known.map_or(Self::Program, |&(origin, _)| origin)
    }

    fn of_path(path: &str, authors: Authors) -> Self {
        Self::matching(authors, |patterns| starts_with_any(path, patterns.function_prefixes))
    }
}

pub(super) fn origin(site: &Site, symbols: &Symbols) -> CodeOrigin {
    let authors = match Language::of(site, symbols) {
        Some(Language::C | Language::Cpp) => OF_C_AND_CPP,
        Some(Language::Rust) | None => OF_RUST,
    };
    let by_name =
        site.function.map_or(CodeOrigin::Program, |name| origin_of(symbols.text(name), authors));
    let module = site.module.map_or("", |module| file_name(symbols.text(module)));
    let file = site.file.map_or("", |file| symbols.text(file));
    by_name.min(CodeOrigin::matching(authors, |patterns| {
        starts_with_any(module, patterns.module_prefixes)
            || patterns.file_parts.iter().any(|part| file.contains(part))
    }))
}

fn origin_of(function: &str, authors: Authors) -> CodeOrigin {
    if let Some((of_type, of_trait)) = function.strip_prefix('<').and_then(|f| f.split_once(" as "))
    {
        return origin_of_impl(of_type, of_trait);
    }
    let name = bare_name(function);
    let last = name.rsplit("::").next().unwrap_or_default();
    let is_allocator = is_allocator_call(&name)
        // A class may have its own, and `#[global_allocator]` puts the others in the game's crate.
        || starts_with_any(last, &["operator new", "__rust_", "__rg_"])
        || function.contains("<impl core::alloc::");
    match function {
        _ if is_allocator => CodeOrigin::Allocator,
        _ if starts_with_any(function, &["<[", "<str>"]) => CodeOrigin::StandardLibrary,
        _ => CodeOrigin::of_path(&name, authors),
    }
}

/// Of Rust's `<Type as Trait>::method`.
fn origin_of_impl(of_type: &str, of_trait: &str) -> CodeOrigin {
    let is_allocator_trait = of_trait.split('>').next().is_some_and(|name| {
        name.ends_with("::GlobalAlloc") || name.ends_with("::alloc::Allocator")
    });
    let of_type = of_type.trim_start_matches(['<', '&', '[', '(', '*']);
    let of_type =
        ["mut ", "const ", "dyn "].iter().fold(of_type, |rest, word| rest.trim_start_matches(word));
    let by_trait = CodeOrigin::of_path(of_trait, OF_RUST);
    match CodeOrigin::of_path(of_type, OF_RUST) {
        _ if is_allocator_trait => CodeOrigin::Allocator,
        // The `alloc` crate implements its traits for every type, and a bare `T` or `str` is no one's.
        _ if of_trait.starts_with("alloc::") || !of_type.contains("::") => by_trait,
        CodeOrigin::Allocator => CodeOrigin::Allocator,
        // A game may implement its own trait for a `Vec`.
        by_type => by_type.max(by_trait),
    }
}

fn is_allocator_call(name: &str) -> bool {
    let mut calls = VENDOR_PREFIXES.iter().filter_map(|prefix| name.strip_prefix(prefix));
    ALLOCATOR_CALLS.contains(&name)
        || calls.any(|call| {
            starts_with_any(call, ALLOCATOR_CALLS) || starts_with_any(call, VENDOR_CALLS)
        })
}

fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// As do `Z_Realloc` and `std::vector<T>::_M_default_append`.
pub(super) fn names_growth(function: &str) -> bool {
    let name = bare_name(function).to_lowercase();
    let name = name.rsplit("::").next().unwrap_or_default();
    GROWTH_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use unheap_trace::{Site, Symbols};

    use super::CodeOrigin::*;

    #[test]
    fn a_languages_own_functions_are_told_from_the_programs() {
        let names = [
            ("operator new[](unsigned long)", Allocator),
            ("<game::Heap as core::alloc::global::GlobalAlloc>::alloc", Allocator),
            ("void std::vector<int>::_M_realloc_insert<int>(int&&)", StandardLibrary),
            ("<alloc::string::String as core::clone::Clone>::clone", StandardLibrary),
            ("<T as alloc::string::ToString>::to_string", StandardLibrary),
            ("<alloc::raw_vec::RawVec<u8>>::grow_one", StandardLibrary),
            ("<game::Unit as core::clone::Clone>::clone", Program),
            ("<u32 as game::Name>::name", Program),
            ("Pathfinder::find(std::vector<int>&)", Program),
            ("std::vector<int, std::allocator<int> > path_to<Npc>(Npc const&)", Program),
            ("std::enable_if<((2)>(1)), int>::type grow<2>()", Program),
            ("decltype (::new ((void*)(0)) int()) std::construct_at<int>(int*)", StandardLibrary),
            ("malloc_tiles", Program),
            ("alloc::alloc::alloc", Allocator),
            ("__rustc::__rust_alloc", Allocator),
            ("game::_::__rust_realloc", Allocator),
            ("Npc::operator new(unsigned long)", Allocator),
            ("mi_malloc", Allocator),
            ("mi_heap_zalloc_aligned", Allocator),
            ("_rjem_mallocx", Allocator),
            ("mi_spawn", Program),
            ("rpg_new", Program),
            ("unheap_report_", Allocator),
            ("unheap_record::report::report", Allocator),
            ("<unheap_arenas::pool::Pool<T> as game::Store>::add", Allocator),
            ("<&game::Bump as allocator_api2::stable::alloc::Allocator>::allocate", Allocator),
            ("unheap_demo::update", Program),
            ("alloc::raw_vec::RawVec<T,A>::grow_one", StandardLibrary),
            ("<alloc::boxed::Box<dyn core::ops::function::Fn() -> u32>>::new", StandardLibrary),
            ("<hashbrown::raw::RawTable<(u32, game::Unit)>>::reserve_rehash", StandardLibrary),
            ("alloc::str::<impl alloc::borrow::ToOwned for str>::to_owned", StandardLibrary),
            ("<[game::Unit]>::to_vec", StandardLibrary),
            (
                "<game::Unit as alloc::vec::spec_from_elem::SpecFromElem>::from_elem",
                StandardLibrary,
            ),
            ("<alloc::vec::Vec<T> as game::Load>::load", Program),
            ("eastl::vector<int>::push_back(int const&)", Library),
        ];
        for (name, expected) in names {
            assert_eq!(super::origin_of(name, super::OF_RUST), expected, "{name}");
        }
    }

    #[test]
    fn rusts_own_names_are_free_for_an_engine_in_cpp() {
        let frames = [
            ("core::particles()", "", Program),
            ("core::alloc::Stats::add(int) const", "", Program),
            ("core::Array<int>::push", "C:/game/core/array.h", Program),
            ("load_level", "/u/game/library/core/src/level.c", Program),
            ("core::iter::traits::iterator::Iterator::collect", "", StandardLibrary),
        ];
        for (function, file, expected) in frames {
            let (mut symbols, mut site) = (Symbols::default(), Site::default());
            [site.function, site.file] = [function, file].map(|text| Some(symbols.intern(text)));
            assert_eq!(super::origin(&site, &symbols), expected, "{function}");
        }
    }

    #[test]
    fn an_inlined_frame_with_a_short_name_is_known_by_its_file() {
        let files = [
            ("/rustc/1f/library/alloc/src/alloc.rs", Allocator),
            ("/u/game/vendor/unheap-record/src/allocator.rs", Allocator),
            ("/rustc/1f/library/alloc/src/raw_vec/mod.rs", StandardLibrary),
            ("/usr/local/cargo/registry/src/r/hashbrown-0.17.0/src/raw/mod.rs", StandardLibrary),
            ("/usr/local/cargo/registry/src/r/ecs-1.0.0/src/table.rs", Library),
            ("/u/game/src/alloc.rs", Program),
        ];
        for (file, expected) in files {
            let (mut symbols, mut site) = (Symbols::default(), Site::default());
            [site.function, site.file] = ["alloc", file].map(|text| Some(symbols.intern(text)));
            assert_eq!(super::origin(&site, &symbols), expected, "{file}");
        }
    }
}
