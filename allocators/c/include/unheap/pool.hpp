// A part of unheap_arenas.hpp: pools.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_POOL_HPP
#define UNHEAP_POOL_HPP

#include "resource.hpp"

namespace unheap {

/// Uses each freed block again for the next of about its size, in constant time. Sizes are rounded up
/// to 16 bytes, and by at most a quarter. What it spills stays until it is destroyed.
class pool : public resource<pool> {
public:
    /// It allocates nothing. The buffer may be null, for a pool that only spills.
    pool(void *buffer, std::size_t size, parent spill_to = {}) noexcept { unheap_pool_init(&raw_, buffer, size, spill_to); }
    ~pool() override { unheap_pool_destroy(&raw_); }

    [[nodiscard]] void *try_allocate(std::size_t size, std::size_t align = default_align) noexcept {
        return unheap_pool_alloc(&raw_, size, align);
    }

    void deallocate(void *block, std::size_t size, std::size_t align = default_align) noexcept {
        unheap_pool_free(&raw_, block, size, align);
    }

    [[nodiscard]] unheap_usage usage() const noexcept { return unheap_pool_usage(&raw_); }

    /// For code in C.
    [[nodiscard]] unheap_pool *raw() noexcept { return &raw_; }

private:
    unheap_pool raw_;
};

/// A pool that holds its own buffer, on the stack or in an object.
template <std::size_t Size> class stack_pool final : private detail::buffer<Size>, public pool {
public:
    stack_pool() noexcept : stack_pool(parent{}) {}
    explicit stack_pool(parent spill_to) noexcept : pool(this->bytes_, Size, spill_to) {}
};

} // namespace unheap

#endif
