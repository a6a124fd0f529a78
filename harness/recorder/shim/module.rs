//! Loaded executables and libraries.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ops::Range;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crate::real;

#[link(name = "c")]
unsafe extern "C" {
    fn dl_iterate_phdr(
        visit: unsafe extern "C" fn(&PhdrInfo, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LoadedObject {
    /// Empty for the executable.
    path: *const c_char,
    /// The address of its `.eh_frame_hdr`, or 0.
    pub(crate) unwind_tables: usize,
}

/// The start of a `dl_phdr_info`.
#[repr(C)]
struct PhdrInfo {
    bias: usize,
    path: *const c_char,
    segments: *const ProgramHeader,
    segment_count: u16,
}

#[repr(C)]
struct ProgramHeader {
    kind: u32,
    _flags_and_offset: [u32; 3],
    address: usize,
    _physical_address_and_file_size: [usize; 2],
    size: usize,
    _align: usize,
}

impl LoadedObject {
    /// The module that holds an address. From glibc 2.35 on this takes no lock, so it is safe in the
    /// child of a threaded program.
    pub(crate) fn at(address: usize) -> Option<Self> {
        type FindObject = unsafe extern "C" fn(usize, *mut [usize; 12]) -> c_int;
        // SAFETY: this is `_dl_find_object`'s type. It fills in flags, start, end, a `link_map` that
        // begins with the bias and the path, and the tables.
        unsafe {
            let Some(find_object) = real::FIND_OBJECT.get::<Option<FindObject>>() else {
                return Self::search(address);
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

    /// The module that holds an address, found under the loader's lock.
    fn search(address: usize) -> Option<Self> {
        /// # Safety
        /// `visit` must point to the `&mut dyn FnMut` below.
        unsafe extern "C" fn step(info: &PhdrInfo, _: usize, visit: *mut c_void) -> c_int {
            // SAFETY: this is the closure that is passed below.
            unsafe { (*visit.cast::<&mut dyn FnMut(&PhdrInfo) -> bool>())(info).into() }
        }
        let mut found = None;
        let mut visit: &mut dyn FnMut(&PhdrInfo) -> bool = &mut |info| {
            found = info.ranges(PT_LOAD).any(|range| range.contains(&address)).then(|| Self {
                path: info.path,
                unwind_tables: info.ranges(PT_GNU_EH_FRAME).next().map_or(0, |range| range.start),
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
        PATH.store(LoadedObject::shim().map_or(c"".as_ptr(), |shim| shim.path).cast_mut(), Relaxed);
    }
    // SAFETY: it is a C string, and the shim is never unloaded.
    unsafe { CStr::from_ptr(PATH.load(Relaxed)) }
}

const PT_LOAD: u32 = 1;
const PT_GNU_EH_FRAME: u32 = 0x6474_e550;

impl PhdrInfo {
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
