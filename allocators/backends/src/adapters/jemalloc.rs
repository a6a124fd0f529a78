//! The `tikv-jemallocator` crate, or the C functions beneath it.

use std::alloc::GlobalAlloc;
use std::ffi::c_char;
use std::ptr::{self, NonNull};

use jemalloc_sys as sys;

use super::global::forward_to_global_alloc;
use super::preload::purge_jemalloc;
use crate::malloc::{AsMalloc, malloc_family};
use crate::setup::{Adapter, Setup, extend_variable, key_value};
use crate::{Api, Backend, Error, Request, Traits, Visitor, os};

pub(super) struct Jemalloc<A = jemallocator::Jemalloc>(A);

struct CFunctions;

malloc_family!(CFunctions: sys::malloc, sys::calloc, sys::posix_memalign, sys::realloc, sys::free);

// SAFETY: the blocks come from a `GlobalAlloc`, and jemalloc itself gives their usable sizes.
unsafe impl<A: GlobalAlloc + Sync> Backend for Jemalloc<A> {
    forward_to_global_alloc!(0);

    fn traits(&self) -> Traits {
        let mut version: *const c_char = ptr::null();
        let mut length = size_of_val(&version);
        // SAFETY: `version` is read as a pointer to a static C string.
        let version = unsafe {
            let (name, out) = (c"version".as_ptr(), (&raw mut version).cast());
            sys::mallctl(name, out, &raw mut length, ptr::null_mut(), 0);
            os::copy_c_string(version).unwrap_or_default()
        };
        Traits::new(format!("jemalloc {}", version.split('-').next().unwrap_or_default()))
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live and jemalloc's.
        Some(unsafe { jemallocator::usable_size(block.as_ptr()) })
    }

    fn purge(&self) -> bool {
        purge_jemalloc(sys::mallctl)
    }
}

impl Adapter for Jemalloc {
    const HAS_BOTH_APIS: bool = true;
    const ARGUMENTS: &str = "KEY=VALUE,... as in MALLOC_CONF, such as dirty_decay_ms=0,narenas=1";
    const COMPLAINT: Option<&str> = Some("<jemalloc>: ");

    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let spell = |argument: &&str| match argument.trim_start_matches("MALLOC_CONF=") {
            own if own.contains(':') && !own.contains('=') => Ok(own.to_owned()),
            ours => key_value(ours).map(|(key, value)| format!("{key}:{value}")),
        };
        let options = arguments.iter().map(spell).collect::<Result<_, _>>()?;
        // The crate prefixes jemalloc's names, so plain `MALLOC_CONF` is ignored.
        Ok(extend_variable("_RJEM_MALLOC_CONF", ",", options))
    }

    fn open<V: Visitor>(setup: &Setup, _: usize, visitor: V) -> Result<V::Output, Error> {
        Ok(match setup.api {
            Api::Malloc => visitor.visit(&Jemalloc(AsMalloc(CFunctions))),
            Api::Rust => visitor.visit(&Self(jemallocator::Jemalloc)),
        })
    }
}
