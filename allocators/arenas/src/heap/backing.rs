//! Divides a fixed region, or a reservation of addresses, among a heap's tables and its zones.

use core::ptr::NonNull;

use super::area::{Area, ZeroedTable};
use super::extents::{Extent, Extents, GRANULE, RecordId};
use super::memory::{HUGE_PAGE, VirtualMemory};
use super::pages::DirtyPages;
use super::space::Space;

/// The most shards besides the common one. Further busy threads share them.
pub(super) const MOST_SHARDS: usize = 64;
pub(super) const SHARD_BYTES: usize = 4608;
pub(super) const SHARD_ALIGN: usize = 128;
const FIXED_BYTES_PER_SHARD: usize = 4 << 20;

/// A fixed heap makes no shorter extent, so one record for each two granules is enough.
pub(super) const SHORTEST_EXTENT: usize = 2 * GRANULE;
const SPARE_RECORDS: usize = 4;
const TABLE_BYTES_PER_GRANULE: usize = size_of::<RecordId>() + 1 + size_of::<Extent>().div_ceil(2);
/// Padding, and the spare records.
const COST_OF_REGION: usize = GRANULE + SHARD_ALIGN + (SPARE_RECORDS + 1) * size_of::<Extent>();

/// The most bytes of blocks in both zones. Granules are counted in 32 bits.
const LONGEST: usize = 1 << if usize::BITS < 64 { 30 } else { 39 };
const SHORTEST: usize = 4 << 20;

