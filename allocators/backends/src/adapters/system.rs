//! glibc's `malloc`.

use std::alloc::GlobalAlloc;
use std::ops::RangeInclusive;
use std::ptr::NonNull;

use super::global::forward_to_global_alloc;
use crate::malloc::AsMalloc;
use crate::os::malloc::{self, Malloc};
use crate::setup::{Adapter, Setup, error, extend_variable, key_value};
use crate::{Backend, Error, Request, Traits, Visitor, os, parse_size};

/// Each tunable's values. glibc passes over any other in silence.
const TUNABLES: [(&str, RangeInclusive<u64>); 11] = [
    ("arena_max", 1..=u64::MAX),
    ("arena_test", 1..=u64::MAX),
    ("hugetlb", 0..=u64::MAX),
    ("mmap_max", 0..=i32::MAX as u64),
    ("mmap_threshold", 0..=u64::MAX),
    ("mxfast", 0..=160),
    ("tcache_count", 0..=65535),
    ("tcache_max", 0..=4 << 20),
    ("tcache_unsorted_limit", 0..=u64::MAX),
    ("top_pad", 0..=u64::MAX),
    ("trim_threshold", 0..=u64::MAX),
];

/// A tunable whose greatest value was lower before some minor version of glibc 2.
struct OldLimit {
    tunable: &'static str,
    raised_in: u32,
    most: u64,
}

const OLD_LIMITS: [OldLimit; 3] = [
    OldLimit { tunable: "hugetlb", raised_in: 35, most: 0 },
    OldLimit { tunable: "mmap_threshold", raised_in: 35, most: 32 << 20 },
    OldLimit { tunable: "tcache_max", raised_in: 42, most: 1032 },
];

pub(super) struct System(AsMalloc<Malloc>);

// SAFETY: the blocks come from a `GlobalAlloc`, and `open` checks that it is glibc's.
unsafe impl Backend for System {
    forward_to_global_alloc!(0);

    fn traits(&self) -> Traits {
        Traits::new(format!("glibc {}", os::glibc_version()))
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live and glibc's.
        Some(unsafe { malloc::usable_size(block) })
    }

    fn purge(&self) -> bool {
        malloc::trim();
        true
    }
}

impl Adapter for System {
    const ARGUMENTS: &str = "KEY=VALUE,... as in glibc.malloc.KEY, such as arena_max=1,mxfast=0";

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let tunables = arguments.iter().map(|argument| tunable(argument));
        Ok(extend_variable("GLIBC_TUNABLES", ":", tunables.collect::<Result<_, _>>()?))
    }

    fn open<V: Visitor>(_: &Setup, _: usize, visitor: V) -> Result<V::Output, Error> {
        // Found without `dlopen`, which would be the first to use the heap.
        let provider = os::provider_of(c"malloc").unwrap_or_default();
        if os::provider_of(c"gnu_get_libc_version").is_some_and(|glibc| glibc == provider) {
            return Ok(visitor.visit(&Self(AsMalloc(Malloc))));
        }
        Err(error!("malloc is served by {provider}, not by glibc; stop preloading that library"))
    }
}

fn tunable(argument: &str) -> Result<String, Error> {
    let (key, value) = key_value(argument)?;
    let name = key.strip_prefix("glibc.malloc.").unwrap_or(key);
    let Some((_, values)) = TUNABLES.into_iter().find(|&(known, _)| known == name) else {
        let names = TUNABLES.map(|(known, _)| known).join(", ");
        return Err(error!("there is no option {key:?}; use one of {names}"));
    };
    let (least, most) = values.into_inner();
    let glibc = os::glibc_version();
    let minor = glibc.split('.').nth(1).and_then(|text| text.parse().ok()).unwrap_or(u32::MAX);
    let old_limit = OLD_LIMITS.into_iter().find(|old| old.tunable == name && minor < old.raised_in);
    match (parse_size(value)?, old_limit) {
        (number, Some(OldLimit { raised_in, most, .. })) if number > most => {
            Err(error!("{name} cannot be {value} before glibc 2.{raised_in}; use {most} or less"))
        }
        (number, _) if number < least => {
            Err(error!("{name} cannot be {value}; use {least} or more"))
        }
        (number, _) if number > most => Err(error!("{name} cannot be {value}; use {most} or less")),
        (number, _) => Ok(format!("glibc.malloc.{name}={number}")),
    }
}
