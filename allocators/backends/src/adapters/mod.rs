//! The back ends, a file each. To add one, implement [`Adapter`] and give it a line below. A
//! `GlobalAlloc` that is `Default` needs only the line: `"name" => global::Global<Type>, "about";`.

#[cfg(feature = "arena")]
mod arena;
pub(crate) mod global;
#[cfg(feature = "jemalloc")]
mod jemalloc;
#[cfg(feature = "mimalloc")]
mod mimalloc;
mod null;
mod plugin;
mod preload;
mod system;
#[cfg(feature = "tlsf")]
mod tlsf;

use crate::setup::{Adapter, Setup};
use crate::{Error, Kind, Visitor, spec};

macro_rules! backends {
    ($($(#[$only_if:meta])* $name:literal => $adapter:ty, $about:literal;)*) => {
        /// Every kind of back end in this build.
        pub fn kinds() -> &'static [Kind] {
            const { &[$($(#[$only_if])* Kind::of::<$adapter>($name, $about)),*] }
        }

        pub(crate) fn open<V: Visitor>(
            name: &str,
            setup: &Setup,
            heap_bytes: usize,
            visitor: V,
        ) -> Result<V::Output, Error> {
            match name {
                $($(#[$only_if])* $name => open_as::<$adapter, V>(setup, heap_bytes, visitor),)*
                _ => Err(spec::unknown()),
            }
        }
    };
}

backends! {
    "system" => system::System, "the C library's malloc";
    #[cfg(feature = "mimalloc")]
    "mimalloc" => mimalloc::Mimalloc, "the mimalloc crate";
    #[cfg(feature = "jemalloc")]
    "jemalloc" => jemalloc::Jemalloc, "the jemallocator crate";
    #[cfg(feature = "arena")]
    "arena" => arena::ArenaBackend, "unheap's allocator for games: scope and frame arenas, slabs, TLSF";
    #[cfg(feature = "tlsf")]
    "tlsf" => tlsf::Tlsf, "TLSF alone over a fixed heap, on one thread";
    "null" => null::Null, "does nothing: the harness's own floor";
    "preload" => preload::Preload, "any malloc replacement, by path or soname";
    "plugin" => plugin::Plugin, "a library with unheap's plug-in ABI";
}

/// Out of line, so that one back end's large state is not on the stack of all the others.
#[inline(never)]
fn open_as<A: Adapter, V: Visitor>(
    setup: &Setup,
    heap_bytes: usize,
    visitor: V,
) -> Result<V::Output, Error> {
    A::open(setup, heap_bytes, visitor)
}
