//! Any replacement for `malloc`, loaded with `LD_PRELOAD`, since some cannot be loaded later.

use std::alloc::GlobalAlloc;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{self, NonNull};

use super::global::forward_to_global_alloc;
use crate::malloc::AsMalloc;
use crate::os::malloc::{self, Malloc};
use crate::os::{self, Library};
use crate::setup::{Adapter, Setup, error, library, variables};
use crate::{Backend, Error, Request, Traits, Visitor};

/// A library that left one of these to glibc would mix two heaps in one row.
const REPLAYED: [&CStr; 5] = [c"malloc", c"free", c"calloc", c"realloc", c"posix_memalign"];

type Mallctl =
    unsafe extern "C" fn(*const c_char, *mut c_void, *mut usize, *mut c_void, usize) -> c_int;

pub(super) struct Preload {
    malloc: AsMalloc<Malloc>,
    name: String,
    has_usable_size: bool,
}

// SAFETY: the blocks come from a `GlobalAlloc`, and only their own library gives a usable size.
unsafe impl Backend for Preload {
    forward_to_global_alloc!(malloc);

    fn traits(&self) -> Traits {
        let path = os::provider_of(c"malloc").unwrap_or_default();
        // Behind the links is a name that usually holds the version.
        Traits::new(std::fs::canonicalize(&path).map_or(path, |real| real.display().to_string()))
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live, and from the library that serves this call.
        self.has_usable_size.then(|| unsafe { malloc::usable_size(block) })
    }

    fn purge(&self) -> bool {
        Library::loaded(&self.name).is_some_and(|library| purge(&library))
    }
}

impl Adapter for Preload {
    const ARGUMENTS: &str =
        "LIB[,VARIABLE=VALUE,...], such as libjemalloc.so.2,MALLOC_CONF=narenas:1,thp:never";
    const COMPLAINT: Option<&str> = Some("<jemalloc>: ");

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let (library, settings) = library(arguments)?;
        if library.contains([' ', ':']) {
            return Err(error!(
                "LD_PRELOAD cannot hold a space or a colon; link to it by another path"
            ));
        }
        let mut environment = vec![("LD_PRELOAD".to_owned(), library.clone())];
        environment.extend(variables(settings)?);
        Ok(Setup { environment, library, ..Setup::default() })
    }

    fn open<V: Visitor>(setup: &Setup, _: usize, visitor: V) -> Result<V::Output, Error> {
        let name = setup.library.clone();
        // The loader only warns of a library that it cannot preload. Loading it finds out why.
        let library = Library::loaded(&name).map_or_else(|| Library::load(&name), Ok)?;
        if let Some(function) = REPLAYED.into_iter().find(|function| !library.provides(function)) {
            return Err(error!(
                "{name} did not take over {}, which {} still serves; use a library that replaces \
                 it (of TBB, libtbbmalloc_proxy)",
                function.to_string_lossy(),
                os::provider_of(function).unwrap_or_default()
            ));
        }
        let has_usable_size = library.provides(c"malloc_usable_size");
        Ok(visitor.visit(&Self { malloc: AsMalloc(Malloc), name, has_usable_size }))
    }
}

/// Tries the purge call of each well-known allocator.
fn purge(library: &Library) -> bool {
    const TBB_CLEAN_ALL_BUFFERS: c_int = 0;
    // SAFETY: each function has the type that its allocator's header gives it.
    unsafe {
        if let Some(mallctl) = library.function(c"mallctl") {
            return purge_jemalloc(mallctl);
        } else if let Some(collect) = library.function::<extern "C" fn(bool)>(c"mi_collect") {
            collect(true);
        } else if let Some(release) =
            library.function::<extern "C" fn()>(c"MallocExtension_ReleaseFreeMemory")
        {
            release();
        } else if let Some(command) =
            library.function::<extern "C" fn(c_int, usize) -> c_int>(c"scalable_allocation_command")
        {
            command(TBB_CLEAN_ALL_BUFFERS, 0);
        } else if library.provides(c"malloc_trim") {
            malloc::trim();
        } else {
            return false;
        }
    }
    true
}

pub(super) fn purge_jemalloc(mallctl: Mallctl) -> bool {
    let none = ptr::null_mut();
    // SAFETY: these commands read and write no value.
    let run = |command: &CStr| unsafe { mallctl(command.as_ptr(), none, none.cast(), none, 0) };
    run(c"thread.tcache.flush");
    // 4096 stands for all arenas.
    run(c"arena.4096.purge") == 0
}
