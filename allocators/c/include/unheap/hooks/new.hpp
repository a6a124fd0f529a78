// A part of unheap_guard_hooks.h: every form of new and delete, over malloc. An allocator's own new
// does not call malloc, so a guard would miss any form that was left out.
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef UNHEAP_HOOKS_NEW_HPP
#define UNHEAP_HOOKS_NEW_HPP

#include <cstdlib>
#include <new>
#ifdef _WIN32
#include <malloc.h>
#endif

#include "../../unheap_arenas.h"
#include "../failure.hpp"

namespace unheap::detail {

#ifdef UNHEAP_HOOKS_MALLOC_H
constexpr bool malloc_counts = true;
#else
constexpr bool malloc_counts = false;
#endif

/// The alignment of the forms that take none.
constexpr std::align_val_t natural{0};

static void *try_malloc(std::size_t size, std::align_val_t align) noexcept {
    if (align == natural) return std::malloc(size);
    const auto bytes = static_cast<std::size_t>(align);
#ifdef _WIN32
    return _aligned_malloc(size, bytes);
#else
    void *block = nullptr;
    return posix_memalign(&block, bytes < sizeof block ? sizeof block : bytes, size) == 0 ? block : nullptr;
#endif
}

static void *try_new(std::size_t size, std::align_val_t align) {
    if (!malloc_counts) unheap_guard_count_alloc(size);
    for (;;) {
        if (void *const block = try_malloc(size == 0 ? 1 : size, align)) return block;
        const std::new_handler handler = std::get_new_handler();
        if (!handler) return nullptr;
        handler();
    }
}

static void *new_or_fail(std::size_t size, std::align_val_t align) {
    void *const block = try_new(size, align);
    if (!block) fail<std::bad_alloc>("out of memory");
    return block;
}

static void *new_or_null(std::size_t size, std::align_val_t align) noexcept {
    return or_null([=] { return try_new(size, align); });
}

static void release(void *block, [[maybe_unused]] std::align_val_t align) noexcept {
    if (!malloc_counts && block) unheap_guard_count_free();
#ifdef _WIN32
    if (align != natural) return _aligned_free(block);
#endif
    std::free(block);
}

} // namespace unheap::detail

// NOLINTBEGIN(bugprone-macro-parentheses)
#define UNHEAP_OPERATORS_(NEW, DELETE)                                                                    \
    void *NEW(std::size_t size) { return unheap::detail::new_or_fail(size, unheap::detail::natural); }    \
    void *NEW(std::size_t size, std::align_val_t align) { return unheap::detail::new_or_fail(size, align); } \
    void *NEW(std::size_t size, const std::nothrow_t &) noexcept {                                        \
        return unheap::detail::new_or_null(size, unheap::detail::natural);                                \
    }                                                                                                     \
    void *NEW(std::size_t size, std::align_val_t align, const std::nothrow_t &) noexcept {                \
        return unheap::detail::new_or_null(size, align);                                                  \
    }                                                                                                     \
    void DELETE(void *block) noexcept { unheap::detail::release(block, unheap::detail::natural); }        \
    void DELETE(void *block, std::size_t) noexcept { DELETE(block); }                                     \
    void DELETE(void *block, const std::nothrow_t &) noexcept { DELETE(block); }                          \
    void DELETE(void *block, std::align_val_t align) noexcept { unheap::detail::release(block, align); }  \
    void DELETE(void *block, std::size_t, std::align_val_t align) noexcept { DELETE(block, align); }      \
    void DELETE(void *block, std::align_val_t align, const std::nothrow_t &) noexcept { DELETE(block, align); }
// NOLINTEND(bugprone-macro-parentheses)

// GCC inlines one of a pair, and then takes the other for a mismatch.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 11
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"
#endif
UNHEAP_OPERATORS_(operator new, operator delete)
UNHEAP_OPERATORS_(operator new[], operator delete[])

#endif
