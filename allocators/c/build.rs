//! With the feature `embedded`, builds the C libraries and lists the SDK's files.

#[cfg(feature = "embedded")]
#[path = "build/mod.rs"]
mod build;

#[cfg(feature = "embedded")]
fn main() -> build::Result<()> {
    use build::Library;
    build::sdk(&[
        Library { name: "unheap_arenas", feature: "toolkit", c_sources: &[], is_malloc: false },
        Library {
            name: "unheap_malloc",
            feature: "malloc",
            c_sources: &["src/new.c", "src/mallinfo.c"],
            is_malloc: true,
        },
    ])
}

#[cfg(not(feature = "embedded"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
