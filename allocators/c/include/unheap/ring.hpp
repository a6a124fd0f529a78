// A part of unheap_arenas.hpp: arenas for blocks that live for a few frames.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_RING_HPP
#define UNHEAP_RING_HPP

#include <stdexcept>

#include "arena.hpp"

namespace unheap {

/// Arenas that take turns, so that a block which is made in one frame lasts for `frames`.
class frame_ring final : public resource<frame_ring> {
public:
    /// Splits the buffer evenly among from 1 to 8 frames.
    frame_ring(std::size_t frames, void *buffer, std::size_t size, parent spill_to = {}) {
        if (!unheap_ring_init(&raw_, frames, buffer, size, spill_to)) {
            detail::fail<std::invalid_argument>("a frame ring has from 1 to 8 frames");
        }
    }

    ~frame_ring() override {
        if (!unheap_ring_destroy(&raw_)) detail::die("a frame ring ended before a scope inside it");
    }

    [[nodiscard]] void *allocate(std::size_t size, std::size_t align = default_align) { return detail::bump(raw(), size, align); }

    [[nodiscard]] void *try_allocate(std::size_t size, std::size_t align = default_align) noexcept {
        return unheap_arena_alloc(raw(), size, align);
    }

    /// Does nothing, as in an arena.
    void deallocate(void *, std::size_t, std::size_t = default_align) noexcept {}

    /// Begins the next frame, which ends the blocks that were made `frames` before it.
    void end_frame() noexcept {
        if (!unheap_ring_end_frame(&raw_)) detail::die("a frame ended before a scope inside it");
    }

    /// One frame's capacity, the current frame's `used`, the worst frame's `needed`, and all frames' counts.
    [[nodiscard]] unheap_usage usage() const noexcept { return unheap_ring_usage(&raw_); }

    /// The current frame's arena, for code in C.
    [[nodiscard]] unheap_arena *raw() noexcept { return unheap_ring_arena(&raw_); }

private:
    unheap_ring raw_;
};

} // namespace unheap

#endif
