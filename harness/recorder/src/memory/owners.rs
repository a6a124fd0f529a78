//! What each part of a process's address space was last used for.

use std::ops::Range;

use rangemap::RangeMap;

/// Blocks claim memory in steps of this size, which takes in their allocator's headers and gaps.
const GRANULE: u64 = 64 << 10;
const RECENT_GRANULES: usize = 4096;

/// How the file names of graphics and sound drivers, and of JITs, begin or end.
const DRIVERS_AND_JITS: &str = "libGL libEGL libOpenGL libgallium libgbm libdrm libLLVM libvulkan \
    libvk_ libVkLayer libnvidia libcuda libamd amdvlk libigc libigd _dri.so libX libxcb libxshmfence \
    libwayland libdecor libSDL libpulse libpipewire libasound libluajit libmono libcoreclr libclrjit \
    libjvm libv8 libnode libpcre libffi";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// A recorded block lies or lay here.
    Heap,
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

impl Owner {
    pub(crate) fn mapped_by(number: usize, file_name: &str) -> Self {
        let mut marks = DRIVERS_AND_JITS.split(' ');
        match marks.any(|mark| file_name.starts_with(mark) || file_name.ends_with(mark)) {
            true => Self::DriverOrJit,
            false => Self::MappedBy(number),
        }
    }
}

pub(crate) struct Owners {
    pub(super) ranges: RangeMap<u64, Owner>,
    /// Granules that are known to be the heap's, so that most blocks cost one look.
    recent: Box<[u64; RECENT_GRANULES]>,
    /// What all blocks so far could have taken, had none been freed.
    pub(super) most_heap_bytes: u64,
}

impl Owners {
    pub(super) fn new() -> Self {
        Self { ranges: RangeMap::new(), recent: Box::new([u64::MAX; _]), most_heap_bytes: 0 }
    }

    #[inline]
    pub(crate) fn add_block(&mut self, address: u64, size: u64) {
        const LEAST_FOOTPRINT: u64 = 64;
        let footprint = size.saturating_mul(2).max(LEAST_FOOTPRINT);
        self.most_heap_bytes = self.most_heap_bytes.saturating_add(footprint);
        let (first, last) = (address / GRANULE, address.saturating_add(size) / GRANULE);
        let is_known = |granule| self.recent[granule as usize % RECENT_GRANULES] == granule;
        if last - first > 1 || !is_known(first) || !is_known(last) {
            self.add_granules(first, last);
        }
    }

    #[cold]
    fn add_granules(&mut self, first: u64, last: u64) {
        self.ranges.insert(first * GRANULE..(last + 1).saturating_mul(GRANULE), Owner::Heap);
        for granule in [first, last] {
            self.recent[granule as usize % RECENT_GRANULES] = granule;
        }
    }

    pub(crate) fn set(&mut self, range: Range<u64>, owner: Owner) {
        if range.is_empty() {
            return;
        }
        for granule in (range.start / GRANULE..=range.end / GRANULE).take(RECENT_GRANULES) {
            self.recent[granule as usize % RECENT_GRANULES] = u64::MAX;
        }
        self.ranges.insert(range, owner);
    }

    /// Each owner of a part of a range, with that part's length.
    pub(super) fn within<'a>(
        &'a self,
        range: &'a Range<u64>,
    ) -> impl Iterator<Item = (Owner, u64)> {
        let owned = self
            .ranges
            .overlapping(range)
            .map(|(part, &owner)| (owner, part.end.min(range.end) - part.start.max(range.start)));
        owned.chain(self.ranges.gaps(range).map(|gap| (Owner::Unknown, gap.end - gap.start)))
    }
}
