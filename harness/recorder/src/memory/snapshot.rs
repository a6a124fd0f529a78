//! A close look at where a process's memory lies, at one moment.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unheap_trace::MemoryUsage;

use crate::memory::owners::{MemoryOwner, OwnerMap};
use crate::os::RING_NAME;
use crate::os::maps::{MapsEntry, bytes_in};
use crate::os::page_map::ProcessPages;

/// Reading the pages of a larger mapping would take too long.
const LARGEST_PAGED_MAPPING: u64 = 16 << 30;

/// Memory that lies somewhere in a range.
struct ResidentRange {
    range: Range<u64>,
    bytes: u64,
    /// Where the kind of mapping settles it.
    owner: Option<MemoryOwner>,
}

pub(super) struct MemorySnapshot(Vec<ResidentRange>);

/// A snapshot's memory, by owner.
#[derive(Clone, Default)]
pub(super) struct MemoryBreakdown {
    pub(super) usage: MemoryUsage,
    /// The unexplained bytes that each module mapped, by its number.
    pub(super) by_mapper: FxHashMap<usize, u64>,
    pub(super) data_by_module: FxHashMap<usize, u64>,
}

impl MemorySnapshot {
    pub(super) fn take(smaps: &str, page_map: &ProcessPages, owners: &OwnerMap) -> Self {
        let mut mappings: Vec<(MapsEntry<'_>, u64)> = Vec::new();
        for line in smaps.lines() {
            if let Some(mapping) = MapsEntry::parse(line) {
                mappings.push((mapping, 0));
            } else if let Some((mapping, bytes)) = mappings.last_mut() {
                let resident = if is_shared_memory(mapping) { "Rss" } else { "Anonymous" };
                *bytes += bytes_in(line, resident).or(bytes_in(line, "Swap")).unwrap_or(0);
            }
        }
        let mut ranges = Vec::new();
        for (mapping, bytes) in mappings.into_iter().filter(|&(_, bytes)| bytes > 0) {
            let (owner, range) = (owner_by_kind(&mapping, owners), mapping.range.clone());
            let is_mixed = owner.is_none() && owners.within(&range).nth(1).is_some();
            let runs = (is_mixed && range.end - range.start <= LARGEST_PAGED_MAPPING)
                .then(|| page_map.runs(range.clone(), is_shared_memory(&mapping)))
                .flatten()
                .filter(|runs| !runs.is_empty())
                .unwrap_or_else(|| vec![range]);
            // A page that was only read looks present, and takes no memory.
            let length = runs.iter().map(|run| run.end - run.start).sum();
            ranges.extend(runs.into_iter().map(|range| ResidentRange {
                bytes: share(bytes, range.end - range.start, length),
                range,
                owner,
            }));
        }
        Self(ranges)
    }

    /// `has_reports` says whether the engine has reported any block.
    pub(super) fn break_down(&self, owners: &OwnerMap, has_reports: bool) -> MemoryBreakdown {
        let (mut result, mut sparse_bytes) = (MemoryBreakdown::default(), 0);
        let mut add = |owner, bytes| {
            let usage = &mut result.usage;
            *match owner {
                MemoryOwner::Heap => &mut usage.heap_bytes,
                MemoryOwner::Sparse => &mut sparse_bytes,
                MemoryOwner::Pool if has_reports => &mut usage.heap_bytes,
                MemoryOwner::Stack => &mut usage.stack_bytes,
                MemoryOwner::Loader => &mut usage.static_bytes,
                MemoryOwner::DataOf(module) => {
                    *result.data_by_module.entry(module).or_default() += bytes;
                    &mut usage.static_bytes
                }
                MemoryOwner::DriverOrJit => &mut usage.driver_and_jit_bytes,
                MemoryOwner::Recorder => return,
                MemoryOwner::MappedBy(module) => {
                    *result.by_mapper.entry(module).or_default() += bytes;
                    &mut usage.unexplained_bytes
                }
                MemoryOwner::Pool | MemoryOwner::Unknown => &mut usage.unexplained_bytes,
            } += bytes;
        };
        for ResidentRange { range, bytes, owner } in &self.0 {
            if let Some(owner) = owner {
                add(*owner, *bytes);
                continue;
            }
            // Where the pages were not read, those of blocks are the likeliest to be resident.
            let of_heap = owners.within(range).filter(|&(owner, _)| owner == MemoryOwner::Heap);
            let heap_length: u64 = of_heap.map(|(_, length)| length).sum();
            let (rest, rest_length) =
                (bytes.saturating_sub(heap_length), range.end - range.start - heap_length);
            add(MemoryOwner::Heap, bytes - rest);
            let others = owners.within(range).filter(|&(owner, _)| owner != MemoryOwner::Heap);
            others.for_each(|(owner, length)| add(owner, share(rest, length, rest_length)));
        }
        let explained = sparse_bytes.min(owners.sparse_bytes());
        result.usage.heap_bytes += explained;
        result.usage.unexplained_bytes += sparse_bytes - explained;
        result
    }
}

fn share(bytes: u64, part: u64, whole: u64) -> u64 {
    (u128::from(bytes) * u128::from(part) / u128::from(whole)) as u64
}

/// Whether a mapping is shared, and no file on a disk backs it.
fn is_shared_memory(mapping: &MapsEntry<'_>) -> bool {
    let kinds = ["/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "[anon_shmem:"];
    mapping.is_shared() && kinds.iter().any(|kind| mapping.path.starts_with(kind))
}

fn owner_by_kind(mapping: &MapsEntry<'_>, owners: &OwnerMap) -> Option<MemoryOwner> {
    let is_anonymous = mapping.inode == 0 || mapping.path.starts_with("/memfd:");
    let is_stub = || owners.within(&mapping.range).all(|(owner, _)| owner == MemoryOwner::Recorder);
    match mapping.path {
        "[stack]" => Some(MemoryOwner::Stack),
        path if path.strip_prefix("/memfd:").is_some_and(|name| name.starts_with(RING_NAME)) => {
            Some(MemoryOwner::Recorder)
        }
        // X11 shares its images this way.
        path if path.starts_with("/SYSV") => Some(MemoryOwner::DriverOrJit),
        _ if mapping.is_code() && is_anonymous && !is_stub() => Some(MemoryOwner::DriverOrJit),
        _ => None,
    }
}
