//! What a call stack shows of the game's source: its language, and what a vector holds.

use serde::{Deserialize, Serialize};
use unheap_trace::{Site, Symbols};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Language {
    C,
    #[serde(rename = "c++")]
    Cpp,
    Rust,
}

/// The type of a vector's elements.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Element {
    pub name: String,
    pub bytes: u64,
}

/// Types whose size is the same in every 64-bit Linux program, as demangled names spell them.
const PRIMITIVES: [(u64, &[&str]); 5] = [
    (1, &["char", "signed char", "unsigned char", "u8", "i8"]),
    (2, &["short", "unsigned short", "u16", "i16"]),
    (4, &["int", "unsigned int", "float", "u32", "i32", "f32"]),
    (8, &["long", "unsigned long", "long long", "unsigned long long", "double"]),
    (8, &["u64", "i64", "usize", "isize", "f64"]),
];
/// Each is followed by the type of its elements.
const VECTORS: [&str; 4] =
    ["std::vector<", "std::_Vector_base<", "std::__1::vector<", "<alloc::raw_vec::RawVec<"];

impl Language {
    /// `None` for a frame that could be C's, or any other language's.
    pub(super) fn of(site: &Site, symbols: &Symbols) -> Option<Self> {
        let [file, function, module] = [site.file, site.function, site.module]
            .map(|name| name.map_or("", |name| symbols.text(name)));
        match file.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "c" => Some(Self::C),
            "rs" => Some(Self::Rust),
            "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Some(Self::Cpp),
            // Only C++ names end with their parameters. Some tools leave those out, and give the header.
            _ if without_qualifiers(function).ends_with(')') => Some(Self::Cpp),
            "h" | "inl" | "ipp" | "tcc" if function.contains("::") => Some(Self::Cpp),
            _ if function.contains("::") => Some(Self::Rust),
            _ if file_name(module).contains("c++.so") => Some(Self::Cpp),
            _ => None,
        }
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A name such as `f() const & [clone .cold]`, up to its parameters.
fn without_qualifiers(function: &str) -> &str {
    let name = function.split(" [clone").next().unwrap_or(function);
    name.trim_end_matches(['&', ' ']).trim_end_matches(" const")
}

impl Element {
    pub(super) fn is_of_vector(method: &str) -> bool {
        VECTORS.iter().any(|vector| method.contains(vector))
    }

    /// For a method of a vector of numbers or pointers. No other type's size is in a trace.
    pub(super) fn of_vector(method: &str) -> Option<Self> {
        let method = method.strip_prefix("void ").unwrap_or(method);
        let arguments = VECTORS.iter().find_map(|vector| method.strip_prefix(vector))?;
        let name = arguments.split([',', '>']).next().filter(|it| !it.contains(['<', '(']))?;
        let primitive = PRIMITIVES.iter().find(|(_, names)| names.contains(&name));
        let bytes = primitive.map(|&(bytes, _)| bytes).or(name.ends_with('*').then_some(8))?;
        Some(Self { name: name.to_owned(), bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_and_pointers_have_a_known_size() {
        let methods = [
            ("void std::vector<long, std::allocator<long> >::_M_realloc_insert<long>()", Some(8)),
            ("std::_Vector_base<unsigned short, std::allocator<unsigned short> >::f()", Some(2)),
            (
                "std::vector<Npc const*, std::allocator<Npc const*> >::reserve(unsigned long)",
                Some(8),
            ),
            ("<alloc::raw_vec::RawVec<u32>>::grow_one", Some(4)),
            ("std::vector<bool, std::allocator<bool> >::reserve(unsigned long)", None),
            ("std::vector<Step, std::allocator<Step> >::reserve(unsigned long)", None),
            (
                "std::vector<std::pair<Npc*, int>, std::allocator<int> >::reserve(unsigned long)",
                None,
            ),
            ("std::map<int, std::vector<int> >::operator[](int const&)", None),
            ("alloc::raw_vec::RawVec<T,A>::grow_one", None),
        ];
        for (method, bytes) in methods {
            assert_eq!(Element::of_vector(method).map(|it| it.bytes), bytes, "{method}");
        }
    }
}
