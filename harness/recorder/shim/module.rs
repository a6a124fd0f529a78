//! Loaded executables and libraries.

use core::ffi::{c_char, c_int, c_void};
use core::ops::Range;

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
    pub(crate) bias: usize,
    /// Empty for the executable.
    pub(crate) path: *const c_char,
    pub(crate) end: usize,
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
                let [bias, path] = (found[3] as *const [usize; 2]).read();
                Self { bias, path: path as _, end: found[2], unwind_tables: found[4] }
            })
        }
    }

    /// The module at a place in the loader's list.
    pub(crate) fn nth(index: usize) -> Option<Self> {
        let mut places = 0..;
        Self::list(|_| places.next() == Some(index))
    }

    pub(crate) fn count() -> usize {
        let mut count = 0;
        Self::list(|_| {
            count += 1;
            false
        });
        count
    }

    pub(crate) fn is_shim(self) -> bool {
        Self::at(Self::count as *const () as usize) == Some(self)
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
                bias: listed.bias,
                path: listed.path,
                end: listed.ranges(LOAD).map(|range| range.end).max().unwrap_or(0),
                unwind_tables: listed.ranges(UNWIND_TABLES).next().map_or(0, |range| range.start),
            });
            found.is_some()
        };
        // SAFETY: the closure outlives the call.
        unsafe { dl_iterate_phdr(step, (&raw mut visit).cast()) };
        found
    }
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
