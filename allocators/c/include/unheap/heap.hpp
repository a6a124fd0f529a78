// A part of unheap_arenas.hpp: the general heap.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_HEAP_HPP
#define UNHEAP_HEAP_HPP

#include "resource.hpp"

namespace unheap {

/// For blocks of any size and lifetime, on any thread, in bounded time. Its end is that of its blocks.
class heap final : public resource<heap> {
public:
    /// A heap that takes pages from the system as it needs them.
    heap() : raw_(unheap_heap_create()) {
        if (!raw_) detail::fail<std::bad_alloc>("no memory for a heap");
    }

    /// A heap that stays inside a region, with its tables.
    heap(void *region, std::size_t size) : raw_(unheap_heap_create_in(region, size)) {
        if (!raw_) detail::fail<std::bad_alloc>("the region is too small for a heap");
    }

    ~heap() override { unheap_heap_destroy(raw_); }

    [[nodiscard]] void *try_allocate(std::size_t size, std::size_t align = default_align) noexcept {
        return unheap_heap_alloc(raw_, size, align);
    }

    void deallocate(void *block, std::size_t size, std::size_t align = default_align) noexcept {
        unheap_heap_free(raw_, block, size, align);
    }

    /// A growing heap gives back long-unused pages at the end of a frame, and all free pages at a purge.
    void end_frame() noexcept { unheap_heap_end_frame(raw_); }
    void purge() noexcept { unheap_heap_purge(raw_); }

    [[nodiscard]] unheap_heap_stats usage() const noexcept { return unheap_heap_usage(raw_); }

    /// For code in C.
    [[nodiscard]] unheap_heap *raw() noexcept { return raw_; }

private:
    unheap_heap *raw_;
};

} // namespace unheap

#endif
