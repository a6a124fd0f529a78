// A part of unheap_arenas.hpp: what all of its allocators share.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_RESOURCE_HPP
#define UNHEAP_RESOURCE_HPP

#include <cstddef>
#include <memory_resource>
#include <new>

#include "../unheap_arenas.h"
#include "failure.hpp"

namespace unheap {

inline constexpr std::size_t default_align = alignof(std::max_align_t);

/// The base of each allocator here. `Self` has `try_allocate` and `deallocate`, which are not virtual.
template <class Self> class resource : public std::pmr::memory_resource {
public:
    resource(const resource &) = delete;
    resource &operator=(const resource &) = delete;

    [[nodiscard]] void *allocate(std::size_t size, std::size_t align = default_align) {
        void *const block = self().try_allocate(size, align);
        if (!block) detail::fail<std::bad_alloc>("out of memory, or an alignment that is not a power of 2");
        return block;
    }

protected:
    resource() = default;

private:
    Self &self() noexcept { return static_cast<Self &>(*this); }

    void *do_allocate(std::size_t size, std::size_t align) final { return self().allocate(size, align); }
    void do_deallocate(void *block, std::size_t size, std::size_t align) final { self().deallocate(block, size, align); }
    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept final { return this == &other; }
};

/// Where an allocator gets more memory when its buffer is full, which is called a spill. Pass a pointer
/// to any memory resource, or `unheap::refuse`. The default is malloc.
class parent {
public:
    parent() noexcept : raw_(unheap_system()) {}
    constexpr parent(unheap_parent raw) noexcept : raw_(raw) {}
    parent(std::pmr::memory_resource *any) noexcept : raw_{any ? alloc_from : nullptr, free_to, any} {}

    /// One of ours refuses with no exception, so that this works where those are off.
    template <class Self> parent(resource<Self> *ours) noexcept : parent(static_cast<std::pmr::memory_resource *>(ours)) {
        if (ours) raw_.alloc = try_from<Self>;
    }

    operator unheap_parent() const noexcept { return raw_; }

private:
    static std::pmr::memory_resource *from(void *context) noexcept { return static_cast<std::pmr::memory_resource *>(context); }

    static void *alloc_from(void *context, std::size_t size, std::size_t align) noexcept {
        return detail::or_null([=] { return from(context)->allocate(size, align); });
    }

    template <class Self> static void *try_from(void *context, std::size_t size, std::size_t align) noexcept {
        return static_cast<Self *>(from(context))->try_allocate(size, align);
    }

    static void free_to(void *context, void *block, std::size_t size, std::size_t align) noexcept {
        from(context)->deallocate(block, size, align);
    }

    unheap_parent raw_;
};

/// The parent that has nothing, so a full buffer refuses.
inline constexpr parent refuse{unheap_parent{nullptr, nullptr, nullptr}};

namespace detail {

/// A base class, so that it is made before the allocator that uses it, and outlives it.
template <std::size_t Size> struct buffer {
    static_assert(Size > 0, "for an allocator that only spills, give it a null buffer");
    // NOLINTNEXTLINE(modernize-use-equals-default): that would zero the bytes of a value-initialised one.
    buffer() noexcept {}
    alignas(16) std::byte bytes_[Size];
};

} // namespace detail

} // namespace unheap

#endif
