//! Loaded executables and libraries.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ops::Range;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crate::real;

#[link(name = "c")]
unsafe extern "C" {
    fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&Listed, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Module {
    /// Empty for the executable.
    path: *const c_char,
    /// The address of its `.eh_frame_hdr`, or 0.
    pub(crate) unwind_tables: usize,
}

/// The start of a `dl_phdr_info`.
#[repr(C)]
struct Listed {
    bias: usize,
    path: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

#[repr(C)]
struct Segment {
    kind: u32,
    _flags_and_offset: [u32; 3],
    address: usize,
    _physical_address_and_file_size: [usize; 2],
    size: usize,
    _align: usize,
}

impl Module {
    /// The module that holds an address. From glibc 2.35 on this takes no lock, so it is safe in the
    /// child of a threaded program.
    pub(crate) fn at(address: usize) -> Option<Self> {
        type FindObject = unsafe extern "C" fn(usize, *mut [usize; 12]) -> c_int;
        // SAFETY: this is `_dl_find_object`'s type. It fills in flags, start, end, a `link_map` that
        // begins with the bias and the path, and the tables.
        unsafe {
            let Some(find_object) = real::FIND_OBJECT.get::<Option<FindObject>>() else {
                return Self::list(|listed| {
                    listed.ranges(LOAD).any(|range| range.contains(&address))
                });
            };
            let mut found = [0; 12];
            (find_object(address, &raw mut found) == 0).then(|| {
                let [_bias, path] = (found[3] as *const [usize; 2]).read();
                Self { path: path as _, unwind_tables: found[4] }
            })
        }
    }

    pub(crate) fn is_shim(self) -> bool {
        Self::shim() == Some(self)
    }

    fn shim() -> Option<Self> {
        Self::at(shim_path as *const () as usize)
    }

    /// The first module that is wanted, found under the loader's lock.
    fn list(mut is_wanted: impl FnMut(&Listed) -> bool) -> Option<Self> {
        unsafe extern "C" fn step(listed: &Listed, _: usize, visit: *mut c_void) -> c_int {
            // SAFETY: this is the closure that is passed below.
            unsafe { (*visit.cast::<&mut dyn FnMut(&Listed) -> bool>())(listed).into() }
        }
        let mut found = None;
        let mut visit: &mut dyn FnMut(&Listed) -> bool = &mut |listed| {
            found = is_wanted(listed).then(|| Self {
                path: listed.path,
                unwind_tables: listed.ranges(UNWIND_TABLES).next().map_or(0, |range| range.start),
            });
            found.is_some()
        };
        // SAFETY: the closure outlives the call.
        unsafe { dl_iterate_phdr(step, (&raw mut visit).cast()) };
        found
    }
}

/// As `LD_PRELOAD` gave it. It is found once, since the loader's list may be locked later.
pub(crate) fn shim_path() -> &'static CStr {
    static PATH: AtomicPtr<c_char> = AtomicPtr::new(core::ptr::null_mut());
    if PATH.load(Relaxed).is_null() {
        PATH.store(Module::shim().map_or(c"".as_ptr(), |shim| shim.path).cast_mut(), Relaxed);
    }
    // SAFETY: it is a C string, and the shim is never unloaded.
    unsafe { CStr::from_ptr(PATH.load(Relaxed)) }
}

const LOAD: u32 = 1;
const UNWIND_TABLES: u32 = 0x6474_e550;

impl Listed {
    fn ranges(&self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        // SAFETY: the loader's description holds while its lock does.
        let segments =
            unsafe { core::slice::from_raw_parts(self.segments, self.segment_count.into()) };
        segments.iter().filter(move |segment| segment.kind == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.address);
            start..start + segment.size
        })
    }
}
