//! The files that `unheap sdk` writes.

/// A header, a library, or a file for a build system.
#[derive(Clone, Copy, Debug)]
pub struct SdkFile {
    /// Its path in the SDK's folder, such as `include/unheap_arenas.h`.
    pub path: &'static str,
    /// Its content.
    pub bytes: &'static [u8],
}

static OWN: &[SdkFile] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

static FROM_OTHER_CRATES: &[SdkFile] = &[
    SdkFile { path: "include/unheap.h", bytes: unheap_record::C_HEADER.as_bytes() },
    SdkFile { path: "include/unheap_plugin.h", bytes: unheap_backends::PLUGIN_HEADER.as_bytes() },
];

/// Every file of the SDK, for the target that this crate was built for.
pub fn sdk_files() -> impl Iterator<Item = SdkFile> {
    OWN.iter().chain(FROM_OTHER_CRATES).copied()
}
