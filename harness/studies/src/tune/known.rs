//! The settings that matter, from each allocator's own manual or table of options.
//!
//! Each entry is one change to try. Settings that pay only together share an entry, and the
//! likeliest come first, since a short search never reaches the last. A version that lacks a setting
//! refuses it, or has no such name in its library.

/// Setting any threshold or `top_pad` also stops glibc from moving the thresholds itself.
pub(super) const GLIBC: &[&str] = &[
    "hugetlb=1,mmap_threshold=32MiB,trim_threshold=256MiB,top_pad=16MiB",
    "tcache_count=1000",
    "mmap_threshold=32MiB,trim_threshold=256MiB",
    "hugetlb=1",
    "arena_max=1",
    "mmap_threshold=128KiB",
    "mxfast=0",
    "tcache_count=64",
    "tcache_count=30000",
    "mmap_max=0,trim_threshold=4GiB",
    "mmap_threshold=32KiB,trim_threshold=32KiB,top_pad=0",
    "top_pad=4MiB",
    "top_pad=64MiB",
    "mxfast=160",
    "tcache_count=0",
    "tcache_max=64KiB",
    "arena_max=2",
];

pub(super) const MIMALLOC: &[&str] = &[
    "allow_thp=0",
    "purge_delay=-1",
    "allow_thp=0,purge_delay=0",
    "purge_delay=0",
    "arena_purge_immediate_size=1GiB",
    "page_full_retain=-1",
    "page_reclaim_on_free=1",
    "purge_delay=25",
    "allow_thp=1",
    "page_full_retain=0",
    "page_full_retain=16",
    "page_reclaim_on_free=-1",
    "page_commit_on_demand=1",
    "remap_threshold=1MiB",
    "remap_threshold=0",
    "generic_collect=1000",
    "generic_collect=1000000",
    "page_max_candidates=16",
    // Before version 2.1.
    "large_os_pages=1",
    "allow_decommit=0",
    "decommit_delay=0",
    "decommit_delay=10000",
    "page_reset=1",
    "eager_commit_delay=0",
];

/// `background_thread` is left out: that thread keeps real time, so a replay cannot time its work.
pub(super) const JEMALLOC: &[&str] = &[
    "narenas=1,thp=always",
    "narenas=1,dirty_decay_ms=0",
    "thp=always",
    "narenas=1",
    "dirty_decay_ms=-1",
    "tcache_max=1048576",
    "oversize_threshold=0",
    "dirty_decay_ms=0",
    "dirty_decay_ms=1000",
    "tcache_max=1024",
    "lg_extent_max_active_fit=20",
    "cache_oblivious=false",
    "metadata_thp=always",
    "disable_large_size_classes=false",
    "oversize_threshold=1048576",
    "narenas=2",
    "thp=never",
    "retain=false",
    "lg_extent_max_active_fit=3",
    "tcache=false",
];

pub(super) const ARENA: &[&str] = &["huge_pages=off"];

/// Those of gperftools' tcmalloc, and of `libunheap_malloc`.
pub(super) const VARIABLES: &[&str] = &[
    "TCMALLOC_RELEASE_RATE=0",
    "TCMALLOC_AGGRESSIVE_DECOMMIT=1",
    "TCMALLOC_RELEASE_RATE=10",
    "TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES=268435456",
    "TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES=2097152",
    "TCMALLOC_TRANSFER_NUM_OBJ=256",
    "TCMALLOC_TRANSFER_NUM_OBJ=8",
    "TCMALLOC_SKIP_SBRK=1",
    "UNHEAP_HUGE_PAGES=off",
];

/// The lengths to try for a fixed heap, in percent of the peak of live bytes.
pub(super) const HEAP_PERCENTS: [u64; 10] = [125, 150, 110, 105, 115, 135, 175, 200, 300, 400];
