//! The `mimalloc` crate, or the C functions beneath it.

use std::alloc::GlobalAlloc;
use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use mimalloc::sys;

use super::global::forward_to_global_alloc;
use crate::malloc::{AsMalloc, malloc_family};
use crate::setup::{Adapter, Setup, error, key_value};
use crate::{Api, Backend, Error, Request, Traits, Visitor, os, parse_size};

pub(super) struct Mimalloc<A = mimalloc::MiMalloc>(A);

struct CFunctions;

malloc_family!(CFunctions: sys::mi_malloc, sys::mi_calloc, sys::mi_posix_memalign, sys::mi_realloc, sys::mi_free);

// SAFETY: the blocks come from a `GlobalAlloc`, and mimalloc itself gives their usable sizes.
unsafe impl<A: GlobalAlloc + Sync> Backend for Mimalloc<A> {
    forward_to_global_alloc!(0);

    fn traits(&self) -> Traits {
        let version = mimalloc::version();
        let (major, minor, patch) = (version / 10000, version / 100 % 100, version % 100);
        Traits::new(format!("mimalloc {major}.{minor}.{patch}"))
    }

    unsafe fn usable_size(&self, (): &(), block: NonNull<u8>, _: Request) -> Option<usize> {
        // SAFETY: the block is live and mimalloc's.
        Some(unsafe { mimalloc::usable_size(block.as_ptr()) })
    }

    fn purge(&self) -> bool {
        mimalloc::collect(true);
        true
    }
}

impl Adapter for Mimalloc {
    const HAS_BOTH_APIS: bool = true;
    const ARGUMENTS: &str = "KEY=VALUE,... as in MIMALLOC_KEY, such as purge_delay=0,allow_thp=0";

    /// mimalloc passes over a bad option in silence, so each is checked here.
    fn configure(arguments: &[&str]) -> Result<Setup, Error> {
        let mut setup = Setup::default();
        for argument in arguments {
            let (key, value) = key_value(argument)?;
            let options = options();
            let Some(option) = options.iter().find(|option| option.name == key) else {
                let names: Vec<_> = options.into_iter().map(|option| option.name).collect();
                return Err(error!("there is no option {key:?}; use one of {}", names.join(", ")));
            };
            let is_switch = ["true", "false", "yes", "no", "on", "off"].contains(&value);
            if !option.is_size && !is_switch && value.parse::<i64>().is_err() {
                return Err(error!("{key} cannot be {value:?}; use a whole number, on or off"));
            }
            let value = if option.is_size { parse_size(value)?.to_string() } else { value.into() };
            setup.environment.push((format!("MIMALLOC_{}", key.to_uppercase()), value));
        }
        Ok(setup)
    }

    fn open<V: Visitor>(setup: &Setup, _: usize, visitor: V) -> Result<V::Output, Error> {
        Ok(match setup.api {
            Api::Malloc => visitor.visit(&Mimalloc(AsMalloc(CFunctions))),
            Api::Rust => visitor.visit(&Self(mimalloc::MiMalloc)),
        })
    }
}

struct MimallocOption {
    name: String,
    is_size: bool,
}

/// Reads mimalloc's lines `option 'NAME': VALUE UNIT`.
fn options() -> Vec<MimallocOption> {
    /// # Safety
    /// `piece` must be a C string, and `listing` a `String` that nothing else is using.
    unsafe extern "C" fn append(piece: *const c_char, listing: *mut c_void) {
        // SAFETY: mimalloc passes a C string, and the pointer that it was given below.
        unsafe { (*listing.cast::<String>()).extend(os::copy_c_string(piece)) };
    }
    let mut listing = String::new();
    // SAFETY: the callback is used only during this call, while `listing` is not.
    unsafe { sys::mi_options_print_out(Some(append), (&raw mut listing).cast()) };
    let option = |line: &str| {
        let (name, value) = line.split_once("option '")?.1.split_once('\'')?;
        Some(MimallocOption { name: name.to_owned(), is_size: value.ends_with('B') })
    };
    listing.lines().filter_map(option).filter(|it| !it.name.starts_with("deprecated")).collect()
}
