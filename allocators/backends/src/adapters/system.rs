//! glibc's `malloc`.

use std::alloc::GlobalAlloc;
use std::ptr::NonNull;

use super::global::forward_to_global_alloc;
use super::malloc::Malloc;
use crate::os;
use crate::setup::{Adapter, Setup, error, extend_variable, key_value};
use crate::{Backend, Error, Request, Traits, parse_size};

/// Each tunable's least and greatest value. glibc passes over any other in silence.
const TUNABLES: [(&str, u64, u64); 11] = [
    ("arena_max", 1, u64::MAX),
    ("arena_test", 1, u64::MAX),
    ("hugetlb", 0, u64::MAX),
    ("mmap_max", 0, i32::MAX as u64),
    ("mmap_threshold", 0, u64::MAX),
    ("mxfast", 0, 160),
    ("tcache_count", 0, 65535),
    ("tcache_max", 0, 4 << 20),
    ("tcache_unsorted_limit", 0, u64::MAX),
    ("top_pad", 0, u64::MAX),
    ("trim_threshold", 0, u64::MAX),
];

/// Tunables whose greatest value was lower before some minor version of glibc 2.
const RAISED_LIMITS: [(&str, u32, u64); 2] =
    [("mmap_threshold", 35, 32 << 20), ("tcache_max", 42, 1032)];

pub(super) struct System(Malloc);

// SAFETY: glibc's promise.
unsafe impl Backend for System {
    forward_to_global_alloc!();

    fn traits(&self) -> Traits {
        Traits::new(format!("glibc {}", version()))
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live and glibc's.
        Some(unsafe { libc::malloc_usable_size(block.as_ptr().cast()) })
    }

    fn purge(&self) -> bool {
        // SAFETY: trimming releases only free memory.
        unsafe { libc::malloc_trim(0) };
        true
    }
}

impl Adapter for System {
    const ARGUMENTS: &str = "KEY=VALUE,... as in glibc.malloc.KEY, such as arena_max=1,mxfast=0";

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let tunables = arguments.iter().map(|argument| tunable(argument));
        Ok(extend_variable("GLIBC_TUNABLES", ":", tunables.collect::<Result<_, _>>()?))
    }

    fn open(_: &Setup, _: usize) -> Result<Self, Error> {
        // Found without `dlopen`, which would be the first to use the heap.
        let server = os::server_of(c"malloc").unwrap_or_default();
        if os::server_of(c"gnu_get_libc_version").is_some_and(|glibc| glibc == server) {
            return Ok(Self(Malloc));
        }
        Err(error!("malloc is served by {server}, not by glibc; stop preloading that library"))
    }
}

fn version() -> String {
    // SAFETY: glibc returns a static C string.
    unsafe { os::text(libc::gnu_get_libc_version()) }.unwrap_or_default()
}

fn tunable(argument: &str) -> Result<String, Error> {
    let (key, value) = key_value(argument)?;
    let name = key.strip_prefix("glibc.malloc.").unwrap_or(key);
    let Some(&(_, least, most)) = TUNABLES.iter().find(|tunable| tunable.0 == name) else {
        let names = TUNABLES.map(|tunable| tunable.0).join(", ");
        return Err(error!("there is no option {key:?}; use one of {names}"));
    };
    let minor = version().split('.').nth(1).and_then(|text| text.parse().ok()).unwrap_or(u32::MAX);
    let old_limit =
        RAISED_LIMITS.iter().find(|&&(raised, since, _)| raised == name && minor < since);
    match (parse_size(value)?, old_limit) {
        (number, Some((_, since, most))) if number > *most => {
            Err(error!("{name} cannot be {value} before glibc 2.{since}; use {most} or less"))
        }
        (number, _) if number < least => {
            Err(error!("{name} cannot be {value}; use {least} or more"))
        }
        (number, _) if number > most => Err(error!("{name} cannot be {value}; use {most} or less")),
        (number, _) => Ok(format!("glibc.malloc.{name}={number}")),
    }
}
