//! The names in Tracy's call stacks, as its client found them.

/// What Tracy has in place of a name that it could not find.
const PLACEHOLDERS: [&str; 5] = ["", "[unknown]", "[unresolved]", "[error]", "???"];
const RUST_HASH_DIGITS: usize = 16;

pub(super) fn is_placeholder(name: &[u8]) -> bool {
    PLACEHOLDERS.iter().any(|it| it.as_bytes() == name)
}

/// A function as other traces name it, or `None` if Tracy did not know it.
pub(super) fn function(name: &[u8]) -> Option<String> {
    let name = String::from_utf8_lossy(name);
    // With no line, the distance from the function's start follows.
    let bare = name.rsplit_once(" + ").filter(|(_, distance)| distance.parse::<i64>().is_ok());
    let name = bare.map_or(&*name, |(bare, _)| bare);
    let mangled = remangled(name);
    let rust = rustc_demangle::try_demangle(mangled.as_deref().unwrap_or(name)).ok();
    let rust = rust.filter(|_| mangled.is_some() || name.starts_with("_R"));
    Some(rust.map_or(name.to_owned(), |it| format!("{it:#}")))
        .filter(|it| !is_placeholder(it.as_bytes()))
}

/// Tracy takes Rust's older names for C++, which leaves their escapes and their hash in place.
fn remangled(name: &str) -> Option<String> {
    let (_, hash) = name.rsplit_once("::h")?;
    let is_rust = hash.len() == RUST_HASH_DIGITS && hash.bytes().all(|it| it.is_ascii_hexdigit());
    let parts = name.split("::").map(|part| format!("{}{part}", part.len()));
    is_rust.then(|| format!("_ZN{}E", String::from_iter(parts)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_lose_what_differs_between_builds() {
        for (name, expected) in [
            (
                "game::spawn::_$u7b$$u7b$closure$u7d$$u7d$::h4a63f608771db886",
                Some("game::spawn::{{closure}}"),
            ),
            ("_RNvCsfLfy6EI15iL_7___rustc12___rust_alloc", Some("__rustc::__rust_alloc")),
            ("Mesh::operator+(Mesh const&) + 52", Some("Mesh::operator+(Mesh const&)")),
            ("Render::hide", Some("Render::hide")),
            ("[unknown] + 94923640302614", None),
        ] {
            assert_eq!(super::function(name.as_bytes()).as_deref(), expected);
        }
    }
}
