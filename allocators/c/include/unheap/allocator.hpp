// A part of unheap_arenas.hpp: the STL allocator, and single objects.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_ALLOCATOR_HPP
#define UNHEAP_ALLOCATOR_HPP

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "arena.hpp"

namespace unheap {

/// An STL allocator that calls its resource directly, so an arena's bump is inlined. `Resource` is
/// `arena`, which covers stack arenas, scopes and scratch, or `frame_ring`, `pool`, `heap` or `budget`.
///
/// A container keeps its resource when it is assigned to, so a long-lived one never comes to point into
/// a scope that way. A copy, a moved-to new container and a swap take the other's resource.
template <class T, class Resource = arena> class allocator {
public:
    using value_type = T;
    using propagate_on_container_swap = std::true_type;

    allocator(Resource *from) noexcept : resource_(from) {}
    template <class U> allocator(const allocator<U, Resource> &other) noexcept : resource_(other.resource()) {}

    [[nodiscard]] T *allocate(std::size_t count) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
        constexpr std::size_t size = sizeof(T);
        if (count > PTRDIFF_MAX / size) detail::fail<std::bad_array_new_length>("an array's size overflows");
        return static_cast<T *>(resource_->allocate(count * size, alignof(T)));
    }

    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    void deallocate(T *block, std::size_t count) noexcept { resource_->deallocate(block, count * sizeof(T), alignof(T)); }

    [[nodiscard]] Resource *resource() const noexcept { return resource_; }

    template <class U> bool operator==(const allocator<U, Resource> &other) const noexcept { return resource_ == other.resource(); }
    template <class U> bool operator!=(const allocator<U, Resource> &other) const noexcept { return resource_ != other.resource(); }

private:
    Resource *resource_;
};

template <class T, class Resource = arena> using vector = std::vector<T, allocator<T, Resource>>;
template <class Resource> using basic_string = std::basic_string<char, std::char_traits<char>, allocator<char, Resource>>;
using string = basic_string<arena>;

template <class T, class Resource> struct deleter {
    Resource *from = nullptr;

    void operator()(T *object) const noexcept {
        object->~T();
        from->deallocate(const_cast<std::remove_cv_t<T> *>(object), sizeof(T), alignof(T));
    }
};

template <class T, class Resource> using unique_ptr = std::unique_ptr<T, deleter<T, Resource>>;

/// Makes one object in a resource, such as a bullet in a pool.
template <class T, class Resource, class... Arguments>
[[nodiscard]] unique_ptr<T, Resource> make_unique(resource<Resource> *in, Arguments &&...arguments) {
    auto *const from = static_cast<Resource *>(in);
    const auto give_back = [from](void *block) { from->deallocate(block, sizeof(T), alignof(T)); };
    // The constructor may throw.
    std::unique_ptr<void, decltype(give_back)> block(from->allocate(sizeof(T), alignof(T)), give_back);
    T *const object = ::new (block.get()) T(std::forward<Arguments>(arguments)...);
    static_cast<void>(block.release());
    return {object, {from}};
}

} // namespace unheap

#endif
