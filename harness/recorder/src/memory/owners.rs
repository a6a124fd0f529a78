//! What each part of a process's address space was last used for.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeMap;

use crate::protocol::PAGE;

/// Blocks claim memory in steps of this size, which takes in their allocator's headers and gaps.
const GRANULE: u64 = 64 << 10;
/// A block explains twice its size, and at least this.
const LEAST_FOOTPRINT: u64 = 64;
const RECENT_GRANULES: usize = 4096;

/// How the file names of graphics and sound drivers, and of JITs, begin or end. None may fit a
/// game's own renderer, such as `libvulkan_renderer.so`.
const DRIVERS_AND_JITS: &str = "libGL. libGLX. libGLX_ libGLESv libGLES_ libGLdispatch libEGL. \
    libEGL_ libOpenGL. libgallium _dri.so libgbm. libdrm. libdrm_ libLLVM libvulkan. libvulkan_asahi. \
    libvulkan_broadcom. libvulkan_dzn. libvulkan_freedreno. libvulkan_gfxstream. libvulkan_intel \
    libvulkan_lvp. libvulkan_nouveau. libvulkan_panfrost. libvulkan_powervr libvulkan_radeon. \
    libvulkan_virtio. libvk_swiftshader libVkLayer_ libnvidia- libcuda. amdvlk64.so libamdocl libigc. \
    libigdrcl. libigdgmm. libX11. libXext. libxcb. libxcb- libxshmfence. libwayland- libdecor- \
    libSDL2- libSDL3. libpulse. libpulsecommon- libpipewire- libasound. libluajit libmono. libmono- \
    libmonosgen libmonobdwgc libcoreclr. libclrjit. libjvm. libv8. libnode. libpcre libffi.";

/// Whether a module with this file name is a graphics or sound driver, or a JIT.
pub fn is_driver_or_jit(file_name: &str) -> bool {
    DRIVERS_AND_JITS.split(' ').any(|mark| file_name.starts_with(mark) || file_name.ends_with(mark))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemoryOwner {
    /// Recorded blocks have filled it, at one time or another.
    Heap,
    /// A few lay here, which explain no more than their own size. Inlined calls may have the rest.
    Sparse,
    /// The engine has said that it backs an allocator whose blocks it reports.
    Pool,
    Stack,
    /// The loader's own memory.
    Loader,
    /// The static data of the module with this number.
    DataOf(usize),
    DriverOrJit,
    Recorder,
    /// The module with this number mapped it.
    MappedBy(usize),
    Unknown,
}

impl MemoryOwner {
    pub(crate) fn mapped_by(number: usize, file_name: &str) -> Self {
        if is_driver_or_jit(file_name) { Self::DriverOrJit } else { Self::MappedBy(number) }
    }
}

pub(crate) struct OwnerMap {
    ranges: RangeMap<u64, MemoryOwner>,
    /// Granules that are known to be the heap's, so that most blocks cost one look.
    recent: Box<[u64; RECENT_GRANULES]>,
    /// The bytes that blocks explain in each sparse granule.
    sparse: BTreeMap<u64, u64>,
}

impl Default for OwnerMap {
    fn default() -> Self {
        Self { ranges: RangeMap::new(), recent: Box::new([u64::MAX; _]), sparse: BTreeMap::new() }
    }
}

impl OwnerMap {
    #[inline]
    pub(crate) fn add_block(&mut self, address: u64, size: u64) {
        let (first, last) = (address / GRANULE, address.saturating_add(size) / GRANULE);
        let is_known = |granule| self.recent[granule as usize % RECENT_GRANULES] == granule;
        if last - first > 1 || !is_known(first) || !is_known(last) {
            self.add_to_granules(address..address.saturating_add(size));
        }
    }

    #[cold]
    fn add_to_granules(&mut self, block: Range<u64>) {
        let (first, last) = (block.start / GRANULE, block.end / GRANULE);
        if first == last {
            return self.add_to_granule(first, block.end - block.start);
        }
        self.add_to_granule(first, GRANULE - block.start % GRANULE);
        self.set((first + 1) * GRANULE..last * GRANULE, MemoryOwner::Heap);
        self.add_to_granule(last, block.end % GRANULE);
    }

    fn add_to_granule(&mut self, granule: u64, bytes: u64) {
        let range = granule * GRANULE..(granule + 1).saturating_mul(GRANULE);
        let owner = self.ranges.get_key_value(&range.start).filter(|(all, _)| all.end >= range.end);
        match owner.map(|(_, owner)| owner) {
            Some(MemoryOwner::Heap) => {
                return self.recent[granule as usize % RECENT_GRANULES] = granule;
            }
            Some(MemoryOwner::Sparse) => {}
            _ => self.ranges.insert(range.clone(), MemoryOwner::Sparse),
        }
        let explained = self.sparse.entry(granule).or_insert(PAGE as u64);
        *explained += (2 * bytes).max(LEAST_FOOTPRINT);
        if *explained >= GRANULE {
            self.set(range, MemoryOwner::Heap);
        }
    }

    pub(crate) fn set(&mut self, range: Range<u64>, owner: MemoryOwner) {
        if range.is_empty() {
            return;
        }
        let inner = range.start.div_ceil(GRANULE)..range.end / GRANULE;
        while let Some((&granule, _)) = self.sparse.range(inner.start..).next()
            && granule < inner.end
        {
            self.sparse.remove(&granule);
        }
        if owner != MemoryOwner::Heap {
            for granule in (range.start / GRANULE..=range.end / GRANULE).take(RECENT_GRANULES) {
                self.recent[granule as usize % RECENT_GRANULES] = u64::MAX;
            }
        }
        self.ranges.insert(range, owner);
    }

    /// The most memory that the blocks in sparse granules explain.
    pub(super) fn sparse_bytes(&self) -> u64 {
        self.sparse.values().sum()
    }

    /// Each owner of a part of a range, with that part's length.
    pub(super) fn within<'a>(
        &'a self,
        range: &'a Range<u64>,
    ) -> impl Iterator<Item = (MemoryOwner, u64)> {
        let length = |part: &Range<u64>| part.end.min(range.end) - part.start.max(range.start);
        let owned = self.ranges.overlapping(range).map(move |(part, &owner)| (owner, length(part)));
        owned.chain(self.ranges.gaps(range).map(|gap| (MemoryOwner::Unknown, gap.end - gap.start)))
    }
}