pub(super) enum Backing {
    Fixed(NonNull<[u8]>),
    Growing { memory: &'static dyn VirtualMemory, huge_pages: bool },
}

/// The parts of a heap's memory.
pub(super) struct Parts {
    pub(super) extents: Extents,
    pub(super) dense: Space,
    /// Empty in a fixed region, and in a very short reservation.
    pub(super) large: Space,
    pub(super) records: ZeroedTable<Extent>,
    pub(super) shards: Area,
    pub(super) reservation: Option<Reservation>,
}

impl Backing {
    /// If there is too little memory, the parts are empty and the heap refuses every request.
    ///
    /// # Safety
    /// Nothing else may use a fixed region while the parts live. Call this only once.
    pub(super) unsafe fn divide(&self) -> Parts {
        let parts = match *self {
            // SAFETY: the region is ours alone.
            Self::Fixed(region) => unsafe { divide_region(region) },
            Self::Growing { memory, .. } => reserve(memory),
        };
        parts.unwrap_or_else(|| {
            let nothing = NonNull::slice_from_raw_parts(NonNull::dangling(), 0);
            Parts {
                // SAFETY: with no room for blocks or records, no extent is ever made.
                extents: unsafe { Extents::new(nothing, [NonNull::dangling(); 3], 0, 1) },
                dense: Space::none(),
                large: Space::none(),
                records: ZeroedTable::NONE,
                shards: Area::NONE,
                reservation: None,
            }
        })
    }
}

/// The length of a fixed region that has room for so many bytes of blocks.
pub(super) fn region_for(bytes: usize) -> usize {
    let cost = bytes.div_ceil(GRANULE).saturating_mul(GRANULE + TABLE_BYTES_PER_GRANULE);
    let region = cost.saturating_add(COST_OF_REGION);
    region.saturating_add(fixed_shard_bytes(region.saturating_add(MOST_SHARDS * SHARD_BYTES)))
}

fn fixed_shard_bytes(region: usize) -> usize {
    (region / FIXED_BYTES_PER_SHARD).min(MOST_SHARDS) * SHARD_BYTES
}

/// # Safety
/// The region must be the parts' alone, while they live.
unsafe fn divide_region(region: NonNull<[u8]>) -> Option<Parts> {
    let shard_bytes = fixed_shard_bytes(region.len());
    let room = region.len().checked_sub(COST_OF_REGION + shard_bytes)?;
    let granules = (room / (GRANULE + TABLE_BYTES_PER_GRANULE)).min(1 << 31);
    let mut rest = AreaCutter { range: region, memory: None };
    // SAFETY: the region is ours alone, and a fixed one needs no whole pages. A zone commits its
    // tables before it makes an extent.
    unsafe {
        let shards = rest.take(shard_bytes, SHARD_ALIGN, SHARD_BYTES)?;
        let mut table = |length: usize| rest.take(length, align_of::<u64>(), 4096);
        let records = ZeroedTable::new(table(record_bytes(granules))?);
        let tags = ZeroedTable::new(table((granules + 1) * size_of::<RecordId>())?);
        let classes = ZeroedTable::new(table(granules)?);
        let blocks = rest.take(granules * GRANULE, GRANULE, 256 << 10)?;
        let tables = [classes.start(), tags.start(), records.start()];
        let shortest = (SHORTEST_EXTENT / GRANULE) as u32;
        let extents =
            Extents::new(blocks.part(0..blocks.length()), tables, granules as u32, shortest);
        let dense = Space { first: 0, blocks, tags, classes, pages: None };
        Some(Parts { extents, dense, large: Space::none(), records, shards, reservation: None })
    }
}

/// Reserves as much address space as it can, up to 512 GiB for blocks.
fn reserve(memory: &'static dyn VirtualMemory) -> Option<Parts> {
    let page = memory.page_size();
    let step = page.max(256 << 10);
    // Each zone's share of a table is whole pages if the zone's length is a multiple of this.
    let unit = (page * GRANULE).max(SHORTEST);
    let shorter = |&length: &usize| (length > SHORTEST).then(|| length / 4 * 3);
    let (zones, length, reservation) =
        core::iter::successors(Some(LONGEST), shorter).find_map(|total| {
            let (zones, unit) = if total >= 2 * unit { (2, unit) } else { (1, HUGE_PAGE) };
            let length = total / zones / unit * unit;
            let padded = zones * (length + length / 16) + HUGE_PAGE + 10 * step;
            let whole = NonNull::slice_from_raw_parts(memory.reserve(padded)?, padded);
            Some((zones, length, Reservation { memory, whole }))
        })?;
    let granules = length / GRANULE;
    // The dense zone stops short, so that no extent of one zone has a neighbour in the other.
    let usable = if zones == 2 { length - HUGE_PAGE } else { length - page };

    let mut rest = AreaCutter { range: reservation.whole, memory: Some(memory) };
    let mut spaces = [Space::none(), Space::none()];
    // SAFETY: the reservation is new, and every length and step is whole pages. A zone commits its
    // tables before it makes an extent.
    unsafe {
        let mut table = |length: usize| rest.take(length.next_multiple_of(page), page, step);
        let shards = table(MOST_SHARDS * SHARD_BYTES)?;
        let records = ZeroedTable::new(table(record_bytes(zones * granules))?);
        for space in &mut spaces[..zones] {
            space.tags = ZeroedTable::new(table(granules * size_of::<RecordId>())?);
        }
        for space in &mut spaces[..zones] {
            space.classes = ZeroedTable::new(table(granules)?);
        }
        for space in &mut spaces[..zones] {
            let dirty = ZeroedTable::new(table(length / page / 8 + 16)?);
            space.pages = Some(DirtyPages::new(memory, dirty));
        }
        for (index, space) in spaces[..zones].iter_mut().enumerate() {
            space.first = (index * granules) as u32;
            space.blocks = rest.take(usable, HUGE_PAGE, HUGE_PAGE)?;
            rest.take(length - usable, page, page)?;
            space.prefault();
        }
        let [dense, large] = spaces;
        let blocks = NonNull::slice_from_raw_parts(dense.blocks.start(), zones * length);
        let tables = [dense.classes.start(), dense.tags.start(), records.start()];
        let extents = Extents::new(blocks, tables, granules as u32, 1);
        Some(Parts { extents, dense, large, records, shards, reservation: Some(reservation) })
    }
}

fn record_bytes(granules: usize) -> usize {
    (granules / 2 + SPARE_RECORDS) * size_of::<Extent>()
}

/// Addresses that are released when this is dropped.
pub(super) struct Reservation {
    pub(super) memory: &'static dyn VirtualMemory,
    whole: NonNull<[u8]>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: it is a whole reservation, and blocks die with their heap.
        unsafe { self.memory.release(self.whole) };
    }
}

/// What is left of a range as areas are cut from its start.
struct AreaCutter {
    range: NonNull<[u8]>,
    memory: Option<&'static dyn VirtualMemory>,
}

impl AreaCutter {
    /// # Safety
    /// As for [`Area::new`].
    unsafe fn take(&mut self, length: usize, align: usize, step: usize) -> Option<Area> {
        let padding = self.range.addr().get().wrapping_neg() % align;
        let left = self.range.len().checked_sub(padding + length)?;
        // SAFETY: both parts lie in the range, and the area's part leaves it here, so it is not
        // shared.
        unsafe {
            let start = self.range.cast::<u8>().add(padding);
            self.range = NonNull::slice_from_raw_parts(start.add(length), left);
            Some(Area::new(NonNull::slice_from_raw_parts(start, length), step, self.memory))
        }
    }
}
